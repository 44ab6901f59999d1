"""What `summary.json` holds, as types. A figure added later needs a default, for older runs."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from adpu.learn.priors.mixture import Mixture

FORMAT_VERSION = 1

# Whom a figure compares: diseased and healthy by stage, or the diagnosed and the undiagnosed.
Basis = Literal["stage", "diagnosed"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")

    def as_json(self) -> dict[str, Any]:
        """With the keys that it was made or read with, and no others."""
        return self.model_dump(mode="json", exclude_unset=True)


class Estimate(Record):
    value: float
    low: float
    high: float
    n: int


class StageRate(Record):
    n: int
    detected: int
    rate: float
    low: float
    high: float
    healthy: bool


class WithoutReference(Record):
    recall_on_diagnosed: Estimate | None
    share_flagged: Estimate | None
    share_of_undiagnosed_flagged: Estimate | None
    recall_on_hidden: Estimate | None
    auc_against_unlabelled: Estimate | None
    corrected_auc: Estimate | None


class Roc(Record):
    basis: Basis | None = None
    false_alarm_rate: list[float]
    detected: list[float]


class Histogram(Record):
    standard_score_edges: list[float]
    diagnosed: list[int]
    undiagnosed: list[int]


class ImageLevel(Record):
    note: str
    n: int
    auc: float
    accuracy: float
    f1: float


class Detection(Record):
    n: int
    network: Estimate | None
    rival: Estimate | None
    advantage: Estimate | None
    stages: dict[str, "Detection"] = {}


class Rival(Record):
    basis: Basis
    auc: Estimate | None
    auc_advantage: Estimate | None
    beaten: bool
    share_flagged: float
    stages: dict[str, StageRate]
    at_equal_false_alarms: Detection
    roc: Roc


class Subgroup(Record):
    n: int
    positives: int
    auc: Estimate | None
    flagged_positives: Estimate | None
    flagged_others: Estimate | None


class MetadataOnly(Record):
    auc: Estimate
    auc_advantage: Estimate
    matches_network: bool


class Confounds(Record):
    basis: Basis
    variables: list[str]
    subgroups: dict[str, dict[str, Subgroup]]
    metadata_only: MetadataOnly | None
    adjusted_auc: Estimate | None


class Span(Record):
    estimate: float | None  # None unless identified
    low: float
    high: float


class Prevalence(Span):
    """Shares of the whole cohort, the diagnosed included."""

    identified: bool
    assumption: str
    why_not: list[str]
    high_if_random: float
    cross_check: float | None  # BBE, which overlap inflates
    separation: float | None
    mixture: Mixture | None  # of the undiagnosed people's standardised scores


class AssumedPrevalence(Record):
    prevalence: float
    threshold: float
    undiagnosed_flagged: int


class Prior(Prevalence):
    n: int
    undiagnosed_cases: Span
    flagged_across_range: list[AssumedPrevalence]
    used_in_training: float
    used_by_fold: list[float]
    given: float | None


class OperatingPoint(Record):
    """With neither `flag_top` nor `recall`, each fold's prior decides."""

    flag_top: int | None
    recall: float | None
    threshold: float  # for new scans
    fold_thresholds: list[float]
    threshold_range: tuple[float, float] | None  # 95%, over cohorts like this one
    withheld: str | None  # why nobody is flagged
    changed: str | None = None  # when, if after training


class ReliabilityBin(Record):
    predicted: float
    observed: Estimate


class Calibration(Record):
    source: Literal["audit", "prior"]
    intercept: float
    slope: float
    n: int
    checked_against: Literal["audit", "stage", "diagnosed"]
    reliability: list[ReliabilityBin]


class Repeat(Record):
    basis: Basis
    auc: Estimate | None
    prior_used_in_training: float
    share_flagged: float


class Audit(Record):
    sampled: int
    decided: int
    unsure: int
    estimates: dict[str, Estimate]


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


class Description(Record):
    """What every summary says of its data and software."""

    format_version: int
    score_meaning: str
    cohort: CohortCounts
    shared_participants: int
    notes: list[str]
    fingerprints: dict[str, str]
    versions: dict[str, str]
    threshold: float
    warnings: list[str]


class Prediction(Description):
    flagged: int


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


class Evaluation(Performance, Description):
    split: str
    image_level: ImageLevel | None


class Summary(Evaluation):
    """A run's, or its export's."""

    folds: int
    prior: Prior
    repeats: list[Repeat]
    unusual_distance: float
    rows: dict[str, int]
    hardware: str
    operating_point: OperatingPoint | None = None
    calibration: Calibration | None = None
    synthetic: bool = False
    seconds: float = 0.0
    exported: bool = False
    audit: Audit | None = None
