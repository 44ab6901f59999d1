"""Age and sex: a paper's Table 1, how the score goes with age, and who is typical for an age."""

import numpy as np
import pandas as pd
from scipy.stats import pearsonr

from adpu.evaluate.estimates import AgeBand, AgeTrend, Characteristics, Estimate
from adpu.evaluate.rates import Flags, stage_members
from adpu.learn.age_matching import Demographics
from adpu.score.norms import AgeCurve
from adpu.score.people import SMALLEST_GROUP, People, in_age_range, judged
from adpu.score.scale import to_standard

_FEWEST_TO_CORRELATE = 10
_ENOUGH_FOR_NARROW_BANDS = 300
_NEAREST_PEERS, _MOST_YEARS_APART, _YEARS_FOR_OTHER_SEX = 7, 10, 5


def characteristics(people: People) -> dict[str, Characteristics]:
    groups = {"diagnosed": people[people.diagnosed], "undiagnosed": people[~people.diagnosed]}
    return {name: _describe(members) for name, members in groups.items() if len(members)}


def _describe(people: People) -> Characteristics:
    ages = people.age.dropna()
    enough = len(ages) >= SMALLEST_GROUP  # or the mean would be somebody's own age
    return Characteristics(
        n=len(people),
        with_age=len(ages),
        mean_age=round(ages.mean(), 1) if enough else None,
        sd_age=round(ages.std(), 1) if enough else None,
        female=(people.sex == "F").sum(),
        male=(people.sex == "M").sum(),
        stages={name: own.sum() for name, own in stage_members(people).items()},
    )


def age_trend(people: People) -> AgeTrend | None:
    """Summarise the score by age, in aggregates that say nothing of one person."""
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
        correlation=_correlation(ages[peers], standard[peers]),
        band_years=width,
        bands={name: kept for name, kept in bands.items() if kept},
    )


def _correlation(first: np.ndarray, second: np.ndarray) -> Estimate | None:
    if len(first) < _FEWEST_TO_CORRELATE or not np.ptp(first) or not np.ptp(second):
        return None
    found = pearsonr(first, second)
    low, high = found.confidence_interval()
    return Estimate(value=found.statistic, low=low, high=high, n=len(first))


def false_alarms_by_decade(people: People, flags: Flags) -> dict[int, Estimate]:
    """Give the share flagged of the healthy or, without stages, of the undiagnosed."""
    compared, positive, _ = judged(people)
    decades = compared.age[~positive & in_age_range(compared)].dropna() // 10 * 10
    rates = {int(one): flags.rate(decades == one) for one in sorted(decades.unique())}
    return {decade: one for decade, one in rates.items() if one and one.n >= SMALLEST_GROUP}


def standardised_for_age(people: People, values: pd.Series) -> pd.Series:
    """Allow for age and sex, by the same curve as adpu's own score."""
    male = people.sex.map({"M": 1.0, "F": 0.0}).to_numpy(dtype=float)
    everyone = Demographics(people.age.to_numpy(), male)
    peers = ~people.diagnosed.to_numpy() & in_age_range(people)
    if not peers.any():
        return values
    usual = np.nan_to_num(people.age[people.diagnosed].mean())
    curve = AgeCurve.fit(values.to_numpy()[peers], everyone[peers], usual)
    return pd.Series(curve.standardise(values.to_numpy(), everyone), people.index)


def typical_peer(person: pd.Series, people: People) -> pd.Series | None:
    """Pick who scores midway, of the few nearest in age who are neither diagnosed nor flagged.

    The choice rests on the person's age and sex alone, so it says nothing of their score.
    """
    peers = people[~people.diagnosed & ~people.flagged & (people.participant != person.participant)]
    peers = peers[(peers.age - person.age).abs() <= _MOST_YEARS_APART]
    years = (peers.age - person.age).abs() + _YEARS_FOR_OTHER_SEX * (peers.sex != person.sex)
    nearest = peers.loc[years.nsmallest(_NEAREST_PEERS).index].sort_values("score")
    return nearest.iloc[(len(nearest) - 1) // 2] if len(nearest) else None
