"""A cohort after finding, labelling and preprocessing: the input to every later step."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from adpu.cohort.identity import duplicates
from adpu.cohort.participants import Participant
from adpu.cohort.settings import LabelSettings
from adpu.preprocess.stack import Stack


@dataclass(frozen=True)
class Cohort:
    """`stacks[i]` holds the slices of `participants[i]`; for pictures, one per scan, in order."""

    participants: tuple[Participant, ...]
    stacks: tuple[Stack, ...]
    table: pd.DataFrame  # cohort.csv without `fold`: a row per scan found, included or not
    sources: dict[str, tuple[Path, ...]]  # scan name to files, for the private index alone
    warnings: tuple[str, ...]  # plain sentences with counts; no ID, path, name or date
    notes: tuple[str, ...]  # decisions made for the user, under the same rule
    mismatches: dict[str, tuple[str, ...]]  # kind of label mismatch to the IDs it concerns
    shared_participants: int  # people under two names, or on both sides of the given split
    people_known: bool  # False when each picture had to stand for a person
    label_settings: LabelSettings = field(default_factory=LabelSettings)  # defaults filled in
    # One per participant, for `duplicates.match_signatures`. Blurred images, so never exported.
    signatures: np.ndarray = field(
        default_factory=lambda: np.zeros((0, *duplicates.SHAPE), dtype=np.int8)
    )
    # Scan name to participant and slice number, for pictures clearly sorted into people.
    inferred: dict[str, tuple[str, int]] = field(default_factory=dict)
    unplaced: frozenset[str] = frozenset()  # names of the pictures that could not be sorted
    obstacles: tuple[str, ...] = ()  # under inspect: the warnings that would stop training
    stray_files: int = 0
