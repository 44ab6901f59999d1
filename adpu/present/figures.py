"""The figures of the report and the app, drawn from a run's aggregates alone."""

import io
from collections.abc import Callable, Sequence
from itertools import cycle
from textwrap import fill

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from adpu.evaluate.estimates import Calibration, CasesFound, Detection, Rival
from adpu.evaluate.summary import Performance, Summary
from adpu.learn.settings import CrossFitSettings
from adpu.present.format import RIVAL_TITLES
from adpu.present.tables import equal_cost, leading_detection
from adpu.score.scale import to_score, to_standard

# The Okabe-Ito colours, with a line style each so that a grey print still reads.
_METHODS = {
    "adpu": ("#0072B2", "-"),
    "unlabelled_as_healthy": ("#E69F00", "--"),
    "tissue_volume": ("#7F7F7F", ":"),
    "medial_temporal": ("#009E73", "-."),
    "age": ("#CC79A7", (0, (5, 1, 1, 1, 1, 1))),
}
_HATCHES = {
    "unlabelled_as_healthy": "//",
    "tissue_volume": "..",
    "medial_temporal": "xx",
    "age": "--",
}
_FOLD_STYLES = ("o-", "s--", "^-.", "D:", "v-", "P--", "*-.", "<:", ">-", "X--")
LOSS_TITLES = {
    "loss": "Total",
    "pu_risk": "PU risk",
    "consistency": "Consistency",
    "sharpening": "Sharpening",
}
_GROUPS = {
    "healthy": ("#009E73", "o-"),
    "undiagnosed": ("#0072B2", "o-"),
    "undiagnosed cases": ("#0072B2", "s-"),
    "no stage": ("#7F7F7F", "x-"),
    "diagnosed": ("#D55E00", "^-"),
}


def stage_figure(summary: Performance) -> Figure | None:
    """Detection by each method at the same cost. Rivals that lack some people are left out."""
    found = {name: leading_detection(rival) for name, rival in summary.rivals.items()}
    found = {name: (whom, one) for name, (whom, one) in found.items() if one.network}
    if not found:
        return None
    fullest = max(found, key=lambda name: _size(summary.rivals[name]))
    whom, first = found[fullest]
    stages = list(first.stages) if len(first.stages) > 1 else []

    def groups(name: str) -> list[Detection]:
        return [found[name][1], *(found[name][1].stages[stage] for stage in stages)]

    methods = {"adpu": [one.network for one in groups(fullest)]} | {
        name: [one.rival for one in groups(name)]
        for name in found
        if _size(summary.rivals[name]) == _size(summary.rivals[fullest])
    }
    figure, axes = _figure(width=max(6.4, 1.5 * len(stages)), height=4)
    width = min(0.8 / len(methods), 0.2)
    for place, (method, rates) in enumerate(methods.items()):
        title, colour = RIVAL_TITLES.get(method, method), _METHODS[method][0]
        rate, low, high = np.array([(one.value, one.low, one.high) for one in rates if one]).T
        centres = np.arange(len(rates)) + width * (place - (len(methods) - 1) / 2)
        hatch = _HATCHES.get(method)
        axes.bar(centres, rate, width * 0.92, color=colour, label=title, hatch=hatch, ec="white")
        axes.errorbar(centres, rate, [rate - low, high - rate], fmt="none", color="0.15", lw=1)
    names = zip([whom, *stages], groups(fullest), strict=True)
    labels = [f"{fill(name, 16, break_long_words=False)}\nn = {one.n}" for name, one in names]
    axes.set_xticks(range(len(labels)), labels, parse_math=False, fontsize=9)
    axes.set(ylabel="Found, with 95% interval", ylim=(0, 1.02), xlim=(-0.6, len(labels) - 0.4))
    axes.set_title(f"Every method with {equal_cost(summary.rivals[fullest])}", fontsize=11)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return figure


def _size(rival: Rival) -> int:
    return rival.auc.n if rival.auc else 0


