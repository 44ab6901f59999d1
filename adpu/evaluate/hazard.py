"""The hazard ratio of a later diagnosis, per standard deviation of the score."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit
from statsmodels.duration.hazard_regression import PHReg

from adpu.evaluate.estimates import Estimate
from adpu.evaluate.intervals import Z_95
from adpu.score.people import sites_of

FEWEST_FOR_HAZARD = 10  # later diagnoses
_LARGEST_LOG_RATIO = 7


def hazard_ratio(people: pd.DataFrame, by_site: bool) -> tuple[Estimate | None, list[str]]:
    """Cox's model of diagnosis among the living. Those with no age can't be adjusted for it.

    Scores are made normal by rank, or a few extreme ones would decide the ratio and its error.
    """
    if people.age.notna().any():
        people = people[people.age.notna()]
    columns = pd.DataFrame(
        {
            "score": ndtri((people.score.rank().to_numpy() - 0.5) / len(people)),
            "age": people.age.to_numpy(),
            "sex": people.sex.map({"F": 0.0, "M": 1.0}).fillna(0.5).to_numpy(float),
        }
    )
    columns = columns.loc[:, columns.nunique() > 1]
    adjusted_for = [name for name in columns if name != "score"] + ["site"] * by_site
    days, event = (
        people.follow_up_days.to_numpy(float),
        (people.follow_up == "diagnosed").to_numpy(),
    )
    if event.sum() < FEWEST_FOR_HAZARD or "score" not in columns:
        return None, adjusted_for
    terms = ((columns - columns.mean()) / columns.std()).to_numpy()
    strata = pd.factorize(sites_of(people))[0] if by_site else np.zeros(len(people), int)
    model = PHReg(days, terms, event, strata=strata, ties="efron")
    # If the score alone sorts the cases, the ratio is infinite, and the fit only warns.
    with warnings.catch_warnings(action="ignore"):
        try:
            fit = model.fit(method="bfgs")  # Newton's steps overshoot a strong effect
        except (np.linalg.LinAlgError, ValueError):  # its information matrix has no inverse
            return None, adjusted_for
        # Risk seldom rises evenly with the score, so Lin and Wei's robust error is used if larger.
        # A few people may decide that error, and it then has few degrees of freedom.
        residuals = np.zeros_like(terms)
        for own in strata == np.unique(strata)[:, None]:
            residuals[own] = score_residuals(days[own], event[own], terms[own], fit.params)
        squares = (residuals @ fit.cov_params()[0]) ** 2
        robust = stdtrit(squares.sum() ** 2 / (squares @ squares), 0.975) * squares.sum() ** 0.5
        slope, margin = fit.params[0], np.maximum(Z_95 * fit.bse[0], robust)
    if not abs(slope) + margin < _LARGEST_LOG_RATIO:
        return None, adjusted_for
    value, low, high = np.exp([slope, slope - margin, slope + margin]).tolist()
    return Estimate(value=value, low=low, high=high, n=len(people)), adjusted_for


def score_residuals(
    days: np.ndarray, event: np.ndarray, terms: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    """As `PHReg.score_residuals`, which takes minutes for a large archive."""
    _, day = np.unique(days, return_inverse=True)
    risk = np.exp(terms @ slopes)[:, None]
    sums = np.zeros((day.max() + 1, 1 + terms.shape[1]))
    np.add.at(sums, day, np.hstack([risk, risk * terms]))
    at_risk = sums[::-1].cumsum(axis=0)[::-1]
    usual, hazard = (
        at_risk[:, 1:] / at_risk[:, :1],
        np.bincount(day, event)[:, None] / at_risk[:, :1],
    )
    expected = terms * hazard.cumsum(axis=0)[day] - (hazard * usual).cumsum(axis=0)[day]
    return event[:, None] * (terms - usual[day]) - risk * expected
