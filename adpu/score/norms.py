"""What is usual for an age and sex, and scores that are relative to it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from adpu.learn.age_matching import Demographics
from adpu.preprocess.settings import PreprocessSettings

_BANDWIDTH_YEARS = 10.0
_FEWEST_NEIGHBOURS = 20
_OUTLYING_SDS = 1.5  # hidden cases lie beyond this, and would pull the curve their way
_PERCENTS = np.linspace(0, 100, 21)
# Beforehand, the diagnosed are expected one SD out on the anatomy, as surely as four cases show.
_EXPECTED_EFFECT, _EXPECTED_CASES, _FULL_EFFECT = 1.0, 4, 0.7


@dataclass(frozen=True)
class AgeCurve:
    """The mean and SD at each of `ages`. Past the ends it stays level, and is not extrapolated."""

    ages: tuple[float, ...]
    means: tuple[float, ...]
    sds: tuple[float, ...]
    male_excess: float = 0.0
    usual_age: float = 0.0  # stands in for a missing one
    quantiles: tuple[float, ...] = ()  # of the standardised values, at every fifth percentile

    @classmethod
    def fit(
        cls, values: np.ndarray, people: Demographics | None, usual_age: float = 0
    ) -> "AgeCurve":
        """A robust local line at every fifth year. With too few ages, one mean for everyone."""
        curve = cls((0.0,), (float(values.mean()),), (float(values.std()) or 1.0,))
        if people is None or (known := ~np.isnan(people.age)).sum() < _FEWEST_NEIGHBOURS / 2:
            return curve._with_quantiles(values, people)
        values, people = values[known], people[known]
        knots = np.arange(round(people.age.min() / 5), round(people.age.max() / 5) + 1) * 5.0
        years, sex = people.age - knots[:, None], np.nan_to_num(people.male - 0.5)
        reach = np.sort(np.abs(years))[:, min(_FEWEST_NEIGHBOURS, len(values) - 1), None]
        near = np.exp(-((years / np.maximum(reach, _BANDWIDTH_YEARS)) ** 2) / 2)
        trust = np.ones(len(values))
        for _ in range(4):
            overall = np.column_stack([np.ones_like(sex), sex, years[0] / 50, (years[0] / 50) ** 2])
            excess = _weighted_fit(overall, values, trust)[1] if np.ptp(sex) == 1 else 0.0
            own = values - excess * sex
            lines = [np.column_stack([np.ones_like(row), row]) for row in years]
            means = [_weighted_fit(x, own, w * trust)[0] for x, w in zip(lines, near, strict=True)]
            departures = np.abs(own - np.interp(people.age, knots, means))
            sds = np.sqrt(np.pi / 2) * (near @ departures) / near.sum(axis=1) + 1e-9
            trust = 1 / np.maximum(
                departures / np.interp(people.age, knots, sds) / _OUTLYING_SDS, 1
            )
        usual_age = round(usual_age or float(np.median(people.age)))
        columns = (tuple(map(float, column)) for column in (knots, means, sds))
        ages, means_, sds_ = columns
        return cls(ages, means_, sds_, float(excess), usual_age)._with_quantiles(values, people)

    def standardise(self, values: np.ndarray, people: Demographics | None) -> np.ndarray:
        age = np.nan_to_num(people.age, nan=self.usual_age) if people else self.usual_age
        sex = np.nan_to_num(people.male - 0.5) if people else 0
        usual = np.interp(age, self.ages, self.means) + self.male_excess * sex
        return (values - usual) / np.interp(age, self.ages, self.sds)

    def percentile(self, values: np.ndarray, people: Demographics) -> np.ndarray:
        found = np.interp(self.standardise(values, people), self.quantiles, _PERCENTS)
        return np.where(np.isnan(people.age) & (len(self.ages) > 1), np.nan, found)

    def at_percentile(self, percent: float, people: Demographics) -> np.ndarray:
        zero, one = (self.standardise(np.array(value), people) for value in (0.0, 1.0))
        return (np.interp(percent, _PERCENTS, self.quantiles) - zero) / (one - zero)

    def recentred(self, values: np.ndarray, people: Demographics) -> "AgeCurve":
        """The same shape, moved and stretched to fit these people."""
        standard, sds = self.standardise(values, people), np.array(self.sds)
        means, sds = self.means + standard.mean() * sds, sds * (standard.std() or 1.0)
        return replace(self, means=tuple(means.tolist()), sds=tuple(sds.tolist()))

    def _with_quantiles(self, values: np.ndarray, people: Demographics | None) -> "AgeCurve":
        found = np.percentile(self.standardise(values, people), _PERCENTS)
        return replace(self, quantiles=tuple(found.round(3).tolist()))


@dataclass(frozen=True)
class FoldNorms:
    """Turns a fold's logits into a score for age, joined by what the anatomy is known to say."""

    network: AgeCurve
    anatomy: AgeCurve
    anatomy_weight: float
    age_range: tuple[float, float] | None  # None if age is not allowed for

    @classmethod
    def fit(
        cls,
        logits: np.ndarray,
        atrophy: np.ndarray,
        people: Demographics,
        diagnosed: np.ndarray,
        age_range: tuple[float, float] | None,
        cases_for_half: int,
    ) -> "FoldNorms":
        """All are of a fold's training people. A `cases_for_half` of 0 leaves anatomy out."""
        peers = ~diagnosed & ~people.outside(age_range)
        ages = (people[peers], float(np.nanmean(people.age[diagnosed]))) if age_range else (None, 0)
        network, anatomy = (AgeCurve.fit(values[peers], *ages) for values in (logits, atrophy))
        effects = anatomy.standardise(atrophy, people)[diagnosed]
        effect = (effects.sum() + _EXPECTED_EFFECT * _EXPECTED_CASES) / (
            len(effects) + _EXPECTED_CASES
        )
        share = cases_for_half / (cases_for_half + len(effects))
        weight = share * np.clip(effect / _FULL_EFFECT, 0, 1)
        return cls(network, anatomy, float(weight), age_range)

    def join(self, logits: np.ndarray, atrophy: np.ndarray, people: Demographics) -> np.ndarray:
        network = self.network.standardise(logits, people)
        return network + self.anatomy_weight * (self.anatomy.standardise(atrophy, people) - network)


def cases_for_half(settings: PreprocessSettings) -> int:
    """The number of diagnosed at which the network and the anatomy weigh the same.

    A segmentation's measure is harder to improve on than one from brightness.
    """
    return 96 if settings.shows_tissue else 24


def age_cautions(people: pd.DataFrame) -> list[str]:
    """For scores that allow for age."""
    cautions = []
    if outside := int((people.outside_age_range & people.age.notna()).sum()):
        cautions.append(
            f"{outside:,} people are far younger or older than the diagnosed (outside_age_range). "
            "They are never flagged, and their scores say little."
        )
    if missing := int(people.age.isna().sum()):
        cautions.append(
            f"{missing:,} people have no age, so they get no flag. Give their ages in a table."
        )
    return cautions


def _weighted_fit(terms: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    root = np.sqrt(weights)
    return np.linalg.lstsq(terms * root[:, None], values * root, rcond=None)[0]
