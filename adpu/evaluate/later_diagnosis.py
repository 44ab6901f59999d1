"""Under `--as-of`: did the score foretell who, of the people undiagnosed then, was diagnosed later?

Whoever was lost early might have been diagnosed, so counts neither way. Whoever died undiagnosed
never was, and counts against the score if flagged. Neither is known to be healthy.
"""

import numpy as np
import pandas as pd
from statsmodels.duration.survfunc import CumIncidenceRight, SurvfuncRight

from adpu.cohort.identity.sessions import DAYS_IN_A_YEAR
from adpu.cohort.participants import FollowUp
from adpu.evaluate.estimates import Estimate, LaterDiagnosis, ScoreGroup
from adpu.evaluate.hazard import hazard_ratio
from adpu.evaluate.intervals import rate, wilson_limits
from adpu.evaluate.pairs import Pairs, comparable_pairs, lead, what_to_match
from adpu.score.people import SMALLEST_GROUP, flags_of, in_age_range

THIRDS = ("lowest", "middle", "highest")
_STEPS = 12  # of a curve, which so shows nobody's own day
_STATUS = {"undiagnosed": 0, "diagnosed": 1, "died": 2}


def follow_up_columns(course: FollowUp | None) -> dict[str, object]:
    """One person's, for `participants.csv`."""
    outcome = course and (
        "diagnosed" if course.diagnosed else "died" if course.died else "undiagnosed"
    )
    return {
        "follow_up": outcome or "",
        "follow_up_days": course.days if course else np.nan,
        "days_from_scan": (course and course.days_from_scan) or np.nan,
    }


def later_diagnosis(tested: pd.DataFrame) -> LaterDiagnosis | None:
    if "follow_up" not in tested:
        return None
    people = tested[(tested.follow_up != "") & ~tested.diagnosed]
    if people.empty:
        return None
    days, status = _course(people)
    horizon, weights = censoring_weights(days, status)
    known, weights = people[weights > 0], weights[weights > 0]
    by_then = ((known.follow_up == "diagnosed") & (known.follow_up_days <= horizon)).to_numpy()
    matched_on, scores = what_to_match(known, by_then), known.score.to_numpy()
    has_age = np.where(known.age.notna(), 0, np.nan)
    aged = Pairs(by_then, has_age, weights=weights) if known.age.nunique() > 1 else None
    age_alone = aged.rank(known.age.fillna(0).to_numpy()) if aged else None

    flags, cases, inside = flags_of(people), status == 1, in_age_range(people)
    caught = people[cases & flags[0]]
    ratio, adjusted_for = hazard_ratio(people[inside], "site" in matched_on)
    return LaterDiagnosis(
        n=len(people),
        diagnosed=cases.sum(),
        died=np.sum(status == 2),
        horizon_years=round(horizon / DAYS_IN_A_YEAR, 2),
        lost=len(people) - len(known),
        matched_on=matched_on,
        auc=comparable_pairs(known, by_then, matched_on, weights).auc(scores),
        pooled_auc=Pairs(by_then, weights=weights).auc(scores),
        age_alone_auc=age_alone.auc if age_alone else None,
        lead_over_age=lead(aged.rank(scores), age_alone) if aged else None,
        share_flagged=rate(flags, cases),
        share_of_others_flagged=rate(flags, ~cases & inside),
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
    """Each person whose state is known at the horizon also stands for those lost before then.

    Without that, the cases would be mostly the quickly diagnosed, who are the easiest to find.
    By default the horizon is the median follow-up, by the reverse Kaplan–Meier method.
    """
    # Whoever was diagnosed or died on a day could no longer be lost on it.
    followed = SurvfuncRight(days - 0.5 * (status > 0), (status == 0).astype(float))
    if horizon is None:
        horizon = float(followed.surv_times[followed.surv_prob < 0.5].min(initial=days.max()))
    before = followed.surv_times.searchsorted(np.minimum(days, horizon))
    return horizon, ((status > 0) | (days >= horizon)) / np.r_[1, followed.surv_prob][before]


def _course(people: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return people.follow_up_days.to_numpy(float), people.follow_up.map(_STATUS).to_numpy(int)


def _thirds(people: pd.DataFrame, horizon: float) -> dict[str, ScoreGroup]:
    third = np.ceil(people.score.rank(pct=True).to_numpy() * len(THIRDS) - 1e-9)
    groups = {name: people[third == number] for number, name in enumerate(THIRDS, start=1)}
    if min(map(len, groups.values())) < SMALLEST_GROUP:
        return {}
    return {name: _score_group(members, horizon) for name, members in groups.items()}


def _score_group(people: pd.DataFrame, horizon: float) -> ScoreGroup:
    """Aalen and Johansen's incidence: one minus Kaplan–Meier would let the dead be diagnosed."""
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
