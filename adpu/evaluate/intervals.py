"""95% intervals over people: Wilson for rates, the bootstrap for everything else.

They cover the sampling of people for the models that were trained, not the luck of training.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.stats import binomtest

from adpu.evaluate.summary import Estimate

Z_95 = 1.959963984540054
RESAMPLES = 1000

# Takes how often each person was drawn, (resamples, people); gives NaN where it is undefined.
Statistic = Callable[[np.ndarray], np.ndarray]


def wilson(hits: int, n: int) -> Estimate | None:
    if n == 0:
        return None
    low, high = binomtest(hits, n).proportion_ci(method="wilson")
    return Estimate(value=hits / n, low=low, high=high, n=n)


def rate(hits: np.ndarray) -> Estimate | None:
    return wilson(int(np.sum(hits)), len(hits))


def bootstrap(statistic: Statistic, people: int) -> Estimate | None:
    """The percentile interval. The draws are fixed, so the same scores give the same figures."""
    if people == 0:
        return None
    generator = np.random.default_rng(0)
    at_once = max(1, min(RESAMPLES, 2_000_000 // people))
    with np.errstate(invalid="ignore", divide="ignore"):
        value = float(statistic(np.ones((1, people)))[0])
        if math.isnan(value):
            return None
        values = [
            statistic(generator.multinomial(people, np.full(people, 1 / people), size=at_once))
            for _ in range(math.ceil(RESAMPLES / at_once))
        ]
    low, high = np.nanquantile(np.concatenate(values), [0.025, 0.975])
    return Estimate(value=value, low=min(value, float(low)), high=max(value, float(high)), n=people)


def at_least_wilson(estimate: Estimate | None, group: int) -> Estimate | None:
    """Widen a share's interval to Wilson's for `group` people; the bootstrap's shrinks near 1."""
    bounds = estimate and wilson(round(estimate.value * group), group)
    if not estimate or not bounds:
        return estimate
    low, high = min(estimate.low, bounds.low), max(estimate.high, bounds.high)
    return Estimate(value=estimate.value, low=low, high=high, n=estimate.n)


def widen_if_degenerate(
    estimate: Estimate | None, group: int, lowest: float = 0.0
) -> Estimate | None:
    """A result that resamples only to itself would claim certainty from a few people.

    It gets the margin that Wilson's interval gives to none of `group`.
    """
    if estimate is None or estimate.low < estimate.high:
        return estimate
    value, margin = estimate.value, Z_95**2 / (group + Z_95**2)
    low, high = max(lowest, value - margin), min(1.0, value + margin)
    return Estimate(value=value, low=low, high=high, n=estimate.n)
