"""The Overview page: can this run be trusted, whom to look at first, and how many there are."""

import streamlit as st
from adpu_review import display
from adpu_review.session import ReviewSession

from adpu.evaluate.estimates import Audit
from adpu.evaluate.results import performance
from adpu.evaluate.summary import PREDICTED, Performance
from adpu.present import follow_up, format, tables
from adpu.present.figures import stage_figure
from adpu.present.findings import against_rivals, flagging, limits, not_scored, ranking, who
from adpu.runs.folder import summary_of, unscored
from adpu.runs.verdicts import load_design, unsure_in_audit
from adpu.score.people import in_age_range, tested, with_flags
from adpu.score.threshold import threshold_for

_OWN, _SCORE, _PREVALENCE = "The run's own", "Try a score", "Try a prevalence"


def show(session: ReviewSession) -> None:
    summary = summary_of(session.run)
    st.subheader("Can this run be trusted?", anchor=False)
    display.text(" ".join(told(summary) for told in (who, ranking, against_rivals)))
    display.warnings(limits(summary))
    with display.messages():
        if summary.is_external and not summary.exported and (names := unscored(session.run)):
            display.text(not_scored(names), "warning")
    _detection(session)
    _later_diagnosis(session)
    first, many = st.columns(2, gap="large")
    with first, display.messages():
        st.subheader("Whom do I look at first?", anchor=False)
        _first(session)
    with many, display.messages():
        st.subheader("How many are there?", anchor=False)
        if not (design := load_design(session.run.path)):
            _audit(summary.audit)
        elif not session.offer_to_unblind("The audit's results are withheld", design.order):
            _audit(session.blinding.audit(session.run))
            if unsure := unsure_in_audit(session.run.path):
                display.text(format.unsure_note(unsure), "note")
        _table("Prevalence", tables.prevalence_table(summary))


def _later_diagnosis(session: ReviewSession) -> None:
    if later := summary_of(session.run).later_diagnosis:
        st.subheader("Who was diagnosed later?", anchor=False)
        display.text(f"{follow_up.who_was_followed(later)} {follow_up.NOT_HEALTHY}")
        chart, numbers = st.columns(2, gap="large")
        with chart:
            display.figure("incidence", follow_up.incidence_figure(later), session.marks)
        with numbers:
            table = follow_up.later_table(later)
            display.table("Later diagnosis", table.header, table.rows)
            display.text(table.note, "note")


def _detection(session: ReviewSession) -> None:
    summary, marks = summary_of(session.run), session.marks
    rates: Performance = summary
    with display.messages():
        explorable = not summary.exported and summary.split != PREDICTED
        if explorable and (threshold := _explored_threshold(session)) is not None:
            flagged = with_flags(session.run.participants, [threshold] * summary.folds)
            rates = performance(flagged, for_age=summary.for_age)
            marks = [*marks, f"Exploratory threshold of {threshold:.2f}"]
            display.text(
                f"Exploratory: these rates are at a threshold of {threshold:.3f}, chosen with "
                "the results in view, so don't report them.",
                "warning",
            )
    chart, numbers = st.columns(2, gap="large")
    with chart:
        display.figure("detection", stage_figure(rates), marks)
    with numbers:
        _table("Stages", tables.stage_table(rates))
        if not rates.stages:
            display.text(
                "This run has no stages, so nobody is known to be healthy and false alarms can't "
                "be counted. A flagged undiagnosed person may be a missed case or a false alarm; "
                "the Audit page finds out how many are which.",
                "info",
            )
    with st.expander("The figures behind this"):
        _table("Frozen", tables.frozen_table(summary))
        _table("Rivals", tables.equal_cost_table(rates))
        _table("Overall", tables.ranking_table(rates))


def _explored_threshold(session: ReviewSession) -> float | None:
    """The run's own flags follow each fold's cut, so they are no position of a slider."""
    summary, people = summary_of(session.run), tested(session.run.participants)
    choice, slider = st.columns(2, gap="large", vertical_alignment="center")
    controls = [_OWN, _SCORE] if people.diagnosed.all() else [_OWN, _SCORE, _PREVALENCE]
    control = choice.radio("Threshold", controls, horizontal=True, key=session.key("threshold"))
    if control == _OWN:
        return None
    if control == _SCORE:
        return slider.slider("Flag scores from", 0.0, 1.0, min(1.0, round(summary.threshold, 2)))
    lowest = min(99, round(100 * people.diagnosed.mean()))
    # Where the run's own flags lie. Training's prior is for the diagnosed's ages, not for everyone.
    start = max(lowest, round(100 * (people.diagnosed | people.flagged).mean()))
    label = "Share with the disease, the diagnosed included"
    percent = slider.slider(label, lowest, 100, start, format="%d%%")
    scores = people.score.to_numpy() * in_age_range(people)  # the others are never flagged
    return threshold_for(percent / 100, scores, people.diagnosed.to_numpy())


def _first(session: ReviewSession) -> None:
    summary = summary_of(session.run)
    if not summary.exported:
        display.text(
            f"{flagging(summary)} "
            "The Cases page lists the undiagnosed from the highest score down; start at the top."
        )
    _table("Worklist", tables.worklist_table(summary))
    display.text(f"{format.operating_note(summary)} {summary.score_meaning}", "note")


def _table(name: str, table: tables.TextTable) -> None:
    if table.rows:
        display.table(name, table.header, table.rows)
        display.text(table.note, "note")


def _audit(audit: Audit | None) -> None:
    if audit is None:
        display.text(
            "The surest answer comes from reviewing a random sample of charts on the Audit page, "
            "which needs no assumption about who gets diagnosed. This run has no audit yet."
        )
        return
    _table("Audit", tables.audit_table(audit))
    display.text(format.audit_note(audit), "note")
