"""Judge the score by the diagnoses that were made later.

Whoever was lost early might have been diagnosed, so counts neither way. Whoever died undiagnosed
never was, and counts against the score if flagged. Neither is known to be healthy.
"""

import warnings

import numpy as np
import pandas as pd
from scipy.special import ndtri
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import CumIncidenceRight, SurvfuncRight

from adpu.cohort.participants import FollowUp
from adpu.evaluate.auc import MatchedPairs, comparable_pairs, compare_aucs, what_to_match
from adpu.evaluate.estimates import DiagnosedAfterScan, Estimate, LaterDiagnosis, ScoreGroup
from adpu.evaluate.intervals import ALPHA, wilson_limits
from adpu.evaluate.rates import Flags
from adpu.records.parsing import DAYS_IN_A_YEAR
from adpu.score.people import SMALLEST_GROUP, People, in_age_range, sites_of, tested, waiting

_FEWEST_FOR_HAZARD = 10  # later diagnoses
_LARGEST_LOG_RATIO = 7
THIRDS = ("lowest", "middle", "highest")
_STEPS = 12  # of a curve, which so shows nobody's own day
_STATUS = {"undiagnosed": 0, "diagnosed": 1, "died": 2}


def follow_up_columns(course: FollowUp | None) -> dict[str, object]:
    """Describe one person's follow-up, for `participants.csv`."""
    outcome = course and (
        "diagnosed" if course.diagnosed else "died" if course.died else "undiagnosed"
    )
    return {
        "follow_up": outcome or "",
        "follow_up_days": course.days if course else np.nan,
        "days_from_scan": (course and course.days_from_scan) or np.nan,
    }


def later_diagnosis(people: People, flags: Flags) -> LaterDiagnosis | None:
    """Follow the tested `people` who were undiagnosed on the --as-of date."""
    if "follow_up" not in people:
        return None
    people = people[(people.follow_up != "") & ~people.diagnosed]
    if people.empty:
        return None
    days, status = _course(people)
    horizon, weights = censoring_weights(days, status)
    known, weights = people[weights > 0], weights[weights > 0]
    by_then = ((known.follow_up == "diagnosed") & (known.follow_up_days <= horizon)).to_numpy()
    matched_on, scores = what_to_match(known, by_then), known.score.to_numpy()
    aged = MatchedPairs(by_then, np.where(known.age.notna(), 0, np.nan), weights=weights)
    by_age = aged.delong(known.age.fillna(0).to_numpy()) if known.age.nunique() > 1 else None
    against_age = compare_aucs(aged.delong(scores), by_age)

    cases, inside = people.follow_up == "diagnosed", in_age_range(people)
    caught = people[cases & people.flagged]
    ratio, adjusted_for = _hazard_ratio(people[inside], "site" in matched_on)
    return LaterDiagnosis(
        n=len(people),
        diagnosed=cases.sum(),
        died=np.sum(status == 2),
        horizon_years=round(horizon / DAYS_IN_A_YEAR, 2),
        lost=len(people) - len(known),
        matched_on=matched_on,
        auc=comparable_pairs(known, by_then, matched_on, weights).auc(scores),
        pooled_auc=MatchedPairs(by_then, weights=weights).auc(scores),
        age_alone_auc=against_age and against_age.rival,
        lead_over_age=against_age and against_age.advantage,
        share_flagged=flags.rate(cases),
        share_of_others_flagged=flags.rate(~cases & inside),
        flagged_cases=len(caught),
        median_lead_time_days=caught.follow_up_days.median() if len(caught) else None,
        median_days_from_scan=caught.days_from_scan.median() if len(caught) else None,
        hazard_ratio=ratio,
        adjusted_for=adjusted_for,
        groups=_thirds(people[inside], horizon),
    )


def censoring_weights(
    days: np.ndarray, status: np.ndarray, horizon: float | None = None
) -> tuple[float, np.ndarray]:
    """Weigh each person whose state is known at the horizon, to stand for those lost before it.

    Without that, the cases would be mostly the quickly diagnosed, who are the easiest to find.
    By default the horizon is the median follow-up, by the reverse Kaplan–Meier method.
    """
    # Whoever was diagnosed or died on a day could no longer be lost on it.
    followed = SurvfuncRight(days - 0.5 * (status > 0), (status == 0).astype(float))
    if horizon is None:
        horizon = float(followed.surv_times[followed.surv_prob < 0.5].min(initial=days.max()))
    before = followed.surv_times.searchsorted(np.minimum(days, horizon))
    return horizon, ((status > 0) | (days >= horizon)) / np.r_[1, followed.surv_prob][before]


