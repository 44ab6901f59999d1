"""The Overview page: the run's findings, whom to look at first, and how many cases there are."""

import streamlit as st
from adpu_review import display
from adpu_review.session import ReviewSession

from adpu.evaluate.results import performance
from adpu.evaluate.summary import Performance, PredictionSummary, TrainingSummary
from adpu.present import follow_up, format, tables
from adpu.present.figures import stage_figure
from adpu.present.findings import findings, limits, not_scored
from adpu.runs.folder import unscored
from adpu.runs.verdicts import load_design, unsure_in_audit
from adpu.score.people import in_age_range, tested, with_flags
from adpu.score.threshold import threshold_for

_OWN, _SCORE, _PREVALENCE = "The run's own", "Try a score", "Try a prevalence"


def show(session: ReviewSession) -> None:
    run, summary = session.run, session.summary
    if design := load_design(run.path):  # the findings quote the audit, so they too are blinded
        summary = summary.model_copy(update={"audit": session.blinding.audit(run)})
    display.bullets(findings(summary))
    display.bullets(limits(summary), "warning")
    if not (isinstance(summary, TrainingSummary) or summary.exported) and (left := unscored(run)):
        display.text(not_scored(left), "warning")
    _detection(session)
    if later := summary.later_diagnosis:
        display.text("Who was diagnosed later?", "title")
        display.text(f"{follow_up.who_was_followed(later)} {follow_up.NOT_HEALTHY}")
        chart, numbers = st.columns(2, gap="large")
        with chart:
            display.figure("incidence", follow_up.incidence_figure(later), session.marks)
        with numbers:
            display.table("Later diagnosis", follow_up.later_table(later))
    first, many = st.columns(2, gap="large")
    with first:
        display.text("Whom do I look at first?", "title")
        display.text(f"The Cases page lists the undiagnosed by score. {summary.score_meaning}")
        display.table("Worklist", tables.worklist_table(summary))
    with many:
        display.text("How many are there?", "title")
        if summary.audit:
            display.table("Audit", tables.audit_table(summary.audit))
            unsure = unsure_in_audit(run.path)
            notes = [format.audit_note(summary.audit), format.unsure_note(unsure) * bool(unsure)]
            display.text(" ".join(notes), "note")
        elif design:
            session.offer_to_unblind("The audit's results are withheld", design.order)
        else:
            display.text("The surest answer comes from a sample of charts, on the Audit page.")
        display.table("Prevalence", tables.prevalence_table(summary))


def _detection(session: ReviewSession) -> None:
    summary, marks = session.summary, session.marks
    rates: Performance = summary
    display.text("Who is flagged?", "title")
    explorable = not (summary.exported or isinstance(summary, PredictionSummary))
    if explorable and (threshold := _explored_threshold(session)) is not None:
        flagged = with_flags(session.run.participants, [threshold] * summary.folds)
        rates = performance(flagged, for_age=summary.for_age)
        marks = [*marks, f"Exploratory threshold of {threshold:.2f}"]
        display.text(f"{marks[-1]}, chosen with the results in view: don't report it.", "warning")
    else:
        display.text(format.operating_note(summary), "note")
    numbers, chart = st.columns(2, gap="large")
    with numbers:
        display.table("Stages", tables.stage_table(rates))
    with chart:
        display.figure("detection", stage_figure(rates), marks)
    with st.expander("Against simpler methods"):
        display.table("Rivals", tables.equal_cost_table(rates))
        display.table("Ranking", tables.ranking_table(rates))
    display.table("Frozen", tables.frozen_table(summary))


def _explored_threshold(session: ReviewSession) -> float | None:
    people = tested(session.run.participants)
    people = people[in_age_range(people)]  # the others are never flagged
    choice, slider = st.columns(2, gap="large", vertical_alignment="center")
    controls = [_OWN, _SCORE] if people.diagnosed.all() else [_OWN, _SCORE, _PREVALENCE]
    control = choice.radio("Threshold", controls, horizontal=True, key=session.key("threshold"))
    if control == _OWN:
        return None
    if control == _SCORE:
        start = min(1.0, round(session.summary.threshold, 2))
        return slider.slider("Flag scores from", 0.0, 1.0, start)
    lowest = min(99, round(100 * people.diagnosed.mean()))
    own = max(lowest, round(100 * (people.diagnosed | people.flagged).mean()))
    label = "Prevalence at the ages of the diagnosed, who are included"
    percent = slider.slider(label, lowest, 100, own, format="%d%%")
    return threshold_for(percent / 100, people.score.to_numpy(), people.diagnosed.to_numpy())
