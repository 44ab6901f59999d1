"""Everything that a table of scored people shows: the figures in `summary.json`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from adpu.evaluate.auc import (
    MatchedPairs,
    auc,
    comparable_pairs,
    compare_aucs,
    roc_points,
    what_to_match,
)
from adpu.evaluate.audit import cases_found
from adpu.evaluate.confounds import check_confounds
from adpu.evaluate.demographics import age_trend, false_alarms_by_decade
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
from adpu.evaluate.intervals import wilson
from adpu.evaluate.later_diagnosis import later_diagnosis
from adpu.evaluate.rates import Flags, classification_rates, stage_rates
from adpu.evaluate.rivals import compare_with_rivals
from adpu.evaluate.summary import Performance
from adpu.score.people import People, in_age_range, in_review_order, judged, rated, tested, waiting
from adpu.score.scale import to_standard

SCORE_MEANING = (
    "A score says how much a scan resembles this cohort's diagnosed cases. It is not a "
    "probability of Alzheimer's disease, and unflagged does not mean healthy. "
    "For research, not diagnosis."
)
_HISTOGRAM_BINS = 24
_FEWEST_HEALTHY = 10  # for one of them to be a tenth


def performance(
    everyone: People,
    point: OperatingPoint | None = None,
    known_prevalence: float | None = None,
    for_age: bool = False,
) -> Performance:
    """Judge the scores and flags of those who were tested.

    Without `point`, the threshold counts as fixed beforehand. Give `known_prevalence` only if
    diagnosis is at random.
    """
    everyone = everyone.reset_index(drop=True)
    flags = Flags.bootstrap(everyone, point)
    people = tested(everyone)
    diagnosed, undiagnosed = people.diagnosed, people[~people.diagnosed]
    against_unlabelled = auc(diagnosed.to_numpy(), people.score.to_numpy())
    compared, positive, basis = judged(people)
    has_both, matched_on = positive.any() and not positive.all(), what_to_match(compared, positive)
    healthy, inside = people.reference == "healthy", in_age_range(people)
    return Performance(
        comparable=_comparable_aucs(people, matched_on),
        metrics=_reference_metrics(people, flags),
        metrics_among_undiagnosed=_reference_metrics(undiagnosed, flags),
        stages_among_undiagnosed=stage_rates(flags, undiagnosed),
        stages_among_diagnosed=stage_rates(flags, people[diagnosed]),
        stages=stage_rates(flags, people),
        without_reference=WithoutReference(
            recall_on_diagnosed=flags.rate(diagnosed),
            share_flagged=flags.rate(people.fold.notna()),
            share_of_undiagnosed_flagged=flags.rate(~diagnosed),
            recall_on_hidden=flags.rate(people.hidden),
            auc_against_unlabelled=against_unlabelled,
            corrected_auc=_corrected(against_unlabelled, known_prevalence, diagnosed.mean()),
        ),
        roc=roc_points(positive, compared.score.to_numpy(), basis) if has_both else None,
        histogram=_histogram(people),
        rivals=compare_with_rivals(people, flags, matched_on, for_age),
        confounds=check_confounds(everyone, flags),
        for_age=for_age,
        false_alarms_in_age_range=None if inside[healthy].all() else flags.rate(healthy & inside),
        age_trend=age_trend(people),
        later_diagnosis=later_diagnosis(people, flags),
        other_diagnoses=_by_other_diagnosis(undiagnosed, flags),
        cases_found=_cases_found(everyone) if basis == "stage" else None,
        false_alarms_by_decade=false_alarms_by_decade(people, flags),
        sensitivity_at_90_specificity=_at_90(compared, flags) if basis == "stage" else {},
    )


def unvalidated(people: People, for_age: bool) -> Performance:
    """Count the flags of people who were only scored, among those who could have had one."""
    possible = people[~people.unusual & in_age_range(people) & (people.get("threshold", 0) < 1)]
    groups = {
        "share_flagged": possible.flagged,
        "share_of_undiagnosed_flagged": possible.flagged[~possible.diagnosed],
    }
    shares = {name: wilson(flags.sum(), len(flags)) for name, flags in groups.items()}
    return Performance(
        metrics={},
        metrics_among_undiagnosed={},
        stages={},
        without_reference=WithoutReference(**dict.fromkeys(WithoutReference.model_fields) | shares),
        roc=None,
        histogram=_histogram(people),
        rivals={},
        confounds=None,
        for_age=for_age,
    )


def _at_90(staged: People, flags: Flags) -> dict[str, Estimate]:
    """Give the sensitivity at 90% specificity, which the healthy young must not make cheap."""
    diseased = staged.reference == "diseased"
    healthy = ~diseased & in_age_range(staged)
    if healthy.sum() < _FEWEST_HEALTHY:
        return {}
    at_90 = flags.at_cost(staged.score, healthy, flags.counts(healthy)[1] // 10)
    cases = {"undiagnosed": diseased & ~staged.diagnosed, "all": diseased}
    return {name: found for name, among in cases.items() if (found := at_90.rate(among))}


def _comparable_aucs(people: People, matched_on: Sequence[Match]) -> Comparable | None:
    if not matched_on:
        return None
    compared, positive, basis = judged(people)
    scores, alone = compared.score.to_numpy(), ~compared.diagnosed.to_numpy()
    main = comparable_pairs(compared, positive, matched_on).delong(scores)
    undiagnosed = comparable_pairs(compared[alone], positive[alone], matched_on)
    unlabelled = comparable_pairs(people, people.diagnosed.to_numpy(), matched_on)
    pooled = compare_aucs(MatchedPairs(positive).delong(scores), main)
    return Comparable(
        matched_on=list(matched_on),
        auc=main.auc if main and basis == "stage" else None,
        auc_among_undiagnosed=undiagnosed.auc(scores[alone]),
        auc_against_unlabelled=unlabelled.auc(people.score.to_numpy()),
        pooled_excess=pooled and pooled.advantage,
    )


def _reference_metrics(people: People, flags: Flags) -> dict[str, Estimate]:
    known = rated(people)
    if (diseased := known.reference == "diseased").all():
        return {}
    ranking = auc(diseased.to_numpy(), known.score.to_numpy())
    return ({"auc": ranking} if ranking else {}) | classification_rates(flags, diseased)


def _by_other_diagnosis(undiagnosed: pd.DataFrame, flags: Flags) -> dict[str, Estimate]:
    """Give the share flagged of people whose records name something other than Alzheimer's."""
    named = undiagnosed.get("other_diagnoses", pd.Series()).astype(str)
    members = named[named != ""].str.get_dummies("; ")
    return {str(name): found for name in members if (found := flags.rate(members[name] > 0))}


