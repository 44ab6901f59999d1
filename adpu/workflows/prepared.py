"""A cohort after finding, labelling and preprocessing: the input to every later step."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from adpu.cohort.participants import Participant
from adpu.preprocess.stack import Stack


@dataclass(frozen=True)
class PreparedCohort:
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
