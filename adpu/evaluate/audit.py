"""Estimate from an audit's answers, and plan how many charts a precision needs."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from statsmodels.stats.proportion import proportion_confint

from adpu.evaluate.audit_design import SMALLEST_SAMPLE, AuditDesign, allocate
from adpu.evaluate.estimates import Audit, CasesFound, Estimate
from adpu.evaluate.intervals import ALPHA
from adpu.score.people import SMALLEST_GROUP, People, in_review_order, waiting

CASE, OTHER_IMPAIRMENTS = "diseased", ("mci", "other_dementia")
DECIDED = (CASE, *OTHER_IMPAIRMENTS, "healthy")
_MOST_POINTS = 50


class Total(NamedTuple):
    """An estimated number of people, and how far its 95% limits lie from it."""

    value: float
    below: float
    above: float
    charts: int

    def estimate(self, known: float = 0, among: float = 1) -> Estimate:
        ends = known + self.value + np.array([0, -self.below, self.above])
        value, low, high = (ends / among).clip(0).tolist()
        return Estimate(value=value, low=low, high=high, n=self.charts)


def stratified_total(
    sizes: np.ndarray, charts: np.ndarray, found: np.ndarray, otherwise: np.ndarray | float = 0.0
) -> Total:
    """Add up the strata, joining their Wilson intervals as Zou, Huang and Zhang (2009) do.

    A stratum with no chart takes the share `otherwise`, and may hold anything from none to all.
    """
    unseen = sizes - charts
    shares = np.where(charts > 0, found / np.maximum(charts, 1), otherwise)
    # Sampling without replacement is worth more charts, and a census leaves no doubt.
    worth = np.maximum(charts * (sizes - 1) / np.maximum(unseen, 1e-9), 1e-9)
    limits = sizes * np.array(proportion_confint(shares * worth, worth, ALPHA, "wilson"))
    below, above = np.linalg.norm(limits.clip(found, found + unseen) - sizes * shares, axis=1)
    return Total(float(sizes @ shares), below, above, int(charts.sum()))


def audit_estimates(design: AuditDesign, answers: Mapping[str, str], people: People) -> Audit:
    """Estimate from verdicts by ID, under the flags that `people` has today.

    Only "diseased" is a case. Unsure counts as not reviewed, and there is no estimate until every
    stratum has a decided chart.
    """
    pool = audited_people(design, answers, people)
    facts = {
        "sampled": len(design.order),
        "decided": pool.decided.sum(),
        "unsure": (pool.verdict == "unsure").sum(),
        "rounds": list(design.rounds),
        "outside_age_range": (outside := waiting(people).sum() - len(pool)),
    }
    if pool.weight.isna().any():
        return Audit(**facts, estimates={})
    stratum, decided = pool.stratum.to_numpy(), pool.decided.to_numpy()
    cases, flagged = (pool.verdict == CASE).to_numpy(), pool.flagged.to_numpy(bool)

    def shares(found: np.ndarray) -> np.ndarray:
        return np.bincount(stratum, found) / np.bincount(stratum, decided)

    def total(found: np.ndarray, among: np.ndarray | bool = True) -> Total:
        # Flags that changed after the draw cut across the strata. Each part is still a sample.
        groups = np.ones_like(found), decided, found
        sizes, charts, seen = (np.bincount(stratum, one & among) for one in groups)
        return stratified_total(sizes, charts, seen, shares(found))

    hidden, caught, missed = total(cases), total(cases, flagged), total(cases, ~flagged)
    # Those who could not be drawn count as no cases, and at the upper limit all as cases.
    in_cohort = hidden._replace(above=hidden.above + outside)
    estimates = {
        "prevalence": in_cohort.estimate(people.diagnosed.sum(), len(people)),
        "undiagnosed_cases": hidden.estimate(),
    }
    if design.in_age_range:
        peers = design.diagnosed + design.others + design.undiagnosed
        estimates["prevalence_in_age_range"] = hidden.estimate(design.diagnosed, peers)
    if caught.charts:
        estimates["positive_predictive_value"] = caught.estimate(0, flagged.sum())
    if caught.charts and cases.any():
        estimates["sensitivity"] = _share_of_both(caught, missed, cases.sum())
    for verdict in OTHER_IMPAIRMENTS:
        if (given := (pool.verdict == verdict).to_numpy()).any():
            estimates[f"undiagnosed_{verdict}"] = total(given).estimate()
    if caught.charts and pool.verdict.isin(OTHER_IMPAIRMENTS).any():
        impaired = total(decided & (pool.verdict != "healthy").to_numpy(), flagged)
        estimates["flagged_with_any_impairment"] = impaired.estimate(0, flagged.sum())
    found = cases_found(shares(cases)[stratum], pool.review_rank.to_numpy(int), flagged.sum())
    return Audit(**facts, estimates=estimates, cases_found=found)


def audited_people(design: AuditDesign, answers: Mapping[str, str], people: People) -> pd.DataFrame:
    """List those whom the sample stands for, in the worklist's order.

    Each has a `stratum`, a `verdict`, whether it is `decided`, and their stratum's `weight`.
    """
    strata = {name: number for number, one in enumerate(design.strata) for name in one.members}
    pool = in_review_order(people)
    pool = pool.assign(
        stratum=pool.participant.map(strata),
        verdict=pool.participant.map({name: answers.get(name) for name in design.order}),
    ).dropna(subset="stratum")
    decided = pool.verdict.isin(DECIDED)
    share = decided.groupby(pool.stratum).transform("mean")
    return pool.assign(decided=decided, weight=1 / share[share > 0]).astype({"stratum": int})


def cases_found(risks: np.ndarray, ranks: np.ndarray, flagged: int) -> CasesFound | None:
    """Count the cases down the worklist, in steps too long to give one person away."""
    if (steps := min(_MOST_POINTS, len(risks) // SMALLEST_GROUP)) < 2:
        return None
    charts = np.arange(steps + 1) * len(risks) // steps
    cases, places = (np.r_[0, one][charts].tolist() for one in (risks.cumsum(), ranks))
    return CasesFound(charts=charts.tolist(), cases=cases, ranks=places, flagged=flagged)


def expected_margin(design: AuditDesign, more: int, share: float) -> float:
    """Give half the interval for the diseased share of the undiagnosed after `more` charts.

    It takes `share` of every stratum as diseased. A score that finds the cases makes it narrower.
    """
    sizes = np.array([stratum.size for stratum in design.strata])
    charts = allocate(design, more) + [len(stratum.sampled) for stratum in design.strata]
    found = stratified_total(sizes, charts, charts * share)
    return (found.below + found.above) / 2 / design.undiagnosed


def charts_needed(design: AuditDesign, margin: float, share: float) -> int:
    """Find how many more charts bring `expected_margin` down to `margin`."""
    left = design.undiagnosed - len(design.order)
    sizes = range(0 if design.order else min(SMALLEST_SAMPLE, left), left + 1)
    enough = bisect_left(sizes, True, key=lambda n: expected_margin(design, n, share) <= margin)
    return sizes[enough]


def _share_of_both(first: Total, second: Total, n: int) -> Estimate:
    """Divide one total by the sum of two, with Donner and Zou's (2012) interval for a ratio.

    It holds each share s for which the interval of (1 − s)·first − s·second holds 0.
    """
    value, s = first.value / (first.value + second.value), np.linspace(0, 1, 1001)
    gap = (1 - s) * first.value - s * second.value
    fits = gap <= np.hypot((1 - s) * first.below, s * second.above) + 1e-9
    fits &= -gap <= np.hypot((1 - s) * first.above, s * second.below) + 1e-9
    low, high = s[fits].min(initial=value), s[fits].max(initial=value)
    return Estimate(value=value, low=low, high=high, n=n)
