"""The network beside its cheap rivals, and one run beside another, on the same people."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from adpu.evaluate.age import less_age
from adpu.evaluate.estimates import Detection, Match, Rival
from adpu.evaluate.metrics import Stages, detection, flags_at_cost, roc_points
from adpu.evaluate.pairs import Pairs, comparable_pairs, contest
from adpu.score.people import flags_of, in_age_range, judged

RIVALS = {
    "unlabelled_as_healthy": "naive_score",
    "tissue_volume": "tissue_score",
    "medial_temporal": "medial_temporal_score",
    "age": "age",
}


def compare_with_rivals(
    people: pd.DataFrame, matched_on: Sequence[Match], for_age: bool = False
) -> dict[str, Rival]:
    """Each on the people who have its score. `for_age` says that ours allows for age."""
    results, everyone = {}, _Field(people, matched_on)
    for name, column in RIVALS.items():
        if column not in people or people[column].nunique() < 2:
            continue
        known = people[column].notna()
        field = everyone if known.all() else _Field(people[known], matched_on)
        # A rival with gaps must not turn a comparison by stage into one by diagnosis.
        if field.basis == everyone.basis and (rival := field.against(column, for_age)):
            results[name] = rival
    return results


class _Field:
    """The network's side of the comparisons, which the rivals share."""

    def __init__(self, people: pd.DataFrame, matched_on: Sequence[Match]) -> None:
        self._people, self._stages, self._flags = people, Stages(people), flags_of(people)
        compared, positive, self.basis = judged(people)
        self._compared, self._positive = compared, positive
        self._undiagnosed, self._matched = ~compared.diagnosed.to_numpy(), bool(matched_on)
        everyone, alone = np.ones_like(positive), self._undiagnosed
        self._pairs = [
            (Pairs(positive), everyone),
            (comparable_pairs(compared, positive, matched_on), everyone),
            (comparable_pairs(compared[alone], positive[alone], matched_on), alone),
        ]
        self._ours = [pairs.rank(compared.score.to_numpy()[who]) for pairs, who in self._pairs]
        self._diseased = Stages(compared) if self.basis == "stage" else None

    def against(self, column: str, for_age: bool) -> Rival | None:
        raw = theirs = self._compared[column].to_numpy(dtype=float)
        if for_age and column == "tissue_score":  # the other scores allow for age as ours does
            theirs = less_age(self._people, column)[self._compared.index].to_numpy()
        pooled, comparable, undiagnosed = (
            contest(ours, pairs.rank(scores[who]))
            for (pairs, who), ours, scores in zip(
                self._pairs, self._ours, (raw, theirs, theirs), strict=True
            )
        )
        if not pooled:
            return None
        flags, leading = self._own_flags(column), comparable or pooled
        at_equal_cost = self._at_equal_cost(theirs)
        return Rival(
            basis=self.basis,
            auc=pooled.rival,
            auc_advantage=pooled.advantage,
            comparable=comparable if self._matched else None,
            among_undiagnosed=undiagnosed,
            # Among four rivals, luck alone would put a useless network ahead of one too often.
            beaten=leading.advantage.low > 0 and leading.network.low > 0.5,
            share_flagged=flags[0].mean(),
            stages=self._stages.rates(flags),
            at_equal_false_alarms=at_equal_cost[0],
            undiagnosed_at_equal_false_alarms=at_equal_cost[1],
            roc=roc_points(self._positive, raw),
        )

    def _own_flags(self, column: str) -> np.ndarray:
        """A rival with no threshold of its own flags as many as the network."""
        place = self._people[column].rank(method="first", ascending=False).to_numpy()
        if column != "naive_score":
            return place <= self._flags.sum(axis=1, keepdims=True)
        own = self._people.naive_flagged.to_numpy()
        return np.vstack([own, flags_at_cost(-place, np.ones_like(own), int(own.sum()))[1:]])

    def _at_equal_cost(self, theirs: np.ndarray) -> tuple[Detection, Detection | None]:
        """Flagging more raises every rate, so both may flag only as many negatives as we did.

        With no reference negatives, the undiagnosed stand in: an equal share of them is flagged.
        """
        compared, negative = self._compared, ~self._positive
        flagged, eligible = compared.flagged.to_numpy(), in_age_range(compared)
        if not flagged.any():
            return Detection(n=self._positive.sum(), network=None, rival=None, advantage=None), None
        allowed = int(flagged[negative].sum())
        ours, other = (
            flags_at_cost(np.where(eligible, scores, -np.inf), negative, allowed)
            for scores in (compared.score.to_numpy(), theirs)
        )

        def among(targets: np.ndarray) -> Detection:
            stages = {
                name: detection(ours, other, targets & members, negative)
                for name, members in (self._diseased.members if self._diseased else {}).items()
                if (targets & members).any()
            }
            cost = allowed / negative.sum()
            return detection(ours, other, targets, negative, stages=stages, false_alarm_rate=cost)

        unknown = self._positive & self._undiagnosed
        return among(self._positive), among(unknown) if unknown.any() else None
