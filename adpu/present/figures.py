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

from adpu.evaluate.estimates import Calibration, Estimate
from adpu.evaluate.rivals import RIVALS
from adpu.evaluate.summary import Performance, Summary
from adpu.learn.settings import CrossFitSettings
from adpu.present.format import is_informative
from adpu.present.tables import equal_cost, has_everyone, own_detection
from adpu.score.people import SMALLEST_GROUP
from adpu.score.scale import to_score, to_standard

# The Okabe-Ito colours, adpu's first, with a line and a hatch each so that a grey print reads.
_STYLES = (
    ("#0072B2", "-", ""),
    ("#E69F00", "--", "//"),
    ("#7F7F7F", ":", ".."),
    ("#009E73", "-.", "xx"),
    ("#CC79A7", (0, (5, 1, 1, 1, 1, 1)), "--"),
    ("#D55E00", (0, (8, 2)), "||"),
)
_TITLES = {"adpu": "adpu"} | {name: rival.title for name, rival in RIVALS.items()}
_METHODS = dict(zip(_TITLES, zip(_TITLES.values(), cycle(_STYLES)), strict=True))
_MOST_STAGES_DRAWN = 4
_FOLD_STYLES = ("o-", "s--", "^-.", "D:", "v-", "P--", "*-.", "<:", ">-", "X--")
_LOSS_TERMS = {"pu_risk": "PU risk", "consistency": "Consistency", "sharpening": "Sharpening"}
_GROUPS = {
    "healthy": ("#009E73", "o-"),
    "undiagnosed": ("#0072B2", "o-"),
    "undiagnosed cases": ("#0072B2", "s-"),
    "no stage": ("#7F7F7F", "x-"),
    "diagnosed": ("#D55E00", "^-"),
}


def stage_figure(found: Performance) -> Figure | None:
    """Draw what the run's flags find, beside each rival that scored everyone, at the same cost."""
    whom, own = own_detection(found)
    rivals = {n: equal_cost(one) for n, one in found.rivals.items() if has_everyone(found, n)}
    rivals = {name: one for name, one in rivals.items() if is_informative(one.rival)}
    if not (own and rivals):
        return None
    stages = [n for n, one in next(iter(rivals.values())).stages.items() if one.n >= SMALLEST_GROUP]
    stages = stages if 1 < len(stages) <= _MOST_STAGES_DRAWN else []
    rates = found.stages_among_undiagnosed if whom == "Undiagnosed cases" else found.stages
    ours = [own, *(Estimate(value=rates[name].rate, **dict(rates[name])) for name in stages)]
    methods = {"adpu": ours} | {
        name: [one.rival, *(one.stages[stage].rival for stage in stages)]
        for name, one in rivals.items()
    }
    figure, axes = _figure(height=3.6)
    width = 0.8 / len(methods)
    for place, (name, bars) in enumerate(methods.items()):
        title, (colour, _, hatch) = _METHODS[name]
        rate, margins = _with_margins(bars)
        centres = np.arange(len(rate)) + width * (place - (len(methods) - 1) / 2)
        axes.bar(centres, rate, width, yerr=margins, fc=colour, label=title, hatch=hatch, ec="w")
    names = zip([whom, *stages], ours, strict=True)
    labels = [f"{fill(name, 17, break_long_words=False)}\nn = {one.n}" for name, one in names]
    axes.set_xticks(range(len(labels)), labels, parse_math=False, fontsize=8)
    axes.set(ylabel="Found, with 95% interval", ylim=(0, 1.02), xlim=(-0.6, len(ours) - 0.4))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return _with_legend(figure)


def worklist_figure(summary: Summary) -> Figure | None:
    audited = summary.audit and summary.audit.cases_found
    if not (found := summary.cases_found or audited):
        return None
    places = found.ranks or found.charts
    source = "by stage" if summary.cases_found else "estimated by the audit"
    figure, axes = _figure(height=2.8)
    axes.plot(places, found.cases, color="#0072B2", label="Highest score first")
    axes.plot([0, places[-1]], [0, found.cases[-1]], "--", color="0.5", label="Random order")
    axes.set(xlabel="Charts reviewed", ylabel=f"Cases found,\n{source}", xlim=0, ylim=0)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    return _with_legend(figure)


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
    return _with_legend(figure)


def reliability_figure(curve: Calibration | None) -> Figure | None:
    if not curve:
        return None
    seen, margins = _with_margins([one.observed for one in curve.reliability])
    figure, axes = _figure(width=4.8, height=4.4)
    axes.plot([0, 1], [0, 1], color="0.7", lw=1)
    axes.errorbar([one.predicted for one in curve.reliability], seen, margins, fmt="o", lw=1)
    outcome = "diagnosed" if curve.checked_against == "diagnosed" else "diseased"
    axes.set(xlabel=f"Predicted share {outcome}", ylabel="Observed, with 95% interval")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return figure


