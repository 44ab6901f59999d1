"""Weights that give the unlabelled the ages, sexes and scanners of the labelled."""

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
    scanner: np.ndarray | None = None  # a name for each scanner and protocol

    def __getitem__(self, chosen: np.ndarray) -> "Demographics":
        scanner = None if self.scanner is None else self.scanner[chosen]
        return Demographics(self.age[chosen], self.male[chosen], scanner)

    def outside(self, age_range: tuple[float, float] | None) -> np.ndarray:
        youngest, oldest = age_range or (-np.inf, np.inf)
        return (self.age < youngest) | (self.age > oldest)

    def not_within(self, age_range: tuple[float, float] | None) -> np.ndarray:
        """Who is outside the range, or has no age by which to tell."""
        return self.outside(age_range) | (np.isnan(self.age) & (age_range is not None))


@dataclass(frozen=True)
class Matching:
    age_range: tuple[float, float] | None  # None if too few have an age
    weights: np.ndarray  # for everyone; 0 outside the range, and about 1 for a typical person


def match_people(
    people: Demographics, labelled: np.ndarray, training: np.ndarray
) -> Matching | None:
    """Weigh everyone, from the training people alone. None if there is nothing to match on."""
    cases, others, known = training & labelled, training & ~labelled, ~np.isnan(people.age)
    span, weights, levels = _age_range(people, cases, others), np.ones(len(known)), []
    inside = ~people.outside(span)
    if span:
        years = np.nan_to_num(people.age).round().astype(int)
        of_cases, of_others = (
            gaussian_filter1d(np.bincount(years[one], minlength=200) / one.sum(), _KERNEL_YEARS)
            for one in (cases & known, others & known & inside)
        )
        weights = np.where(known, of_cases[years] / (of_others[years] + 1e-6), 1.0) * inside
        # Having no age is balanced like a sex, so that it can't become a sign of either group.
        levels = [known, np.nan_to_num(people.male, nan=-1)]
    if people.scanner is not None and len(set(people.scanner[training])) > 1:
        levels.append(people.scanner)
    if not levels:
        return None
    for one in levels:
        weights = weights * _balancing(one, cases, weights * others)
    typical = np.average(weights[others], weights=inside[others])
    return Matching(span, np.minimum(weights / typical, _LARGEST_WEIGHT))


def _age_range(
    people: Demographics, cases: np.ndarray, others: np.ndarray
) -> tuple[float, float] | None:
    ages = people.age[cases & ~np.isnan(people.age)]
    if len(ages) < _FEWEST_LABELLED:
        return None
    # Whole fives, since the range is shared and must not give one person's age away.
    span = (
        float(5 * np.floor(ages.min() / 5 + 0.5) - _MARGIN_YEARS),
        float(5 * np.ceil(ages.max() / 5 - 0.5) + _MARGIN_YEARS),
    )
    return span if (others & ~people.not_within(span)).sum() >= _FEWEST_UNLABELLED else None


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
