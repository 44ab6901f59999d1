"""The AUC over pairs of a case and a non-case: all pairs, or those alike in age and site."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from adpu.evaluate.estimates import AucComparison, Estimate, Match, Roc
from adpu.evaluate.intervals import difference, margin, on_logit_scale, wilson_limits
from adpu.score.people import Basis, People, sites_of

AGE_WINDOW = 5  # years
_SITE_STRIDE = 1000  # in years, so that no window reaches another site
_ENOUGH_TO_MATCH = 30  # an effective size of about ten cases


class DeLongAuc(NamedTuple):
    auc: Estimate
    components: np.ndarray  # each person's term in the error; the squares sum to the variance
    positive: np.ndarray


class MatchedPairs:
    """Pairs of a case and a non-case whose whole-numbered `place` differs by at most `window`.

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
        self._positive = positive
        self._weights = np.ones(len(positive)) if weights is None else weights
        place = np.zeros(len(positive)) if place is None else place
        known = ~np.isnan(place)
        self._sides = np.flatnonzero(positive & known), np.flatnonzero(~positive & known)
        self._place = np.where(known, place, 0).astype(np.int64) + window
        self._gaps = np.arange(-window, window + 1)[:, None]
        places = self._place.max(initial=0) + window + 1
        counts = [np.bincount(self._place[own], self._weights[own], places) for own in self._sides]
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

    def auc(self, scores: ArrayLike) -> Estimate | None:
        return found.auc if (found := self.delong(scores)) else None

    def compare(self, ours: ArrayLike, theirs: ArrayLike) -> AucComparison | None:
        return compare_aucs(self.delong(ours), self.delong(theirs))

    def delong(self, scores: ArrayLike) -> DeLongAuc | None:
        """Compute the AUC, with ties as half, and DeLong's (1988) interval on the logit scale."""
        if not self.effective_size:
            return None
        levels, ranks = np.unique(scores, return_inverse=True)
        wins, losses = (self._outscored(side, ranks, len(levels)) for side in (0, 1))
        value = float(np.clip(wins.sum().round(12), 0, 1))
        compared = sum(int((share > 0).sum()) for share in self._shares)
        components, fewest = np.zeros(len(ranks)), 1 / max(self._inverse_sizes)
        if 0 < value < 1 and fewest > 1.5:
            terms = wins - value * self._shares[0], (1 - value) * self._shares[1] - losses
            for own, term, inverse in zip(self._sides, terms, self._inverse_sizes, strict=True):
                components[own] = term.round(15) / np.sqrt(1 - inverse)  # n − 1 in place of n
        if components.any():
            found = on_logit_scale(value, _margin(components, self._positive), compared)
        else:  # No variance shows, but it is at most a share's among the smaller group.
            low, high = wilson_limits(value, fewest)
            found = Estimate(value=value, low=low, high=high, n=compared)
        return DeLongAuc(found, components, self._positive)

    def _outscored(self, side: int, ranks: np.ndarray, levels: int) -> np.ndarray:
        """For each person of one side, sum the weights of the pairs in which they score higher."""
        own, other, places = self._sides[side], self._sides[1 - side], self._partner_places(side)
        keys = self._place[other] * levels + ranks[other]
        order = keys.argsort()
        keys, up_to = keys[order], np.r_[0, self._weights[other][order].cumsum()]
        sought = places * levels + ranks[own]
        below = (up_to[keys.searchsorted(sought)] + up_to[keys.searchsorted(sought, "right")]) / 2
        return self._tilt @ (below - self._before[1 - side][places]) * self._weights[own]

    def _partner_places(self, side: int) -> np.ndarray:
        return self._place[self._sides[side]] + (self._gaps if side else -self._gaps)


def auc(positive: np.ndarray, scores: ArrayLike) -> Estimate | None:
    return MatchedPairs(positive).auc(scores)


def compare_aucs(ours: DeLongAuc | None, theirs: DeLongAuc | None) -> AucComparison | None:
    """Subtract two AUCs of the same people, with DeLong's paired interval."""
    if not ours or not theirs:
        return None
    lead = difference(ours.auc, theirs.auc, 0)
    if ours.components.any() and theirs.components.any():
        half = _margin(ours.components - theirs.components, ours.positive)
        low, high = max(-1.0, lead.value - half), min(1.0, lead.value + half)
        lead = Estimate(value=lead.value, low=low, high=high, n=lead.n)
    return AucComparison(network=ours.auc, rival=theirs.auc, advantage=lead)


def comparable_pairs(
    people: People,
    positive: np.ndarray,
    on: Sequence[Match],
    weights: np.ndarray | None = None,
) -> MatchedPairs:
    """Pair people who are alike. Whoever has no age is left out of a comparison by age."""
    place = np.zeros(len(people))
    if "site" in on:
        place = place + _SITE_STRIDE * pd.factorize(sites_of(people))[0]
    if "age" in on:
        place = place + people.age.to_numpy(dtype=float).round().clip(0, _SITE_STRIDE / 2)
    return MatchedPairs(positive, place, AGE_WINDOW * ("age" in on), weights)


def what_to_match(people: People, positive: np.ndarray) -> list[Match]:
    """Choose age and site, where they vary, as far as that leaves enough pairs to say anything."""
    varies = {"age": people.age.nunique() > 1, "site": len(set(sites_of(people))) > 1}
    needed = min(_ENOUGH_TO_MATCH, MatchedPairs(positive).effective_size / 4)
    choices: list[list[Match]] = [["age", "site"], ["age"], ["site"]]
    for on in choices:
        possible = all(varies[name] for name in on)
        if possible and comparable_pairs(people, positive, on).effective_size > needed:
            return on
    return []


def roc_points(positive: np.ndarray, scores: np.ndarray, basis: Basis) -> Roc:
    """Trace the curve at each whole percent of false alarms, which gives no one's score away."""
    alarms = np.linspace(0, 1, 101)
    negatives = np.append(np.sort(scores[~positive])[::-1], -np.inf)
    cuts = negatives[np.floor(alarms * (len(negatives) - 1) + 1e-9).astype(int)]
    detected = 1 - np.sort(scores[positive]).searchsorted(cuts, "right") / positive.sum()
    return Roc(false_alarm_rate=alarms.round(2).tolist(), detected=detected.tolist(), basis=basis)


def _margin(components: np.ndarray, positive: np.ndarray) -> float:
    """Use Brunner and Munzel's (2000) degrees of freedom, which matter when a group is small."""
    groups = [components[positive], components[~positive]]
    if not (variance := float(components @ components)):
        return 0.0
    spread = sum((one @ one) ** 2 / max(1, np.count_nonzero(one) - 1) for one in groups)
    return margin(variance, variance**2 / spread)


def _balancing_weights(gaps: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    def imbalance(tilt: float) -> float:
        return float((pairs * gaps) @ np.exp(tilt * gaps))

    if imbalance(-1) < 0 < imbalance(1):
        return np.exp(brentq(imbalance, -1, 1) * gaps)
    return np.exp(-np.sign(imbalance(0)) * gaps)  # hardly any pair lies the other way
