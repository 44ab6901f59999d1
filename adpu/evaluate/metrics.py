"""Classification metrics per person, each with its interval."""

from typing import Any

import numpy as np
import pandas as pd

from adpu.evaluate.estimates import Detection, Estimate, Roc, StageRate
from adpu.evaluate.intervals import correlation, difference, rate, wilson
from adpu.evaluate.pairs import Pairs, lead


def auc(positive: np.ndarray, scores: np.ndarray) -> Estimate | None:
    return Pairs(positive).auc(scores)


def auc_difference(positive: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> Estimate | None:
    pairs = Pairs(positive)
    return lead(pairs.rank(ours), pairs.rank(theirs))


def flags_at_cost(scores: np.ndarray, reference: np.ndarray, allowed: int) -> np.ndarray:
    """All that `scores` can flag for `allowed` of `reference`, in rows as `rate` takes them."""
    cuts = np.r_[np.inf, np.sort(scores[reference])[::-1], -np.inf]
    cost = wilson(allowed, len(cuts) - 2)
    assert cost
    ends = [int(cost.low * (len(cuts) - 1)), int(np.ceil(cost.high * (len(cuts) - 1)))]
    return scores > cuts[[allowed + 1, *ends], None]


def detection(
    ours: np.ndarray, theirs: np.ndarray, targets: np.ndarray, reference: np.ndarray, **more: Any
) -> Detection:
    """Two sets of `flags_at_cost`, side by side on `targets`."""
    network, rival, advantage = rate(ours, targets), rate(theirs, targets), None
    if network and rival:
        # Both the targets and the cuts vary between cohorts; the lesser agreement is the safe one.
        agreement = min(correlation(ours[0, one], theirs[0, one]) for one in (targets, reference))
        advantage = difference(network, rival, agreement, min(network.n, reference.sum()))
    size = int(targets.sum())
    return Detection(n=size, network=network, rival=rival, advantage=advantage, **more)


def classification_metrics(
    diseased: np.ndarray, scores: np.ndarray, flags: np.ndarray
) -> dict[str, Estimate]:
    """Leaves out what the reference labels don't allow."""
    found = {"sensitivity": rate(flags, diseased), "specificity": rate(~flags, ~diseased)}
    if diseased.any() and not diseased.all():
        overlap = rate(flags & diseased, flags | diseased)  # Jaccard's J, and F1 = 2J/(1 + J)
        assert overlap
        f1 = {end: 2 * share / (1 + share) for end, share in overlap if end != "n"}
        found = {
            "auc": auc(diseased, scores),
            "accuracy": rate(flags == diseased),
            **found,
            "precision": rate(flags & diseased, flags),
            "f1": Estimate(**f1, n=len(scores)),
        }
    return {name: estimate for name, estimate in found.items() if estimate}


def roc_points(positive: np.ndarray, scores: np.ndarray, **basis: Any) -> Roc:
    """The curve at each whole percent of false alarms, which gives no one's score away."""
    false_alarms = np.linspace(0, 1, 101)
    negatives = np.append(np.sort(scores[~positive])[::-1], -np.inf)
    cuts = negatives[np.floor(false_alarms * (len(negatives) - 1) + 1e-9).astype(int)]
    detected = 1 - np.sort(scores[positive]).searchsorted(cuts, "right") / positive.sum()
    return Roc(false_alarm_rate=false_alarms.round(2).tolist(), detected=detected.tolist(), **basis)


class Stages:
    """Who is in each stage, from the healthy to the most severe."""

    def __init__(self, people: pd.DataFrame) -> None:
        codes, names = pd.factorize(people.stage)
        first = np.unique(codes, return_index=True)[1]
        references, ranks = people.reference.to_numpy()[first], people.stage_rank.to_numpy()[first]
        self.healthy = set(names[references == "healthy"])
        self.members: dict[str, np.ndarray] = {
            names[code]: codes == code
            for code in np.lexsort((names, ranks, references != "healthy"))
            if references[code]
        }

    def rates(self, flags: np.ndarray, among: np.ndarray | bool = True) -> dict[str, StageRate]:
        return {
            name: StageRate(
                n=found.n,
                detected=round(found.value * found.n),
                rate=found.value,
                low=found.low,
                high=found.high,
                healthy=name in self.healthy,
            )
            for name, members in self.members.items()
            if (found := rate(flags, members & among))
        }
