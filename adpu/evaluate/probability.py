"""Calibrate the chance that an undiagnosed person has the disease, as a logistic curve."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from statsmodels.discrete.discrete_model import Logit

from adpu.evaluate.audit import CASE, audited_people
from adpu.evaluate.audit_design import AuditDesign
from adpu.evaluate.estimates import Calibration, Estimate, ReliabilityBin
from adpu.evaluate.intervals import ALPHA, margin, on_logit_scale, wilson
from adpu.score.people import People, in_age_range, tested, waiting
from adpu.score.scale import to_standard

FEWEST_OF_EACH = 10  # cases and others; with fewer the slope is a guess
_SLOPE_SD = 2.5  # a weak prior, so that well-separated scores don't give certainty
_PARTS = 5  # for cross-validation, and the most bins in the reliability plot


def calibrate_on_audit(
    people: People, design: AuditDesign, answers: Mapping[str, str]
) -> Calibration | None:
    """Fit the curve to an audit. It was drawn by score alone, so the fit needs no weights."""
    pool = audited_people(design, answers, people)
    charts = pool[pool.decided & _has_probability(pool)]
    standard = to_standard(charts.score.to_numpy())[:, None]
    diseased = (charts.verdict == CASE).to_numpy()
    if min(diseased.sum(), (~diseased).sum()) < FEWEST_OF_EACH:
        return None
    model = LogisticRegression(C=_SLOPE_SD**2, tol=1e-8).fit(standard, diseased)
    folds = StratifiedKFold(_PARTS, shuffle=True, random_state=0)
    predicted = cross_val_predict(model, standard, diseased, cv=folds, method="predict_proba")
    return Calibration(
        source="audit",
        intercept=model.intercept_[0],
        slope=model.coef_[0, 0],
        n=len(charts),
        checked_against="audit",
        **check_probabilities(predicted[:, 1], diseased, charts.weight.to_numpy()),
    )


def calibrate_on_prior(people: People, prevalence: float) -> Calibration | None:
    """Fit the curve to who is diagnosed, given the prevalence.

    If a share c of cases is diagnosed at random, P(diagnosed | score) = c·P(case | score) (Elkan
    and Noto 2008), and being undiagnosed multiplies the odds of disease by 1 − c.
    """
    share = people.diagnosed.mean() / prevalence
    people = tested(people[in_age_range(people) & ~people.confirmed_healthy])
    standard, diagnosed = to_standard(people.score.to_numpy()), people.diagnosed.to_numpy()
    if diagnosed.sum() < FEWEST_OF_EACH or not diagnosed.mean() < share < 1:
        return None

    def chance(curve: np.ndarray) -> np.ndarray:
        return share * expit(curve[0] + curve[1] * standard)

    def loss(curve: np.ndarray) -> float:
        likelihood = np.log(np.where(diagnosed, chance(curve), 1 - chance(curve)) + 1e-12).sum()
        return float((curve[1] / _SLOPE_SD) ** 2 / 2 - likelihood) / len(standard)

    adds_up = {"type": "eq", "fun": lambda curve: chance(curve).mean() - diagnosed.mean()}
    rising = [(None, None), (0, None)]
    curve = minimize(loss, [0, 1], bounds=rising, constraints=adds_up, tol=1e-9).x
    intercept, slope = curve[0] + np.log1p(-share), curve[1]
    check, predicted, seen = "diagnosed", chance(curve), diagnosed
    reference = people.reference.to_numpy()
    staged = ~diagnosed & (reference != "")
    if len(set(reference[staged])) == 2 and staged.sum() >= 2 * FEWEST_OF_EACH:
        check, seen = "stage", reference[staged] == "diseased"
        predicted = expit(intercept + slope * standard[staged])
    return Calibration(
        source="prior",
        intercept=intercept,
        slope=slope,
        n=len(standard),
        checked_against=check,
        **check_probabilities(predicted, seen, np.ones(len(seen))),
    )


def with_probability(people: People, curve: Calibration | None) -> pd.DataFrame:
    if curve is None:
        return people.assign(probability=np.nan)
    chance = expit(curve.intercept + curve.slope * to_standard(people.score.to_numpy()))
    return people.assign(probability=np.where(_has_probability(people), chance, np.nan))


def _has_probability(people: People) -> pd.Series:
    return waiting(people) & people.fold.notna() & in_age_range(people)


def check_probabilities(
    predicted: np.ndarray, seen: np.ndarray, weights: np.ndarray
) -> dict[str, Any]:
    """Give the reliability bins, the calibration slope, and the Brier score under `weights`."""
    count = int(np.clip(len(seen) // FEWEST_OF_EACH, 1, _PARTS))
    bins = [
        ReliabilityBin(predicted=predicted[own].mean(), observed=wilson(seen[own].sum(), len(own)))
        for own in np.array_split(np.argsort(predicted, kind="stable"), count)
    ]
    errors, shares = (predicted - seen) ** 2, weights / weights.sum()
    brier = float(shares @ errors)
    half_width = margin(shares**2 @ (errors - brier) ** 2, len(seen) - 1)
    return {
        "reliability": bins,
        "calibration_slope": _calibration_slope(predicted, seen),
        "brier_score": on_logit_scale(brier, half_width, len(seen)),
    }


def _calibration_slope(predicted: np.ndarray, seen: np.ndarray) -> Estimate | None:
    """Regress the outcome on the predicted log odds (Cox 1958), unless they sort it perfectly."""
    cases, others = predicted[seen], predicted[~seen]
    if cases.min() >= others.max() or cases.max() <= others.min():
        return None
    terms = np.column_stack([np.ones(len(seen)), logit(predicted.clip(1e-12, 1 - 1e-12))])
    with warnings.catch_warnings(action="ignore"):  # one that does not converge is withheld
        fit = Logit(seen, terms).fit(method="bfgs", maxiter=200, disp=False)
    if not fit.mle_retvals["converged"] or fit.normalized_cov_params is None:
        return None
    low, high = fit.conf_int(ALPHA)[1]
    return Estimate(value=fit.params[1], low=low, high=high, n=len(seen))
