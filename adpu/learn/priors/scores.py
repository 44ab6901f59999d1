"""The share of positives from a network's scores: by the best bin, or by a mixture."""

import math
import threading
import warnings
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, ndtri

_DELTA, _GAMMA = 0.1, 0.01  # of best bin estimation
# Sigmoid scores pile up at 0 and 1, where a component would shrink to a point. The floor is
# relative, so that scores that are still close together can be told apart too.
VARIANCE_FLOOR = 1e-3
_SMALLEST_WEIGHT = 0.01
_SMALLEST_GAP = 0.1  # between the means, in standard deviations of all scores
_WARNING_FILTERS = threading.Lock()  # all threads share them
_QUANTILES = ndtri((np.arange(1000) + 0.5) / 1000)
_STEEPEST = 50.0
_CENTRES = (-6.0, 4.0)
_FLAT, _WIDE_OVERLAP = 0.1, 1.5  # slopes; the latter is two equal classes with an AUC near 0.8


def share_at_least(scores: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    return 1 - np.searchsorted(np.sort(scores), cuts, side="left") / len(scores)


def best_bin_share(labelled: np.ndarray, unlabelled: np.ndarray) -> float:
    """The share κ of positives among the unlabelled, by best bin estimation (Garg et al. 2021).

    The model must not have been trained on `labelled` as positives, or κ falls towards 0.
    Negatives among the top scores inflate it.
    """
    cuts = np.unique(labelled)  # between two labelled scores the higher cut is always better
    top_labelled, top_unlabelled = share_at_least(labelled, cuts), share_at_least(unlabelled, cuts)
    slack = sum(math.sqrt(math.log(4 / _DELTA) / (2 * len(s))) for s in (labelled, unlabelled))
    best = np.argmin((top_unlabelled + (1 + _GAMMA) * slack) / top_labelled)
    return float(min(1.0, top_unlabelled[best] / top_labelled[best]))


class MixtureCollapsed(Exception):
    """The scores don't support two components."""


@dataclass(frozen=True)
class Mixture:
    """Two Gaussians over the scores."""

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
    """Fit by EM from a cut at the mean, so that the same scores always give the same mixture."""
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
    means = fitted.means_[order, 0].tolist()
    sds = np.sqrt(fitted.covariances_[order, 0, 0]).tolist()
    if fitted.weights_.min() < _SMALLEST_WEIGHT:
        raise MixtureCollapsed("one of its components is empty")
    if means[1] - means[0] < _SMALLEST_GAP * scores.std():
        raise MixtureCollapsed("its two components have the same mean")
    return Mixture(float(fitted.weights_[order[1]]), *means, *sds)


def rank_mixture_share(
    anchors: np.ndarray, unlabelled: np.ndarray, least_slope: float = 4.0
) -> float:
    """The share κ of positives among the unlabelled, by a mixture on the anchors' ranks.

    nnPU pushes the mean score towards whatever prior it trains with, so a mixture on the scores
    themselves largely hands that prior back. Ranks don't move when scores shift or sharpen.

    With z the normal score of a rank among the unlabelled, the positive part's responsibility is
    r(z) = sigmoid(slope·(z − centre)). A positive's rank then has the density r(z)/κ, where κ is
    the mean of r over the unlabelled. It is fitted by maximum likelihood, and needs SCAR, anchors
    that trained as unlabelled, and the highest scores to be nearly all positive.

    With no `least_slope`, a few low anchors can pass for overlap, and the share falls too low. The
    price is an estimate that errs upwards where the classes do overlap.
    """
    return _share(*_fit_ranks(anchors, unlabelled, least_slope))


def overlap_widely(anchors: np.ndarray, unlabelled: np.ndarray) -> bool:
    """Whether even the highest scores are mixed, so that the share would run towards 1."""
    return _fit_ranks(anchors, unlabelled, _FLAT)[0] < _WIDE_OVERLAP


def _share(slope: float, centre: float) -> float:
    return float(expit(slope * (_QUANTILES - centre)).mean())


def _fit_ranks(
    anchors: np.ndarray, unlabelled: np.ndarray, least_slope: float
) -> tuple[float, float]:
    ordered = np.sort(unlabelled)
    below, up_to = np.searchsorted(ordered, anchors), np.searchsorted(ordered, anchors, "right")
    places = ndtri((below + up_to + 1) / (2 * len(ordered) + 2))

    def loss(point: np.ndarray) -> float:
        slope, centre = point
        return np.log(_share(slope, centre)) - log_expit(slope * (places - centre)).mean()

    start = [max(least_slope, _WIDE_OVERLAP), np.clip(np.quantile(places, 0.1), *_CENTRES)]
    slope, centre = minimize(loss, start, bounds=[(least_slope, _STEEPEST), _CENTRES], tol=1e-10).x
    return float(slope), float(centre)
