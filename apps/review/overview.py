"""The Overview page: the warnings, who is flagged, and how common the disease may be."""

from typing import Any

import streamlit as st
from adpu_review import display
from adpu_review.display import interval
from adpu_review.session import ReviewSession

from adpu.evaluate.participants import tested
from adpu.evaluate.results import rates_at
from adpu.evaluate.scale import threshold_for
from adpu.present.figures import stage_figure
from adpu.runs.verdicts import audit_results

SHARES = {
    "recall_on_diagnosed": "Diagnosed people flagged",
    "share_of_undiagnosed_flagged": "Undiagnosed people flagged",
    "recall_on_hidden": "People with a hidden diagnosis flagged",
}
_AUDIT_FIGURES = {
    "prevalence": ("Prevalence, the diagnosed included", ".0%"),
    "undiagnosed_cases": ("Cases among the undiagnosed", ".0f"),
    "sensitivity": ("Undiagnosed cases that are flagged", ".0%"),
    "positive_predictive_value": ("Flagged undiagnosed people who are diseased", ".0%"),
}


def show(session: ReviewSession) -> None:
    summary = session.run.summary
    display.warnings(summary["warnings"])
    cohort = summary["cohort"]
    display.text(
        f"The network learned from {cohort['diagnosed']:,} people with a diagnosis and "
        f"{cohort['undiagnosed']:,} without, some of whom may have the disease too. "
        f"{summary['score_meaning']}"
    )
    st.subheader("Detection per stage" if summary["stages"] else "Who is flagged", anchor=False)
    _detection(session)
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("Prevalence, from the scores", anchor=False)
        _prevalence(summary["prior"])
    with right, display.messages():
        st.subheader("Prevalence, from the audit", anchor=False)
        _audit(summary.get("audit") or audit_results(session.run.path))


def aucs(summary: dict[str, Any]) -> dict[str, Any]:
    return {
        "AUC, diseased against healthy": summary["metrics"].get("auc"),
        "AUC among the undiagnosed alone": summary["metrics_among_undiagnosed"].get("auc"),
        "AUC, diagnosed against undiagnosed": summary["without_reference"][
            "auc_against_unlabelled"
        ],
    }


def _detection(session: ReviewSession) -> None:
    summary = session.run.summary
    rates = summary["without_reference"] | {"stages": summary["stages"]}
    if not summary.get("exported"):
        with display.messages():
            if (threshold := _explored_threshold(session)) is not None:
                rates = rates_at(tested(session.run.participants), threshold)
                display.text(
                    f"Exploratory: these rates are at a threshold of {threshold:.3f}, chosen with "
                    "the results in view, so don't report them. The rivals keep their own.",
                    "warning",
                )
    chart, numbers = st.columns(2, gap="large") if rates["stages"] else (st.container(),) * 2
    with chart:
        display.figure(stage_figure(summary | {"stages": rates["stages"]}))
    with numbers:
        _stage_table(rates["stages"], summary["rivals"].get("unlabelled_as_healthy"))
    with chart:
        rows = [(t, rates[k]["n"], interval(rates[k])) for k, t in SHARES.items() if rates[k]]
        rows += [(t, one["n"], interval(one, ".2f")) for t, one in aucs(summary).items() if one]
        display.table("Overall", ("Overall", "n", "Estimate (95% interval)"), rows)
        display.text(
            "An AUC is the chance that someone from the first group outscores someone from the "
            "second: 0.5 is guessing. It doesn't depend on the threshold.",
            "note",
        )


def _explored_threshold(session: ReviewSession) -> float | None:
    """None until a slider is moved."""
    summary, state = session.run.summary, st.session_state
    people = tested(session.run.participants)
    choice, slider, reset = st.columns((2, 4, 1.4), gap="large", vertical_alignment="center")
    controls = ["Threshold"] if people.diagnosed.all() else ["Threshold", "Assumed prevalence"]
    control = choice.radio("Explore another", controls, horizontal=True)
    key = f"{control}-{session.run_name}-{state.get('resets', 0)}"
    if control == "Threshold":
        start = round(100 * summary["threshold"]) / 100
        value = slider.slider("Flag scores from", 0.0, 1.0, start, 0.01, key=key)
        threshold = value
    else:
        lowest = min(99, round(100 * people.diagnosed.mean()))
        start = max(lowest, round(100 * summary["prior"]["used_in_training"]))
        value = slider.slider(
            "Share with the disease, the diagnosed included", lowest, 100, start, 1, "%d%%", key
        )
        threshold = threshold_for(value / 100, people.score.to_numpy(), people.diagnosed.to_numpy())
    moved = abs(value - start) > 1e-9
    reset.button(
        "Reset",
        disabled=not moved,
        on_click=lambda: state.update(resets=state.get("resets", 0) + 1),
    )
    return threshold if moved else None


def _stage_table(stages: dict[str, Any], rival: dict[str, Any] | None) -> None:
    if not stages:
        display.text(
            "This run has no stages, so nobody is known to be healthy and false alarms can't be "
            "counted. A flagged undiagnosed person may be a missed case or a false alarm; the "
            "Audit page finds out how many are which.",
            "info",
        )
        return
    header = ["Stage", "Flagged", "adpu (95% interval)"]
    rows = [
        [display.stage_title(name, one), f"{one['detected']} of {one['n']}", interval(one)]
        + ([interval(rival["stages"][name])] if rival else [])
        for name, one in stages.items()
    ]
    display.table("Stages", header + (["Unlabelled means healthy"] if rival else []), rows)
    if rival:
        display.text(
            "“Unlabelled means healthy” is the same network, trained as if everyone without a "
            "diagnosis were healthy. Flagging more people raises every rate, so read each "
            "detection rate beside its false alarm rate.",
            "note",
        )


def _prevalence(prior: dict[str, Any]) -> None:
    def span(figure: dict[str, Any], style: str) -> str:
        if prior["identified"]:
            return interval(figure | {"value": figure["estimate"]}, style)
        return f"anywhere from {figure['low']:{style}} to {figure['high']:{style}}"

    rows = [
        ("Prevalence, the diagnosed included", span(prior, ".0%")),
        ("Cases among the undiagnosed", span(prior["undiagnosed_cases"], ".0f")),
    ]
    if prior["given"] is not None:
        rows.append(("Prevalence given for training", f"{prior['given']:.0%}"))
    display.table("Prevalence", ("", "Estimate" if prior["identified"] else "Not identified"), rows)
    display.text(prior["assumption"], "note")


def _audit(audit: dict[str, Any] | None) -> None:
    if audit is None:
        display.text(
            "No audit yet. Reviewing a random sample of charts on the Audit page gives a "
            "prevalence that needs no assumption about who gets diagnosed."
        )
        return
    rows = [
        (title, interval(audit["estimates"][name], style))
        for name, (title, style) in _AUDIT_FIGURES.items()
        if name in audit["estimates"]
    ]
    note = f"{audit['decided']} of {audit['sampled']} decided blind, {audit['unsure']} unsure."
    if not rows:
        note += " Estimates appear once each band of scores has an answer."
    else:
        display.table("Audit", ("", "Estimate (95% interval)"), rows)
        if audit["decided"] < audit["sampled"]:
            note += " These assume that the charts not yet decided are like the decided ones."
    display.text(note, "note")