def worklist_figure(by_stage: CasesFound | None, by_audit: CasesFound | None) -> Figure | None:
    if not (found := by_audit or by_stage):
        return None
    figure, axes = _figure()
    source = "estimated from the audit" if by_audit else "by stage"
    axes.plot(found.charts, found.cases, color="#0072B2", label="Highest score first")
    axes.plot([0, found.charts[-1]], [0, found.cases[-1]], "--", color="0.5", label="Random order")
    if found.flagged:
        axes.axvline(found.flagged, color="0.1", ls=":", lw=1, label="Number flagged")
    axes.set(xlabel="Undiagnosed people's charts reviewed", ylabel=f"Cases found, {source}")
    axes.set(xlim=(0, found.charts[-1]), ylim=(0, None))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="lower right", frameon=False, fontsize=9)
    return figure


def age_figure(summary: Summary) -> Figure | None:
    if not (trend := summary.age_trend) or not trend.bands:
        return None
    figure, axes = _figure()
    axes.axvspan(trend.youngest, trend.oldest, color="0.94", label="Ages of the diagnosed")
    for place, (group, bands) in enumerate(trend.bands.items()):
        start, mean, sd = np.array([(one.start, one.mean, one.sd) for one in bands]).T
        ages = start + trend.band_years * (0.5 + 0.12 * (place - (len(trend.bands) - 1) / 2))
        colour, marker = _GROUPS[group]
        axes.errorbar(ages, mean, sd, fmt=marker, color=colour, lw=1, label=group.capitalize())
    _score_axis(axes.yaxis, axes.axhline, summary.threshold)
    axes.set(xlabel="Age", ylabel="Score (logit scale)")
    figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return figure


def reliability_figure(curve: Calibration | None) -> Figure | None:
    if not curve:
        return None
    points = [
        (b.predicted, b.observed.value, b.observed.low, b.observed.high) for b in curve.reliability
    ]
    predicted, seen, low, high = np.array(points).T
    figure, axes = _figure(width=4.8, height=4.4)
    axes.plot([0, 1], [0, 1], color="0.7", lw=1)
    axes.errorbar(predicted, seen, [seen - low, high - seen], fmt="o", color="#0072B2", lw=1)
    outcome = "diagnosed" if curve.checked_against == "diagnosed" else "diseased"
    axes.set(xlabel=f"Predicted share {outcome}", ylabel="Observed, with 95% interval")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return figure


def roc_figure(summary: Performance) -> Figure | None:
    if not summary.roc:
        return None
    curves = {"adpu": summary.roc} | {n: one.roc for n, one in summary.rivals.items()}
    figure, axes = _figure(width=4.8, height=4.4)
    axes.plot([0, 1], [0, 1], color="0.85", lw=1)
    for method, curve in curves.items():
        title, (colour, style) = RIVAL_TITLES.get(method, method), _METHODS[method]
        points = [0, *curve.false_alarm_rate], [0, *curve.detected]
        axes.step(*points, ls=style, where="post", color=colour, label=title)
    by_stage = summary.roc.basis == "stage"
    axes.set_xlabel("False alarm rate" if by_stage else "Share of the undiagnosed flagged")
    axes.set_ylabel("Sensitivity" if by_stage else "Recall on held-out diagnosed")
    axes.set(xlim=(-0.01, 1), ylim=(0, 1.01), aspect="equal")
    axes.legend(loc="lower right", frameon=False, fontsize=9)
    return figure


