"""Compare the score with simpler methods, or with another run, on the same people."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from adpu.evaluate.auc import comparable_pairs, roc_points, what_to_match
from adpu.evaluate.demographics import standardised_for_age
from adpu.evaluate.estimates import AucComparison, Detection, Match, Record, Rival
from adpu.evaluate.rates import Flags, detection, stage_members, stage_rates
from adpu.score.people import Basis, People, judged, tested


class RivalScore(NamedTuple):
    column: str  # of participants.csv; higher is more like the disease
    title: str
    flag_column: str = ""  # without one, it flags as many people as adpu
    reads_age: bool = False  # then it is corrected for age wherever adpu's score is


RIVALS = {
    "unlabelled_as_healthy": RivalScore("naive_score", "Unlabelled means healthy", "naive_flagged"),
    "tissue_volume": RivalScore("tissue_score", "Tissue volume", reads_age=True),
    "medial_temporal": RivalScore("medial_temporal_score", "Medial temporal measure"),
    "age": RivalScore("age", "Age alone"),
}
_BLANKS = {"reference": "", "site": "", "scanner": "", "age": float("nan")}


class RunComparison(Record):
    basis: Basis
    matched_on: list[Match]
    aucs: AucComparison  # the first run is the `network`


def compare_with_rivals(
    people: People, flags: Flags, matched_on: Sequence[Match], for_age: bool = False
) -> dict[str, Rival]:
    """Compare each on the people who have its score. `for_age` says that ours allows for age."""
    results, basis = {}, judged(people)[2]
    for name, rival in RIVALS.items():
        if rival.column not in people or people[rival.column].nunique() < 2:
            continue
        found = _compare(people[people[rival.column].notna()], rival, flags, matched_on, for_age)
        # A rival with gaps must not turn a comparison by stage into one by diagnosis.
        if found and found.basis == basis:
            results[name] = found
    return results


def _compare(
    people: People, rival: RivalScore, flags: Flags, on: Sequence[Match], for_age: bool
) -> Rival | None:
    compared, positive, basis = judged(people)
    raw = people[rival.column].astype(float)
    fair = standardised_for_age(people, raw) if for_age and rival.reads_age else raw
    cases = pd.Series(positive, compared.index)

    def aucs(who: pd.DataFrame, theirs: pd.Series, alike: Sequence[Match]) -> AucComparison | None:
        pairs = comparable_pairs(who, cases[who.index].to_numpy(), alike)
        return pairs.compare(who.score, theirs[who.index])

    if not (pooled := aucs(compared, raw, [])):
        return None
    comparable = aucs(compared, fair, on)
    leading = comparable or pooled
    # Flagging more raises every rate, so the rival may flag only as many negatives as adpu did.
    alarms, negatives = flags.counts(~cases)
    equal, stages = flags.at_cost(fair, ~cases, alarms), stage_members(compared)

    def detected(targets: pd.Series) -> Detection:
        if not compared.flagged.any():
            return Detection(n=targets.sum(), network=None, rival=None, advantage=None)
        by_stage = {
            name: detection(flags, equal, targets & members)
            for name, members in stages.items()
            if basis == "stage" and (targets & members).any()
        }
        more = {"stages": by_stage, "false_alarm_rate": float(alarms[0] / negatives[0])}
        return detection(flags, equal, targets).model_copy(update=more)

    everyone, hidden = raw.notna(), cases & ~compared.diagnosed
    if rival.flag_column in people:
        own = flags.fixed(people[rival.flag_column])
    else:
        own = flags.at_cost(raw, everyone, flags.counts(everyone)[0])
    return Rival(
        basis=basis,
        auc=pooled.rival,
        auc_advantage=pooled.advantage,
        comparable=comparable if on else None,
        among_undiagnosed=aucs(compared[~compared.diagnosed], fair, on),
        # Among several rivals, luck alone would put a useless network ahead of one too often.
        beaten=leading.advantage.low > 0 and leading.network.low > 0.5,
        share_flagged=own.counts(everyone)[0][0] / len(people),
        stages=stage_rates(own, people),
        at_equal_false_alarms=detected(cases),
        undiagnosed_at_equal_false_alarms=(
            detected(hidden) if hidden.any() and compared.flagged.any() else None
        ),
        roc=roc_points(positive, raw[compared.index].to_numpy(), basis),
    )


def compare_runs(first: pd.DataFrame, second: pd.DataFrame) -> RunComparison | None:
    """Compare two runs' AUCs on the people whom both tested, or return None if too few.

    What one run alone knows of a person, such as the stage, holds for both. Where they contradict
    each other, it is unknown.
    """
    both = tested(first).merge(tested(second), on="participant", suffixes=("", "_second"))
    for name, blank in _BLANKS.items():
        ours, theirs = (both[one].mask(both[one] == blank) for one in (name, f"{name}_second"))
        ours, theirs = ours.fillna(theirs), theirs.fillna(ours)
        both[name] = ours.where(ours == theirs, blank)
    compared, positive, basis = judged(both.sort_values("participant"))
    if basis == "diagnosed":
        compared = compared[compared.diagnosed == compared.diagnosed_second]
        positive = compared.diagnosed.to_numpy()
    matched_on = what_to_match(compared, positive)
    pairs = comparable_pairs(compared, positive, matched_on)
    aucs = pairs.compare(compared.score, compared.score_second)
    return RunComparison(basis=basis, matched_on=matched_on, aucs=aucs) if aucs else None
