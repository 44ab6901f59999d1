"""Figures as text, in the same words in the terminal, the report and the app."""

from collections.abc import Sequence

from adpu.evaluate.estimates import Audit, Estimate, Match, StageRate
from adpu.evaluate.prevalence import Span
from adpu.evaluate.summary import Summary

Figure = Estimate | StageRate | Span
BLANK = "–"
BASES = {"stage": "diseased against healthy", "diagnosed": "diagnosed against undiagnosed"}


def is_informative(figure: Figure | None) -> bool:
    """Tell whether there is a figure whose interval rules anything out."""
    return figure is not None and (round(figure.low, 2), round(figure.high, 2)) != (0, 1)


def interval(figure: Figure | None, style: str = ".0%") -> str:
    """Write a figure with its interval, or a dash if it says nothing."""
    match figure:
        case Estimate(value=value) | StageRate(rate=value) | Span(estimate=float() as value):
            if is_informative(figure):
                style = style.replace(".", "z.")  # no minus before a zero
                return f"{value:{style}} ({figure.low:{style}} to {figure.high:{style}})"
    return BLANK


def alike(matched_on: Sequence[Match]) -> str:
    """Say among whom an AUC was taken, to follow its name."""
    return f", alike in {' and '.join(matched_on)}" if matched_on else ""


def operating_note(summary: Summary) -> str:
    point = summary.operating_point
    if point and point.withheld:
        return f"Nobody is flagged, because {point.withheld}."
    if point and point.flag_top:
        return f"The {point.flag_top:,} highest-scoring undiagnosed people are flagged."
    if point and point.recall:
        return (
            f"The threshold is set to catch {point.recall:.0%} of people like the diagnosed. "
            "Milder, undiagnosed cases are caught less often."
        )
    return f"The threshold is {summary.default_threshold}. `adpu flag` sets another."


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
    checks = {"calibration slope": curve.calibration_slope, "Brier score": curve.brier_score}
    return (
        "The probability column gives an undiagnosed person's chance of being a case, in this "
        f"cohort. It is calibrated on {source[curve.source]}."
    ) + "".join(f" Its {name} is {interval(one, '.2f')}." for name, one in checks.items() if one)


def audit_population(audit: Audit) -> str:
    """Name whom an audit's figures are about, if that is not everyone."""
    return " among people of the diagnosed's ages" if audit.outside_age_range else ""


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
