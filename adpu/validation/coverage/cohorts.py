"""Simulate cohorts of scores with a planted truth."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit, gammaincinv

from adpu.score.scale import to_score

_FOLDS = 5
_DIAGNOSED_SHARE = 0.4  # of the diseased
_YEARLY_DIAGNOSES = (0.02, 0.1, 0.25)  # of the healthy, the very mild and the mild
_FOLLOWED_DAYS = 1826
_NOISE_FEATURES = 10


@dataclass(frozen=True)
class Regime:
    people: int
    prevalence: float  # at the age of 70, and the usual site
    diagnosis: Literal["random", "severe first"]
    confounder: Literal["none", "age", "site"]
    effect: float  # an average case's score, in standard deviations of the healthy
    flag_top: int | None = None
    recall: float | None = None

    def __str__(self) -> str:
        facts = [f"{self.people:,} people", f"{self.prevalence:.0%}", self.diagnosis]
        facts += [f"{self.confounder} confounds"] * (self.confounder != "none")
        facts += [f"effect {self.effect:g}" if self.effect else "no signal"]
        facts += [f"top {self.flag_top}"] * bool(self.flag_top)
        facts += [f"recall {self.recall}"] * bool(self.recall)
        return ", ".join(facts)


def draw_cohort(
    regime: Regime, size: int, generator: np.random.Generator, yearly_loss: float = 0.08
) -> pd.DataFrame:
    """Draw a `participants.csv` with nobody flagged. Severity is skewed, as real scores are."""
    age, site = generator.uniform(42, 90, size), generator.integers(4, size=size)
    by_age, by_site = regime.confounder == "age", regime.confounder == "site"
    offset = by_age * (age - 70) / 12 + by_site * (site - 1.5)  # raises both risk and score
    odds = np.log(regime.prevalence / (1 - regime.prevalence)) + offset
    diseased, severity = generator.random(size) < expit(odds), generator.random(size)
    atrophy = diseased * regime.effect * gammaincinv(8, severity) / 8
    order = generator.random(size) if regime.diagnosis == "random" else severity
    diagnosed, stage = diseased & (order > 1 - _DIAGNOSED_SHARE), diseased * (1 + (severity > 0.7))
    folds = np.argsort(np.lexsort((generator.random(size), diagnosed))) % _FOLDS + 1.0
    noise = generator.normal(size=(3, size))
    if not regime.effect:
        noise[0] = _learnt_from_noise(diagnosed, folds, generator)
    rival = 0.9 * atrophy + 0.5 * noise[0] + noise[1]

    yearly = np.broadcast_arrays(np.take(_YEARLY_DIAGNOSES, stage), 0.03 * (1 + stage), yearly_loss)
    days = np.ceil(generator.exponential(365.25 / np.array(yearly)))
    days[2] = days[2].clip(max=_FOLLOWED_DAYS)
    texts = {
        "participant": np.arange(size).astype(str),
        "stage": np.array(["healthy", "very mild", "mild"])[stage],
        "reference": np.where(diseased, "diseased", "healthy"),
        "site": np.array(list("ABCD") if by_site else [""] * 4)[site],
        "follow_up": np.array(["diagnosed", "died", "undiagnosed"])[days.argmin(axis=0)],
        **dict.fromkeys(("sex", "scanner", "protocol", "year"), ""),
    }
    numbers = {
        "score": to_score(atrophy + offset / 2 + noise[0]),
        "medial_temporal_score": np.where(generator.random(size) < 0.9, rival, np.nan),
        "diagnosed": diagnosed,
        "stage_rank": stage * 0.5,
        "fold": folds,
        "age": age if by_age else np.nan,
        "outside_age_range": by_age & (age < 50),
        **dict.fromkeys(("follow_up_days", "days_from_scan"), days.min(axis=0)),
        **dict.fromkeys(("flagged", "confirmed_healthy", "hidden"), False),
    }
    # As objects, since Arrow's text columns are slow in small tables.
    return pd.concat([pd.DataFrame(texts, dtype=object), pd.DataFrame(numbers)], axis=1)


def _learnt_from_noise(
    diagnosed: np.ndarray, folds: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    """Cross-fit a linear model to noise, so that scores depend on the other folds' labels."""
    features, scores = generator.normal(size=(len(folds), _NOISE_FEATURES)), np.empty(len(folds))
    for test in folds == np.arange(1, _FOLDS + 1)[:, None]:
        direction = (diagnosed[~test] - diagnosed[~test].mean()) @ features[~test]
        scores[test] = features[test] @ direction / np.linalg.norm(direction)
    return scores
