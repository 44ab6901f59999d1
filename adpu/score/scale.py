"""One scale for the scores of all folds, from 0 to 1."""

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
