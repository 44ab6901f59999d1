"""The Training page: how the prior, the scores and the losses came out."""

import numpy as np
import pandas as pd
import streamlit as st
from adpu_review import display
from adpu_review.session import ReviewSession

from adpu.evaluate.summary import Summary
from adpu.present import figures
from adpu.runs.folder import require_models, settings_of, summary_of
from adpu.score.scale import to_score

_ALL = "All folds"


def show(session: ReviewSession) -> None:
    summary = summary_of(session.run)
    with display.messages():
        require_models(session.run.path)
        _by_epoch(session, summary)
    scores, thresholds = st.columns(2, gap="large")
    with scores:
        st.subheader("Scores, in all folds", anchor=False)
        display.text(
            "The curves split the scores into a lower and an upper group. Only if the two stand "
            "clearly apart can the scores say how many people are diseased.",
            "note",
        )
        counts = summary.histogram
        edges = to_score(np.array(counts.standard_score_edges))
        values = {"score_from": edges[:-1], "score_to": edges[1:]}
        table = pd.DataFrame(values | counts.model_dump(include={"undiagnosed", "diagnosed"}))
        display.figure("scores", figures.histogram_figure(summary), session.marks, table)
    if summary.roc:
        with thresholds:
            st.subheader("Every threshold, in all folds", anchor=False)
            meaning = "What is found against what it costs. Guessing is diagonal."
            display.text(meaning, "note")
            table = pd.DataFrame(summary.roc.model_dump(exclude={"basis"}))
            display.figure("roc", figures.roc_figure(summary), session.marks, table)


def _by_epoch(session: ReviewSession, summary: Summary) -> None:
    history, settings = session.run.history, settings_of(session.run)
    folds = {f"Fold {fold}": rows for fold, rows in history.groupby("fold")}
    if len(folds) > 1:
        chosen = st.radio("Fold", [_ALL, *folds], horizontal=True, label_visibility="collapsed")
        history = folds.get(chosen, history)
    prior, losses = st.columns(2, gap="large")
    with prior:
        st.subheader("The prior, by epoch", anchor=False)
        display.text(
            "Training needs a working guess at the share of people with the disease, called the "
            "prior, and revises it after the warm-up, until it is held fixed. Folds that end far "
            "apart show that the data don't settle it. It is not the cohort's prevalence."
            if summary.prior.given is None
            else f"The prevalence was given as {summary.prior.given:.0%}, so the prior was set "
            "from that and never revised.",
            "note",
        )
        table = history[["fold", "epoch", "prior", "prior_failure"]]
        display.figure("prior", figures.prior_figure(history, settings), session.marks, table)
    with losses:
        st.subheader("Losses", anchor=False)
        display.text(
            "What training tries to lower, on the people that it trains on. A low loss doesn't "
            "show that the network does well on others. Choose a fold to see its terms.",
            "note",
        )
        table = history[["fold", "epoch", *figures.LOSS_TITLES]]
        display.figure("losses", figures.loss_figure(history, settings), session.marks, table)
