"""The Compare page: the open runs side by side, and paired tests on the people that they share."""

from functools import cache
from itertools import combinations

import streamlit as st
from adpu_review import display
from adpu_review.session import ReviewSession

from adpu.evaluate.run_comparison import RunComparison, compare_runs
from adpu.evaluate.summary import Summary
from adpu.present.findings import limits
from adpu.present.format import BASES, alike, interval
from adpu.present.tables import key_figures
from adpu.runs.folder import RunFolder, has_models, settings_of, summary_of


def show(session: ReviewSession) -> None:
    runs = session.store.runs
    if len(runs) == 1:
        display.text("To compare runs, name them all: `adpu review RUN1 RUN2`", "info")
        return
    columns = [_figures(summary_of(run)) for run in runs.values()]
    titles = dict.fromkeys(title for column in columns for title in column)
    rows = [[title, *(column.get(title, "–") for column in columns)] for title in titles]
    display.table("Runs", ["With 95% intervals", *runs], rows)
    display.text("Each run's warnings are on its Overview; choose the run above.", "note")
    for (first_name, first), (second_name, second) in combinations(runs.items(), 2):
        display.text(f"{first_name} against {second_name}", "title")
        with display.messages():
            _pair(first_name, first, second_name, second)


def _figures(summary: Summary) -> dict[str, object]:
    cohort, used = summary.cohort, summary.prior.used_in_training
    return {
        "Cohort": "synthetic" if summary.synthetic else "real",
        "People": f"{cohort.participants:,} ({cohort.diagnosed:,} diagnosed)",
        "Tested": f"{cohort.tested:,}",
        "Split": summary.split,
        "Operating point": _operating_point(summary),
        "Warnings": len(limits(summary)),
        "Prior used in training": "–" if used is None else f"{used:.0%}",
        **key_figures(summary),
    }


def _operating_point(summary: Summary) -> str:
    point = summary.operating_point
    if point and point.flag_top:
        return f"the top {point.flag_top:,}"
    if point and point.recall:
        return f"a recall of {100 * point.recall:g}%"
    return "the trained run's" if summary.is_external else "from the prior"


def _pair(first_name: str, first: RunFolder, second_name: str, second: RunFolder) -> None:
    if has_models(first) and has_models(second):
        differing = sorted(settings_of(first).differences(settings_of(second)))
        if _operating_point(summary_of(first)) != _operating_point(summary_of(second)):
            differing.append("the operating point")  # `adpu flag` changes it, and no setting
        display.text(f"Settings that differ: {', '.join(differing) or 'none'}.", "note")
    if summary_of(first).exported or summary_of(second).exported:
        display.text("No paired test: one is an export, which holds nobody's score.", "info")
        return
    if summary_of(first).synthetic != summary_of(second).synthetic:
        display.text("No paired test: only one cohort is synthetic, so they share nobody.", "info")
        return
    with st.spinner("Comparing"):
        result = _compared(first, second)
    if not result:
        display.text("No paired test: they share too few tested people.", "info")
        return
    cautions = [
        f"{name} was tested on people that it may have trained on, which flatters it."
        for name, run in ((first_name, first), (second_name, second))
        if not run.participants.dropna(subset="fold").held_out.all()
    ]
    if summary_of(first).fingerprints["scans"] != summary_of(second).fingerprints["scans"]:
        cautions.append("The runs' scans differ. The test takes the same ID for the same person.")
    display.warnings(cautions)
    difference = result.aucs.advantage
    row = (
        f"{result.aucs.network.n:,}",
        interval(result.aucs.network, ".3f"),
        interval(result.aucs.rival, ".3f"),
        interval(difference, "+.3f"),
    )
    display.table("Paired test", ("People compared", first_name, second_name, "Difference"), [row])
    leader = first_name if difference.low > 0 else second_name if difference.high < 0 else ""
    finding = f"{leader} ranks these people better" if leader else "Neither is shown to be better"
    display.text(
        f"AUC, {BASES[result.basis]}{alike(result.matched_on)}. {finding}. The interval allows for "
        "which people were sampled, not for the luck of training, nor for trying many runs."
    )


@cache
def _compared(first: RunFolder, second: RunFolder) -> RunComparison | None:
    return compare_runs(first.participants, second.participants)
