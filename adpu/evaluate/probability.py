"""The chance that an undiagnosed person has the disease, where something can calibrate it.

It is a logistic curve in the standardised score, for people whose score is held out.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit

from adpu.evaluate.estimates import Calibration, ReliabilityBin
from adpu.evaluate.intervals import rate
from adpu.score.people import in_age_range, tested, waiting
from adpu.score.scale import to_standard

FEWEST_OF_EACH = 10  # cases and others; with fewer the slope is a guess
_SLOPE_SD = 2.5  # a weak prior, so that well-separated scores don't give certainty
_STEEPEST = 20.0
_PARTS = 5  # for cross-validation, and the most bins in the reliability plot
_FEWEST_IN_A_BIN = 10


def calibrate_on_audit(people: pd.DataFrame, answers: Mapping[str, str]) -> Calibration | None:
    """The sample was drawn by score alone, so a curve in the score needs no sampling weights."""
    verdicts = people.participant.map(answers)
    reviewed = _covered(people) & verdicts.isin(("diseased", "healthy"))
    standard = to_standard(people.score[reviewed].to_numpy())
    diseased = (verdicts[reviewed] == "diseased").to_numpy()
    if min(diseased.sum(), (~diseased).sum()) < FEWEST_OF_EACH:
        return None
    part = np.argsort(np.lexsort((standard, diseased))) % _PARTS
    predicted = np.empty(len(standard))
    for left_out in part == np.arange(_PARTS)[:, None]:
        intercept, slope = _fit(standard[~left_out], diseased[~left_out])
        predicted[left_out] = expit(intercept + slope * standard[left_out])
    intercept, slope = _fit(standard, diseased)
    return Calibration(
        source="audit",
        intercept=intercept,
        slope=slope,
        n=len(standard),
        checked_against="audit",
        reliability=_reliability(predicted, diseased),
    )


def calibrate_on_prior(people: pd.DataFrame, prevalence: float) -> Calibration | None:
    """If a share c of cases is diagnosed at random, P(diagnosed | score) = c·P(case | score)
    (Elkan and Noto 2008), and being undiagnosed multiplies the odds of disease by 1 − c."""
    share = people.diagnosed.mean() / prevalence
    people = tested(people[in_age_range(people) & ~people.confirmed_healthy])
    standard, diagnosed = to_standard(people.score.to_numpy()), people.diagnosed.to_numpy()
    if diagnosed.sum() < FEWEST_OF_EACH or not diagnosed.mean() < share < 1:
        return None
    intercept, slope = _fit(standard, diagnosed, share)
    check, predicted, seen = "diagnosed", share * expit(intercept + slope * standard), diagnosed
    intercept += float(np.log1p(-share))
    reference = people.reference.to_numpy()
    staged = ~diagnosed & (reference != "")
    if len(set(reference[staged])) == 2 and staged.sum() >= 2 * _FEWEST_IN_A_BIN:
        check, seen = "stage", reference[staged] == "diseased"
        predicted = expit(intercept + slope * standard[staged])
    return Calibration(
        source="prior",
        intercept=intercept,
        slope=slope,
        n=len(standard),
        checked_against=check,
        reliability=_reliability(predicted, seen),
    )


def with_probability(people: pd.DataFrame, curve: Calibration | None) -> pd.DataFrame:
    if curve is None:
        return people.assign(probability=np.nan)
    chance = expit(curve.intercept + curve.slope * to_standard(people.score.to_numpy()))
    return people.assign(probability=np.where(_covered(people), chance, np.nan))


def _covered(people: pd.DataFrame) -> pd.Series:
    return waiting(people) & people.fold.notna() & in_age_range(people)


def _fit(standard: np.ndarray, seen: np.ndarray, share: float = 1.0) -> tuple[float, float]:
    """P(seen) = share·sigmoid(intercept + slope·standard), adding up to the number seen."""

    def intercept(slope: float) -> float:
        reach = slope * np.abs(standard).max() + 40
        gap = lambda at: share * expit(at + slope * standard).sum() - seen.sum()  # noqa: E731
        return float(brentq(gap, -reach, reach, xtol=1e-8))

    def loss(slope: float) -> float:
        chance = share * expit(intercept(slope) + slope * standard)
        likelihood = np.log(np.where(seen, chance, 1 - chance) + 1e-12).sum()
        return (slope / _SLOPE_SD) ** 2 / 2 - likelihood

    slope = float(minimize_scalar(loss, bounds=(0, _STEEPEST), options={"xatol": 1e-4}).x)
    return intercept(slope), slope


def _reliability(predicted: np.ndarray, seen: np.ndarray) -> list[ReliabilityBin]:
    count = int(np.clip(len(seen) // _FEWEST_IN_A_BIN, 1, _PARTS))
    return [
        ReliabilityBin(predicted=predicted[members].mean(), observed=rate(seen[members]))
        for members in np.array_split(np.argsort(predicted, kind="stable"), count)
    ]
