"""`--compare` with a simulated volume that shrinks with disease, and the truth of its figures."""

from functools import cache

import numpy as np
import pandas as pd

from adpu.evaluate.added_value import compare_with_columns
from adpu.evaluate.estimates import ColumnComparison, Match
from adpu.evaluate.pairs import comparable_pairs


def compare_with_volume(people: pd.DataFrame) -> ColumnComparison | None:
    volumes = pd.DataFrame({"volume": -people.medial_temporal_score.to_numpy()}, people.participant)
    return compare_with_columns(people, volumes).get("volume")


class MeasuredPopulation:
    def __init__(self, people: pd.DataFrame) -> None:
        self._people = people[people.medial_temporal_score.notna()]
        found = compare_with_volume(self._people)
        assert found and found.added
        self._added, self._aucs = found.added, cache(self._comparable_aucs)

    def truth(self, path: str, found: ColumnComparison) -> float:
        contest, side = path.split(".")
        if contest == "added":
            ours, theirs = self._added.network.value, self._added.rival.value
        else:
            ours, theirs = self._aucs(contest == "among_undiagnosed", *found.matched_on)
            theirs = theirs if found.lower_is_diseased else 1 - theirs
        return {"network": ours, "rival": theirs, "advantage": ours - theirs}[side]

    def _comparable_aucs(self, undiagnosed: bool, *on: Match) -> list[float]:
        people = self._people[~(self._people.diagnosed & undiagnosed)]
        pairs = comparable_pairs(people, people.stage_rank.to_numpy() > 0, on)
        found = (pairs.auc(people[name].to_numpy()) for name in ("score", "medial_temporal_score"))
        return [one.value if one else np.nan for one in found]
