"""Classification metrics per person, each with its interval."""

from typing import Any

import numpy as np
import pandas as pd

from adpu.evaluate.intervals import Statistic, bootstrap, rate, widen_if_degenerate
from adpu.evaluate.participants import rated
from adpu.evaluate.summary import Estimate, Roc, StageRate


def auc_statistic(positive: np.ndarray, scores: np.ndarray) -> Statistic:
    """The Mann-Whitney statistic, with ties counted as half."""
    order = np.argsort(scores, kind="stable")
    first_of_tie = np.flatnonzero(np.diff(scores[order], prepend=-np.inf))

    def statistic(drawn: np.ndarray) -> np.ndarray:
        above = np.add.reduceat((drawn * positive)[:, order], first_of_tie, axis=1)
        below = np.add.reduceat((drawn * ~positive)[:, order], first_of_tie, axis=1)
        wins = (above * (below.cumsum(axis=1) - below / 2)).sum(axis=1)
        return wins / (above.sum(axis=1) * below.sum(axis=1))

    return statistic


def auc(positive: np.ndarray, scores: np.ndarray) -> Estimate | None:
    estimate = bootstrap(auc_statistic(positive, scores), len(scores))
    return widen_if_degenerate(estimate, int(min(positive.sum(), (~positive).sum())))


def auc_difference(positive: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> Estimate | None:
    """Paired: both scores are judged on the same draws of people."""
    return difference(auc_statistic(positive, ours), auc_statistic(positive, theirs), positive)


def difference(ours: Statistic, theirs: Statistic, group: np.ndarray) -> Estimate | None:
    """`group` marks the people whom the statistics are about."""
    estimate = bootstrap(lambda drawn: ours(drawn) - theirs(drawn), len(group))
    return widen_if_degenerate(estimate, int(group.sum()), lowest=-1)


def detection_statistic(
    scores: np.ndarray, targets: np.ndarray, reference: np.ndarray, budget: np.ndarray
) -> Statistic:
    """The share of `targets` caught by `scores` when it may flag as many of `reference` as
    `budget` does. The cut is found anew in each resample, so its noise is in the interval."""
    order = np.argsort(-scores, kind="stable")
    last_of_tie = np.flatnonzero(np.diff(scores[order], append=-np.inf))

    def statistic(drawn: np.ndarray) -> np.ndarray:
        allowed = (drawn * (reference & budget)).sum(axis=1, keepdims=True)
        spent = (drawn * reference)[:, order].cumsum(axis=1)[:, last_of_tie]
        caught = (drawn * targets)[:, order].cumsum(axis=1)[:, last_of_tie]
        return (caught * (spent <= allowed)).max(axis=1) / (drawn * targets).sum(axis=1)

    return statistic


def classification_metrics(
    diseased: np.ndarray, scores: np.ndarray, flagged: np.ndarray
) -> dict[str, Estimate]:
    """Leaves out what the reference labels don't allow."""
    found = {"sensitivity": rate(flagged[diseased]), "specificity": rate(~flagged[~diseased])}
    if diseased.any() and not diseased.all():
        hits, attempts = 2.0 * (flagged & diseased), flagged * 1.0 + diseased
        f1 = bootstrap(lambda drawn: (drawn @ hits) / (drawn @ attempts), len(scores))
        found = {
            "auc": auc(diseased, scores),
            "accuracy": rate(flagged == diseased),
            **found,
            "precision": rate(diseased[flagged]),
            "f1": widen_if_degenerate(f1, int(diseased.sum())),
        }
    return {name: estimate for name, estimate in found.items() if estimate}


def roc_points(positive: np.ndarray, scores: np.ndarray, **basis: Any) -> Roc:
    """The curve at each whole percent of false alarms, which gives no one's score away."""
    false_alarms = np.linspace(0, 1, 101)
    negatives = np.append(np.sort(scores[~positive])[::-1], -np.inf)
    cuts = negatives[np.floor(false_alarms * (len(negatives) - 1) + 1e-9).astype(int)]
    detected = (scores[positive] > cuts[:, None]).mean(axis=1)
    return Roc(false_alarm_rate=false_alarms.round(2).tolist(), detected=detected.tolist(), **basis)


def stage_rates(people: pd.DataFrame, flagged: pd.Series) -> dict[str, StageRate]:
    """From the healthy to the most severe."""
    known = rated(people).sort_values(
        ["reference", "stage_rank", "stage"], ascending=[False, True, True]
    )
    rates = {}
    for name, group in known.groupby("stage", sort=False):
        hits = flagged[group.index].to_numpy()
        estimate = rate(hits)
        assert estimate
        rates[str(name)] = StageRate(
            n=len(hits),
            detected=int(hits.sum()),
            rate=estimate.value,
            low=estimate.low,
            high=estimate.high,
            healthy=group.reference.iloc[0] == "healthy",
        )
    return rates
