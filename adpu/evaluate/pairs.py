"""The AUC over pairs of a case and a non-case: all pairs, or those alike in age and site."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from adpu.evaluate.estimates import Contest, Estimate, Match
from adpu.evaluate.intervals import correlation, difference, wilson_limits
from adpu.score.people import sites_of

AGE_WINDOW = 5  # years
_SITE_STRIDE = 1000  # in years, so that no window reaches another site
_PRIOR_PEOPLE = 20  # how many people's worth of say the variance under chance keeps
_LEAST_INFLATION, _MORE_AT_CHANCE = 1.15, 1.1
INFLATION_AT_CHANCE = _LEAST_INFLATION + _MORE_AT_CHANCE  # of a variance, by cross-fitting
_HALVED_AT = 4  # standard errors from chance
_ENOUGH = 30  # an effective size of about ten cases


class Ranking(NamedTuple):
    auc: Estimate
    influence: np.ndarray  # each person's, on the AUC
    fewest: float  # the effective size of the smaller group


class Pairs:
    """Each person has a whole-numbered `place`, and is compared with those within `window` of it.

    Even inside a window the case tends to be the older, which a score of age alone would exploit.
    So each gap has a weight, tilted until neither side is older on average.
    """

    def __init__(
        self,
        positive: np.ndarray,
        place: np.ndarray | None = None,
        window: int = 0,
        weights: np.ndarray | None = None,
    ):
        self._weights = np.ones(len(positive)) if weights is None else weights
        place = np.zeros(len(positive)) if place is None else place
        known = ~np.isnan(place)
        self._sides = np.flatnonzero(positive & known), np.flatnonzero(~positive & known)
        self._place = np.where(known, place, 0).astype(np.int64) + window
        self._gaps = np.arange(-window, window + 1)[:, None]
        counts = [
            np.bincount(
                self._place[side], self._weights[side], self._place.max(initial=0) + window + 1
            )
            for side in self._sides
        ]
        self._before = [count.cumsum() - count for count in counts]
        partners = [
            counts[1 - side][self._partner_places(side)] * self._weights[own]
            for side, own in enumerate(self._sides)
        ]
        by_gap = partners[0].sum(axis=1)
        self._tilt = _balancing_weights(self._gaps[:, 0], by_gap)
        self._tilt /= (self._tilt @ by_gap) or 1.0
        self._shares = [self._tilt @ one for one in partners]  # each person's, of all the pairs
        self._inverse_sizes = [float(share @ share) for share in self._shares]
        # Mann and Whitney's variance under chance is 1/4 over this.
        inverse = sum(self._inverse_sizes) + self._tilt**2 @ by_gap
        self.effective_size = float(3 / inverse) if inverse else 0.0
        self._compared = sum(int((share > 0).sum()) for share in self._shares)

    def rank(self, scores: np.ndarray, inflation: float = 1.0) -> Ranking | None:
        """Ties count as half. The interval is Wilson's, at the size that DeLong's variance
        implies; few people can't show a variance to be small, so it is kept near that of chance."""
        if not self.effective_size:
            return None
        levels, ranks = np.unique(scores, return_inverse=True)
        beaten = []
        for side, own in enumerate(self._sides):
            other, places = self._sides[1 - side], self._partner_places(side)
            keys = self._place[other] * len(levels) + ranks[other]
            order = keys.argsort()
            keys, up_to = keys[order], np.r_[0, self._weights[other][order].cumsum()]
            sought = places * len(levels) + ranks[own]
            below = (
                up_to[keys.searchsorted(sought)] + up_to[keys.searchsorted(sought, "right")]
            ) / 2
            below -= self._before[1 - side][places]
            beaten.append(self._tilt @ below * self._weights[own])
        value = min(1.0, max(0.0, round(float(beaten[0].sum()), 12)))
        influence = np.zeros(len(scores))
        influence[self._sides[0]] = beaten[0] - value * self._shares[0]
        influence[self._sides[1]] = (1 - value) * self._shares[1] - beaten[1]

        fewest, inverse = 1 / max(self._inverse_sizes), 1 / self.effective_size
        if 0 < value < 1:
            seen = float(influence @ influence) / (value * (1 - value))
            telling = fewest * 4 * value * (1 - value)  # near 1, few people show any of it
            blend = (telling * seen + _PRIOR_PEOPLE * inverse) / (telling + _PRIOR_PEOPLE)
            inverse = max(seen, blend)
        low, high = (_limit(value, 1 / (inverse * inflation), end) for end in (0, 1))
        found = Estimate(value=value, low=low, high=high, n=self._compared)
        return Ranking(found, influence, fewest)

    def auc(self, scores: np.ndarray) -> Estimate | None:
        return ranking.auc if (ranking := self.rank(scores)) else None

    def _partner_places(self, side: int) -> np.ndarray:
        return self._place[self._sides[side]] + (self._gaps if side else -self._gaps)


def lead(first: Ranking | None, second: Ranking | None) -> Estimate | None:
    """The paired difference of two AUCs on the same list of people."""
    if not first or not second:
        return None
    agreement = correlation(first.influence, second.influence)
    return difference(first.auc, second.auc, agreement, min(first.fewest, second.fewest))


def contest(ours: Ranking | None, theirs: Ranking | None) -> Contest | None:
    if not ours or not theirs:
        return None
    return Contest(network=ours.auc, rival=theirs.auc, advantage=lead(ours, theirs))


def comparable_pairs(
    people: pd.DataFrame,
    positive: np.ndarray,
    on: Sequence[Match],
    weights: np.ndarray | None = None,
) -> Pairs:
    """Whoever has no age is left out of a comparison by age."""
    place = np.zeros(len(people))
    if "site" in on:
        place = place + _SITE_STRIDE * pd.factorize(sites_of(people))[0]
    if "age" in on:
        place = place + people.age.to_numpy(dtype=float).round().clip(0, _SITE_STRIDE / 2)
    return Pairs(positive, place, AGE_WINDOW * ("age" in on), weights)


def what_to_match(people: pd.DataFrame, positive: np.ndarray) -> list[Match]:
    """Age and site, where they vary, as far as that leaves enough pairs to say anything."""
    varies = {"age": people.age.nunique() > 1, "site": len(set(sites_of(people))) > 1}
    needed = min(_ENOUGH, Pairs(positive).effective_size / 4)
    choices: list[list[Match]] = [["age", "site"], ["age"], ["site"]]
    for on in choices:
        possible = all(varies[name] for name in on)
        if possible and comparable_pairs(people, positive, on).effective_size > needed:
            return on
    return []


def _limit(value: float, size: float, end: int) -> float:
    """Under cross-fitting each person also trains the models that score the others. The more of a
    model is noise, the more that adds to the variance, so limits near chance lie further out."""
    limit = wilson_limits(value, size)[end]
    for _ in range(3):
        errors_from_chance = 2 * (limit - 0.5) * size**0.5
        inflation = _LEAST_INFLATION + _MORE_AT_CHANCE / (
            1 + (errors_from_chance / _HALVED_AT) ** 2
        )
        limit = wilson_limits(value, size / inflation)[end]
    return limit


def _balancing_weights(gaps: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    def imbalance(tilt: float) -> float:
        return float((pairs * gaps) @ np.exp(tilt * gaps))

    if imbalance(-1) < 0 < imbalance(1):
        return np.exp(brentq(imbalance, -1, 1) * gaps)
    return np.exp(-np.sign(imbalance(0)) * gaps)  # hardly any pair lies the other way
