"""What surrounds every page: the navigation, the choice of run and the reviewer's name."""

import logging
from functools import partial

import streamlit as st
from adpu_review import audit, cases, compare, display, overview, stages, training
from adpu_review.desk import Desk
from adpu_review.visit import Visit

PAGES = {
    "Overview": overview.show,
    "Cases": cases.show,
    "Audit": audit.show,
    "Stages": stages.show,
    "Training": training.show,
    "Compare": compare.show,
}


def show_app(desk: Desk) -> None:
    st.set_page_config("adpu review", layout="wide")
    st.html(display.STYLE)
    with st.sidebar:
        name = st.selectbox("Run", list(desk.runs), key="run")
        reviewer = st.text_input(
            "Your name", key="reviewer", max_chars=80, help="It is saved with your verdicts."
        )
        display.text("For research, not diagnosis.", "note")
    visit = Visit(desk, name, " ".join(reviewer.split()))
    pages = [
        st.Page(partial(show_page, title, visit), title=title, url_path=title.lower())
        for title in PAGES
    ]
    st.navigation(pages).run()
    desk.warm_up(visit.run)  # after the page, which would otherwise share the processor with it


def show_page(title: str, visit: Visit) -> None:
    st.header(title, anchor=False)
    if visit.run.summary.get("synthetic"):
        display.text("This cohort is synthetic. It holds no real person.", "note")
    try:
        with display.messages():
            PAGES[title](visit)
    except Exception:
        logging.getLogger(__name__).exception("The %s page failed.", title)
        display.text(
            "This page can't be shown. A file in the run folder may have been edited or "
            "damaged. The terminal that runs `adpu review` has the details.",
            "error",
        )
