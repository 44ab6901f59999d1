"""The figures of the report and the app, drawn from a run's aggregates alone."""

import io

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from adpu.evaluate.scale import to_score, to_standard
from adpu.evaluate.summary import Performance, Summary
from adpu.present.format import RIVAL_TITLES

# The Okabe-Ito colours, with a line style each so that a grey print still reads.
_METHODS = {
    "adpu": ("#0072B2", "-"),
    "unlabelled_as_healthy": ("#E69F00", "--"),
    "tissue_volume": ("#7F7F7F", ":"),
    "medial_temporal": ("#009E73", "-."),
    "age": ("#CC79A7", (0, (5, 1, 1, 1, 1, 1))),
}


def stage_figure(summary: Performance) -> Figure | None:
    stages = summary.stages
    if not stages:
        return None
    methods = {"adpu": stages} | {
        name: one.stages
        for name, one in summary.rivals.items()
        if one.stages.keys() == stages.keys()
    }
    figure, axes = _figure(width=max(6.4, 1.5 * len(stages)))
    width = 0.8 / len(methods)
    for place, (method, rates) in enumerate(methods.items()):
        title, colour = RIVAL_TITLES.get(method, method), _METHODS[method][0]
        rate, low, high = np.array([(s.rate, s.low, s.high) for s in rates.values()]).T
        centres = np.arange(len(stages)) - 0.4 + width * (place + 0.5)
        axes.bar(centres, rate, width * 0.92, color=colour, label=title)
        axes.errorbar(centres, rate, [rate - low, high - rate], fmt="none", color="0.15", lw=1)
    labels = [
        f"{name}\nn = {stage.n}" + ("\n(false alarms)" if stage.healthy else "")
        for name, stage in stages.items()
    ]
    axes.set_xticks(range(len(stages)), labels, parse_math=False, fontsize=9)
    axes.set(ylabel="Flagged, with 95% interval", ylim=(0, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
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
        axes.plot(grid, lower, color="#009E73", label="Mixture: lower part")
        axes.plot(grid, upper, color="#0072B2", label="Mixture: upper part")
    threshold = float(to_standard(np.array(summary.threshold)))
    if np.isfinite(threshold):
        axes.axvline(threshold, color="0.1", ls="--", lw=1, label="Threshold")
    axes.xaxis.set_major_formatter(lambda standard, _: f"{to_score(np.array(standard)):.2f}")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Score (logit scale)", ylabel="People")
    figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return figure


def prior_figure(history: pd.DataFrame) -> Figure | None:
    if history.empty:
        return None
    figure, axes = _figure(height=3.2)
    for fold, rows in history.groupby("fold"):
        axes.plot(rows.epoch, rows.prior, marker=".", label=f"Fold {fold}")
    failed = history[history.prior_failure != ""]
    if len(failed):
        axes.plot(failed.epoch, failed.prior, "kx", label="Estimate failed;\nlast valid prior kept")
    axes.set(xlabel="Epoch", ylabel="Prior used in training", ylim=(0, 1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return figure


def loss_figure(history: pd.DataFrame) -> Figure | None:
    if history.empty:
        return None
    figure, axes = _figure(height=3.2)
    titles = {
        "loss": "Total",
        "pu_risk": "PU risk",
        "consistency": "Consistency",
        "sharpening": "Sharpening",
    }
    means = history.groupby("epoch")[list(titles)].mean()
    for (column, title), style in zip(titles.items(), ("-", "--", "-.", ":"), strict=True):
        axes.plot(means.index, means[column], style, marker=".", label=title)
    axes.set(xlabel="Epoch", ylabel="Mean over folds")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return figure


def as_svg(figure: Figure) -> bytes:
    """With no date or random ID inside, so that the same run gives the same file."""
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "adpu"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()


def _figure(width: float = 6.4, height: float = 3.6) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes
