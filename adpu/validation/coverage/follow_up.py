"""Years of follow-up for a simulated cohort, and the truth that censoring hides from it."""

from functools import cache

import numpy as np
import pandas as pd

from adpu.cohort.identity.sessions import DAYS_IN_A_YEAR
from adpu.evaluate.estimates import LaterDiagnosis, Match
from adpu.evaluate.later_diagnosis import THIRDS, later_diagnosis
from adpu.evaluate.pairs import comparable_pairs

_YEARLY_DIAGNOSES = (0.01, 0.15, 0.4)  # of the healthy, the very mild and the mild


def with_follow_up(people: pd.DataFrame, generator: np.random.Generator) -> pd.DataFrame:
    """`diagnosed_after` is the day that the diagnosis would have been seen, had nobody left."""
    size, stage = len(people), (2 * people.stage_rank.to_numpy()).astype(int)
    frailty = (1 + stage) * 2 ** ((people.age.fillna(70).to_numpy() - 70) / 10)
    yearly = [np.take(_YEARLY_DIAGNOSES, stage), 0.03 * frailty, np.full(size, 0.08)]
    diagnosis, death, loss = np.ceil(generator.exponential(DAYS_IN_A_YEAR / np.array(yearly)))
    ends = np.array([diagnosis, death, loss.clip(max=round(5 * DAYS_IN_A_YEAR))])
    with_mci = generator.random(size) < np.where(stage, 0.4, 0.1)
    return people.assign(
        follow_up=np.array(["diagnosed", "died", "undiagnosed"], dtype=object)[ends.argmin(axis=0)],
        follow_up_days=ends.min(axis=0),
        days_from_scan=ends.min(axis=0),
        diagnosed_after=np.where(diagnosis <= death, diagnosis, np.inf),
        other_diagnoses=np.where(with_mci, "MCI", "").astype(object),
    )


class FollowedPopulation:
    """AUCs and incidences are counted with nobody lost, so that a bias from censoring shows."""

    def __init__(self, people: pd.DataFrame, generator: np.random.Generator) -> None:
        self._people = with_follow_up(people[~people.diagnosed], generator)
        self._third = pd.qcut(self._people.score.mask(self._people.outside_age_range), 3, THIRDS)
        found = later_diagnosis(self._people)
        self._hazard_ratio = found.hazard_ratio.value if found and found.hazard_ratio else np.nan
        self._auc = cache(self._uncensored_auc)

    def truth(self, name: str, found: LaterDiagnosis, third: str) -> float:
        """NaN for a share flagged, which is held to its own mean over the trials."""
        years = round(found.horizon_years, 1)
        match name:
            case "auc":
                return self._auc("score", years, *found.matched_on)
            case "pooled_auc":
                return self._auc("score", years)
            case "age_alone_auc":
                return self._auc("age", years)
            case "lead_over_age":
                return self._auc("score", years) - self._auc("age", years)
            case "hazard_ratio":
                return self._hazard_ratio
            case "incidence":
                return float(self._diagnosed_by(years)[self._third == third].mean())
        return np.nan

    def _diagnosed_by(self, years: float) -> np.ndarray:
        return self._people.diagnosed_after.to_numpy() <= years * DAYS_IN_A_YEAR

    def _uncensored_auc(self, column: str, years: float, *on: Match) -> float:
        cases = self._diagnosed_by(years)
        found = comparable_pairs(self._people, cases, on).auc(self._people[column].to_numpy())
        return found.value if found else np.nan
