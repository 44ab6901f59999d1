"""The network beside two cheap rivals, and one run beside another, on the same people."""

from typing import Any

import numpy as np
import pandas as pd

from adpu.evaluate.intervals import at_least_wilson, bootstrap
from adpu.evaluate.metrics import (
    auc,
    auc_difference,
    detection_statistic,
    difference,
    roc_points,
    stage_rates,
)
from adpu.evaluate.participants import judged, tested

RIVALS = {"unlabelled_as_healthy": "naive_score", "tissue_volume": "tissue_score"}


def rival_flags(people: pd.DataFrame, rival: str) -> pd.Series:
    """The tissue score has no threshold of its own, so it flags as many as the network."""
    if rival == "unlabelled_as_healthy":
        return people.naive_flagged
    return people.tissue_score.rank(method="first", ascending=False) <= people.flagged.sum()


def compare_with_rivals(people: pd.DataFrame) -> dict[str, dict[str, Any]]:
    compared, positive, basis = judged(people)
    if positive.all() or not positive.any():
        return {}
    results = {}
    for rival, column in RIVALS.items():
        if column not in people or people[column].isna().any():
            continue
        ours, theirs = compared.score.to_numpy(), compared[column].to_numpy()
        advantage = auc_difference(positive, ours, theirs)
        results[rival] = {
            "basis": basis,
            "auc": auc(positive, theirs),
            "auc_advantage": advantage,
            "beaten": bool(advantage and advantage["low"] > 0),
            "share_flagged": float(rival_flags(people, rival).mean()),
            "stages": stage_rates(people, rival_flags(people, rival)),
            "at_equal_false_alarms": _at_equal_cost(compared, positive, basis, theirs),
            "roc": roc_points(positive, theirs),
        }
    return results


def _at_equal_cost(
    people: pd.DataFrame, positive: np.ndarray, basis: str, theirs: np.ndarray
) -> dict[str, Any]:
    """Flagging more raises every rate, so both may flag only as many negatives as we did.

    With no reference negatives, the undiagnosed stand in: an equal share of them is flagged.
    """
    groups = {"all": positive}
    if basis == "stage":
        for name, stage in stage_rates(people, people.flagged).items():
            if not stage["healthy"]:
                groups[f"stage:{name}"] = (people.stage == name).to_numpy()
    budget, results = people.flagged.to_numpy(), {}
    for name, targets in groups.items():
        network = detection_statistic(people.score.to_numpy(), targets, ~positive, budget)
        rival = detection_statistic(theirs, targets, ~positive, budget)
        size = int(targets.sum())
        results[name] = {
            "n": size,
            "network": at_least_wilson(bootstrap(network, len(people)), size),
            "rival": at_least_wilson(bootstrap(rival, len(people)), size),
            "advantage": difference(network, rival, targets),
        }
    overall = results.pop("all")
    return overall | {"stages": {n.removeprefix("stage:"): r for n, r in results.items()}}


def compare_runs(first: pd.DataFrame, second: pd.DataFrame) -> dict[str, Any] | None:
    """A paired test on the people whom both runs tested and label alike; None if too few."""
    both = tested(first).merge(tested(second), on="participant", suffixes=("", "_second"))
    compared, positive, basis = judged(both[both.reference == both.reference_second])
    if basis == "diagnosed":
        compared = compared[compared.diagnosed == compared.diagnosed_second]
        positive = compared.diagnosed.to_numpy()
    if positive.all() or not positive.any():
        return None
    ours, theirs = compared.score.to_numpy(), compared.score_second.to_numpy()
    return {
        "n": len(compared),
        "basis": basis,
        "first": auc(positive, ours),
        "second": auc(positive, theirs),
        "auc_difference": auc_difference(positive, ours, theirs),
    }
