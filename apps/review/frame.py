"""What surrounds every page: the navigation, the choice of run and the reviewer's name."""

import logging
from functools import partial

import streamlit as st
from adpu_review import agreement, audit, cases, compare, display, overview, stages, training
from adpu_review.session import ReviewSession
from adpu_review.store import RunStore

PAGES = {
    "Overview": overview.show,
    "Cases": cases.show,
    "Audit": audit.show,
    "Agreement": agreement.show,
    "Stages": stages.show,
    "Training": training.show,
    "Compare": compare.show,
}


def show_app(store: RunStore, user_header: str | None) -> None:
    st.set_page_config("adpu review", layout="wide")
    st.html(display.BROWSER / "app.css")
    heading, runs, names = st.columns((3, 1, 1), vertical_alignment="center")
    name = runs.selectbox(
        "Run", list(store.runs), key="run", bind="query-params", label_visibility="collapsed"
    )
    with names:
        reviewer = _reviewer(user_header)
    session = ReviewSession(store, name, " ".join(reviewer.split()))
    pages = [
        st.Page(partial(show_page, title, session), title=title, url_path=title.lower())
        for title in PAGES
    ]
    page = st.navigation(pages, position="top")
    with heading, st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(page.title, anchor=False, width="content")
        synthetic = f" The cohort of {name} is synthetic." * session.summary.synthetic
        display.text(f"For research, not diagnosis.{synthetic}", "note")
    page.run()


def _reviewer(user_header: str | None) -> str:
    if user_header:
        name = st.context.headers[user_header].encode("latin-1").decode(errors="replace")
        display.text(f"Logged in as {name}")
        return name

    def settle(name: str | None = None) -> None:
        st.session_state.named = True
        st.session_state.reviewer = st.session_state.reviewer or name or ""

    name = st.text_input(
        "Your name",
        max_chars=80,
        key="reviewer",
        on_change=settle,
        placeholder="Your name",
        label_visibility="collapsed",
    )
    st.components.v2.component("name", js=(display.BROWSER / "name.js").read_text())(
        key="kept",
        data={"name": name, "named": "named" in st.session_state},
        on_found_change=lambda: settle(st.session_state.kept.found),
    )
    return name


def show_page(title: str, session: ReviewSession) -> None:
    try:
        with display.messages():
            session.store.refresh()
            PAGES[title](session)
    except Exception:
        logging.getLogger(__name__).exception("The %s page failed.", title)
        display.text(
            "This page can't be shown. A file in the run folder may have been edited or "
            "damaged. The terminal that runs `adpu review` has the details.",
            "error",
        )
