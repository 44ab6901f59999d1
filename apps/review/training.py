"""The Training page: how the prior, the scores and the losses came out."""

import streamlit as st
from adpu_review import display
from adpu_review.session import ReviewSession

from adpu.present.figures import histogram_figure, loss_figure, prior_figure, roc_figure
from adpu.runs.folder import summary_of


def show(session: ReviewSession) -> None:
    run = session.run
    panels = [
        (
            "The prior, by epoch",
            lambda: prior_figure(run.history),
            "Training needs a working guess at the share of people with the disease, called the "
            "prior, and revises it as it learns. Folds that end far apart show that the data "
            "don't settle it. It is not the cohort's prevalence.",
        ),
        (
            "Scores",
            lambda: histogram_figure(summary_of(run)),
            "The curves split the scores into a lower and an upper group. Only if the two stand "
            "clearly apart can the scores say how many people are diseased.",
        ),
        (
            "Losses",
            lambda: loss_figure(run.history),
            "What training tries to lower, on the people that it trains on. A low loss doesn't "
            "show that the network does well on others.",
        ),
        (
            "Every threshold",
            lambda: roc_figure(summary_of(run)),
            "What is found against what it costs, as the threshold falls. Guessing is diagonal.",
        ),
    ]
    for pair in (panels[:2], panels[2:]):
        for column, (title, draw, meaning) in zip(st.columns(2, gap="large"), pair, strict=True):
            with column, display.messages():
                if figure := draw():
                    st.subheader(title, anchor=False)
                    display.text(meaning, "note")
                    display.figure(figure)
