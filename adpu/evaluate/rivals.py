"""The network beside two cheap rivals, and one run beside another, on the same people."""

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
from adpu.evaluate.summary import Basis, Detection, Estimate, Record, Rival

RIVALS = {"unlabelled_as_healthy": "naive_score", "tissue_volume": "tissue_score"}


def rival_flags(people: pd.DataFrame, rival: str) -> pd.Series:
    """The tissue score has no threshold of its own, so it flags as many as the network."""
    if rival == "unlabelled_as_healthy":
        return people.naive_flagged
    return people.tissue_score.rank(method="first", ascending=False) <= people.flagged.sum()


def compare_with_rivals(people: pd.DataFrame) -> dict[str, Rival]:
    compared, positive, basis = judged(people)
    if positive.all() or not positive.any():
        return {}
    results = {}
    for rival, column in RIVALS.items():
        if column not in people or people[column].isna().any():
            continue
        ours, theirs = compared.score.to_numpy(), compared[column].to_numpy()
        advantage = auc_difference(positive, ours, theirs)
        results[rival] = Rival(
            basis=basis,
            auc=auc(positive, theirs),
            auc_advantage=advantage,
            beaten=bool(advantage and advantage.low > 0),
            share_flagged=rival_flags(people, rival).mean(),
            stages=stage_rates(people, rival_flags(people, rival)),
            at_equal_false_alarms=_at_equal_cost(compared, positive, basis, theirs),
            roc=roc_points(positive, theirs),
        )
    return results


def _at_equal_cost(
    people: pd.DataFrame, positive: np.ndarray, basis: str, theirs: np.ndarray
) -> Detection:
    """Flagging more raises every rate, so both may flag only as many negatives as we did.

    With no reference negatives, the undiagnosed stand in: an equal share of them is flagged.
    """
    budget = people.flagged.to_numpy()

    def detection(targets: np.ndarray, **stages: dict[str, Detection]) -> Detection:
        network = detection_statistic(people.score.to_numpy(), targets, ~positive, budget)
        rival = detection_statistic(theirs, targets, ~positive, budget)
        return Detection(
            n=(size := int(targets.sum())),
            network=at_least_wilson(bootstrap(network, len(people)), size),
            rival=at_least_wilson(bootstrap(rival, len(people)), size),
            advantage=difference(network, rival, targets),
            **stages,
        )

    names = stage_rates(people[positive], people.flagged) if basis == "stage" else {}
    return detection(positive, stages={n: detection((people.stage == n).to_numpy()) for n in names})


class RunComparison(Record):
    basis: Basis
    first: Estimate
    second: Estimate
    auc_difference: Estimate


def compare_runs(first: pd.DataFrame, second: pd.DataFrame) -> RunComparison | None:
    """A paired test on the people whom both runs tested and label alike; None if too few."""
    both = tested(first).merge(tested(second), on="participant", suffixes=("", "_second"))
    compared, positive, basis = judged(both[both.reference == both.reference_second])
    if basis == "diagnosed":
        compared = compared[compared.diagnosed == compared.diagnosed_second]
        positive = compared.diagnosed.to_numpy()
    if positive.all() or not positive.any():
        return None
    ours, theirs = compared.score.to_numpy(), compared.score_second.to_numpy()
    lead, aucs = auc_difference(positive, ours, theirs), [auc(positive, s) for s in (ours, theirs)]
    return RunComparison(basis=basis, first=aucs[0], second=aucs[1], auc_difference=lead)
