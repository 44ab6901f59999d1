"""A mixture of two Gaussians over scores, fitted by EM."""

import threading
import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

# Sigmoid scores pile up at 0 and 1, where a component would shrink to a point. The floor is
# relative, so that scores that are still close together can be told apart too.
VARIANCE_FLOOR = 1e-3
_SMALLEST_WEIGHT = 0.01
_SMALLEST_GAP = 0.1  # between the means, in standard deviations of all scores
_WARNING_FILTERS = threading.Lock()  # all threads share them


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
    from sklearn.mixture import GaussianMixture  # slow to import, and figures need only `Mixture`

    scores = np.asarray(scores, dtype=np.float64)
    if not scores.std() > 1e-9:
        raise MixtureCollapsed("all scores are the same")
    floor = VARIANCE_FLOOR * scores.var()
    halves = scores[scores <= scores.mean()], scores[scores > scores.mean()]
    fitted = GaussianMixture(
        2,
        tol=1e-7,
        reg_covar=floor,
        max_iter=500,
        weights_init=[len(half) / len(scores) for half in halves],
        means_init=[[half.mean()] for half in halves],
        precisions_init=[[[1 / (half.var() + floor)]] for half in halves],
        init_params="random",  # unused, and cheaper than k-means
        random_state=0,
    )
    with _WARNING_FILTERS, warnings.catch_warnings(action="ignore"):  # nearly converged will do
        fitted.fit(scores[:, None])
    order = np.argsort(fitted.means_[:, 0])
    means, sds = (
        fitted.means_[order, 0].tolist(),
        np.sqrt(fitted.covariances_[order, 0, 0]).tolist(),
    )
    if fitted.weights_.min() < _SMALLEST_WEIGHT:
        raise MixtureCollapsed("one of its components is empty")
    if means[1] - means[0] < _SMALLEST_GAP * scores.std():
        raise MixtureCollapsed("its two components have the same mean")
    return Mixture(float(fitted.weights_[order[1]]), *means, *sds)
