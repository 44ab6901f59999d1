"""Figures as text, with the same titles in the terminal, the report and the app."""

from collections.abc import Sequence

from adpu.evaluate.estimates import Audit, Estimate, Match, Repeat, StageRate
from adpu.evaluate.prevalence import Prior, Span
from adpu.evaluate.summary import Performance, Summary

Row = tuple[str, str, int]  # a title, the figure with its interval, and n

RIVAL_TITLES = {
    "unlabelled_as_healthy": "Unlabelled means healthy",
    "tissue_volume": "Tissue volume",
    "medial_temporal": "Medial temporal measure",
    "age": "Age alone",
}
BASES = {"stage": "diseased against healthy", "diagnosed": "diagnosed against undiagnosed"}
_SHARES = {
    "share_of_undiagnosed_flagged": "Undiagnosed people flagged",
    "recall_on_diagnosed": "Diagnosed people flagged",
    "recall_on_hidden": "People with a hidden diagnosis flagged",
    "share_flagged": "Everyone flagged",
}
_PREVALENCE, _CASES = "Prevalence, the diagnosed included", "Cases among the undiagnosed"
_AUDIT_FIGURES = {
    "prevalence": (_PREVALENCE, ".0%"),
    "undiagnosed_cases": (_CASES, ".0f"),
    "sensitivity": ("Sensitivity (n = cases in the sample)", ".0%"),
    "positive_predictive_value": ("Positive predictive value (n = flagged charts)", ".0%"),
}


def interval(figure: Estimate | StageRate | Span | None, style: str = ".0%") -> str:
    match figure:
        case Estimate(value=value) | StageRate(rate=value) | Span(estimate=float() as value):
            return f"{value:{style}} ({figure.low:{style}} to {figure.high:{style}})"
    return f"{figure.low:{style}} to {figure.high:{style}}" if figure else "–"


def alike(matched_on: Sequence[Match]) -> str:
    """To follow the name of an AUC."""
    return f", alike in {' and '.join(matched_on)}" if matched_on else ""


def stage_title(name: str, stage: StageRate) -> str:
    return f"{name}: {'false alarm' if stage.healthy else 'detection'} rate"


def stage_rates(found: Performance | Repeat) -> dict[str, StageRate]:
    """By title, the undiagnosed first. Release 0.1 did not store the two groups apart."""
    groups = {
        "Undiagnosed, ": found.stages_among_undiagnosed,
        "Diagnosed, ": found.stages_among_diagnosed,
    }
    return {
        whom + stage_title(name, stage): stage
        for whom, stages in (groups if any(groups.values()) else {"": found.stages}).items()
        for name, stage in stages.items()
    }


def auc_rows(found: Performance) -> list[Row]:
    """The undiagnosed first, and each AUC among comparable people before its pooled one."""
    peers, plain = found.comparable, found.without_reference
    pairs = {
        "undiagnosed cases against healthy": (
            peers and peers.auc_among_undiagnosed,
            found.metrics_among_undiagnosed.get("auc"),
        ),
        BASES["stage"]: (peers and peers.auc, found.metrics.get("auc")),
        BASES["diagnosed"]: (peers and peers.auc_against_unlabelled, plain.auc_against_unlabelled),
    }
    figures = {}
    for whom, (comparable, pooled) in pairs.items():
        if peers:
            figures[f"AUC, {whom}{alike(peers.matched_on)}"] = comparable
        figures[f"AUC, {whom}{', pooled' if peers else ''}"] = pooled
    figures["The same, corrected by the given prevalence"] = plain.corrected_auc
    return [(title, interval(one, ".2f"), one.n) for title, one in figures.items() if one]


def age_rows(found: Performance) -> list[Row]:
    rows, trend = [], found.age_trend
    if trend and (r := trend.correlation):
        whom = "healthy" if trend.basis == "stage" else "undiagnosed"
        title = f"Correlation of score and age, {whom} aged {trend.youngest} to {trend.oldest}"
        rows.append((title, interval(r, "+.2f"), r.n))
    if alarms := found.false_alarms_in_age_range:
        rows.append(
            ("False alarms, without those outside the age range", interval(alarms), alarms.n)
        )
    return rows


def operating_note(summary: Summary) -> str:
    point = summary.operating_point
    if point and point.withheld:
        return f"Nobody is flagged, because {point.withheld}."
    note = "Each fold flags as many as its prior implies. `adpu flag` sets another operating point."
    if summary.is_external:
        note = "The threshold is the trained run's. `adpu flag` sets this site's own."
    if point and point.flag_top:
        note = f"The {point.flag_top:,} highest-scoring undiagnosed people are flagged."
    elif point and point.recall:
        note = (
            f"The threshold is set to catch {point.recall:.0%} of people like the diagnosed. "
            "Milder, undiagnosed cases are caught less often."
        )
    if changes := len(summary.earlier_operating_points):
        note += f" This was chosen after training, with the results in view (change {changes})."
    return note


def unsure_note(participants: Sequence[str]) -> str:
    return (
        f"The audit counts as unsure: {', '.join(participants)}. Their blinded verdicts are unsure "
        "or contradict each other, and one given after seeing the score doesn't change that."
    )


def probability_note(summary: Summary) -> str:
    if not (curve := summary.calibration):
        return (
            "The probability column is empty. It is filled by an audit that finds at least 10 "
            "cases and 10 others, or by training with both --prior and --diagnosed-at-random on "
            "at least 10 diagnosed people."
        )
    source = {
        "audit": f"{curve.n:,} audit answers",
        "prior": "the given prevalence, and holds only if the diagnosed are a random draw",
    }
    return (
        "The probability column gives an undiagnosed person's chance of being a case, in this "
        f"cohort. It is calibrated on {source[curve.source]}."
    )


def share_rows(found: Performance) -> list[Row]:
    figures = {title: getattr(found.without_reference, name) for name, title in _SHARES.items()}
    return [(title, interval(one), one.n) for title, one in figures.items() if one]


def prevalence_rows(summary: Summary) -> list[tuple[str, str]]:
    prior, used = summary.prior, summary.prior.used_in_training
    source = "not the cohort's prevalence" if prior.given is None else "as given"
    if summary.for_age:
        source = "among people of the diagnosed's ages and sexes, not in the cohort"
        source += "" if prior.given is None else f", where {prior.given:.0%} was given"
    return [
        (_PREVALENCE, interval(prior) + ("" if prior.identified else " (not identified)")),
        (_CASES, interval(prior.undiagnosed_cases, ".0f")),
        ("Prior used in training", "not recorded" if used is None else f"{used:.0%} ({source})"),
    ]


def prevalence_note(prior: Prior) -> str:
    if prior.identified or prior.high_if_random >= prior.high:
        return prior.assumption
    return (
        f"{prior.assumption} If the diagnosed were a random draw from the diseased, the high end "
        f"would be {prior.high_if_random:.0%}."
    )


def audit_rows(audit: Audit) -> list[Row]:
    return [
        (title, interval(one, style), one.n)
        for name, (title, style) in _AUDIT_FIGURES.items()
        if (one := audit.estimates.get(name))
    ]


def audit_note(audit: Audit) -> str:
    note = f"{audit.decided} of {audit.sampled} sampled charts have a blinded verdict, and "
    note += f"{audit.unsure} more are unsure."
    if len(audit.rounds) > 1:
        note += f" They were drawn in rounds of {', '.join(map(str, audit.rounds))}."
    if not audit.estimates:
        return f"{note} Estimates appear once each band of scores has an answer."
    if audit.decided < audit.sampled:
        return f"{note} The estimates assume that the undecided charts are like the decided ones."
    return note