def _cases_found(everyone: People) -> CasesFound | None:
    listed = rated(tested(in_review_order(everyone[waiting(everyone)])))
    listed = listed[in_age_range(listed)]
    if not (diseased := (listed.reference == "diseased").to_numpy()).any():
        return None
    return cases_found(diseased, listed.review_rank.to_numpy(int), int(listed.flagged.sum()))


def _corrected(raw: Estimate | None, prevalence: float | None, diagnosed: float) -> Estimate | None:
    """Correct the AUC against the unlabelled for the share κ of them who are diseased.

    They tie with the diagnosed on average, so it is κ/2 + (1 − κ)·AUC (Jain et al. 2017).
    """
    if raw is None or prevalence is None or prevalence >= 1:
        return None
    hidden = max(0.0, (prevalence - diagnosed) / (1 - diagnosed))
    ends = (np.array([raw.value, raw.low, raw.high]) - hidden / 2) / (1 - hidden)
    value, low, high = ends.clip(0, 1).tolist()
    return Estimate(value=value, low=low, high=high, n=raw.n)


def _histogram(people: People) -> Histogram:
    standard, diagnosed = to_standard(people.score.to_numpy()), people.diagnosed.to_numpy()
    span = (np.floor(standard.min()), np.floor(standard.max()) + 1)
    edges = np.linspace(*span, _HISTOGRAM_BINS + 1)
    return Histogram(
        standard_score_edges=edges.tolist(),
        diagnosed=np.histogram(standard[diagnosed], edges)[0].tolist(),
        undiagnosed=np.histogram(standard[~diagnosed], edges)[0].tolist(),
    )


def image_level(scans: pd.DataFrame, people: int) -> ImageLevel | None:
    """Count pictures, as some papers do. One person's are alike, so there is no interval."""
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
