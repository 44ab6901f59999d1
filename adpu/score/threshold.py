"""Thresholds on standard scores."""

import math

import numpy as np


def default_threshold(
    standard: np.ndarray,
    diagnosed: np.ndarray,
    weights: np.ndarray,
    prevalence: float | None = None,
    trust: float = 1.0,
) -> float:
    """Cut halfway from the median undiagnosed person to the mean diagnosed one.

    That is about where sensitivity plus specificity peaks, whatever the prevalence. A `prevalence`
    among these people moves the cut, by `trust`, to where it flags as many as are hidden.
    `weights` give the undiagnosed the ages of the diagnosed.
    """
    others, theirs = standard[~diagnosed], weights[~diagnosed]
    if not diagnosed.any() or not theirs.any():
        return math.inf
    median = np.quantile(others, 0.5, weights=theirs, method="inverted_cdf")
    halfway = float(median + standard[diagnosed].mean()) / 2
    if prevalence is None:
        return halfway
    return trust * threshold_for(prevalence, standard, diagnosed) + (1 - trust) * halfway


def threshold_for(prevalence: float, scores: np.ndarray, diagnosed: np.ndarray) -> float:
    """Find the cut that flags as many undiagnosed people as `prevalence` says are diseased."""
    hidden = round(prevalence * len(scores) - diagnosed.sum())
    return cut_for_count(max(hidden, 0), scores[~diagnosed])


def cut_for_count(count: int, scores: np.ndarray) -> float:
    """Find the cut that the `count` highest scores reach."""
    ranked = np.sort(scores)[::-1]
    if count == 0:
        return float(ranked[0] + 1e-9)
    return float(ranked[min(count, len(ranked)) - 1 : count + 1].mean())


def may_miss(recall: float, known: int) -> int:
    return math.floor((1 - recall) * known + 1e-9)


def conformal_cut(recall: float, known: np.ndarray) -> float:
    """Cut just above the k-th lowest of n known cases, where k = floor((1 − recall)·n).

    Another such case falls below it with a chance of k/(n + 1). Each known case is flagged
    exactly if it outscores the k-th lowest of the others, so its own score never sets its cut.
    """
    ranked, missed = np.sort(known), may_miss(recall, len(known))
    return float(min(np.nextafter(ranked[missed - 1], 1), ranked[missed]))
