"""What `summary.json` holds, as types. A figure added later needs a default, for older runs."""

from typing import Any, ClassVar

from pydantic import Field

from adpu.evaluate.estimates import (
    AgeTrend,
    Audit,
    Calibration,
    CasesFound,
    Characteristics,
    ColumnComparison,
    Comparable,
    Confounds,
    DiagnosedAfterScan,
    Estimate,
    Histogram,
    ImageLevel,
    LaterDiagnosis,
    OperatingPoint,
    Record,
    Repeat,
    Rival,
    Roc,
    StageRate,
    WithoutReference,
)
from adpu.evaluate.prevalence import Prior

FORMAT_VERSION = 1


class CohortCounts(Record):
    scans_found: int
    scans_included: int
    exclusions: dict[str, int]
    label_mismatches: dict[str, int]
    kind: str
    participants: int
    diagnosed: int
    undiagnosed: int
    with_stage: int
    tested: int
    people_known: bool
    people_left_out: dict[str, int] = Field(default_factory=dict)  # by reason
    outside_age_range: int = 0


class Description(Record):
    """What a summary says of its data and software."""

    format_version: int
    score_meaning: str
    cohort: CohortCounts
    shared_participants: int
    notes: list[str]
    fingerprints: dict[str, str]
    versions: dict[str, str]
    threshold: float
    warnings: list[str]
    characteristics: dict[str, Characteristics] = Field(default_factory=dict)


class Performance(Record):
    """All that follows from a table of scored and flagged people."""

    metrics: dict[str, Estimate]
    metrics_among_undiagnosed: dict[str, Estimate]
    stages: dict[str, StageRate]
    without_reference: WithoutReference
    roc: Roc | None
    histogram: Histogram
    rivals: dict[str, Rival]
    confounds: Confounds | None
    stages_among_undiagnosed: dict[str, StageRate] = Field(default_factory=dict)
    stages_among_diagnosed: dict[str, StageRate] = Field(default_factory=dict)
    comparable: Comparable | None = None
    for_age: bool = False  # whether the scores allow for age
    false_alarms_in_age_range: Estimate | None = None  # if any healthy person is outside it
    age_trend: AgeTrend | None = None
    cases_found: CasesFound | None = None
    later_diagnosis: LaterDiagnosis | None = None
    other_diagnoses: dict[str, Estimate] = Field(default_factory=dict)
    false_alarms_by_decade: dict[int, Estimate] = Field(default_factory=dict)
    sensitivity_at_90_specificity: dict[str, Estimate] = Field(default_factory=dict)


class Summary(Performance, Description):
    """What the results of every command share. Each kind of result is a subclass."""

    scored_by: ClassVar[str] = "a model from an earlier run"
    default_threshold: ClassVar[str] = "the trained run's"
    flags_unusual_scans: ClassVar[bool] = True

    split: str
    image_level: ImageLevel | None
    folds: int
    prior: Prior
    repeats: list[Repeat]
    unusual_distance: float
    rows: dict[str, int]
    hardware: str
    operating_point: OperatingPoint | None = None
    earlier_operating_points: list[OperatingPoint] = Field(default_factory=list)
    calibration: Calibration | None = None
    synthetic: bool = False
    seconds: float = 0.0
    exported: bool = False
    audit: Audit | None = None
    checksums: dict[str, str] = Field(default_factory=dict)  # SHA-256, by path in the folder
    comparisons: dict[str, ColumnComparison] = Field(default_factory=dict)
    flagged: int | None = None  # by `predict`
    diagnosed_after_scan: DiagnosedAfterScan | None = None
    plan: list[str] = Field(default_factory=list)  # the learner's, in sentences
    own_measures: int = 0  # how many columns of `--measures` joined the score
    recentred: bool = False
    frozen: Performance | None = None  # before this site re-centred, or chose its own flags

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {"split": self.split}  # which says the kind, even by default

    @property
    def names_training_people(self) -> bool:
        """Whether its folder records whom the models were trained on."""
        return False


class TrainingSummary(Summary):
    """From `adpu train`. `split` is as in its settings."""

    scored_by = "a model that never saw them"
    default_threshold = "the one that training set"

    @property
    def names_training_people(self) -> bool:
        return not self.exported


class EvaluationSummary(Summary):
    """From `adpu evaluate`. Unusual scans count, since leaving them out would flatter."""

    split: str = "external"


class PredictionSummary(Summary):
    """From `adpu predict`. Nobody's truth is known, so it has no measure of accuracy."""

    flags_unusual_scans = False
    split: str = "none"


def read_summary(stored: dict[str, Any]) -> Summary:
    """Check the content of a `summary.json`, and give it its type."""
    kinds: dict[str, type[Summary]] = {"external": EvaluationSummary, "none": PredictionSummary}
    return kinds.get(str(stored["split"]), TrainingSummary).model_validate(stored)