def histogram_figure(summary: Summary) -> Figure | None:
    counts = summary.histogram
    edges = np.array(counts.standard_score_edges)
    figure, axes = _figure()
    axes.stairs(counts.undiagnosed, edges, fill=True, color="0.8", label="Undiagnosed")
    axes.stairs(counts.diagnosed, edges, color="#D55E00", lw=1.8, label="Diagnosed")
    if fitted := summary.prior.mixture:
        grid = np.linspace(edges[0], edges[-1], 200)
        people_per_density = sum(counts.undiagnosed) * (edges[1] - edges[0])
        lower, upper = np.exp(fitted.log_densities(grid)) * people_per_density
        axes.plot(grid, lower, ":", color="#009E73", label="Mixture: lower part")
        axes.plot(grid, upper, "-.", color="#0072B2", label="Mixture: upper part")
    _score_axis(axes.xaxis, axes.axvline, summary.threshold)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Score (logit scale)", ylabel="People")
    figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return figure


def prior_figure(history: pd.DataFrame, settings: CrossFitSettings) -> Figure | None:
    if history.empty:
        return None
    figure, axes = _figure(height=3.2)
    _mark_phases(axes, settings)
    _by_fold(axes, history, "prior")
    failed = history[history.prior_failure != ""]
    if len(failed):
        axes.plot(failed.epoch, failed.prior, "kx", label="Estimate failed;\nlast valid prior kept")
    axes.set(xlabel="Epoch", ylabel="Prior used in training", ylim=(0, 1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return figure


def loss_figure(history: pd.DataFrame, settings: CrossFitSettings) -> Figure | None:
    if history.empty:
        return None
    figure, axes = _figure(height=3.2)
    _mark_phases(axes, settings)
    if history.fold.nunique() > 1:  # folds can differ severalfold, which a mean would hide
        _by_fold(axes, history, "loss")
        axes.set(xlabel="Epoch", ylabel="Total loss")
    else:
        for (column, title), style in zip(LOSS_TITLES.items(), _FOLD_STYLES, strict=False):
            axes.plot(history.epoch, history[column], style, markersize=4, label=title)
        axes.set(xlabel="Epoch", ylabel=f"Loss in fold {history.fold.iloc[0]}")
    axes.grid(axis="y", color="0.9")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return figure


def marked(figure: Figure, marks: Sequence[str]) -> Figure:
    """Write the marks into the figure, so that they stay when it is enlarged or saved."""
    if marks:
        figure.suptitle(
            ". ".join(marks), x=0.01, ha="left", color="#B00020", weight="bold", size=11
        )
    return figure


def marks_of(summary: Summary) -> list[str]:
    """What every figure of this run must say."""
    return ["Synthetic data"] if summary.synthetic else []


def as_svg(figure: Figure) -> bytes:
    """With no date or random ID inside, so that the same run gives the same file."""
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "adpu"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()


def _mark_phases(axes: Axes, settings: CrossFitSettings) -> None:
    """Both change the curves by design, which would otherwise look like convergence."""
    learner, end = settings.learner, settings.learner.epochs + 0.5
    if learner.warmup_epochs:
        axes.axvspan(0.5, learner.warmup_epochs + 0.5, color="#fdf0d5", label="Warm-up")
    fixed = settings.prior or settings.prior_from != "teacher" or learner.prior_estimator == "fixed"
    if (start := learner.warmup_epochs + 0.5 if fixed else learner.last_estimate + 1) < end - 0.5:
        axes.axvspan(start, end, color="#e6f1f9", label="Prior held fixed")
    axes.set_xlim(0.5, end)


def _by_fold(axes: Axes, history: pd.DataFrame, column: str) -> None:
    for (fold, rows), style in zip(history.groupby("fold"), cycle(_FOLD_STYLES)):
        axes.plot(rows.epoch, rows[column], style, markersize=4, label=f"Fold {fold}")
    axes.grid(axis="y", color="0.9")


def _score_axis(axis: Axis, draw_line: Callable[..., object], threshold: float) -> None:
    if np.isfinite(cut := float(to_standard(np.array(threshold)))):
        draw_line(cut, color="0.1", ls="--", lw=1, label="Threshold")
    axis.set_major_formatter(lambda standard, _: f"{to_score(np.array(standard)):.2f}")


def _figure(width: float = 6.4, height: float = 3.6) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes
