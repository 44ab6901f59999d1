"""The share c of positives that carry a label, from fixed features: TIcE and CDMM."""

import heapq
import itertools
from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit

_FOLDS = 5
_MAX_EXPANSIONS = 500
_SMALLEST_NODE = 10
_CHILDREN = 4
_PRIOR_ROWS = 5  # imagined unlabelled rows, which keep a tiny child from looking best
_MAX_ROUNDS = 100
_STEPS_PER_ROUND = 20
_TOLERANCE = 1e-4
_STEEPEST_BEND = 1 / (6 * np.sqrt(3))  # the largest second derivative of the sigmoid


def tree_label_frequency(
    features: np.ndarray, labelled: np.ndarray, generator: np.random.Generator
) -> float:
    """Estimate c by tree induction (Bekker and Davis 2018).

    No region holds a larger share of labelled rows than c, and a purely positive one reaches it.
    The result is a lower bound on c, so it inflates the prior, badly when labels are few.
    """
    span = np.ptp(features, axis=0)
    scaled = (features - features.min(axis=0)) / np.where(span > 0, span, 1)
    quarters = np.minimum(scaled * _CHILDREN, _CHILDREN - 1).astype(np.int64)
    folds = generator.permutation(len(labelled)) % _FOLDS
    frequency = 0.5
    for _ in range(2):
        bounds = [_best_bound(quarters, labelled, folds == k, frequency) for k in range(_FOLDS)]
        frequency = float(np.mean(bounds))
    return frequency


def _best_bound(
    quarters: np.ndarray, labelled: np.ndarray, grows: np.ndarray, guess: float
) -> float:
    delta = max(0.025, 1 / (1 + 0.004 * (~grows).sum()))
    variance = guess * (1 - guess) * (1 - delta) / delta

    def bound(rows: np.ndarray) -> float:
        if len(rows) < _SMALLEST_NODE:
            return 0.0
        return float(labelled[rows].mean() - np.sqrt(variance / len(rows)))

    def at_best(rows: np.ndarray) -> float:
        """The bound of a subset that holds these rows' labelled ones and little else."""
        size = max(int(labelled[rows].sum()), _SMALLEST_NODE)
        return float(labelled[rows].sum() / size - np.sqrt(variance / size))

    best, order = float(labelled[~grows].mean()), itertools.count()
    all_features = np.arange(quarters.shape[1])
    queue = [(0.0, next(order), np.flatnonzero(grows), np.flatnonzero(~grows), all_features)]
    for _ in range(_MAX_EXPANSIONS):
        if not queue:
            break
        _, _, growing, estimating, unused = heapq.heappop(queue)
        feature = unused[_purest_split(quarters[np.ix_(growing, unused)], labelled[growing])]
        column, left = quarters[:, feature], unused[unused != feature]
        for grown, held in zip(_split(growing, column), _split(estimating, column), strict=True):
            best = max(best, bound(held))
            mixed = 0 < labelled[grown].sum() < len(grown)
            if mixed and len(grown) > _SMALLEST_NODE and len(left) and at_best(held) > best:
                heapq.heappush(queue, (-bound(grown), next(order), grown, held, left))
    return best


def _purest_split(quarters: np.ndarray, labelled: np.ndarray) -> int:
    members = quarters[:, :, None] == np.arange(_CHILDREN)
    sizes = members.sum(axis=0)
    purity = members[labelled].sum(axis=0) / (sizes + _PRIOR_ROWS)
    divides = sizes.max(axis=1) < len(quarters)
    return int((purity.max(axis=1) * divides).argmax())


def _split(rows: np.ndarray, column: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[column[rows] == child] for child in range(_CHILDREN))


def logistic_label_frequency(features: np.ndarray, labelled: np.ndarray) -> float:
    """Estimate c by coordinate descent with minorisation-maximisation (Łazęcka et al. 2021).

    It fits P(labelled | x) = c·sigmoid(bᵀx), in c and b by turns. The published step bounds every
    row's curvature by ¼. With few labels that hardly moves b, and the prior stays at its start of
    0.5, so the unlabelled rows get a tighter bound here and tolerances are relative.
    """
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
