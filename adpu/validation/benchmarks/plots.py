"""A study's picture."""

import io
import itertools

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adpu.validation.benchmarks.results import rows_of
from adpu.validation.benchmarks.studies import Study
from adpu.validation.benchmarks.tables import NOT_RUN, Arms

# Okabe and Ito's colours, which survive colour blindness.
_BLUE, _ORANGE, _GREY = "#0072B2", "#D55E00", "#555555"
_ACCURACY = "Accuracy at the last epoch (%)"


def study_png(study: Study, arms: Arms, table: pd.DataFrame, history: pd.DataFrame) -> bytes:
    """`table` is `paired_tests` for a plot of differences, and `summarise` for the others."""
    listed = study.plot in ("arms", "differences")
    figure = Figure((7.5, 1.7 + 0.28 * len(table) if listed else 4.2), layout="constrained")
    axes = figure.subplots()
    if study.plot == "arms":
        _arms(axes, study, table)
    elif study.plot == "curves":
        _curves(axes, study, table)
    elif study.plot == "epochs":
        _epochs(axes, arms, table, history)
    else:
        _differences(axes, table)
    first = arms[0][0]
    shared = set.intersection(*(set(str(experiments[0].variant).split()) for experiments in arms))
    title = f"{study.title}: {' '.join([first.suite.name, *sorted(shared)])}"
    axes.set_title("\n".join(filter(None, [title, first.suite.caveat])), loc="left", fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    handles, labels = axes.get_legend_handles_labels()
    if labels:
        named = dict(zip(labels, handles, strict=True))
        figure.legend(named.values(), named, loc="outside lower center", ncols=3, frameon=False)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=110, metadata={"Software": None})
    return content.getvalue()


def _arms(axes: Axes, study: Study, summary: pd.DataFrame) -> None:
    places = _list_rows(axes, [str(arm.value or arm.method) for arm in study.arms], summary)
    ours, spread = 100 * summary["accuracy"], 100 * summary["accuracy_sd"].fillna(0)
    axes.errorbar(ours, places, xerr=spread, fmt="o", color=_BLUE, label="last epoch")
    best, published = summary["paper_protocol_accuracy"], summary["published_accuracy"]
    axes.plot(100 * best, places, "|", color=_GREY, markersize=10, label="best epoch")
    if published.notna().any():
        axes.plot(100 * published, places, "x", color=_ORANGE, label="as published")
    axes.set_xlabel("Accuracy (%)")


def _curves(axes: Axes, study: Study, summary: pd.DataFrame) -> None:
    by_method = len({arm.method for arm in study.arms}) > 1
    points = summary.assign(
        line=[arm.method if by_method else arm.varies for arm in study.arms],
        value=[arm.value for arm in study.arms],
    )
    for (name, line), colour in zip(points.groupby("line"), itertools.cycle((_BLUE, _ORANGE))):
        line = line[line["seeds"] > 0]
        accuracy, spread = 100 * line["accuracy"], 100 * line["accuracy_sd"].fillna(0)
        label = str(name) if len(line) else f"{name} ({NOT_RUN})"
        axes.errorbar(line["value"], accuracy, spread, fmt="o-", color=colour, label=label)
    if study.arms[0].varies == "labelled":
        axes.set_xscale("log")
        axes.set_xticks(points["value"].unique(), points["value"].unique())
    axes.set(xlabel=study.axis, ylabel=_ACCURACY)


def _epochs(axes: Axes, arms: Arms, summary: pd.DataFrame, history: pd.DataFrame) -> None:
    for experiment in itertools.chain(*arms):
        run, colour = (
            rows_of(history, experiment),
            _BLUE if experiment.method == "framework" else _ORANGE,
        )
        if len(run):
            axes.plot(run["epoch"], run["prior"], ".-", color=colour, label=experiment.method)
    truth = summary["true_prior"].mean()
    if summary["seeds"].any():
        axes.axhspan(truth - 0.02, truth + 0.02, color="0.85", label="the true prior ± 0.02")
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.set(xlabel="Epoch", ylabel="Prior", ylim=(0, 1))


def _differences(axes: Axes, tests: pd.DataFrame) -> None:
    places = _list_rows(axes, list(tests["rival"]), tests)
    reach = 100 * (tests["high"] - tests["gain"]).fillna(0)
    axes.errorbar(100 * tests["gain"], places, xerr=reach, fmt="o", color=_BLUE)
    axes.axvline(0, color=_GREY)
    axes.set_xlabel("The framework's gain in accuracy (points), with its 95% interval")


def _list_rows(axes: Axes, names: list[str], table: pd.DataFrame) -> range:
    counts = [f"{count} seed{'s' * (count > 1)}" if count else NOT_RUN for count in table["seeds"]]
    places = range(len(names))
    axes.set_yticks(places, [f"{name} ({n})" for name, n in zip(names, counts, strict=True)])
    axes.set_ylim(len(names) - 0.5, -0.5)
    return places
