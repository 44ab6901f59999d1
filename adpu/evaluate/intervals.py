"""95% intervals over people. `adpu coverage` measures how often they hold the truth."""

import math

import numpy as np
from scipy.special import betaincinv

from adpu.evaluate.estimates import Estimate

Z_95 = 1.959963984540054
_FEW = 3  # with no more hits, or misses, Wilson's limit stays too far from the edge


def wilson_limits(share: float, size: float) -> tuple[float, float]:
    """`size` may be an effective one, which SciPy's version doesn't take."""
    spread = Z_95**2 / size
    centre = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return (centre - half if share > 0 else 0.0), (centre + half if share < 1 else 1.0)


def wilson(hits: int, n: int) -> Estimate | None:
    """Wilson's interval, with the exact limit on the side of a count of 1 to 3."""
    if n == 0:
        return None
    low, high = wilson_limits(hits / n, n)
    if 0 < hits <= _FEW:
        low = betaincinv(hits, n - hits + 1, 0.025)
    if 0 < n - hits <= _FEW:
        high = betaincinv(hits + 1, n - hits, 0.975)
    return Estimate(value=hits / n, low=low, high=high, n=n)


def rate(hits: np.ndarray, among: np.ndarray | None = None) -> Estimate | None:
    """The share of `hits`. Any rows after the first are what they would be at the two ends of the
    threshold's own interval, and widen this one as an independent error would."""
    hits = np.atleast_2d(hits)
    among = np.broadcast_to(True if among is None else among, hits.shape)
    counts, sizes = (hits & among).sum(axis=1).tolist(), among.sum(axis=1).tolist()
    if not (found := wilson(counts[0], sizes[0])):
        return None
    shares = [count / size for count, size in zip(counts, sizes, strict=True) if size]
    if min(shares) == max(shares):
        return found
    value = found.value
    low = value - math.hypot(value - found.low, value - min(shares))
    high = value + math.hypot(found.high - value, max(shares) - value)
    return Estimate(value=value, low=max(0.0, low), high=min(1.0, high), n=found.n)


def difference(first: Estimate, second: Estimate, correlation: float, fewest: float) -> Estimate:
    """Zou and Donner's (2008) paired interval, built from the two separate ones.

    The correlation rests on `fewest` people, and is shrunk: a few can agree by luck.
    """
    agreement = correlation * fewest / (fewest + 2)

    def margin(one: float, other: float) -> float:
        return math.sqrt(max(0.0, one**2 + other**2 - 2 * agreement * one * other))

    value = first.value - second.value
    low = value - margin(first.value - first.low, second.high - second.value)
    high = value + margin(first.high - first.value, second.value - second.low)
    return Estimate(value=value, low=max(-1.0, low), high=min(1.0, high), n=first.n)


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """0 where either never varies."""
    first, second = first - first.mean(), second - second.mean()
    scale = math.sqrt((first @ first) * (second @ second))
    return float(first @ second / scale) if scale > 1e-24 else 0.0
