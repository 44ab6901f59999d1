"""`adpu speed`: time a whole run by stage, and a plain MONAI baseline on the same folds."""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import timm
import torch
from sklearn.metrics import roc_auc_score

from adpu.cohort.settings import Sources
from adpu.console import progress, timed_stages
from adpu.learn.hardware import running_on
from adpu.runs.files import write_csv, write_text
from adpu.runs.folder import RunFolder, settings_of
from adpu.runs.locks import claimed
from adpu.runs.models import pretrained_weights
from adpu.runs.run_scans import RunScans
from adpu.settings import Config, read_settings
from adpu.validation.baseline import person_logits, train_baseline
from adpu.workflows.train import train


def measure_speed(
    sources: Sources,
    out: Path,
    config: Config,
    changes: Mapping[str, Any],
    epochs: int,
    slices: int,
    holdouts: int,
) -> str:
    """Write the run, speed.csv and speed.md into `out`, and return the last one's text."""
    with (
        claimed(out),
        TemporaryDirectory(dir=out) as cache,
        patch.dict(os.environ, ADPU_CACHE_DIR=cache),
    ):
        with timed_stages("Evaluating, and writing the report") as seconds:
            run = RunFolder(train(sources, out / "run", config, changes))
        seconds["The whole run"] = sum(seconds.values())
        folds = [fold for fold in sorted(run.participants.fold.unique()) if fold > 0]
        notes = [f"{len(run.participants):,} people in {len(folds)} folds, from an empty cache."]
        if timed := folds[:holdouts]:
            began = time.perf_counter()
            notes.append(_baseline(run, timed, epochs, slices))
            name = f"The baseline's training, {len(timed)} of {len(folds)} folds"
            seconds[name] = time.perf_counter() - began
        write_csv(out / "speed.csv", pd.DataFrame(seconds.items(), columns=["stage", "seconds"]))
        rows = [f"| {stage} | {value:,.1f} |" for stage, value in seconds.items()]
        text = "\n".join(["| Stage | Seconds |", "|---|--:|", *rows, "", " ".join(notes), ""])
        write_text(out / "speed.md", text)
    return text


def _baseline(run: RunFolder, folds: list[Any], epochs: int, most: int) -> str:
    """Train it for each fold on the run's own slices, and say how it ranks the held-out people."""
    people, scans, settings = run.participants, RunScans(run), settings_of(run)
    stacks = np.empty(len(people), object)
    for number, name in enumerate(people.participant):
        own = scans.stack(name).slices
        stacks[number] = own[np.unique(((np.arange(most) + 0.5) * len(own) / most).astype(int))]
    schedule = {"epochs": epochs, "warmup_epochs": 1}
    paper = read_settings(Path("paper")).learner.model_copy(update=schedule)
    diagnosed, aucs = people.diagnosed.to_numpy(bool), []
    with running_on(settings) as hardware, torch.random.fork_rng([]), progress("Baseline") as show:
        torch.manual_seed(settings.seed)
        for done, fold in enumerate(folds, 1):
            student: Any = timm.create_model(settings.network.backbone)
            student.load_state_dict(pretrained_weights(settings.network), strict=False)
            student.reset_classifier(1)
            for weight in student.get_classifier().parameters():
                torch.nn.init.zeros_(weight)  # from a random head, a short schedule may not learn
            held = (people.fold == fold).to_numpy()
            student.to(hardware.device)
            teacher = train_baseline(student, list(stacks[~held]), diagnosed[~held], paper)
            scores = people.score[held], person_logits(teacher, list(stacks[held]))
            aucs.append([roc_auc_score(diagnosed[held], one) for one in scores])
            show(done, len(folds))
    ours, theirs = np.mean(aucs, axis=0)
    return (
        f"On {hardware.describe()}. The baseline is given adpu's preprocessed slices, up to {most} "
        f"a person, and trains for {epochs} epochs. Among the "
        f"{people.fold.isin(folds).sum():,} people whom it held out, the AUC for diagnosed "
        f"against undiagnosed is {theirs:.2f}, and adpu's {ours:.2f}; only adpu allows for age."
    )
