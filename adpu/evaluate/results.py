"""Everything that a table of scored people shows: the figures in `summary.json`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from adpu.evaluate.age import age_trend, false_alarms_by_decade
from adpu.evaluate.audit import cases_found
from adpu.evaluate.confounds import check_confounds
from adpu.evaluate.estimates import (
    CasesFound,
    Comparable,
    Estimate,
    Histogram,
    ImageLevel,
    Match,
    OperatingPoint,
    WithoutReference,
)
from adpu.evaluate.intervals import rate, wilson_limits
from adpu.evaluate.later_diagnosis import later_diagnosis
from adpu.evaluate.metrics import (
    Stages,
    auc,
    classification_metrics,
    flags_at_cost,
    roc_points,
)
from adpu.evaluate.other_diagnoses import flagged_by_other_diagnosis
from adpu.evaluate.pairs import Pairs, comparable_pairs, lead, what_to_match
from adpu.evaluate.rivals import compare_with_rivals
from adpu.evaluate.summary import Performance
from adpu.score.people import (
    flags_of,
    in_age_range,
    judged,
    rated,
    tested,
    waiting,
    with_threshold_noise,
)
from adpu.score.scale import to_standard

SCORE_MEANING = (
    "A score says how much a scan resembles this cohort's diagnosed cases. It is not a "
    "probability of Alzheimer's disease, and unflagged does not mean healthy. "
    "For research, not diagnosis."
)
_HISTOGRAM_BINS = 24
_FEWEST_HEALTHY = 10  # for one of them to be a tenth


def performance(
    everyone: pd.DataFrame,
    point: OperatingPoint | None = None,
    known_prevalence: float | None = None,
    for_age: bool = False,
) -> Performance:
    """Of those who were tested. Without `point`, the threshold counts as fixed beforehand.

    Give `known_prevalence` only if diagnosis is at random.
    """
    everyone = with_threshold_noise(everyone, point.threshold_range if point else None)
    people = tested(everyone)
    diagnosed, flags, stages = people.diagnosed.to_numpy(), flags_of(people), Stages(people)
    against_unlabelled = auc(diagnosed, people.score.to_numpy())
    compared, positive, basis = judged(people)
    has_both, matched_on = positive.any() and not positive.all(), what_to_match(compared, positive)
    healthy, inside = people.reference.to_numpy() == "healthy", in_age_range(people)
    return Performance(
        comparable=comparable_aucs(people, matched_on),
        metrics=reference_metrics(people),
        metrics_among_undiagnosed=reference_metrics(people[~diagnosed]),
        stages_among_undiagnosed=stages.rates(flags, ~diagnosed),
        stages_among_diagnosed=stages.rates(flags, diagnosed),
        stages=stages.rates(flags),
        without_reference=WithoutReference(
            recall_on_diagnosed=rate(flags, diagnosed),
            share_flagged=rate(flags),
            share_of_undiagnosed_flagged=rate(flags, ~diagnosed),
            recall_on_hidden=rate(flags, people.hidden.to_numpy()),
            auc_against_unlabelled=against_unlabelled,
            corrected_auc=_corrected(against_unlabelled, known_prevalence, diagnosed.mean()),
        ),
        roc=roc_points(positive, compared.score.to_numpy(), basis=basis) if has_both else None,
        histogram=_histogram(people),
        rivals=compare_with_rivals(people, matched_on, for_age),
        confounds=check_confounds(everyone),
        for_age=for_age,
        false_alarms_in_age_range=None if inside[healthy].all() else rate(flags, healthy & inside),
        age_trend=age_trend(people),
        later_diagnosis=later_diagnosis(people),
        other_diagnoses=flagged_by_other_diagnosis(people),
        cases_found=_cases_found(compared) if basis == "stage" else None,
        false_alarms_by_decade=false_alarms_by_decade(people),
        sensitivity_at_90_specificity=_at_90_specificity(compared) if basis == "stage" else {},
    )


def unvalidated(people: pd.DataFrame, for_age: bool) -> Performance:
    """For people who were only scored. Those who could not be flagged have no flag to count."""
    usual = (
        ~people.unusual.to_numpy() & in_age_range(people) & np.array(people.get("threshold", 0) < 1)
    )
    shares = dict.fromkeys(WithoutReference.model_fields) | {
        "share_flagged": rate(flags_of(people), usual),
        "share_of_undiagnosed_flagged": rate(
            flags_of(people), usual & ~people.diagnosed.to_numpy()
        ),
    }
    return Performance(
        metrics={},
        metrics_among_undiagnosed={},
        stages={},
        without_reference=WithoutReference(**shares),
        roc=None,
        histogram=_histogram(people),
        rivals={},
        confounds=None,
        for_age=for_age,
    )


def _at_90_specificity(staged: pd.DataFrame) -> dict[str, Estimate]:
    """The healthy who are too young to be flagged would make that specificity cheap."""
    inside, diseased = in_age_range(staged), (staged.reference == "diseased").to_numpy()
    healthy = inside & ~diseased
    if healthy.sum() < _FEWEST_HEALTHY:
        return {}
    flags = flags_at_cost(np.where(inside, staged.score, -np.inf), healthy, healthy.sum() // 10)
    cases = {"undiagnosed": diseased & ~staged.diagnosed.to_numpy(), "all": diseased}
    return {name: found for name, among in cases.items() if (found := rate(flags, among))}


def comparable_aucs(people: pd.DataFrame, matched_on: Sequence[Match]) -> Comparable | None:
    if not matched_on:
        return None
    compared, positive, basis = judged(people)
    scores, alone = compared.score.to_numpy(), ~compared.diagnosed.to_numpy()
    main = comparable_pairs(compared, positive, matched_on).rank(scores)
    undiagnosed = comparable_pairs(compared[alone], positive[alone], matched_on)
    unlabelled = comparable_pairs(people, people.diagnosed.to_numpy(), matched_on)
    return Comparable(
        matched_on=list(matched_on),
        auc=main.auc if main and basis == "stage" else None,
        auc_among_undiagnosed=undiagnosed.auc(scores[alone]),
        auc_against_unlabelled=unlabelled.auc(people.score.to_numpy()),
        pooled_excess=lead(Pairs(positive).rank(scores), main),
    )


def reference_metrics(people: pd.DataFrame) -> dict[str, Estimate]:
    """Nothing here is reported without reference negatives: see `without_reference`."""
    known = rated(people)
    diseased = (known.reference == "diseased").to_numpy()
    if diseased.all():
        return {}
    return classification_metrics(diseased, known.score.to_numpy(), flags_of(known))


def _cases_found(staged: pd.DataFrame) -> CasesFound | None:
    listed = staged[waiting(staged) & in_age_range(staged)]
    diseased = (listed.reference == "diseased").to_numpy()[np.argsort(-listed.score.to_numpy())]
    return cases_found(diseased, int(listed.flagged.sum())) if diseased.any() else None


def _corrected(
    against_unlabelled: Estimate | None, prevalence: float | None, diagnosed_share: float
) -> Estimate | None:
    """A share κ of the unlabelled are diseased, and tie with the diagnosed on average, so
    AUC against the unlabelled = κ/2 + (1 − κ)·AUC. The interval takes the prevalence as exact."""
    if against_unlabelled is None or prevalence is None or prevalence >= 1:
        return None

    def corrected(raw: float, diagnosed: float) -> float:
        hidden = max(0.0, (prevalence - diagnosed) / (1 - diagnosed))
        return (raw - hidden / 2) / (1 - hidden)

    raw, share = against_unlabelled, diagnosed_share
    value, (fewest, most) = corrected(raw.value, share), wilson_limits(share, raw.n)
    low = value - np.hypot(value - corrected(raw.low, share), value - corrected(raw.value, most))
    high = value + np.hypot(
        value - corrected(raw.high, share), value - corrected(raw.value, fewest)
    )
    value, low, high = np.clip([value, low, high], 0, 1).tolist()
    return Estimate(value=value, low=low, high=high, n=raw.n)


def _histogram(people: pd.DataFrame) -> Histogram:
    standard, diagnosed = to_standard(people.score.to_numpy()), people.diagnosed.to_numpy()
    span = (np.floor(standard.min()), np.floor(standard.max()) + 1)
    edges = np.linspace(*span, _HISTOGRAM_BINS + 1)
    return Histogram(
        standard_score_edges=edges.tolist(),
        diagnosed=np.histogram(standard[diagnosed], edges)[0].tolist(),
        undiagnosed=np.histogram(standard[~diagnosed], edges)[0].tolist(),
    )


def image_level(scans: pd.DataFrame, people: int) -> ImageLevel | None:
    """For comparison with papers that count pictures. One person's are not independent, so
    there is no interval."""
    known = rated(scans)
    if len(scans) == people or known.reference.nunique() < 2:
        return None
    diseased, flagged = (known.reference == "diseased").to_numpy(), known.flagged.to_numpy()
    found = auc(diseased, known.score.to_numpy())
    assert found
    return ImageLevel(
        note="Secondary: counts pictures, not people.",
        n=len(known),
        auc=found.value,
        accuracy=float((flagged == diseased).mean()),
        f1=float(2 * (flagged & diseased).sum() / (flagged.sum() + diseased.sum())),
    )
