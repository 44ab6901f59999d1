"""People and their visits, with what training may see kept apart from what only evaluation may."""

import enum
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from adpu.cohort.settings import LabelSettings
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.stack import Stack
from adpu.records.codes import OtherDiagnosis
from adpu.records.mapping import MappingFile
from adpu.records.rows import CodeUse
from adpu.records.stages import Stage
from adpu.scans.scan import Scan

if TYPE_CHECKING:
    from adpu.cohort.pseudonyms import Pseudonyms


@dataclass(frozen=True)
class Covariates:
    """What could explain a score in the disease's place. None means not recorded."""

    age: float | None = None
    sex: str | None = None
    site: str | None = None
    scanner: str | None = None
    protocol: str | None = None
    year: int | None = None


@dataclass(frozen=True)
class Sample:
    """A person's visit, as all that a model may be shown of it. It has no place for a stage."""

    participant: str
    scans: tuple[Scan, ...]  # one volume, or pictures in slice order
    stack: Stack = field(compare=False)  # pixels and geometry
    covariates: Covariates = Covariates()
    session: str = "visit-1"  # unique to the person, and safe to show: no date and no free text
    days: float | None = 0.0  # since the person's first visit; None if that isn't known

    @property
    def kind(self) -> str:
        return "pictures" if self.scans[0].kind == "picture" else "volumes"


class Diagnosed(enum.Enum):
    """All that training and the choice of folds see. Unknown does not mean healthy."""

    YES = "yes"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class FollowUp:
    """What became of someone who was undiagnosed on the `as_of` date, for evaluation only."""

    days: int  # from that date to their diagnosis, death or end of follow-up; at least 1
    diagnosed: bool  # False is not healthy
    died: bool  # with no diagnosis
    days_from_scan: int | None  # from the index scan to the diagnosis, if there was one


@dataclass(frozen=True)
class Participant:
    """Someone in the cohort. Under the given split, they appear once for each `side`."""

    id: str
    sample: Sample  # of the index visit
    diagnosed: Diagnosed
    group: str  # shared by people suspected of being the same person; otherwise `id`
    stage: Stage | None = None
    confirmed_healthy: bool = False
    side: Literal["train", "test"] | None = None  # set under the given split only
    unblinded: bool = False  # diagnosed only by a reviewer who had seen a score
    hidden: bool = False  # diagnosed, but counted as unknown for a method study
    visits: tuple[Sample, ...] = ()  # every usable one in order of time, `sample` included
    other_diagnoses: frozenset[OtherDiagnosis] = frozenset()
    follow_up: FollowUp | None = None  # None if already diagnosed, dead or lost on that date
    diagnosed_later: bool = False  # but only long after every scan

    def __post_init__(self) -> None:
        if not self.visits:
            object.__setattr__(self, "visits", (self.sample,))

    @property
    def is_diagnosed(self) -> bool:
        return self.diagnosed is Diagnosed.YES


@dataclass(frozen=True)
class Cohort:
    """People after finding, labelling and preprocessing: the input to every later step."""

    participants: tuple[Participant, ...]  # in order of ID
    table: pd.DataFrame  # cohort.csv without `fold`: a row per scan found, included or not
    sources: dict[str, tuple[Path, ...]]  # scan name to files, for the private index alone
    warnings: tuple[str, ...]  # plain sentences with counts; no ID, path, name or date
    notes: tuple[str, ...]  # decisions made for the user, under the same rule
    mismatches: dict[str, tuple[str, ...]]  # kind of label mismatch to the IDs it concerns
    shared_participants: int  # people under two names, or on both sides of the given split
    people_known: bool  # False when each picture had to stand for a person
    label_settings: LabelSettings  # with the defaults filled in
    signatures: np.ndarray  # per participant, to recognise them. Blurred images: never exported
    inferred: dict[str, tuple[str, int]]  # picture's name to its inferred person and slice number
    unplaced: frozenset[str]  # names of the pictures that could not be sorted into people
    obstacles: tuple[str, ...]  # under inspect: the warnings that would stop training
    stray_files: int
    preprocess: PreprocessSettings  # with the view, and the slab of coronal pictures, filled in
    failed: frozenset[str] = frozenset()  # names of the scans that preprocessing refused
    left_out: dict[str, int] = field(default_factory=dict)  # ineligible people, by reason
    codes: tuple[CodeUse, ...] = ()  # the diagnosis codes in the tables; never exported
    pseudonyms: "Pseudonyms | None" = None  # if any ID is replaced
    replaced_ids: dict[str, str] = field(default_factory=dict, repr=False)  # never written
    # No discovery, and no unlabelled either: they are kept out of `participants`, as a test.
    diagnosed_later: tuple[Participant, ...] = ()
    diagnosed_by: dict[str, tuple[str, ...]] = field(default_factory=dict)  # source to IDs
    merged_ids: tuple[tuple[str, ...], ...] = ()  # of one person each, with their name first
    mapping: MappingFile = field(default_factory=MappingFile, compare=False)

    @property
    def samples(self) -> list[Sample]:
        return [person.sample for person in self.participants]

    @property
    def visits(self) -> list[Sample]:
        return [visit for person in self.participants for visit in person.visits]

    @property
    def diagnosed(self) -> np.ndarray:
        return np.array([person.is_diagnosed for person in self.participants])
