"""One run beside another, on the same people. Which is named first changes only the sign."""

import pandas as pd

from adpu.evaluate.estimates import Contest, Match, Record
from adpu.evaluate.pairs import comparable_pairs, contest, what_to_match
from adpu.score.people import Basis, judged, tested

_FACTS = {"reference": "", "site": "", "scanner": "", "age": float("nan")}  # and their blanks


class RunComparison(Record):
    basis: Basis
    matched_on: list[Match]
    aucs: Contest  # the first run is the `network`


def compare_runs(first: pd.DataFrame, second: pd.DataFrame) -> RunComparison | None:
    """A paired test on the people whom both runs tested; None if too few.

    What one run alone knows of a person, such as the stage, holds for both. Where they contradict
    each other, it is unknown.
    """
    both = tested(first).merge(tested(second), on="participant", suffixes=("", "_second"))
    for name, blank in _FACTS.items():
        ours, theirs = (both[one].mask(both[one] == blank) for one in (name, f"{name}_second"))
        ours, theirs = ours.fillna(theirs), theirs.fillna(ours)
        both[name] = ours.where(ours == theirs, blank)
    compared, positive, basis = judged(both.sort_values("participant"))
    if basis == "diagnosed":
        compared = compared[compared.diagnosed == compared.diagnosed_second]
        positive = compared.diagnosed.to_numpy()
    matched_on = what_to_match(compared, positive)
    pairs = comparable_pairs(compared, positive, matched_on)
    aucs = contest(*(pairs.rank(compared[name].to_numpy()) for name in ("score", "score_second")))
    return RunComparison(basis=basis, matched_on=matched_on, aucs=aucs) if aucs else None
