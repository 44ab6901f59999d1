"""One person's scan, and the form for a verdict on them."""

import streamlit as st
from adpu_review import display
from adpu_review.session import ReviewSession

from adpu.errors import UserError
from adpu.present import maps
from adpu.present.maps import MapChoice, ScanMap
from adpu.runs.verdicts import VERDICTS, Verdict, record_verdicts

_HEIGHT = 448
_LONGEST_NOTE = 2000


def choose_map() -> MapChoice:
    """The choice outlives the widgets, which Streamlit forgets when their page is left."""
    last = st.session_state.get("map", MapChoice())
    methods, layers = list(maps.METHOD_TITLES), list(maps.LAYER_TITLES)
    method = st.selectbox(
        "Method", methods, methods.index(last.method), maps.METHOD_TITLES.__getitem__, key="method"
    )
    layer = st.selectbox(
        "Layer", layers, layers.index(last.layer), maps.LAYER_TITLES.__getitem__, "layer"
    )
    st.session_state["map"] = MapChoice(method, layer)
    return MapChoice(method, layer)


def choose_slice(count: int, start: int, key: str) -> int:
    return st.slider("Slice", 1, count, start + 1, key=key) - 1 if count > 1 else 0


@st.fragment
def show_scan(session: ReviewSession, participant: str, with_map: bool) -> None:
    picture, controls = st.columns((3, 2))
    with picture, display.messages():
        with st.spinner("Loading the scan"):
            stack = session.store.scans(session.run).stack(participant)
        scan = ScanMap(stack.slices, None, stack.to_source is not None)
        sliders, opacity = controls.container(), 0.0
        if with_map:
            with controls:
                opacity = st.slider("Opacity", 0.0, 1.0, maps.DEFAULT_OPACITY, 0.05, key="opacity")
                choice = choose_map()
            with display.messages(), st.spinner("Making the map. The first takes longer."):
                scan = session.store.explainer(session.run).map_of(participant, choice)
        with sliders:
            key = session.key("slice", participant, str(with_map))
            index = choose_slice(len(scan.slices), scan.strongest_slice, key)
        image = maps.overlay(scan, index, opacity, _HEIGHT)
        st.image(maps.png(image), output_format="PNG")
        if scan.heat is not None:
            st.image(maps.png(maps.colour_bar(image.width, opacity)), output_format="PNG")
        with controls:
            sides = (
                "The patient's left is on the left, unlike on most radiology viewers."
                if scan.oriented
                else "Pictures don't record which side is left."
            )
            display.text(
                f"The scan as the network saw it, not at diagnostic quality. {sides}", "note"
            )


@st.fragment
def verdict_form(session: ReviewSession, participant: str, blinded: bool) -> None:
    """As a fragment it keeps its person, even if the list has changed since it was drawn."""
    key = session.key("verdict", participant)
    with st.form(key):
        verdict = st.radio(
            "Your verdict", VERDICTS, None, str.capitalize, f"{key}-word", horizontal=True
        )
        note = st.text_area(
            "Note",
            height=68,
            max_chars=_LONGEST_NOTE,
            key=f"{key}-note",
            placeholder="Optional. Leave out names and dates of birth.",
        )
        if not st.form_submit_button("Save verdict", type="primary"):
            return
        if verdict is None:
            display.text("Choose a verdict first.", "error")
            return
        blinded = blinded and participant not in session.store.seen_by(session.reviewer)
        try:
            given = Verdict(participant, verdict, session.reviewer, blinded, note.strip())
            [stored] = record_verdicts(session.run.path, [given])
        except UserError as error:
            display.text(f"Not saved. {error}", "error")
            return
    st.session_state["saved"] = stored
    st.rerun()


def confirm_saving() -> None:
    with st.container():  # always there, so that what follows keeps its place
        if saved := st.session_state.pop("saved", None):
            blinded = "blinded" if saved.blinded else "unblinded"
            display.text(f"Saved: {saved.participant} is {saved.verdict} ({blinded}).", "info")


def verdict_table(given: list[Verdict]) -> None:
    if given:
        rows = [
            (
                one.verdict,
                one.reviewer,
                one.recorded[:16].replace("T", " "),
                "yes" if one.blinded else "no",
                one.note,
            )
            for one in reversed(given)
        ]
        display.table("Verdicts", ("Verdict", "By", "When (UTC)", "Blinded", "Note"), rows)
