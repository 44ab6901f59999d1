"""`adpu speed`: time adpu against a straightforward implementation, on the same scans."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score

from adpu.cohort.participants import Diagnosed, Participant
from adpu.cohort.splits import HOLDOUT_PARTS
from adpu.console import progress, say
from adpu.errors import UserError
from adpu.learn.data import slice_bags
from adpu.learn.hardware import Hardware, choose_hardware, running_on
from adpu.preprocess.stack import Stack
from adpu.runs.files import claim_output_folder, require_unused, write_csv, write_text
from adpu.runs.models import pretrained_weights
from adpu.runs.records import Sources
from adpu.settings import Settings, read_settings
from adpu.validation.speed.implementations import (
    BATCH,
    Lap,
    Task,
    adpu_laps,
    bare_laps,
    straightforward_laps,
)
from adpu.validation.speed.table import (
    AUC_MARGIN,
    holdouts_markdown,
    speed_markdown,
    summarise_speed,
)
from adpu.workflows.train import announce, prepare_for_training, split_cohort


def measure_speed(
    sources: Sources, out: Path, settings: Settings, epochs: int, slices: int, holdouts: int = 1
) -> str:
    """Writes speed.csv and speed.md, and returns the latter."""
    require_unused(out)
    folds = 1 if holdouts == 1 else HOLDOUT_PARTS
    settings = settings.changed({"split": "participant", "folds": folds, "repeats": 1})
    pretrained_weights(settings.network)  # fail now, not after preprocessing
    with running_on(settings) as hardware, torch.random.fork_rng([]):
        if hardware.processes.size > 1:
            raise UserError("adpu speed times one process. Run it without torchrun.")
        people, default, paper = _tasks(sources, settings, epochs, slices)
        truth, judged_by = _reference(people, default.folds, holdouts)
        claim_output_folder(out)
        torch.manual_seed(settings.seed)
        races = []
        for holdout in range(1, holdouts + 1):
            tasks = replace(default, holdout=holdout), replace(paper, holdout=holdout)
            contenders = _contenders(*tasks, hardware)
            longest = max(epochs, settings.learner.epochs)
            races.append(_race(contenders, holdout, truth[default.folds == holdout], longest))
            write_csv(out / "speed.csv", pd.concat(races).round(4))

    held_out = int((default.folds == 1).sum())
    method = (
        f"On {hardware.describe()}. {default.training.sum()} people train, with "
        f"{paper.training_slices} slices; (a) and (b) run {epochs} epochs, and (c) "
        f"{settings.learner.epochs}. An epoch is the mean after warm-up. AUC is for {judged_by} "
        f"among {held_out} held-out people. To (a)'s AUC is the time, set-up included, from "
        f"which the AUC is never more than {AUC_MARGIN} below (a)'s last. Brackets give the gain "
        "over (a). "
    )
    laps = pd.concat(races)
    tables = [speed_markdown(summarise_speed(laps))]
    if holdouts == 1:
        method += "One holdout's AUC is noisy: use --holdouts 5 before comparing AUCs."
    else:
        method += f"The counts are the first holdout's; the first table averages all {holdouts}."
        tables.append(holdouts_markdown(laps))
    text = "\n\n".join([*tables, method]) + "\n"
    write_text(out / "speed.md", text)
    say(f"The table is in {out / 'speed.md'}, and each epoch in speed.csv beside it.")
    return text


def _contenders(default: Task, paper: Task, hardware: Hardware) -> dict[str, Iterator[Lap]]:
    fp32 = replace(hardware, bf16=False)
    contenders = {"a": straightforward_laps(paper, fp32), "b": adpu_laps(paper, fp32)}
    if choose_hardware(default.settings.device).bf16:
        contenders["b-bf16"] = adpu_laps(paper, replace(hardware, bf16=True))
    return contenders | {"c": adpu_laps(default, hardware), "d": bare_laps(paper, fp32)}


def _race(
    contenders: dict[str, Iterator[Lap]], holdout: int, truth: np.ndarray, epochs: int
) -> pd.DataFrame:
    """They take turns by epoch, so that a machine that slows down slows them all."""
    rows = []
    with progress(f"Timing holdout {holdout}") as advance:
        for epoch, laps in enumerate(itertools.zip_longest(*contenders.values())):
            for name, lap in zip(contenders, laps, strict=True):
                if lap:
                    auc = np.nan if lap.logits is None else roc_auc_score(truth, lap.logits)
                    row = {"contender": name, "epoch": epoch, "past_warmup": lap.past_warmup}
                    rows.append(row | asdict(lap.timing) | {"auc": auc, "holdout": holdout})
            advance(epoch, epochs)
    return pd.DataFrame(rows)


def _tasks(
    sources: Sources, settings: Settings, epochs: int, slices: int
) -> tuple[Sequence[Participant], Task, Task]:
    """The same people and slices, as adpu's defaults have them and as the paper does."""
    cohort = prepare_for_training(sources, settings)
    announce(cohort)
    people, folds = cohort.participants, split_cohort(cohort, settings)[0]
    labelled = np.array([person.diagnosed is Diagnosed.YES for person in people])
    paper = _paper_settings(settings, epochs, float(labelled[folds != 1].mean()))
    large = prepare_for_training(sources, paper)
    if [one.id for one in large.participants] != [one.id for one in people]:
        raise UserError(
            f"Some scans in {sources.mri_dir} are usable at only one of the two picture sizes. "
            "Remove those that adpu inspect --config paper excludes."
        )
    default = Task(_thinned(cohort.stacks, slices), labelled, folds, settings)
    return people, default, replace(default, stacks=_thinned(large.stacks, slices), settings=paper)


def _paper_settings(settings: Settings, epochs: int, labelled_share: float) -> Settings:
    printed = read_settings(Path("paper"))
    labelled = int(np.clip(round(BATCH * labelled_share), 1, BATCH - 1))
    schedule = {"epochs": epochs, "warmup_epochs": 1, "teacher_ramp": True}
    schedule["reuse_teacher_scores"] = True
    batch = {"labelled_per_batch": labelled, "unlabelled_per_batch": BATCH - labelled}
    return settings.changed(
        printed.model_dump(include={"bags", "augmentation"})
        | {
            "preprocess": printed.preprocess.model_dump(include={"height", "width", "crop"}),
            "network": printed.network.model_dump(exclude={"backbone", "weights"})
            | {"trained_blocks": 10**6},  # all, whatever the backbone
            "learner": printed.learner.model_dump() | schedule | batch,
        }
    )


def _thinned(stacks: Sequence[Stack], most: int) -> list[Stack]:
    return [replace(one, slices=one.slices[slice_bags([one]).spread(most)[0]]) for one in stacks]


def _reference(
    people: Sequence[Participant], folds: np.ndarray, holdouts: int
) -> tuple[np.ndarray, str]:
    """It only judges: nothing that trains sees it."""
    references = {
        "any diseased stage": [not one.stage.healthy if one.stage else None for one in people],
        "diagnosed against undiagnosed": [one.diagnosed is Diagnosed.YES for one in people],
    }
    for name, values in references.items():
        truth = np.array(values)
        if all(set(truth[folds == fold]) == {False, True} for fold in range(1, holdouts + 1)):
            return truth.astype(bool), name
    raise UserError("Too few people are diagnosed to give the holdout an AUC. Add more scans.")
