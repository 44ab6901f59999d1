"""CDMM: coordinate descent with minorisation-maximisation (Łazęcka, Mielniczuk, Teisseyre 2021).

Fits P(labelled | x) = c·sigmoid(bᵀx) by maximum likelihood, in c and b by turns. The published
step bounds every row's curvature by ¼. With few labels that hardly moves b, and the prior stays
at its start of 0.5, so the unlabelled rows get a tighter bound here and tolerances are relative.
"""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit

_MAX_ROUNDS = 100
_STEPS_PER_ROUND = 20
_TOLERANCE = 1e-4
_STEEPEST_BEND = 1 / (6 * np.sqrt(3))  # the largest second derivative of the sigmoid


def logistic_label_frequency(features: np.ndarray, labelled: np.ndarray) -> float:
    """The share c of positives that carry a label."""
    design = np.column_stack([np.ones(len(features)), features - features.mean(axis=0)])
    gram_l, gram_u = (rows.T @ rows for rows in (design[labelled], design[~labelled]))
    logits, frequency = np.zeros(len(design)), 0.0
    for _ in range(_MAX_ROUNDS):
        previous, frequency = frequency, _best_frequency(expit(logits), labelled)
        if abs(frequency - previous) < _TOLERANCE * frequency:
            break
        # ln(1 − c·sigmoid(z)) is a difference of two softplus curves, ln(1 − c) apart.
        curvature = min(0.25, -np.log1p(-frequency) * _STEEPEST_BEND)
        inverse = np.linalg.pinv(gram_l / 4 + curvature * gram_u, hermitian=True)
        for _ in range(_STEPS_PER_ROUND):
            score = expit(logits)
            slope = (1 - score) * (labelled - frequency * score) / (1 - frequency * score)
            logits += design @ (inverse @ (design.T @ slope))
    return frequency


def _best_frequency(scores: np.ndarray, labelled: np.ndarray) -> float:
    count, rest = labelled.sum(), scores[~labelled]

    def loss(frequency: float) -> float:
        return -(count * np.log(frequency) + np.log1p(-frequency * rest).sum())

    bounds = (labelled.mean() / 2, 1 - 1e-6)
    return float(minimize_scalar(loss, bounds=bounds, options={"xatol": 1e-9}).x)
