"""The Training page: how the prior, the losses and the scores came out."""

import streamlit as st
from adpu_review import display
from adpu_review.session import ReviewSession

from adpu.present import figures
from adpu.runs.folder import require_models, settings_of

_ALL = "All folds"
_PRIOR = (
    "The prior is training's working guess at the share with the disease, and not the cohort's "
    "prevalence. Folds that end far apart show that the data don't settle it."
)
_GIVEN = "The prevalence was given, so the prior was set from that and never revised."
_LOSSES = "A low loss doesn't show that the network does well on others. One fold shows its terms."


def show(session: ReviewSession) -> None:
    summary = session.summary
    display.bullets(summary.plan)
    with display.messages():
        require_models(session.run.path)
        history, settings = session.run.history, settings_of(session.run)
        folds = {f"Fold {fold}": rows for fold, rows in history.groupby("fold")}
        chosen = st.radio("Fold", [_ALL, *folds], horizontal=True, label_visibility="collapsed")
        history = folds.get(chosen, history)
        prior, losses = st.columns(2, gap="large")
        with prior:
            display.figure("prior", figures.prior_figure(history, settings), session.marks)
            display.text(_PRIOR if summary.prior.given is None else _GIVEN, "note")
        with losses:
            display.figure("losses", figures.loss_figure(history, settings), session.marks)
            display.text(_LOSSES, "note")
    display.text("Scores and thresholds, in all folds", "title")
    scores, thresholds = st.columns(2, gap="large")
    with scores:
        display.figure("scores", figures.histogram_figure(summary), session.marks)
    with thresholds:
        display.figure("roc", figures.roc_figure(summary), session.marks)
