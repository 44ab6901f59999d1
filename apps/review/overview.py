"""The Overview page: the warnings, who is flagged, and how common the disease may be."""

import streamlit as st
from adpu_review import display
from adpu_review.session import ReviewSession

from adpu.evaluate.estimates import Audit
from adpu.evaluate.operating_point import with_flags
from adpu.evaluate.participants import tested
from adpu.evaluate.results import performance
from adpu.evaluate.scale import threshold_for
from adpu.evaluate.summary import Performance
from adpu.present import format, tables
from adpu.present.figures import stage_figure
from adpu.runs.folder import summary_of
from adpu.runs.verdicts import load_design


def show(session: ReviewSession) -> None:
    summary = summary_of(session.run)
    display.warnings(summary.warnings)
    cohort = summary.cohort
    display.text(
        f"The network learned from {cohort.diagnosed:,} people with a diagnosis and "
        f"{cohort.undiagnosed:,} without, some of whom may have the disease too. "
        f"{summary.score_meaning}"
    )
    st.subheader("Who is flagged", anchor=False)
    display.text(format.operating_note(summary), "info")
    _detection(session)
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("Prevalence, from the scores", anchor=False)
        display.table("Prevalence", ("", "Estimate"), format.prevalence_rows(summary))
        display.text(format.prevalence_note(summary.prior), "note")
    with right, display.messages():
        st.subheader("Prevalence, from the audit", anchor=False)
        if not load_design(session.run.path):
            _audit(summary.audit)
        elif not session.offer_to_unblind("The audit's results are withheld"):
            _audit(session.blinding.audit(session.run))


def _detection(session: ReviewSession) -> None:
    rates: Performance = summary_of(session.run)
    if not summary_of(session.run).exported:
        with display.messages():
            if (threshold := _explored_threshold(session)) is not None:
                people = session.run.participants
                flagged = with_flags(people, [threshold] * summary_of(session.run).folds)
                rates = performance(flagged, for_age=rates.for_age)
                display.text(
                    f"Exploratory: these rates are at a threshold of {threshold:.3f}, chosen with "
                    "the results in view, so don't report them.",
                    "warning",
                )
    chart, numbers = st.columns(2, gap="large")
    with chart:
        display.figure(stage_figure(rates))
        _table("Rivals", tables.equal_cost_table(rates))
    with numbers:
        _stage_table(rates)
        rows = format.auc_rows(rates) + format.age_rows(rates) + format.share_rows(rates)
        display.table("Overall", ("Overall", "Estimate (95% interval)", "n"), rows)
        display.text(
            "An AUC is the chance that someone from the first group outscores someone from the "
            "second: 0.5 is guessing. It doesn't depend on the threshold.",
            "note",
        )


def _explored_threshold(session: ReviewSession) -> float | None:
    """None until a slider is moved."""
    summary, state = summary_of(session.run), st.session_state
    people = tested(session.run.participants)
    choice, slider, reset = st.columns((2, 4, 1.4), gap="large", vertical_alignment="center")
    controls = ["Threshold"] if people.diagnosed.all() else ["Threshold", "Assumed prevalence"]
    control = choice.radio("Explore another", controls, horizontal=True)
    key = f"{control}-{session.run_name}-{state.get('resets', 0)}"
    if control == "Threshold":
        start = round(100 * summary.threshold) / 100
        value = slider.slider("Flag scores from", 0.0, 1.0, start, 0.01, key=key)
        threshold = value
    else:
        lowest = min(99, round(100 * people.diagnosed.mean()))
        start = max(lowest, round(100 * summary.prior.used_in_training))
        value = slider.slider(
            "Share with the disease, the diagnosed included", lowest, 100, start, 1, "%d%%", key
        )
        threshold = threshold_for(value / 100, people.score.to_numpy(), people.diagnosed.to_numpy())
    moved = abs(value - start) > 1e-9
    reset.button(
        "Reset",
        disabled=not moved,
        on_click=lambda: state.update(resets=state.get("resets", 0) + 1),
    )
    return threshold if moved else None


def _stage_table(rates: Performance) -> None:
    if not rates.stages:
        display.text(
            "This run has no stages, so nobody is known to be healthy and false alarms can't be "
            "counted. A flagged undiagnosed person may be a missed case or a false alarm; the "
            "Audit page finds out how many are which.",
            "info",
        )
    _table("Stages", tables.stage_table(rates))


def _table(name: str, table: tables.Table) -> None:
    if table.rows:
        display.table(name, table.header, table.rows)
        display.text(table.note, "note")


def _audit(audit: Audit | None) -> None:
    if audit is None:
        display.text(
            "No audit yet. Reviewing a random sample of charts on the Audit page gives a "
            "prevalence that needs no assumption about who gets diagnosed."
        )
        return
    if rows := format.audit_rows(audit):
        display.table("Audit", ("", "Estimate (95% interval)", "n"), rows)
    display.text(format.audit_note(audit), "note")
