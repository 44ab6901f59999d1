"""Partial matching under the Pearson divergence (du Plessis and Sugiyama 2014).

Where the classes don't overlap, the mean over L of the density ratio p(x | positive) / p(x) is
1/π. Overlap inflates the estimate.
"""

import numpy as np
from scipy.spatial.distance import cdist

_FOLDS = 5
_WIDTHS = np.linspace(0.2, 5, 10)  # in median distances
_RIDGES = np.logspace(-3, 1, 9)


def pearson_prior(labelled: np.ndarray, everyone: np.ndarray) -> float:
    """The share of positives in `everyone`, a uniform sample of X. Rows must be in random order."""
    squared_l, squared_x = (cdist(rows, labelled, "sqeuclidean") for rows in (labelled, everyone))
    median = np.median(squared_x[squared_x > 0])

    def kernels(width: float) -> tuple[np.ndarray, np.ndarray]:
        scale = -2 * width**2 * median
        return np.exp(squared_l / scale), np.exp(squared_x / scale)

    losses = np.array([_held_out_losses(*kernels(width)) for width in _WIDTHS])
    width, ridge = np.unravel_index(losses.argmin(), losses.shape)
    on_l, on_x = kernels(_WIDTHS[width])
    loss = _loss(on_l, on_x, _fit_ratio(on_l, on_x))[ridge]
    return float(-1 / (2 * loss))


def _held_out_losses(on_l: np.ndarray, on_x: np.ndarray) -> np.ndarray:
    total = np.zeros(len(_RIDGES))
    for fold in range(_FOLDS):
        out_l, out_x = (np.arange(len(rows)) % _FOLDS == fold for rows in (on_l, on_x))
        # A kernel centred on a held-out positive would let the fit see it.
        from_l, from_x = on_l[:, ~out_l], on_x[:, ~out_l]
        total += _loss(from_l[out_l], from_x[out_x], _fit_ratio(from_l[~out_l], from_x[~out_x]))
    return total


def _fit_ratio(on_l: np.ndarray, on_x: np.ndarray) -> np.ndarray:
    """a = (H + λI)⁻¹h, a column per λ."""
    values, vectors = np.linalg.eigh(on_x.T @ on_x / len(on_x))
    return vectors @ ((vectors.T @ on_l.mean(axis=0))[:, None] / (values[:, None] + _RIDGES))


def _loss(on_l: np.ndarray, on_x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """½aᵀHa − aᵀh, for each column a."""
    return np.square(on_x @ weights).mean(axis=0) / 2 - on_l.mean(axis=0) @ weights
