"""Simulated cohorts of scores with a planted truth, flagged by adpu's own rules."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit, gammaincinv

from adpu.evaluate.estimates import OperatingPoint
from adpu.evaluate.operating_point import choose_operating_point
from adpu.score.people import with_flags
from adpu.score.scale import to_score

FOLDS = 5
_DIAGNOSED_SHARE = 0.4  # of the diseased
_ANCHOR_SHARE = 0.2
_FEATURES = 10
_OPTIMISM = 0.3  # how much higher a model scores the diagnosed that it trained on


@dataclass(frozen=True)
class Regime:
    people: int
    prevalence: float
    diagnosis: Literal["random", "severe first"]
    confounder: Literal["none", "age", "site"]
    effect: float  # an average case's score, in standard deviations of the healthy
    trials: int
    flag_top: int | None = None
    recall: float | None = None
    for_age: bool = False  # the scores allow for age, and a young third is out of range
    charts: int = 60

    def __str__(self) -> str:
        facts = [f"{self.people:,} people", f"{self.prevalence:.0%}", self.diagnosis]
        facts += [f"{self.confounder} confounds"] * (self.confounder != "none")
        facts += ["scores for age"] * self.for_age
        facts += [f"effect {self.effect:g}" if self.effect else "no signal"]
        facts += [f"top {self.flag_top}"] * bool(self.flag_top)
        facts += [f"recall {self.recall}"] * bool(self.recall)
        return ", ".join(facts)


def draw_cohort(regime: Regime, size: int, generator: np.random.Generator) -> pd.DataFrame:
    """As `participants.csv`, with nobody flagged yet. Severity is skewed, as real scores are."""
    age, site = (
        generator.uniform(30 if regime.for_age else 50, 90, size),
        generator.integers(4, size=size),
    )
    risk: np.ndarray = np.ones(size)
    offset: np.ndarray = np.zeros(size)
    if regime.confounder == "age":  # the odds double every five years
        risk, offset = 2 ** (age / 5), (age - 70) / 12
    elif regime.confounder == "site":
        risk, offset = np.where(site < 2, 1.0, 13.0), 2.0 * (site >= 2)
    odds = np.log(risk / risk.mean())
    shifts = np.linspace(-8, 4, 61)
    shift = np.interp(regime.prevalence, expit(odds[:2000] + shifts[:, None]).mean(axis=1), shifts)
    diseased = generator.random(size) < expit(odds + shift)

    severity = generator.random(size)  # as a quantile
    atrophy = diseased * regime.effect * gammaincinv(8, severity) / 8
    order = generator.random(size) if regime.diagnosis == "random" else severity
    diagnosed = diseased & (order > 1 - _DIAGNOSED_SHARE)
    folds = np.argsort(np.lexsort((generator.random(size), diagnosed))) % FOLDS + 1.0
    noise = generator.normal(size=(4, size))
    if not regime.effect and diagnosed.sum() >= FOLDS:
        noise[0] = _learnt_from_noise(diagnosed, folds, generator)
    tissue, offset = 0.6 * atrophy + offset + noise[2], offset * (not regime.for_age)
    standard = atrophy + offset + noise[0]
    rivals = {
        "naive_score": atrophy + offset + 0.9 * noise[0] + 0.44 * noise[1],
        "tissue_score": tissue,
        "medial_temporal_score": np.where(
            generator.random(size) < 0.9, 0.9 * atrophy + 0.5 * noise[0] + noise[3], np.nan
        ),
    }
    stage = diseased * (1 + (severity > 0.7))
    texts = {
        "participant": np.arange(size).astype(str),
        "stage": np.array(["healthy", "very mild", "mild"])[stage],
        "reference": np.where(diseased, "diseased", "healthy"),
        "site": np.array(list("ABCD" if regime.confounder == "site" else [""] * 4))[site],
        **dict.fromkeys(("sex", "scanner", "protocol", "year"), ""),
    }
    naive = rivals["naive_score"]
    numbers = {
        "score": to_score(standard),
        "flagged": False,
        "diagnosed": diagnosed,
        "stage_rank": stage * 0.5,
        "fold": folds,
        "confirmed_healthy": ~diseased & (generator.random(size) < 0.1),
        "hidden": diseased & ~diagnosed & (generator.random(size) < 0.5),
        "age": age if regime.confounder == "age" else np.nan,
        "outside_age_range": age < 50,
        "naive_flagged": naive > np.quantile(naive, 1 - diagnosed.mean()),
    }
    # As objects, since Arrow's text columns are slow in small tables.
    return pd.concat([pd.DataFrame(texts, dtype=object), pd.DataFrame(numbers | rivals)], axis=1)


def _learnt_from_noise(
    diagnosed: np.ndarray, folds: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    """A linear model, really cross-fitted: its scores depend on the other folds' labels."""
    features, scores = generator.normal(size=(len(folds), _FEATURES)), np.empty(len(folds))
    for test in folds == np.arange(1, FOLDS + 1)[:, None]:
        direction = (diagnosed[~test] - diagnosed[~test].mean()) @ features[~test]
        scores[test] = features[test] @ direction / np.linalg.norm(direction)
    return scores


def flagged_cohort(
    regime: Regime, generator: np.random.Generator
) -> tuple[pd.DataFrame, OperatingPoint]:
    """Each fold estimates its prior from a few anchors, so that its cut is as noisy as in a run."""
    people = draw_cohort(regime, regime.people, generator)
    while people.diagnosed.sum() < FOLDS:  # adpu refuses such a cohort
        people = draw_cohort(regime, regime.people, generator)
    point = choose_operating_point(people, regime.flag_top, regime.recall)
    return with_flags(people, point.fold_thresholds), point
