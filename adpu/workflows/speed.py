"""`adpu speed`: time adpu against a straightforward implementation, on the same scans."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch

from adpu.cohort.settings import Sources
from adpu.cohort.splits import HOLDOUT_PARTS
from adpu.console import say
from adpu.errors import UserError
from adpu.learn.hardware import running_on
from adpu.runs.disks import claimed
from adpu.runs.files import write_csv, write_text
from adpu.runs.models import pretrained_weights
from adpu.settings import Settings
from adpu.validation.speed.comparison import (
    implementations,
    judging_labels,
    speed_tasks,
    time_in_turns,
)
from adpu.validation.speed.table import (
    AUC_MARGIN,
    holdouts_markdown,
    speed_markdown,
    summarise_speed,
)


def measure_speed(
    sources: Sources, out: Path, settings: Settings, epochs: int, slices: int, holdouts: int = 1
) -> str:
    """Writes speed.csv and speed.md, and returns the latter."""
    folds = 1 if holdouts == 1 else HOLDOUT_PARTS
    settings = settings.changed({"split": "participant", "folds": folds, "repeats": 1})
    pretrained_weights(settings.network)  # fail now, not after preprocessing
    with claimed(out), running_on(settings) as hardware, torch.random.fork_rng([]):
        if hardware.processes.size > 1:
            raise UserError("adpu speed times one process. Run it without torchrun.")
        people, default, paper = speed_tasks(sources, settings, epochs, slices)
        truth, judged_by = judging_labels(people, default.folds, holdouts)
        torch.manual_seed(settings.seed)
        races = []
        for holdout in range(1, holdouts + 1):
            tasks = replace(default, holdout=holdout), replace(paper, holdout=holdout)
            timed = implementations(*tasks, hardware)
            longest = max(epochs, settings.learner.epochs)
            races.append(time_in_turns(timed, holdout, truth[default.folds == holdout], longest))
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
