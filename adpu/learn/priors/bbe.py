"""Best bin estimation (Garg et al. 2021), which needs no starting value."""

import math

import numpy as np

_DELTA = 0.1
_GAMMA = 0.01


def share_at_least(scores: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    return 1 - np.searchsorted(np.sort(scores), cuts, side="left") / len(scores)


def best_bin_share(labelled: np.ndarray, unlabelled: np.ndarray) -> float:
    """The share κ of positives among the unlabelled.

    The model must not have been trained on `labelled` as positives, or κ falls towards 0.
    Negatives among the top scores inflate it.
    """
    cuts = np.unique(labelled)  # between two labelled scores the higher cut is always better
    top_labelled, top_unlabelled = share_at_least(labelled, cuts), share_at_least(unlabelled, cuts)
    slack = sum(math.sqrt(math.log(4 / _DELTA) / (2 * len(s))) for s in (labelled, unlabelled))
    best = np.argmin((top_unlabelled + (1 + _GAMMA) * slack) / top_labelled)
    return float(min(1.0, top_unlabelled[best] / top_labelled[best]))
