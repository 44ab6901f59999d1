"""Published 95% intervals for shares, and for differences of two estimates."""

import math

from scipy.special import expit, logit, stdtrit
from statsmodels.stats.proportion import proportion_confint

from adpu.evaluate.estimates import Estimate

ALPHA = 0.05


def wilson_limits(share: float, size: float) -> tuple[float, float]:
    """Give Wilson's (1927) limits for a share of `size` people, which may be an effective size."""
    low, high = proportion_confint(share * size, size, ALPHA, "wilson")
    return min(share, float(low)), max(share, float(high))


def wilson(hits: int, n: int) -> Estimate | None:
    if not n:
        return None
    low, high = wilson_limits(hits / n, n)
    return Estimate(value=hits / n, low=low, high=high, n=n)


def margin(variance: float, freedom: float = math.inf) -> float:
    """Give half the width of a symmetric interval, by Student's t."""
    return float(stdtrit(freedom, 1 - ALPHA / 2)) * math.sqrt(variance)


def on_logit_scale(value: float, half_width: float, n: int) -> Estimate:
    """Make an interval symmetric on the logit scale, which keeps it between 0 and 1."""
    reach = half_width / (value * (1 - value))
    low, high = expit([logit(value) - reach, logit(value) + reach]).tolist()
    return Estimate(value=value, low=low, high=high, n=n)


def difference(first: Estimate, second: Estimate, correlation: float) -> Estimate:
    """Subtract two shares, with Zou and Donner's (2008) interval from their own two."""

    def joined(one: float, other: float) -> float:
        return math.sqrt(max(0.0, one**2 + other**2 - 2 * correlation * one * other))

    value = first.value - second.value
    low = value - joined(first.value - first.low, second.high - second.value)
    high = value + joined(first.high - first.value, second.value - second.low)
    return Estimate(value=value, low=max(-1.0, low), high=min(1.0, high), n=first.n)
