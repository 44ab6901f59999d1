"""The class prior by Gaussian kernels on fixed features: PE, KM1 and KM2."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy.optimize import nnls
from scipy.spatial.distance import cdist, pdist, squareform

_FOLDS = 5
_PE_WIDTHS = np.linspace(0.2, 5, 10)  # in median distances
_RIDGES = np.logspace(-3, 1, 9)
_KM_WIDTHS = np.logspace(-1, 1, 5)  # in median distances
_LARGEST_LAMBDA = 8.0  # so κ stays below 0.875
_STEP = 0.02


def pearson_prior(labelled: np.ndarray, everyone: np.ndarray) -> float:
    """The share of positives in `everyone`, a uniform sample of X. Rows must be in random order.

    This is partial matching under the Pearson divergence (du Plessis and Sugiyama 2014). Where the
    classes don't overlap, the mean over L of p(x | positive) / p(x) is 1/π. Overlap inflates π.
    """
    squared_l, squared_x = (cdist(rows, labelled, "sqeuclidean") for rows in (labelled, everyone))
    median = np.median(squared_x[squared_x > 0])

    def kernels(width: float) -> tuple[np.ndarray, np.ndarray]:
        scale = -2 * width**2 * median
        return np.exp(squared_l / scale), np.exp(squared_x / scale)

    losses = np.array([_held_out_losses(*kernels(width)) for width in _PE_WIDTHS])
    width, ridge = np.unravel_index(losses.argmin(), losses.shape)
    on_l, on_x = kernels(_PE_WIDTHS[width])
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


def kernel_mean_share(
    labelled: np.ndarray, unlabelled: np.ndarray, variant: Literal["km1", "km2"]
) -> float:
    """The share κ of positives among `unlabelled` (Ramaswamy, Scott and Tewari 2016).

    λ·U + (1 − λ)·L is still a distribution until all of U's positives have been taken out, at
    λ = 1/(1 − κ). Beyond that its distance from the nearest distribution starts to climb.
    """
    n, m = len(unlabelled), len(labelled)
    mean_u = np.concatenate([np.full(n, 1 / n), np.zeros(m)])
    mean_l = np.concatenate([np.zeros(n), np.full(m, 1 / m)])
    kernel, gap = _widest_gap(np.vstack([unlabelled, labelled]), mean_u - mean_l)
    distance_from = distance_to_distributions(kernel)

    def slope(start: float, step: float) -> float:
        near, far = (distance_from(at * mean_u + (1 - at) * mean_l) for at in (start, start + step))
        return (far - near) / step

    threshold = 1 / np.sqrt(min(n, m))
    if variant == "km2" or threshold > 0.9 * gap:
        threshold = 0.8 * slope(1, 0.05) + 0.2 * gap

    low, high = 1.0, _LARGEST_LAMBDA
    while high - low > 2 * _STEP:
        middle = (low + high) / 2
        low, high = (low, middle) if slope(middle, _STEP) > threshold else (middle, high)
    return 1 - 2 / (low + high)


def distance_to_distributions(kernel: np.ndarray) -> Callable[[np.ndarray], float]:
    """For weights u that sum to 1, the least √((u − v)ᵀK(u − v)) over v ≥ 0, Σv = 1.

    Slopes need it exactly, so it is posed as non-negative least squares: the nearest point of a
    convex hull is the normalised w ≥ 0 that minimises ‖points·w‖² + (Σw − 1)².
    """
    values, vectors = np.linalg.eigh(kernel)
    kept = values > 1e-10 * values[-1]
    embedded = (vectors[:, kept] * np.sqrt(values[kept])).T
    target = np.append(np.zeros(len(embedded)), 1)

    def distance(weights: np.ndarray) -> float:
        if (weights >= 0).all():
            return 0.0
        points = embedded - (embedded @ weights)[:, None]
        system = np.vstack([points, np.ones(len(kernel))])
        nearest, _ = nnls(system, target, maxiter=30 * len(kernel))
        return float(np.linalg.norm(points @ nearest) / nearest.sum())

    return distance


def _widest_gap(rows: np.ndarray, difference: np.ndarray) -> tuple[np.ndarray, float]:
    """The Gaussian kernel that puts the two means furthest apart, and that distance."""
    squared = pdist(rows, "sqeuclidean")
    scaled = squareform(squared / np.median(squared[squared > 0]))
    kernels = [np.exp(-scaled / (2 * width**2)) for width in _KM_WIDTHS]
    gaps = [max(0.0, float(difference @ kernel @ difference)) ** 0.5 for kernel in kernels]
    return kernels[int(np.argmax(gaps))], max(gaps)
