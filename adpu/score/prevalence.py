"""The diseased share, from held-out scores of people who were diagnosed at random.

If a share c of cases is diagnosed, P(diagnosed | score) = c·P(case | score) (Elkan and Noto 2008).
So the diagnosed share levels off at c among the highest scores, and the prevalence is the overall
diagnosed share over c. The more the groups overlap, the less of that plateau shows, and the wider
the interval. P(case | score) is a logistic curve, as in Ward et al. 2009, but may bend.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, xlogy

DIAGNOSED_NEEDED = 10
_BINS, _LEVELS = 24, 48
_SLOPES = np.geomspace(0.05, 12, 22)  # per SD of the score
_BENDS = np.array([0.0, 0.08, 0.16])  # cases vary more than the healthy, which bends it upwards
_MOST_PEOPLE = 3000  # no curve is exact, so further people narrow the interval no more
_USELESS_WIDTH = 0.5


@dataclass(frozen=True)
class DiseasedShare:
    """Among the people given, the diagnosed included, with a 95% credible interval."""

    value: float
    low: float
    high: float

    @property
    def trust(self) -> float:
        """How well the share is known, from 0 to 1."""
        return max(0.0, 1 - (self.high - self.low) / _USELESS_WIDTH)


def diseased_share(standard: np.ndarray, diagnosed: np.ndarray) -> DiseasedShare:
    """Take the posterior's median, over a grid with flat priors. Both groups must be there."""
    known, order = diagnosed.mean(), np.argsort(standard)
    # Narrower bins at the top, where the plateau is.
    starts = np.unique((len(order) * (1 - np.linspace(1, 0, _BINS, False) ** 1.5)).astype(int))
    counts, cases = np.diff([*starts, len(order)]), np.add.reduceat(diagnosed[order] * 1, starts)
    scaled = (standard[order] - standard.mean()) / (standard.std() or 1)
    scores = (np.add.reduceat(scaled, starts) / counts).clip(-3, 6)
    curves = (_SLOPES[:, None, None] * (scores + _BENDS[:, None] * scores**2)).reshape(
        -1, len(scores)
    )

    edges = known ** np.linspace(1, 0, _LEVELS + 1)
    shares = np.sqrt(edges[1:] * edges[:-1])
    # Each curve's intercept is the one that gives the share.
    offsets = np.linspace(-1, 1, 41) * (np.abs(curves).max(axis=1, keepdims=True) + 6)
    reached = expit(offsets[..., None] + curves[:, None]) @ counts / len(order)
    levels = logit(reached.clip(1e-12, 1 - 1e-12))
    intercepts = np.array(
        [np.interp(logit(shares), *one) for one in zip(levels, offsets, strict=True)]
    )
    chance = expit(intercepts[..., None] + curves[:, None])
    chance = (chance * (known * len(order) / (chance @ counts))[..., None]).clip(max=1 - 1e-9)
    fit = (xlogy(cases, chance) + (counts - cases) * np.log1p(-chance)).sum(axis=-1)
    mass = np.exp((fit - fit.max()) * min(1, _MOST_PEOPLE / len(order))).sum(axis=0) * np.diff(
        edges
    )
    found = np.interp([0.5, 0.025, 0.975], np.r_[0, mass.cumsum()] / mass.sum(), edges)
    # The population's share differs from this cohort's by chance.
    margin = 1.96 * np.sqrt(found[0] * (1 - found[0]) / len(order))
    low, high = found[0] + np.hypot(found[1:] - found[0], margin) * [-1, 1]
    return DiseasedShare(float(found[0]), float(max(low, 0)), float(min(high, 1)))
