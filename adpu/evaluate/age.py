"""How the score goes with age, in aggregates that say nothing of one person."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from adpu.evaluate.estimates import AgeBand, AgeTrend, Estimate
from adpu.evaluate.intervals import correlation, rate
from adpu.learn.age_matching import Demographics
from adpu.score.norms import AgeCurve
from adpu.score.people import SMALLEST_GROUP, flags_of, in_age_range, judged
from adpu.score.scale import to_standard

_FEWEST_TO_CORRELATE = 10
_ENOUGH_FOR_NARROW_BANDS = 300


def age_trend(people: pd.DataFrame) -> AgeTrend | None:
    basis, people = judged(people)[2], people[people.age.notna()]
    if people.empty:
        return None
    ages, standard = people.age.to_numpy(), to_standard(people.score.to_numpy())
    diagnosed, reference = people.diagnosed.to_numpy(), people.reference.to_numpy()
    groups = {"undiagnosed": ~diagnosed}
    if basis == "stage":
        kinds = {"healthy": "healthy", "undiagnosed cases": "diseased", "no stage": ""}
        groups = {name: ~diagnosed & (reference == kind) for name, kind in kinds.items()}

    # All but the oldest and youngest few, in round numbers, so that it is nobody's own age.
    ends = np.quantile(ages[diagnosed] if diagnosed.any() else ages, [0.025, 0.975]) / 5
    youngest, oldest = int(5 * np.floor(ends[0])), int(5 * np.ceil(ends[1]))
    peers = next(iter(groups.values())) & (youngest <= ages) & (ages <= oldest)

    width = 5 if len(ages) >= _ENOUGH_FOR_NARROW_BANDS else 10
    starts = (ages // width * width).astype(int)
    bands = {
        name: [
            AgeBand(start=start, n=len(inside), mean=inside.mean(), sd=inside.std(ddof=1))
            for start in np.unique(starts[members]).tolist()
            if len(inside := standard[members & (starts == start)]) >= SMALLEST_GROUP
        ]
        for name, members in (groups | {"diagnosed": diagnosed}).items()
    }
    return AgeTrend(
        basis=basis,
        youngest=youngest,
        oldest=oldest,
        correlation=_pearson(ages[peers], standard[peers]),
        band_years=width,
        bands={name: kept for name, kept in bands.items() if kept},
    )


def false_alarms_by_decade(people: pd.DataFrame) -> dict[int, Estimate]:
    """By the decade's first year. Without stages, the share of the undiagnosed that is flagged."""
    compared, positive, _ = judged(people)
    others = compared[~positive & in_age_range(compared)]
    decades, flags = (others.age // 10 * 10).to_numpy(), flags_of(others)
    rates = {int(one): rate(flags, decades == one) for one in np.unique(decades[decades >= 0])}
    return {decade: one for decade, one in rates.items() if one and one.n >= SMALLEST_GROUP}


def less_age(people: pd.DataFrame, column: str) -> pd.Series:
    """For age and sex, by the same curve as adpu's own score."""
    male = people.sex.map({"M": 1.0, "F": 0.0}).to_numpy(dtype=float)
    everyone, values = Demographics(people.age.to_numpy(), male), people[column].to_numpy()
    peers = ~people.diagnosed.to_numpy() & in_age_range(people)
    if not peers.any():
        return people[column]
    usual = np.nan_to_num(people.age[people.diagnosed].mean())
    curve = AgeCurve.fit(values[peers], everyone[peers], usual)
    return pd.Series(curve.standardise(values, everyone), people.index)


def _pearson(first: np.ndarray, second: np.ndarray) -> Estimate | None:
    """Fisher's interval, or a wider one where the scores are too far from normal for it."""
    if (n := len(first)) < _FEWEST_TO_CORRELATE or not np.ptp(first) or not np.ptp(second):
        return None
    value = float(np.clip(correlation(first, second), -1 + 1e-9, 1 - 1e-9))
    x, y = ((one - one.mean()) / one.std() for one in (first, second))
    influence = (x * y - value * (x**2 + y**2) / 2) / (1 - value**2)
    margin = stdtrit(n - 2, 0.975) * np.sqrt(max(1.0, np.mean(influence**2)) / (n - 3))
    low, high = np.tanh(np.arctanh(value) + np.array([-margin, margin])).tolist()
    return Estimate(value=value, low=low, high=high, n=n)
