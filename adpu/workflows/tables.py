"""Scores and labels side by side: `participants.csv` and `scans.csv`."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from adpu.cohort.participants import Diagnosed, Participant
from adpu.evaluate.scale import to_score
from adpu.workflows.prepared import PreparedCohort

LEADING_COLUMNS = ["participant", "score", "flagged", "diagnosed", "stage", "fold", "held_out"]


def people_table(
    cohort: PreparedCohort,
    standard: np.ndarray,
    threshold: float,
    folds: np.ndarray,
    held_out: np.ndarray,
) -> pd.DataFrame:
    """A row for each of the cohort's participants, in order. A fold of 0 becomes empty."""
    table = pd.DataFrame([_labels(person) for person in cohort.participants])
    table = table.astype({"age": float, "stage_rank": float}).assign(
        score=to_score(standard),
        flagged=to_score(standard) >= threshold,
        fold=pd.Series(folds, dtype="Int64").replace(0, pd.NA),
        held_out=held_out,
        tissue_score=[stack.dark_share for stack in cohort.stacks],
        hidden=False,
    )
    return table[LEADING_COLUMNS + [name for name in table if name not in LEADING_COLUMNS]]


def scans_table(
    cohort: PreparedCohort, people: pd.DataFrame, slice_standard: np.ndarray, threshold: float
) -> pd.DataFrame:
    """A picture has a score of its own; a volume has its person's."""
    owners, names, standard, start = [], [], [], 0
    for index, (person, stack) in enumerate(zip(cohort.participants, cohort.stacks, strict=True)):
        own, start = slice_standard[start : start + len(stack.slices)], start + len(stack.slices)
        owners += [index] * len(person.scans)
        names += [scan.name for scan in person.scans]
        standard += list(own) if person.scans[0].kind == "picture" else [own.mean()]
    scores = to_score(np.array(standard))
    table = people.iloc[owners][[*LEADING_COLUMNS, "reference"]].reset_index(drop=True)
    table.insert(1, "scan", names)
    return table.assign(score=scores, flagged=scores >= threshold)


def _labels(person: Participant) -> dict[str, object]:
    stage, covariates = person.stage, asdict(person.covariates)
    return {
        "participant": person.id,
        "diagnosed": person.diagnosed is Diagnosed.YES,
        "stage": stage.name if stage else "",
        "reference": ("healthy" if stage.healthy else "diseased") if stage else "",
        "stage_rank": stage.rank if stage else None,
        "confirmed_healthy": person.confirmed_healthy,
        "unblinded": person.unblinded,
        "age": covariates.pop("age"),
    } | {name: "" if value is None else str(value) for name, value in covariates.items()}
