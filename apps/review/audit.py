"""The Audit page: the sample's cases, blinded."""

import streamlit as st
from adpu_review import display
from adpu_review.case import Case, neighbours, show_case, verdict_table
from adpu_review.session import ReviewSession

from adpu.evaluate.audit_design import SMALLEST_SAMPLE
from adpu.runs.verdicts import load_design
from adpu.workflows.audit import DEFAULT_SIZE

_PURPOSE = (
    "The audit is a random sample of the undiagnosed, in random order, without scores, maps, "
    "measures or stages. Decide from each person's chart and scan whether they have the disease. "
    "The Overview turns the answers into a prevalence, and into a check on who was flagged."
)


def show(session: ReviewSession) -> None:
    if not session.may_see_people():
        return
    if (design := load_design(session.run.path)) is None:
        _offer_to_draw(session)
        return
    order, blinding = list(design.order), session.blinding
    answers, seen = blinding.answers(session.run), blinding.seen()
    still_open = [name for name in order if name not in answers and name not in seen]
    participant = session.place("audit") or next(iter(still_open), None)

    def title(name: str) -> str:
        state = answers.get(name, "score seen" if name in seen else "to do")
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
            display.text(
                f"You have been shown the scores of {spoilt} people in this sample, so only "
                "another reviewer's verdicts on them can count. Leaving them out would bias the "
                "estimates.",
                "warning",
            )
        if not still_open:
            display.text(
                "You have finished the audit. If there is a second reviewer, settle disagreements "
                "on the Agreement page before you open the worklist. The results are on the "
                "Overview.",
                "info",
            )
    if participant is None:
        return
    place = order.index(participant)
    onward = (name for name in order[place + 1 :] + order[:place] if name in still_open)
    moves = neighbours(order, participant) | {"saved": next(onward, None)}
    spoiled = "you have seen the score, so a new verdict won't count" if participant in seen else ""
    show_case(Case(session, participant, blinded=True), "audit", moves, spoiled)
    verdict_table([one for one in blinding.own(session.run) if one.participant == participant])
    display.text(_PURPOSE, "note")


def _offer_to_draw(session: ReviewSession) -> None:
    display.text(_PURPOSE)
    waiting = int(session.run.participants.review_rank.notna().sum())
    if not waiting:
        display.text("Everyone is diagnosed or confirmed healthy, so there is no audit.", "info")
        return
    with st.form("draw", width=420):
        smallest, usual = min(SMALLEST_SAMPLE, waiting), min(DEFAULT_SIZE, waiting)
        size = st.number_input("How many charts can be reviewed?", smallest, waiting, usual)
        display.text("A sample can't be drawn again, or made smaller.", "note")
        if st.form_submit_button("Draw the sample", type="primary"):
            session.store.draw_audit(session.run, size)
            st.rerun()
