"""The Audit page. Nothing here may show a score, a map, a stage or another reviewer's verdict."""

import streamlit as st
from adpu_review import display, viewer
from adpu_review.session import ReviewSession
from adpu_review.store import own

from adpu.evaluate.audit_design import SMALLEST_SAMPLE
from adpu.runs.verdicts import load_design
from adpu.workflows.audit import DEFAULT_SIZE


def show(session: ReviewSession) -> None:
    if not session.may_see_people():
        return
    display.text(
        "The audit is a random sample of the undiagnosed, in random order, without scores, maps "
        "or stages. Decide from each person's chart whether they have the disease. The Overview "
        "turns the answers into a prevalence, and into a check on who was flagged."
    )
    design = load_design(session.run.path)
    if design is None:
        _offer_to_draw(session)
        return
    mine, seen = own(session.run, session.reviewer), session.store.seen_by(session.reviewer)
    answers = {one.participant: one.verdict for one in mine if one.blinded}
    still_open = [name for name in design.order if name not in answers and name not in seen]
    answered = len(answers.keys() & set(design.order))
    st.progress(
        answered / len(design.order), f"You have answered {answered} of {len(design.order)}."
    )
    if spoilt := len(design.order) - answered - len(still_open):
        display.text(
            f"You have been shown the scores of {spoilt} people in this sample, so only another "
            "reviewer's verdicts on them can count. Leaving them out would bias the estimates.",
            "warning",
        )
    viewer.confirm_saving()

    def title(name: str) -> str:
        state = answers.get(name, "score seen" if name in seen else "to do")
        return f"{design.order.index(name) + 1}. {name} ({state})"

    scan, form = st.columns((6, 5), gap="large")
    with form:
        # The key changes with each verdict, which moves the list on to the next person.
        start = design.order.index(still_open[0]) if still_open else 0
        key = session.key("audit", str(len(mine)))
        participant = st.selectbox("Person", design.order, start, title, key)
        if participant in seen:
            display.text(
                "You have been shown this person's score, so a verdict from you is now unblinded "
                "and won't count in the audit.",
                "warning",
            )
        viewer.verdict_form(session, participant, blinded=True)
        viewer.verdict_table([one for one in mine if one.participant == participant])
    with scan:
        display.text(participant, "title")
        viewer.show_scan(session, participant, with_map=False)


def _offer_to_draw(session: ReviewSession) -> None:
    waiting = int(session.run.participants.review_rank.notna().sum())
    if not waiting:
        display.text("Everyone is diagnosed or confirmed healthy, so there is no audit.", "info")
        return
    with st.form("draw", width=420):
        smallest, usual = min(SMALLEST_SAMPLE, waiting), min(DEFAULT_SIZE, waiting)
        size = st.number_input("How many charts can be reviewed?", smallest, waiting, usual)
        display.text("A run's sample is drawn once, and can't be changed afterwards.", "note")
        if st.form_submit_button("Draw the sample", type="primary"):
            session.store.draw_audit(session.run, size)
            st.rerun()
