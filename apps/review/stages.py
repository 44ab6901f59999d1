"""The Stages page: the mean map of each stage, side by side, above its measures."""

from typing import Any

import streamlit as st
from adpu_review import display
from adpu_review.session import ReviewSession

from adpu.present import maps
from adpu.runs.folder import require_models


def choose_map(session: ReviewSession) -> maps.MapChoice:
    def choose(label: str, titles: dict, usual: Any) -> Any:
        key, index = f"{label} {usual}", list(titles).index(usual)
        return st.selectbox(label, titles, index, titles.__getitem__, key, persist_state="session")

    usual = maps.MapChoice.for_run(session.run)
    method = choose("Map", maps.METHOD_TITLES, usual.method)
    deepest = maps.MapChoice.for_run(session.run, layer=4).layer
    layers = {number: title for number, title in maps.LAYER_TITLES.items() if number <= deepest}
    return maps.MapChoice(method, choose("Layer", layers, usual.layer))


def show(session: ReviewSession) -> None:
    if not session.may_see_people(needs_name=False):
        return
    require_models(session.run.path)
    summary = session.summary
    grouping = "stage" if summary.stages else "group, since this run has no stages"
    display.text(f"The mean scan and map of each {grouping}. {maps.MAP_MEANING}")
    slider, choices = st.columns(2, gap="large")
    with choices, st.container(horizontal=True):
        choice = choose_map(session)
    key, bar = session.key("means", str(choice), str(summary.threshold)), st.empty()
    if key not in st.session_state:
        bar.progress(0.0, "Loading the models")
        st.session_state[key] = session.store.explainer(session.run).group_means(
            choice, lambda done, total: bar.progress(done / total, f"Map {done} of {total}")
        )
        bar.empty()
    if not (means := st.session_state[key]).maps:
        display.text(
            f"No group has {maps.FEWEST_IN_A_MEAN} tested people, as a mean needs.", "info"
        )
        return
    index, count = means.strongest_slice, len(next(iter(means.maps.values())).slices)
    if count > 1:
        index = slider.slider("Slice", 1, count, index + 1, key=session.key("mean slice")) - 1
    with display.drawing:
        picture = maps.groups_sheet(means, ". ".join([*session.marks, str(choice)]), index)
    st.image(
        picture, output_format="PNG", alt=" ".join([f"{', '.join(means.maps)}.", *means.notes])
    )
    st.download_button("Save the picture", picture, "stages.png", on_click="ignore", size="small")
    if not session.run.participants.dropna(subset="fold").held_out.all():
        display.text("The models may have trained on other scans of these people.", "warning")
