"""Weights that give the unlabelled the ages and sexes of the labelled."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

_FEWEST_LABELLED, _FEWEST_UNLABELLED = 4, 15  # with an age, among a fold's training people
_KERNEL_YEARS = 6.0
_MARGIN_YEARS = 10  # beyond the youngest and the oldest labelled
_LARGEST_WEIGHT = 5.0  # times the typical one, so that no few people are the whole comparison


@dataclass(frozen=True)
class Demographics:
    """Per person, with NaN where it is not recorded."""

    age: np.ndarray
    male: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> "Demographics":
        return Demographics(self.age[chosen], self.male[chosen])

    def outside(self, age_range: tuple[float, float] | None) -> np.ndarray:
        youngest, oldest = age_range or (-np.inf, np.inf)
        return (self.age < youngest) | (self.age > oldest)

    def not_within(self, age_range: tuple[float, float] | None) -> np.ndarray:
        """Who is outside the range, or has no age by which to tell."""
        return self.outside(age_range) | (np.isnan(self.age) & (age_range is not None))


@dataclass(frozen=True)
class AgeMatching:
    age_range: tuple[float, float]
    weights: np.ndarray  # for everyone; 0 outside the range, and about 1 for a typical person


def match_ages(
    people: Demographics, labelled: np.ndarray, training: np.ndarray
) -> AgeMatching | None:
    """From the training people alone. None if too few of them have an age."""
    cases, others, known = training & labelled, training & ~labelled, ~np.isnan(people.age)
    if (cases & known).sum() < _FEWEST_LABELLED:
        return None
    ages = people.age[cases & known]
    # Whole fives, since the range is shared and must not give one person's age away.
    span = (
        5 * np.floor(ages.min() / 5 + 0.5) - _MARGIN_YEARS,
        5 * np.ceil(ages.max() / 5 - 0.5) + _MARGIN_YEARS,
    )
    inside = ~people.outside(span)
    if (others & known & inside).sum() < _FEWEST_UNLABELLED:
        return None

    years = np.nan_to_num(people.age).round().astype(int)
    of_cases, of_others = (
        gaussian_filter1d(np.bincount(years[group], minlength=200) / group.sum(), _KERNEL_YEARS)
        for group in (cases & known, others & known & inside)
    )
    weights = np.where(known, of_cases[years] / (of_others[years] + 1e-6), 1.0) * inside
    # Having no age is balanced like a sex, so that it can't become a sign of either group.
    for levels in (known, np.nan_to_num(people.male, nan=-1)):
        weights = weights * _balancing(levels, cases, weights * others)
    typical = np.average(weights[others], weights=inside[others])
    return AgeMatching(
        (float(span[0]), float(span[1])), np.minimum(weights / typical, _LARGEST_WEIGHT)
    )


def _balancing(levels: np.ndarray, cases: np.ndarray, others: np.ndarray) -> np.ndarray:
    """One imagined case, spread like the others, keeps a level with no case from vanishing."""
    _, level = np.unique(levels, return_inverse=True)
    theirs = np.bincount(level, others) / others.sum()
    ours = (np.bincount(level, cases) + theirs) / (cases.sum() + 1)
    return np.divide(ours, theirs, out=np.ones_like(ours), where=theirs > 0)[level]


def weighted_draw(weights: np.ndarray, count: int, offset: float) -> np.ndarray:
    """Systematic sampling: with a uniform offset, each is drawn in proportion to its weight."""
    return np.searchsorted(
        weights.cumsum() / weights.sum(), (np.arange(count) + offset) / count, "right"
    )