def roc_figure(found: Performance) -> Figure | None:
    if not found.roc:
        return None
    curves = {"adpu": found.roc} | {name: one.roc for name, one in found.rivals.items()}
    figure, axes = _figure(height=4.4)
    axes.plot([0, 1], [0, 1], color="0.85", lw=1)
    for name, curve in curves.items():
        title, (colour, style, _) = _METHODS[name]
        points = [0, *curve.false_alarm_rate], [0, *curve.detected]
        axes.step(*points, ls=style, where="post", color=colour, label=title)
    by_stage = found.roc.basis == "stage"
    axes.set_xlabel("False alarm rate" if by_stage else "Share of the undiagnosed flagged")
    axes.set_ylabel("Sensitivity" if by_stage else "Recall on held-out diagnosed")
    axes.set(xlim=(-0.01, 1), ylim=(0, 1.01), aspect="equal")
    return _with_legend(figure)


def histogram_figure(summary: Summary) -> Figure | None:
    counts = summary.histogram
    edges = np.array(counts.standard_score_edges)
    figure, axes = _figure()
    axes.stairs(counts.undiagnosed, edges, fill=True, color="0.8", label="Undiagnosed")
    axes.stairs(counts.diagnosed, edges, color="#D55E00", lw=1.8, label="Diagnosed")
    _score_axis(axes.xaxis, axes.axvline, summary.threshold)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Score (logit scale)", ylabel="People")
    return _with_legend(figure)


def prior_figure(history: pd.DataFrame, settings: CrossFitSettings) -> Figure | None:
    if history.empty:
        return None
    figure, axes = _by_epoch(history, "prior", settings)
    if len(failed := history[history.prior_failure != ""]):
        axes.plot(failed.epoch, failed.prior, "kx", label="Estimate failed")
    axes.set(ylabel="Prior used in training", ylim=(0, 1))
    return _with_legend(figure)


def loss_figure(history: pd.DataFrame, settings: CrossFitSettings) -> Figure | None:
    if history.empty:
        return None
    figure, axes = _by_epoch(history, "loss", settings)
    if history.fold.nunique() == 1:
        axes.lines[0].set_label("Total")
        for (column, title), style in zip(_LOSS_TERMS.items(), _FOLD_STYLES[1:], strict=False):
            axes.plot(history.epoch, history[column], style, ms=4, label=title)
    axes.set(ylabel="Loss")
    return _with_legend(figure)


def marked(figure: Figure, marks: Sequence[str]) -> Figure:
    """Write the marks into the figure, so that they stay when it is enlarged or saved."""
    if marks:
        figure.suptitle(". ".join(marks), x=0.01, ha="left", color="#B00020", weight="bold")
    return figure


def marks_of(summary: Summary) -> list[str]:
    """List what every figure of this run must say."""
    return ["Synthetic data"] if summary.synthetic else []


def as_svg(figure: Figure) -> bytes:
    """Save with no date or random ID inside, so that the same run gives the same file."""
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "adpu"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()


def _by_epoch(
    history: pd.DataFrame, column: str, settings: CrossFitSettings
) -> tuple[Figure, Axes]:
    """Draw each fold, and mark the phases, which would otherwise look like convergence."""
    figure, axes = _figure()
    learner, end = settings.learner, settings.learner.epochs + 0.5
    if learner.warmup_epochs:
        axes.axvspan(0.5, learner.warmup_epochs + 0.5, color="#fdf0d5", label="Warm-up")
    fixed = settings.prior or settings.prior_from != "teacher" or learner.prior_estimator == "fixed"
    if (start := learner.warmup_epochs + 0.5 if fixed else learner.last_estimate + 1) < end - 0.5:
        axes.axvspan(start, end, color="#e6f1f9", label="Prior held fixed")
    for (fold, rows), style in zip(history.groupby("fold"), cycle(_FOLD_STYLES)):
        axes.plot(rows.epoch, rows[column], style, ms=4, label=f"Fold {fold}")
    axes.set(xlabel="Epoch", xlim=(0.5, end))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure, axes


def _with_margins(figures: Sequence[Estimate | None]) -> tuple[np.ndarray, np.ndarray]:
    value, low, high = np.array([(one.value, one.low, one.high) for one in figures if one]).T
    return value, np.abs([value - low, high - value])


def _score_axis(axis: Axis, draw_line: Callable[..., object], threshold: float) -> None:
    if np.isfinite(cut := float(to_standard(np.array(threshold)))):
        draw_line(cut, color="0.1", ls="--", lw=1, label="Threshold")
    axis.set_major_formatter(lambda standard, _: f"{to_score(np.array(standard)):.2f}")


def _figure(width: float = 5.4, height: float = 3.4) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _with_legend(figure: Figure) -> Figure:
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=8)
    return figure
