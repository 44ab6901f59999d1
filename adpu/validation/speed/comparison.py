"""The same people and slices for each implementation, and timing them side by side."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from adpu.cohort.build import build_cohort
from adpu.cohort.participants import Cohort, Participant
from adpu.cohort.settings import Sources
from adpu.cohort.splits import split_cohort
from adpu.console import announce, progress
from adpu.errors import UserError
from adpu.learn.data import slice_bags
from adpu.learn.hardware import Hardware, choose_hardware
from adpu.settings import Settings, read_settings
from adpu.validation.speed.implementations import (
    BATCH,
    Lap,
    Task,
    adpu_laps,
    bare_laps,
    straightforward_laps,
)


def implementations(default: Task, paper: Task, hardware: Hardware) -> dict[str, Iterator[Lap]]:
    fp32 = replace(hardware, bf16=False)
    laps_of = {"a": straightforward_laps(paper, fp32), "b": adpu_laps(paper, fp32)}
    if choose_hardware(default.settings.device).bf16:
        laps_of["b-bf16"] = adpu_laps(paper, replace(hardware, bf16=True))
    return laps_of | {"c": adpu_laps(default, hardware), "d": bare_laps(paper, fp32)}


def time_in_turns(
    laps_of: dict[str, Iterator[Lap]], holdout: int, truth: np.ndarray, epochs: int
) -> pd.DataFrame:
    """They take turns by epoch, so that a machine that slows down slows them all."""
    rows = []
    with progress(f"Timing holdout {holdout}") as advance:
        for epoch, laps in enumerate(itertools.zip_longest(*laps_of.values())):
            for name, lap in zip(laps_of, laps, strict=True):
                if lap:
                    auc = np.nan if lap.logits is None else roc_auc_score(truth, lap.logits)
                    row = {"contender": name, "epoch": epoch, "past_warmup": lap.past_warmup}
                    rows.append(row | asdict(lap.timing) | {"auc": auc, "holdout": holdout})
            advance(epoch, epochs)
    return pd.DataFrame(rows)


def speed_tasks(
    sources: Sources, settings: Settings, epochs: int, slices: int
) -> tuple[Sequence[Participant], Task, Task]:
    """The same people and slices, as adpu's defaults have them and as the paper does."""
    settings = settings.changed({"preprocess": {"view": "axial"}})  # as the paper has them
    cohort = build_cohort(sources, settings)
    announce(cohort.notes, cohort.warnings)
    people, folds = cohort.participants, split_cohort(cohort, settings)[0]
    labelled = cohort.diagnosed
    paper = _paper_settings(settings, epochs, float(labelled[folds != 1].mean()))
    large = build_cohort(sources, paper)
    if [one.id for one in large.participants] != [one.id for one in people]:
        raise UserError(
            f"Some scans in {sources.mri_dir} are usable at only one of the two picture sizes. "
            "Remove those that adpu inspect --config paper excludes."
        )
    default = Task(_thinned(cohort, slices), labelled, folds, settings)
    return people, default, replace(default, stacks=_thinned(large, slices), settings=paper)


def _paper_settings(settings: Settings, epochs: int, labelled_share: float) -> Settings:
    printed = read_settings(Path("paper"))
    labelled = int(np.clip(round(BATCH * labelled_share), 1, BATCH - 1))
    schedule = {"epochs": epochs, "warmup_epochs": 1, "teacher_ramp": True}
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


def _thinned(cohort: Cohort, most: int) -> list[np.ndarray]:
    stacks = [sample.stack.slices for sample in cohort.samples]
    return [stack[slice_bags([stack]).spread(most)[0]] for stack in stacks]


def judging_labels(
    people: Sequence[Participant], folds: np.ndarray, holdouts: int
) -> tuple[np.ndarray, str]:
    """It only judges: nothing that trains sees it."""
    references = {
        "any diseased stage": [not one.stage.healthy if one.stage else None for one in people],
        "diagnosed against undiagnosed": [one.is_diagnosed for one in people],
    }
    for name, values in references.items():
        truth = np.array(values)
        if all(set(truth[folds == fold]) == {False, True} for fold in range(1, holdouts + 1)):
            return truth.astype(bool), name
    raise UserError("Too few people are diagnosed to give the holdout an AUC. Add more scans.")
