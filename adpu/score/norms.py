"""What is usual for an age, a sex and a scanner."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from adpu.learn.age_matching import Demographics
from adpu.score.people import People

_BANDWIDTH_YEARS = 10.0
_FEWEST_NEIGHBOURS = 20
_OUTLYING_SDS = 1.5  # hidden cases lie beyond this, and would pull the curve their way
_PERCENTS = np.linspace(0, 100, 21)
FEWEST_ON_A_SCANNER = 10  # undiagnosed; fewer are compared with everyone
_SCANNER_SD = 0.4  # how far scanners are expected to lie apart, in SDs of the people
_USUAL_HIDDEN_SHARE, _IMAGINED = 0.2, 20  # of the undiagnosed, as surely as this many would show


@dataclass(frozen=True)
class AgeCurve:
    """The mean and SD at each of `ages`. Past the ends it stays level, and is not extrapolated."""

    ages: tuple[float, ...]
    means: tuple[float, ...]
    sds: tuple[float, ...]
    male_excess: float = 0.0
    usual_age: float = 0.0  # stands in for a missing one
    quantiles: tuple[float, ...] = ()  # of the standardised values, at every fifth percentile
    n: int = 0  # the people that it was fitted to; 0 if not recorded
    scanners: dict[str, float] = field(default_factory=dict)  # each one's offset, in SDs

    @classmethod
    def fit(
        cls, values: np.ndarray, people: Demographics | None, usual_age: float = 0
    ) -> "AgeCurve":
        """Fit a robust local line at every fifth year or, with too few ages, one mean."""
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
        standard = (values - usual) / np.interp(age, self.ages, self.sds)
        if self.scanners and people and people.scanner is not None:
            standard = standard - pd.Series(people.scanner).map(self.scanners).fillna(0).to_numpy()
        return standard

    def with_scanners(
        self, values: np.ndarray, people: Demographics, diagnosed: np.ndarray
    ) -> "AgeCurve":
        """Add offsets that bring each scanner's healthy level with the others'."""
        if people.scanner is None or not diagnosed.any():
            return self
        names, counts = np.unique(people.scanner[~diagnosed], return_counts=True)
        members = {name: people.scanner == name for name in names[counts >= FEWEST_ON_A_SCANNER]}
        if len(names) < 2 or not members:
            return self
        standard, offsets = self.standardise(values, people), np.zeros(len(values))
        for _ in range(3):
            level = standard - offsets
            gap = level[diagnosed].mean() - level[~diagnosed].mean()
            # In SDs of the healthy, who vary less than the undiagnosed, and from their mean.
            effect = gap / (1 - _USUAL_HIDDEN_SHARE)
            unit = np.sqrt(max(level[~diagnosed].var() - _USUAL_HIDDEN_SHARE * gap * effect, 0.3))
            scaled = (standard + effect - gap - standard[~diagnosed].mean()) / unit
            for on in members.values():
                own = scaled[on & ~diagnosed], scaled[on & diagnosed]
                offsets[on] = unit * _healthy_offset(*own, effect / unit)
            offsets -= offsets[~diagnosed].mean() * np.any(list(members.values()), axis=0)
        return replace(self, scanners={str(k): float(offsets[on][0]) for k, on in members.items()})

    def percentile(self, values: np.ndarray, people: Demographics) -> np.ndarray:
        found = np.interp(self.standardise(values, people), self.quantiles, _PERCENTS)
        known = (people.age >= self.ages[0] - 5) & (people.age <= self.ages[-1] + 5)
        return np.where(known | (self.ages == (0,)), found, np.nan)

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
        return replace(self, quantiles=tuple(found.round(3).tolist()), n=len(values))


def _healthy_offset(undiagnosed: np.ndarray, diagnosed: np.ndarray, effect: float) -> float:
    """Find where one scanner's healthy lie, however many cases hide among its undiagnosed.

    A scanner moves its healthy and its cases alike, and cases lie `effect` beyond the healthy. More
    hidden cases, as in a memory clinic, change only the mixture's weight. It is fitted by EM.
    """
    offset, share = 0.0, _USUAL_HIDDEN_SHARE
    for _ in range(40):
        ill = expit(logit(share) + effect * (undiagnosed - offset - effect / 2))
        share = (ill.sum() + _USUAL_HIDDEN_SHARE * _IMAGINED) / (len(ill) + _IMAGINED)
        # The diagnosed vary more, and each clinic diagnoses at another stage.
        total = (undiagnosed - ill * effect).sum() + (diagnosed - effect).sum() / 2
        offset = total / (len(undiagnosed) + len(diagnosed) / 2 + _SCANNER_SD**-2)
    return float(offset)


def age_cautions(people: People) -> list[str]:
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