def _course(people: People) -> tuple[np.ndarray, np.ndarray]:
    return people.follow_up_days.to_numpy(float), people.follow_up.map(_STATUS).to_numpy(int)


def _thirds(people: People, horizon: float) -> dict[str, ScoreGroup]:
    third = np.ceil(people.score.rank(pct=True).to_numpy() * len(THIRDS) - 1e-9)
    groups = {name: people[third == number] for number, name in enumerate(THIRDS, start=1)}
    if min(map(len, groups.values())) < SMALLEST_GROUP:
        return {}
    return {name: _score_group(members, horizon) for name, members in groups.items()}


def _score_group(people: People, horizon: float) -> ScoreGroup:
    """Estimate Aalen and Johansen's incidence; Kaplan–Meier's would let the dead be diagnosed."""
    days, status = _course(people)
    steps = np.linspace(0, horizon, _STEPS + 1)
    if (status[days == days.max()] == 0).any():  # what came after the last was lost is unknown
        steps = steps[steps <= days.max()]
    curve = np.zeros(len(steps))
    if (status == 1).any():
        with np.errstate(divide="ignore", invalid="ignore"):  # in its variance, which is not used
            found = CumIncidenceRight(days, status)
        curve = np.r_[0, found.cinc[0]][found.times.searchsorted(steps, "right")].clip(0, 1)
    incidence = None
    if len(steps) > _STEPS:
        weights = censoring_weights(days, status, horizon)[1]
        low, high = wilson_limits(curve[-1], weights.sum() ** 2 / (weights @ weights))
        incidence = Estimate(value=curve[-1], low=low, high=high, n=len(people))
    return ScoreGroup(
        n=len(people),
        diagnosed=np.sum(status == 1),
        died=np.sum(status == 2),
        median_age=round(people.age.median()) if people.age.notna().any() else None,
        incidence=incidence,
        years=(steps / DAYS_IN_A_YEAR).round(2).tolist(),
        curve=curve.tolist(),
        at_risk=(days >= steps[:, None]).sum(axis=1).tolist(),
    )


def _hazard_ratio(people: People, by_site: bool) -> tuple[Estimate | None, list[str]]:
    """Fit Cox's model of diagnosis among the living, and name what it is adjusted for.

    Scores are made normal by rank, or a few extreme ones would decide the ratio and its error.
    """
    if people.age.notna().any():
        people = people[people.age.notna()]
    terms = people[["score", "age"]].assign(
        score=ndtri((people.score.rank() - 0.5) / len(people)),
        sex=people.sex.map({"F": 0.0, "M": 1.0}).fillna(0.5),
    )
    terms, (days, status) = terms.loc[:, terms.nunique() > 1].astype(float), _course(people)
    adjusted_for = [name for name in terms if name != "score"] + ["site"] * by_site
    if np.sum(status == 1) < _FEWEST_FOR_HAZARD or "score" not in terms:
        return None, adjusted_for
    strata = pd.factorize(sites_of(people))[0] if by_site else None
    standard = ((terms - terms.mean()) / terms.std()).to_numpy()
    model = PHReg(days, standard, status == 1, strata=strata, ties="efron")
    # If the score alone sorts the cases, the ratio is infinite, and the fit only warns.
    with warnings.catch_warnings(action="ignore"):
        try:
            fit = model.fit(method="bfgs")  # Newton's steps overshoot a strong effect
        except (np.linalg.LinAlgError, ValueError):  # its information matrix has no inverse
            return None, adjusted_for
        logs = np.r_[fit.params[0], fit.conf_int(ALPHA)[0]]
    if not np.abs(logs).max() < _LARGEST_LOG_RATIO:
        return None, adjusted_for
    value, low, high = np.exp(logs).tolist()
    return Estimate(value=value, low=low, high=high, n=len(people)), adjusted_for


def against_unlabelled(later: pd.DataFrame, people: People) -> DiagnosedAfterScan:
    """Compare those diagnosed long after their scan, each scored by one model that never saw
    them, with the tested people who are still unlabelled."""
    if len(later) < SMALLEST_GROUP:
        return DiagnosedAfterScan(n=len(later), matched_on=[], auc=None)
    both = pd.concat([later, tested(people[waiting(people)])], join="inner", ignore_index=True)
    cases = np.arange(len(both)) < len(later)
    matched_on = what_to_match(both, cases)
    auc = comparable_pairs(both, cases, matched_on).auc(both.score.to_numpy())
    return DiagnosedAfterScan(n=len(later), matched_on=matched_on, auc=auc)
