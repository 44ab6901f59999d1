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


def threshold_for(prevalence: float, scores: np.ndarray, diagnosed: np.ndarray) -> float:
    """The cut that flags as many undiagnosed people as `prevalence` says are diseased."""
    share = (prevalence - diagnosed.mean()) / (1 - diagnosed.mean())
    ranked = np.sort(scores[~diagnosed])[::-1]
    count = round(float(np.clip(share, 0, 1)) * len(ranked))
    if count == 0:
        return float(np.nextafter(ranked[0], np.inf))
    return float(ranked[count - 1 : count + 1].mean())
