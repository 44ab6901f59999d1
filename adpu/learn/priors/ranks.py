"""A two-part mixture on the ranks of the scores, fitted to the anchors by maximum likelihood.

nnPU pushes the mean score towards whatever prior it trains with, so a mixture on the scores
themselves largely hands that prior back. Ranks don't move when scores shift or sharpen.

With z the normal score of a rank among the unlabelled, the positive part's responsibility is
r(z) = sigmoid(slope·(z − centre)). A positive's rank then has the density r(z)/κ, where κ, the
mean of r over the unlabelled, is their share of positives. Like every such estimate it needs
SCAR, and the highest scores to be nearly all positive.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, ndtri

_QUANTILES = ndtri((np.arange(1000) + 0.5) / 1000)
_STEEPEST = 50.0
_CENTRES = (-6.0, 4.0)
_FLAT, _WIDE_OVERLAP = 0.1, 1.5  # slopes; the latter is two equal classes with an AUC near 0.8


def rank_mixture_share(
    anchors: np.ndarray, unlabelled: np.ndarray, least_slope: float = 4.0
) -> float:
    """The share κ of positives among the unlabelled. The anchors trained as unlabelled.

    With no `least_slope`, a few low anchors can pass for overlap, and the share falls too low. The
    price is an estimate that errs upwards where the classes do overlap.
    """
    return _share(*_fit(anchors, unlabelled, least_slope))


def overlap_widely(anchors: np.ndarray, unlabelled: np.ndarray) -> bool:
    """Then even the highest scores are mixed, and the share would run towards 1."""
    return _fit(anchors, unlabelled, _FLAT)[0] < _WIDE_OVERLAP


def _share(slope: float, centre: float) -> float:
    return float(expit(slope * (_QUANTILES - centre)).mean())


def _fit(anchors: np.ndarray, unlabelled: np.ndarray, least_slope: float) -> tuple[float, float]:
    ordered = np.sort(unlabelled)
    below, up_to = np.searchsorted(ordered, anchors), np.searchsorted(ordered, anchors, "right")
    places = ndtri((below + up_to + 1) / (2 * len(ordered) + 2))

    def loss(point: np.ndarray) -> float:
        slope, centre = point
        return np.log(_share(slope, centre)) - log_expit(slope * (places - centre)).mean()

    start = [max(least_slope, _WIDE_OVERLAP), np.clip(np.quantile(places, 0.1), *_CENTRES)]
    slope, centre = minimize(loss, start, bounds=[(least_slope, _STEEPEST), _CENTRES], tol=1e-10).x
    return float(slope), float(centre)
