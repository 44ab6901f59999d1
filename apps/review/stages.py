"""The Stages page: the mean map of each stage, side by side."""

import streamlit as st
from adpu_review import display
from adpu_review.session import ReviewSession

from adpu.present import maps
from adpu.runs.folder import require_models, settings_of, summary_of


def choose_map(session: ReviewSession) -> maps.MapChoice:
    methods, layers = maps.METHOD_TITLES, maps.LAYER_TITLES
    usual = maps.MapChoice.for_run(session.run).layer
    return maps.MapChoice(
        st.selectbox("Map", methods, 0, methods.__getitem__, "method", persist_state="session"),
        st.selectbox(
            "Layer",
            layers,
            usual - 1,
            layers.__getitem__,
            f"layer-{usual}",
            persist_state="session",
        ),
    )


def show(session: ReviewSession) -> None:
    if not session.has_people():
        return
    require_models(session.run.path)
    grouping = "stage" if summary_of(session.run).stages else "group, since this run has no stages"
    display.text(
        f"The mean scan and map of an equally large random sample from each {grouping}. If the "
        "network follows changes in particular places, colour gathers there. Little colour means "
        "that what it follows is diffuse, or lies elsewhere in each person."
    )
    slider, choices = st.columns(2, gap="large")
    with choices, st.container(horizontal=True):
        choice = choose_map(session)
    key = session.key("means", str(choice), str(summary_of(session.run).threshold))
    with st.container():
        if key not in st.session_state:
            bar = st.progress(0.0, "Loading the models")
            st.session_state[key] = session.store.explainer(session.run).group_means(
                choice, lambda done, total: bar.progress(done / total, f"Map {done} of {total}")
            )
            bar.empty()
    if not (means := st.session_state[key]):
        fewest = maps.FEWEST_IN_A_MEAN
        display.text(f"No group has {fewest} tested people with a scan, as a mean needs.", "info")
        return
    last = list(means.values())[-1]
    index, count = last.strongest_slice, len(last.slices)
    if count > 1:
        index = slider.slider("Slice", 1, count, index + 1, key=session.key("mean slice")) - 1
    lines = [". ".join([*session.marks, str(choice), f"Slice {index + 1} of {count}"])]
    picture = maps.png(maps.groups_sheet(means, lines, index))
    st.image(picture, output_format="PNG", alt=f"Mean maps: {', '.join(means)}")
    st.download_button("Save the picture", picture, "stages.png", on_click="ignore", size="small")
    if not last.oriented and settings_of(session.run).preprocess.view != "coronal":
        display.text(
            "Pictures are matched by their place in each person's stack and are not aligned, so "
            "these means are rough.",
            "info",
        )
    elif not last.oriented:
        display.text("Pictures don't record their sides, so left and right may be swapped.", "note")
    else:
        scans, people = session.store.scans(session.run), session.run.participants.participant
        doubted = sum(map(scans.sides_in_doubt, people))
        doubt = f", but left and right may be swapped in {doubted:,} of the run's scans" * bool(
            doubted
        )
        display.text(f"The patient's left is on the left{doubt}.", "note")
    if not session.run.participants.dropna(subset="fold").held_out.all():
        display.text("The models may have trained on other scans of these people.", "warning")
    display.text(f"{maps.MAP_MEANING} {maps.MAP_LIMITS}", "note")
