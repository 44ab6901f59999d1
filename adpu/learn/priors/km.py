"""KM1 and KM2: mixture proportions by kernel embedding (Ramaswamy, Scott and Tewari 2016).

λ·U + (1 − λ)·L is still a distribution until all of U's positives have been taken out, at
λ = 1/(1 − κ). Beyond that its distance from the nearest distribution starts to climb.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy.optimize import nnls
from scipy.spatial.distance import pdist, squareform

_WIDTHS = np.logspace(-1, 1, 5)  # in median distances
_LARGEST_LAMBDA = 8.0  # so κ stays below 0.875
_STEP = 0.02


def kernel_mean_share(
    labelled: np.ndarray, unlabelled: np.ndarray, variant: Literal["km1", "km2"]
) -> float:
    """The share κ of positives among `unlabelled`."""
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
    kernels = [np.exp(-scaled / (2 * width**2)) for width in _WIDTHS]
    gaps = [max(0.0, float(difference @ kernel @ difference)) ** 0.5 for kernel in kernels]
    return kernels[int(np.argmax(gaps))], max(gaps)
