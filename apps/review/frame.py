"""What surrounds every page: the navigation, the choice of run and the reviewer's name."""

import logging
from functools import partial

import streamlit as st
from adpu_review import audit, cases, compare, display, overview, stages, training
from adpu_review.session import ReviewSession
from adpu_review.store import RunStore

from adpu.runs.folder import summary_of

PAGES = {
    "Overview": overview.show,
    "Cases": cases.show,
    "Audit": audit.show,
    "Stages": stages.show,
    "Training": training.show,
    "Compare": compare.show,
}


def show_app(store: RunStore) -> None:
    st.set_page_config("adpu review", layout="wide")
    st.html(display.STYLE)
    with st.sidebar:
        name = st.selectbox("Run", list(store.runs), key="run")
        reviewer = st.text_input(
            "Your name", key="reviewer", max_chars=80, help="It is saved with your verdicts."
        )
        display.text("For research, not diagnosis.", "note")
    session = ReviewSession(store, name, " ".join(reviewer.split()))
    pages = [
        st.Page(partial(show_page, title, session), title=title, url_path=title.lower())
        for title in PAGES
    ]
    st.navigation(pages).run()
    store.warm_up(session.run)  # after the page, which would otherwise share the processor with it


def show_page(title: str, session: ReviewSession) -> None:
    st.header(title, anchor=False)
    if summary_of(session.run).synthetic:
        display.text("This cohort is synthetic. It holds no real person.", "note")
    try:
        with display.messages():
            PAGES[title](session)
    except Exception:
        logging.getLogger(__name__).exception("The %s page failed.", title)
        display.text(
            "This page can't be shown. A file in the run folder may have been edited or "
            "damaged. The terminal that runs `adpu review` has the details.",
            "error",
        )
