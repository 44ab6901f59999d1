"""What a run found, in sentences that need no statistics to read."""

import pandas as pd

from adpu.evaluate.cautions import headline_auc
from adpu.evaluate.summary import PREDICTED, Summary
from adpu.present.format import RIVAL_TITLES, alike, interval

_MOST_NAMED = 10


def findings(summary: Summary) -> list[str]:
    return [told(summary) for told in (who, ranking, flagging, against_rivals, how_many)]


def who(summary: Summary) -> str:
    cohort = summary.cohort
    testing = "and each was scored by a model that never saw them"
    if summary.split == PREDICTED:
        testing = "and they were scored by a model from an earlier run"
        if left_out := sum(cohort.people_left_out.values()):
            testing += f"; {left_out:,} more could not be scored"
    elif (summary.shared_participants and summary.split == "given") or not cohort.people_known:
        testing = "but the models may have trained on those whom they were tested on"
    elif cohort.tested < cohort.participants:
        testing = f"and the figures are for the {cohort.tested:,} who were kept out of training"
    return (
        f"Of {cohort.participants:,} {'synthetic ' * summary.synthetic}people, "
        f"{cohort.diagnosed:,} have a diagnosis and {cohort.undiagnosed:,} have none, {testing}."
    )


def ranking(summary: Summary) -> str:
    auc, peers, later = headline_auc(summary), summary.comparable, summary.later_diagnosis
    unknown = peers.auc_among_undiagnosed if peers else summary.metrics_among_undiagnosed.get("auc")
    pair, matched_on = "a diagnosed and an undiagnosed person", peers.matched_on if peers else []
    if unknown:
        pair, auc = "an undiagnosed case and a healthy person", unknown
    elif "auc" in summary.metrics and (not peers or peers.auc):
        pair = "someone with the disease and someone healthy"
    elif later and later.auc:
        pair = "someone who was diagnosed later and someone who wasn't"
        auc, matched_on = later.auc, later.matched_on
    if not auc:
        return "How well the score ranks these people is not tested, which needs their diagnoses."
    return (
        f"Given {pair}{alike(matched_on)}, the first scores higher {interval(auc)} of the time, "
        + ("which guessing (50%) could match." if auc.low <= 0.5 else "where guessing gets 50%.")
    )


def flagging(summary: Summary) -> str:
    plain, point = summary.without_reference, summary.operating_point
    if point and point.withheld:
        return "Nobody is flagged, because the score was not shown to be better than chance."
    if not (share := plain.share_of_undiagnosed_flagged):
        return "No undiagnosed person could be given a flag either way."
    text = f"It flags {round(share.value * share.n):,} of {share.n:,} undiagnosed people for review"
    if found := summary.metrics_among_undiagnosed.get("sensitivity"):
        alarms = summary.false_alarms_in_age_range
        healthy = "the healthy of comparable age" if alarms else "the healthy"
        right = summary.metrics_among_undiagnosed["specificity"].value
        return (
            f"{text}, which takes in {interval(found)} of the undiagnosed cases and "
            f"{alarms.value if alarms else 1 - right:.0%} of {healthy}."
        )
    if summary.audit and (right_flags := summary.audit.estimates.get("positive_predictive_value")):
        return f"{text}, of whom {interval(right_flags)} are diseased by the chart review."
    return f"{text}, and how many of those flags are right is not known."


def against_rivals(summary: Summary) -> str:
    rivals = {f"“{RIVAL_TITLES[name].lower()}”": one.beaten for name, one in summary.rivals.items()}
    rivals |= {
        f"“{name}”": one.alone.advantage.low > 0
        for name, one in summary.comparisons.items()
        if one.alone
    }
    if not rivals:
        return "It is compared with no simpler method here."
    beaten, others = (
        [name for name, won in rivals.items() if won == side] for side in (True, False)
    )
    parts = [f"ranks people better than {_listed(beaten, 'and')}"] if beaten else []
    parts += [f"is not shown to do better than {_listed(others, 'or')}"] if others else []
    return f"Against simpler methods, it {', but '.join(parts)}."


def how_many(summary: Summary) -> str:
    audit, prior = summary.audit, summary.prior
    if audit and (share := audit.estimates.get("prevalence")):
        return (
            f"A review of {audit.decided:,} charts puts the prevalence at {interval(share)}, with "
            f"{interval(audit.estimates['undiagnosed_cases'], '.0f')} cases among the undiagnosed."
        )
    if prior.identified:
        return (
            f"If the diagnosed are a random draw from the diseased, the prevalence is "
            f"{interval(prior)}, with {interval(prior.undiagnosed_cases, '.0f')} cases among the "
            "undiagnosed."
        )
    return (
        "The scans alone can't say how many of the undiagnosed have the disease; a review of a "
        "sample of charts can."
    )


def flag_count(people: pd.DataFrame) -> str:
    """Of scored people. Those who could not have been flagged are not counted as unflagged."""
    unusual, other_ages = people.unusual, people.outside_age_range & ~people.unusual
    judged = people[~unusual & ~other_ages]
    parts = [f"Flagged {judged.flagged.sum():,} of {len(judged):,} people."] if len(judged) else []
    if unusual.any():
        parts.append(f"No flag either way for {unusual.sum():,}, whose scans are unusual.")
    if other_ages.any():
        parts.append(
            f"No age, or too far from the ages of the diagnosed, to flag: {other_ages.sum():,}."
        )
    return " ".join(parts)


def not_scored(reasons: dict[str, str]) -> str:
    named = [f"{name} ({reason})" for name, reason in reasons.items()]
    more = "; and more, in cohort.csv" * (len(named) > _MOST_NAMED)
    return f"Not scored: {'; '.join(named[:_MOST_NAMED])}{more}."


def _listed(names: list[str], joint: str) -> str:
    if len(names) > 6:
        return f"{len(names)} of them"
    return f" {joint} ".join(filter(None, (", ".join(names[:-1]), names[-1])))
