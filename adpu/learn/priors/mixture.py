"""A mixture of two Gaussians over scores, fitted by EM."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

# Sigmoid scores pile up at 0 and 1, where a component would shrink to a point. The floor is
# relative, so that scores that are still close together can be told apart too.
VARIANCE_FLOOR = 1e-3
_TOLERANCE = 1e-7
_MAX_ITERATIONS = 500
_SMALLEST_WEIGHT = 0.01
_SMALLEST_GAP = 0.1  # between the means, in standard deviations of all scores


class MixtureCollapsed(Exception):
    """The scores don't support two components."""


@dataclass(frozen=True)
class Mixture:
    upper_weight: float
    lower_mean: float
    upper_mean: float
    lower_sd: float
    upper_sd: float

    def responsibility(self, scores: np.ndarray) -> np.ndarray:
        """The probability that each score came from the upper component."""
        lower, upper = self.log_densities(scores)
        return expit(upper - lower)

    def log_densities(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weighted log density of the lower and of the upper component."""

        def component(weight: float, mean: float, sd: float) -> np.ndarray:
            return np.log(weight / (sd * np.sqrt(2 * np.pi))) - ((scores - mean) / sd) ** 2 / 2

        return (
            component(1 - self.upper_weight, self.lower_mean, self.lower_sd),
            component(self.upper_weight, self.upper_mean, self.upper_sd),
        )


def fit_mixture(scores: np.ndarray) -> Mixture:
    """Starts from a cut at the mean, so the same scores always give the same mixture."""
    scores = np.asarray(scores, dtype=np.float64)
    if not scores.std() > 1e-9:
        raise MixtureCollapsed("all scores are the same")
    floor = VARIANCE_FLOOR * scores.var()
    responsibility = (scores > scores.mean()).astype(np.float64)
    likelihood = -np.inf
    for _ in range(_MAX_ITERATIONS):
        mixture = _maximise(scores, responsibility, floor)
        lower, upper = mixture.log_densities(scores)
        responsibility = expit(upper - lower)
        previous, likelihood = likelihood, np.logaddexp(lower, upper).mean()
        if abs(likelihood - previous) < _TOLERANCE:
            break
    if mixture.upper_mean - mixture.lower_mean < _SMALLEST_GAP * scores.std():
        raise MixtureCollapsed("its two components have the same mean")
    return mixture


def _maximise(scores: np.ndarray, responsibility: np.ndarray, floor: float) -> Mixture:
    weight = float(responsibility.mean())
    if not _SMALLEST_WEIGHT <= weight <= 1 - _SMALLEST_WEIGHT:
        raise MixtureCollapsed("one of its components is empty")
    components = []
    for share in (1 - responsibility, responsibility):
        mean = float(np.average(scores, weights=share))
        variance = np.average((scores - mean) ** 2, weights=share) + floor
        components.append((mean, float(np.sqrt(variance)), float(share.mean())))
    (lower_mean, lower_sd, _), (upper_mean, upper_sd, weight) = sorted(components)
    return Mixture(weight, lower_mean, upper_mean, lower_sd, upper_sd)
