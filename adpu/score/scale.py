"""One scale for the scores of all folds, and the threshold on it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

_LARGEST_STANDARD_SCORE = 30.0  # beyond this a sigmoid rounds to 1, and ranks would be lost


@dataclass(frozen=True)
class ScoreScale:
    """Each fold's model has its own offset and spread, so raw logits can't be pooled.

    A score is the sigmoid of a logit in standard deviations from the mean of the undiagnosed
    people that the model trained on: 0.5 is an average undiagnosed person.
    """

    centre: float
    spread: float

    @classmethod
    def from_undiagnosed(cls, logits: np.ndarray) -> "ScoreScale":
        return cls(float(logits.mean()), float(logits.std()) or 1.0)

    def standardise(self, logits: np.ndarray) -> np.ndarray:
        return (logits - self.centre) / self.spread


def to_score(standard: np.ndarray) -> np.ndarray:
    return expit(np.clip(standard, -_LARGEST_STANDARD_SCORE, _LARGEST_STANDARD_SCORE))


def to_standard(scores: np.ndarray) -> np.ndarray:
    return logit(scores)


def threshold_for(
    prevalence: float, scores: np.ndarray, diagnosed: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """The cut that flags as many undiagnosed people as `prevalence` says are diseased.

    With `weights`, it is the prevalence in the weighted cohort.
    """
    weights = np.ones(len(scores)) if weights is None else weights
    hidden = prevalence * weights.sum() - weights[diagnosed].sum()
    others = ~diagnosed & (weights > 0)
    from_top = weights[others][np.argsort(-scores[others])]
    return cut_for_count(int((from_top.cumsum() - from_top / 2 < hidden).sum()), scores[others])


def cut_for_count(count: int, scores: np.ndarray) -> float:
    """The cut that the `count` highest scores reach."""
    ranked = np.sort(scores)[::-1]
    if count == 0:
        return float(np.nextafter(ranked[0], np.inf))
    return float(ranked[min(count, len(ranked)) - 1 : count + 1].mean())
