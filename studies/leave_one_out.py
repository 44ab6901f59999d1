"""A prior that needs no anchors to be held out, for studies/learners.py to compare with.

A ridge regression on fixed features gives each example the score that it would get had it been
left out, in closed form. So every labelled example shows how a hidden positive scores.
"""

import numpy as np

from adpu.learn.bags import TrainingSet
from adpu.learn.priors.iterative import estimate_prior

PENALTY = 0.1  # on features of unit length
HIGHEST_PRIOR = 0.9


def leave_one_out_prior(features: np.ndarray, people: TrainingSet) -> float:
    """By the anchored mixture, or by best bin estimation alone if that collapses."""
    centred = features - features.mean(axis=0)
    spread = centred.std(axis=0)
    standard = centred / (spread + 0.1 * spread.mean()) / len(spread) ** 0.5
    balanced = 0.5 / np.bincount(people.labelled)[people.labelled * 1]
    scores = left_out_scores(standard, 2.0 * people.labelled - 1, balanced)
    scores -= scores.mean()
    for estimator in ("anchored_mixture", "bbe"):
        found = estimate_prior(scores / (scores.std() or 1), people, people.labelled, estimator)
        if found.prior:
            break
    return max(min(found.prior or 1, HIGHEST_PRIOR), float(people.labelled.mean()))


def left_out_scores(features: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    kernel = features @ features.T * weights
    hat = np.linalg.solve(kernel + PENALTY * np.eye(len(kernel)), kernel)
    return (hat @ targets - hat.diagonal() * targets) / (1 - hat.diagonal())
