"""Figures as text, with the same titles in the terminal, the report and the app."""

from collections.abc import Sequence

from adpu.evaluate.estimates import Audit, Estimate, Match, Prior, Span, StageRate
from adpu.evaluate.summary import Performance

Row = tuple[str, str, int]  # a title, the figure with its interval, and n

RIVAL_TITLES = {
    "unlabelled_as_healthy": "Unlabelled means healthy",
    "tissue_volume": "Tissue volume",
    "medial_temporal": "Medial temporal measure",
    "age": "Age alone",
}
BASES = {"stage": "diseased against healthy", "diagnosed": "diagnosed against undiagnosed"}
_SHARES = {
    "recall_on_diagnosed": "Diagnosed people flagged",
    "share_of_undiagnosed_flagged": "Undiagnosed people flagged",
    "recall_on_hidden": "People with a hidden diagnosis flagged",
    "share_flagged": "Everyone flagged",
}
_PREVALENCE, _CASES = "Prevalence, the diagnosed included", "Cases among the undiagnosed"
_AUDIT_FIGURES = {
    "prevalence": (_PREVALENCE, ".0%"),
    "undiagnosed_cases": (_CASES, ".0f"),
    "sensitivity": ("Sensitivity among the undiagnosed", ".0%"),
    "positive_predictive_value": ("Positive predictive value", ".0%"),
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


def auc_rows(found: Performance) -> list[Row]:
    figures = {
        f"AUC, {BASES['stage']}": found.metrics.get("auc"),
        "AUC among the undiagnosed alone": found.metrics_among_undiagnosed.get("auc"),
        f"AUC, {BASES['diagnosed']}": found.without_reference.auc_against_unlabelled,
        "The same, corrected by the given prevalence": found.without_reference.corrected_auc,
    }
    return [(title, interval(one, ".2f"), one.n) for title, one in figures.items() if one]


def share_rows(found: Performance) -> list[Row]:
    figures = {title: getattr(found.without_reference, name) for name, title in _SHARES.items()}
    return [(title, interval(one), one.n) for title, one in figures.items() if one]


def prevalence_rows(prior: Prior) -> list[tuple[str, str]]:
    source = "not the cohort's prevalence" if prior.given is None else "as given"
    return [
        (_PREVALENCE, interval(prior) + ("" if prior.identified else " (not identified)")),
        (_CASES, interval(prior.undiagnosed_cases, ".0f")),
        ("Prior used in training", f"{prior.used_in_training:.0%} ({source})"),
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
    if not audit.estimates:
        return f"{note} Estimates appear once each band of scores has an answer."
    if audit.decided < audit.sampled:
        return f"{note} The estimates assume that the undecided charts are like the decided ones."
    return note
