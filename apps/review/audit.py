"""The Audit page: the sample's cases, blinded."""

import streamlit as st
from adpu_review import display
from adpu_review.case import Case, show_case, verdict_table
from adpu_review.session import ReviewSession

from adpu.evaluate.audit_design import SMALLEST_SAMPLE, audit_pool
from adpu.runs.verdicts import VERDICT_TITLES, load_design
from adpu.workflows.audit import DEFAULT_SIZE, draw_sample

_PURPOSE = (
    "The audit is a random sample of the undiagnosed, in random order, without scores, maps, "
    "measures or stages. Decide from each person's chart and scan whether they have the disease."
)
_SPOILT = (
    "You have been shown the scores of {} people in this sample, so only another reviewer's "
    "verdicts on them can count. Leaving them out would bias the estimates."
)
_FINISHED = (
    "You have finished the audit, and its results are on the Overview. If there is a second "
    "reviewer, settle disagreements on the Agreement page before you open the worklist."
)


def show(session: ReviewSession) -> None:
    if not session.may_see_people():
        return
    if (design := load_design(session.run.path)) is None:
        return _offer_to_draw(session)
    order, blinding = list(design.order), session.blinding
    answers, seen = blinding.answers(session.run), blinding.seen()
    still_open = [name for name in order if name not in answers and name not in seen]
    participant = session.place("audit") or next(iter(still_open), None)

    def title(name: str) -> str:
        state = VERDICT_TITLES.get(answers.get(name, ""), "score seen" if name in seen else "to do")
        return f"{order.index(name) + 1}. {name} ({state})"

    progress, chooser = st.columns((3, 1), gap="large", vertical_alignment="center")
    answered = len(answers.keys() & set(order))
    progress.progress(answered / len(order), f"You have answered {answered} of {len(order)}.")
    key = session.key("audit", str(participant), str(answered))
    chooser.selectbox(
        "Person",
        order,
        order.index(participant) if participant else None,
        title,
        key,
        on_change=lambda: session.go_to("audit", st.session_state[key]),
        placeholder="Look at a person again",
        label_visibility="collapsed",
    )
    with st.container():  # always there, so that the case keeps its place on the page
        if spoilt := len(order) - answered - len(still_open):
            display.text(_SPOILT.format(spoilt), "warning")
        if not still_open:
            display.text(_FINISHED, "info")
    if participant:
        facts = ["you have seen the score, so a new verdict won't count"] * (participant in seen)
        show_case(Case(session, participant, blinded=True), "audit", order, facts, due=still_open)
        verdict_table([one for one in blinding.own(session.run) if one.participant == participant])
        display.text(_PURPOSE, "note")


def _offer_to_draw(session: ReviewSession) -> None:
    if not (waiting := len(audit_pool(session.run.participants)[0])):
        return display.text("There is no undiagnosed person to audit.", "info")
    display.text(f"{_PURPOSE} A sample can't be drawn again, or made smaller.")
    with st.form("draw", width=420):
        smallest, usual = min(SMALLEST_SAMPLE, waiting), min(DEFAULT_SIZE, waiting)
        size = st.number_input("How many charts can be reviewed?", smallest, waiting, usual)
        if st.form_submit_button("Draw the sample", type="primary"):
            with session.store.sampling:
                draw_sample(session.run, size)
            st.rerun()
