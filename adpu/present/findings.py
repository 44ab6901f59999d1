"""What a run found and what limits it, in sentences that need no statistics to read."""

import re

from adpu.evaluate.rivals import RIVALS
from adpu.evaluate.summary import Summary
from adpu.present.format import alike, audit_population, interval, is_informative
from adpu.present.tables import aucs

_MOST_NAMED = 10
_PAIRS = {
    "undiagnosed cases against healthy": "an undiagnosed case and a healthy person",
    "all cases against healthy": "someone with the disease and someone healthy",
    "diagnosed against undiagnosed": "a diagnosed and an undiagnosed person",
}
# Stored warnings that a finding or a table already gives, or that are about a figure not shown.
_SAID_ELSEWHERE = re.compile(
    r"The (prevalence is not identified|network does not beat|pooled AUC)|Only \d+ tested"
)


def findings(summary: Summary) -> list[str]:
    return [told(summary) for told in (who, ranking, flagging, against_rivals, how_many)]


def limits(summary: Summary) -> list[str]:
    found = [one for one in summary.warnings if not _SAID_ELSEWHERE.match(one)]
    if (earlier := summary.earlier_operating_points) and earlier[0].threshold != summary.threshold:
        found.insert(0, "Who is flagged was chosen after training, with the results in view.")
    return found


def who(summary: Summary) -> str:
    cohort, testing = summary.cohort, f"and each was scored by {summary.scored_by}"
    if (summary.shared_participants and summary.split == "given") or not cohort.people_known:
        testing = "but the models may have trained on those whom they were tested on"
    elif 0 < cohort.tested < cohort.participants:
        testing = f"and the figures are for the {cohort.tested:,} who were kept out of training"
    if left_out := sum(cohort.people_left_out.values()):
        testing += f"; {left_out:,} more could not be included"
    return (
        f"Of {cohort.participants:,} {'synthetic ' * summary.synthetic}people, "
        f"{cohort.diagnosed:,} have a diagnosis and {cohort.undiagnosed:,} have none, {testing}."
    )


def ranking(summary: Summary) -> str:
    pair, auc = next(((_PAIRS[title], one) for title, one in aucs(summary).items()), ("", None))
    later = summary.later_diagnosis
    matched_on = summary.comparable and summary.comparable.matched_on
    if later and later.auc and "healthy" not in pair:
        pair = "someone who was diagnosed later and someone who wasn't"
        auc, matched_on = later.auc, later.matched_on
    if not auc or not is_informative(auc):
        return "How well the score ranks these people is not tested, which needs their diagnoses."
    chance = "which guessing (50%) could match" if auc.low <= 0.5 else "where guessing gets 50%"
    pair += alike(matched_on or [])
    return f"Given {pair}, the first scores higher {interval(auc)} of the time, {chance}."


def flagging(summary: Summary) -> str:
    point, share = summary.operating_point, summary.without_reference.share_of_undiagnosed_flagged
    if point and point.withheld:
        return "Nobody is flagged, because the score was not shown to be better than chance."
    others = summary.cohort.undiagnosed - (share.n if share else 0)
    unjudged = f"No flag either way for {others:,} undiagnosed, because of their scans or ages."
    if not share:
        return unjudged if others else "Everyone is diagnosed, so there is nobody to flag."
    text = f"It flags {round(share.value * share.n):,} of {share.n:,} undiagnosed people for review"
    known, audited = summary.metrics_among_undiagnosed, summary.audit and summary.audit.estimates
    if is_informative(found := known.get("sensitivity")):
        alarms = summary.false_alarms_in_age_range
        return (
            f"{text}, which takes in {interval(found)} of the undiagnosed cases and "
            f"{alarms.value if alarms else 1 - known['specificity'].value:.0%} of the healthy"
            f"{' of comparable age' if alarms else ''}."
        )
    if audited and is_informative(right := audited.get("positive_predictive_value")):
        return f"{text}, of whom {interval(right)} are diseased by the chart review."
    text += ", and how many of those flags are right is not known." if share.value else "."
    return text if summary.flags_unusual_scans or not others else f"{text} {unjudged}"


def against_rivals(summary: Summary) -> str:
    won = {RIVALS[name].title.lower(): one.beaten for name, one in summary.rivals.items()}
    won |= {name: c.alone.advantage.low > 0 for name, c in summary.comparisons.items() if c.alone}
    if not won:
        return "It is compared with no simpler method here."
    beaten, others = ([f"“{name}”" for name in won if won[name] == side] for side in (True, False))
    parts = [f"ranks people better than {_listed(beaten, 'and')}"] if beaten else []
    parts += [f"is not shown to do better than {_listed(others, 'or')}"] if others else []
    return f"Against simpler methods, it {', but '.join(parts)}."


def how_many(summary: Summary) -> str:
    audit, prior = summary.audit, summary.prior
    if audit and is_informative(audit.prevalence):
        return (
            f"A review of {audit.decided:,} charts puts the prevalence{audit_population(audit)} at "
            f"{interval(audit.prevalence)}, with "
            f"{interval(audit.estimates['undiagnosed_cases'], '.0f')} cases among the undiagnosed."
        )
    assumed = "If the diagnosed are a random draw from the diseased, the prevalence"
    if (share := prior.in_age_range) and is_informative(share):
        return f"{assumed} among the {share.n:,} people of their ages is {interval(share)}."
    if prior.identified:
        return f"{assumed} is {interval(prior)}."
    return (
        "The scans alone can't say how many of the undiagnosed have the disease; a review of a "
        "sample of charts can."
    )


def not_scored(reasons: dict[str, str]) -> str:
    named = [f"{name} ({reason})" for name, reason in reasons.items()]
    more = "; and more, in cohort.csv" * (len(named) > _MOST_NAMED)
    return f"Not scored: {'; '.join(named[:_MOST_NAMED])}{more}."


def _listed(names: list[str], joint: str) -> str:
    if len(names) > 6:
        return f"{len(names)} of them"
    return f" {joint} ".join(filter(None, (", ".join(names[:-1]), names[-1])))
