"""The parts of a summary. A figure added later needs a default, so that older runs open."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from adpu.score.people import Basis

Match = Literal["age", "site"]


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
    false_alarm_rate: float | None = None


class AucComparison(Record):
    """Two AUCs on the same pairs of people."""

    network: Estimate
    rival: Estimate
    advantage: Estimate


class Rival(Record):
    basis: Basis
    auc: Estimate | None
    auc_advantage: Estimate | None
    beaten: bool
    share_flagged: float
    stages: dict[str, StageRate]
    at_equal_false_alarms: Detection
    roc: Roc
    comparable: AucComparison | None = None
    among_undiagnosed: AucComparison | None = None  # also of comparable people, where there are any
    undiagnosed_at_equal_false_alarms: Detection | None = None


class ColumnComparison(Record):
    """The score against a user's own column, on the people who have both."""

    basis: Basis
    matched_on: list[Match]
    n: int
    lower_is_diseased: bool | None  # None for several columns together, which have no AUC alone
    alone: AucComparison | None
    among_undiagnosed: AucComparison | None
    added: AucComparison | None  # a regression with the score, against the same without it
    p_value: float | None  # of the score in that regression
    corrected_for: list[Literal["head size", "age"]] = []


class Characteristics(Record):
    """A column of Table 1."""

    n: int
    with_age: int
    mean_age: float | None
    sd_age: float | None
    female: int
    male: int
    stages: dict[str, int]


class Comparable(Record):
    """AUCs over the pairs of people who are alike in `matched_on`."""

    matched_on: list[Match]
    auc: Estimate | None
    auc_among_undiagnosed: Estimate | None
    auc_against_unlabelled: Estimate | None
    pooled_excess: Estimate | None  # by stage or, failing that, by diagnosis


class AgeBand(Record):
    start: int
    n: int
    mean: float  # of the standardised score
    sd: float


class AgeTrend(Record):
    basis: Basis
    youngest: int
    oldest: int
    correlation: Estimate | None  # among the healthy, or the undiagnosed, of those ages
    band_years: int
    bands: dict[str, list[AgeBand]]


class CasesFound(Record):
    """Going down the worklist."""

    charts: list[int]
    cases: list[float]
    flagged: int
    ranks: list[int] = []  # the `review_rank` of each last chart; not everyone has a stage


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
    at_equal_age: AucComparison | None = None


class Confounds(Record):
    basis: Basis
    variables: list[str]
    subgroups: dict[str, dict[str, Subgroup]]
    metadata_only: MetadataOnly | None
    adjusted_auc: Estimate | None
    sites: int = 1
    auc_within_sites: Estimate | None = None


class ScoreGroup(Record):
    n: int
    diagnosed: int
    died: int
    median_age: float | None
    incidence: Estimate | None  # by the horizon; None if nobody was followed that long
    years: list[float]
    curve: list[float]
    at_risk: list[int]


class DiagnosedAfterScan(Record):
    """Those diagnosed long after their scan, and so never trained on, against the unlabelled."""

    n: int
    matched_on: list[Match]
    auc: Estimate | None


class LaterDiagnosis(Record):
    """Among the tested people who were undiagnosed, alive and still followed on the date."""

    n: int
    diagnosed: int
    died: int  # undiagnosed
    horizon_years: float  # the median follow-up; the AUCs are for a diagnosis by then
    lost: int  # before the horizon
    matched_on: list[Match]
    auc: Estimate | None  # over pairs alike in `matched_on`
    pooled_auc: Estimate | None
    age_alone_auc: Estimate | None  # pooled
    lead_over_age: Estimate | None
    share_flagged: Estimate | None  # of the later cases
    share_of_others_flagged: Estimate | None  # within the ages of the diagnosed
    flagged_cases: int
    # Both of the flagged later cases. A worklist could have been read from the date, not the scan.
    median_lead_time_days: float | None
    median_days_from_scan: float | None
    hazard_ratio: Estimate | None  # per standard deviation of the score
    adjusted_for: list[str]
    groups: dict[str, ScoreGroup]  # thirds of the score, within the ages of the diagnosed


class OperatingPoint(Record):
    """With neither `flag_top` nor `recall`, `score.threshold.default_threshold` decides."""

    flag_top: int | None
    recall: float | None
    threshold: float  # for new scans
    fold_thresholds: list[float]
    threshold_range: tuple[float, float] | None  # 95%, over cohorts like this one
    withheld: str | None  # why nobody is flagged
    given_prior: float | None = None
    at_random: bool = False  # whether the cut may use the prevalence that the scores show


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
    calibration_slope: Estimate | None = None  # of the outcome on the predicted log odds
    brier_score: Estimate | None = None


class Repeat(Record):
    basis: Basis
    auc: Estimate | None
    prior_used_in_training: float
    share_flagged: float
    stages: dict[str, StageRate] = {}
    stages_among_undiagnosed: dict[str, StageRate] = {}
    stages_among_diagnosed: dict[str, StageRate] = {}
    comparable_auc: Estimate | None = None


class Audit(Record):
    sampled: int
    decided: int
    unsure: int
    estimates: dict[str, Estimate]
    rounds: list[int] = []
    cases_found: CasesFound | None = None
    outside_age_range: int = 0  # undiagnosed people who could not be drawn

    @property
    def prevalence(self) -> Estimate | None:
        """Among the people whom the sample stands for, the diagnosed included."""
        return self.estimates.get("prevalence_in_age_range") or self.estimates.get("prevalence")
