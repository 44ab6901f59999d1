"""The paper's experiments, each as the arms that it compares, and their plots."""

import io
import itertools
from dataclasses import dataclass
from typing import Literal

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adpu.validation.benchmarks.experiments import ABLATIONS, COMPARED, RIVALS
from adpu.validation.benchmarks.problems import BACKBONES
from adpu.validation.benchmarks.results import NOT_RUN, Arms, rows_of

# Okabe and Ito's colours, which survive colour blindness.
_BLUE, _ORANGE, _GREY = "#0072B2", "#D55E00", "#555555"
_ACCURACY = "Accuracy at the last epoch (%)"


@dataclass(frozen=True)
class Arm:
    """A method, with at most one field of `Variant` set to `value`."""

    method: str
    varies: str = ""
    value: float | str = ""

    @property
    def changes(self) -> dict[str, float | str]:
        return {self.varies: self.value} if self.varies else {}


@dataclass(frozen=True)
class Study:
    title: str
    suite: str  # unless the user names another
    arms: tuple[Arm, ...]
    plot: Literal["arms", "curves", "epochs", "differences"] = "arms"
    axis: str = ""  # what the curves run along
    seeds: tuple[int, ...] = (0,)


def _each(*methods: str) -> tuple[Arm, ...]:
    return tuple(Arm(method) for method in methods)


def _sweep(method: str, varies: str, *values: float | str) -> tuple[Arm, ...]:
    return tuple(Arm(method, varies, value) for value in values)


_STARTS = (0.1, 0.3, 0.5, 0.8)

STUDIES = {
    "methods": Study("Every method", "fashion", _each(*COMPARED)),
    "ablation": Study("Ablation", "fashion", _each("framework", *ABLATIONS)),
    "misset-prior": Study(
        "Accuracy against a mis-set prior",
        "fashion-2",
        _sweep("framework", "initial_prior", *_STARTS) + _sweep("nnpu", "given_prior", *_STARTS),
        "curves",
        "The prior that a method is given or starts from",
    ),
    "starts": Study(
        "The prior by epoch",
        "fashion-2",
        _sweep("framework", "initial_prior", *_STARTS) + _sweep("paper", "initial_prior", *_STARTS),
        "epochs",
    ),
    "weights": Study(
        "Consistency (λ1) and sharpening (λ2)",
        "fashion",
        _sweep("framework", "consistency_weight", 0.0, 0.05, 0.3, 1.0)
        + _sweep("framework", "sharpening_weight", 0.0, 1.0, 5.0, 15.0),
        "curves",
        "Weight",
    ),
    "backbones": Study("Backbones", "cifar", _sweep("framework", "backbone", *BACKBONES)),
    "labels": Study(
        "Number of labelled positives",
        "fashion",
        _sweep("framework", "labelled", 50, 100, 500, 2000)
        + _sweep("nnpu", "labelled", 50, 100, 500, 2000),
        "curves",
        "Labelled positives",
    ),
    "t-tests": Study(
        "The framework against each rival, paired by seed",
        "fashion",
        _each("framework", *RIVALS),
        "differences",
        seeds=(0, 1, 2, 3, 4),
    ),
}


def study_png(study: Study, arms: Arms, table: pd.DataFrame, history: pd.DataFrame) -> bytes:
    """Draw a study: from `paired_tests` if it plots differences, and else from `summarise`."""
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
        colour = _BLUE if experiment.method == "framework" else _ORANGE
        if len(run := rows_of(history, experiment)):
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
