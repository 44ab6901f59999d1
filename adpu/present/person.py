"""One person's measures: their titles, their rescan errors, and their curves for age."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from adpu.evaluate.summary import Summary
from adpu.learn.age_matching import Demographics
from adpu.score.norms import AgeCurve

_BLUE = "#0072B2"


@dataclass(frozen=True)
class Measure:
    title: str
    # The relative difference within which 95% of rescans stay, from studies/rescans.py.
    rescan_error: float = 0  # 0 if not known
    unit: str = ""

    def text(self, value: float, sign: str = "") -> str:
        return f"{value:{sign}z,.{0 if abs(value) >= 100 else 2}f}{self.unit}"

    def change(self, before: float, after: float) -> str:
        return (
            f"{self.text(after - before, '+')} ({after / before - 1:+z.0%})"
            if before * after > 0
            else ""
        )

    def against_rescans(self, before: float, after: float) -> str:
        if not (self.rescan_error and before * after > 0):
            return ""
        return "beyond" if abs(after / before - 1) > self.rescan_error else "within"


MEASURES = {
    "hippocampus_right_ml": Measure("Right hippocampus", 0.04, " ml"),
    "hippocampus_left_ml": Measure("Left hippocampus", 0.04, " ml"),
    "temporal_horn_right_ml": Measure("Right temporal horn", 0.4, " ml"),
    "temporal_horn_left_ml": Measure("Left temporal horn", 0.4, " ml"),
    "medial_temporal_right": Measure("Right hippocampus for head size", 0.04),
    "medial_temporal_left": Measure("Left hippocampus for head size", 0.04),
    "occupancy": Measure("Hippocampal occupancy", 0.02),
    "ventricles_ml": Measure("Lateral ventricles", 0.08, " ml"),
    "ventricles": Measure("Ventricles for head size", 0.08),
    "brain_ml": Measure("Brain", unit=" ml"),
    "brain": Measure("Brain for head size"),
    "intracranial_ml": Measure("Inside the skull", unit=" ml"),
}
BOTH_SIDES = {
    "hippocampus_ml": Measure("Hippocampi", unit=" ml"),
    "medial_temporal": Measure("Hippocampi for head size"),
}


def age_and_sex(person: pd.Series) -> str:
    age = f"age {person.age:.0f}" if pd.notna(person.age) else ""
    return ", ".join(filter(None, (age, {"F": "female", "M": "male"}.get(person.sex))))


def flag_in_words(person: pd.Series, summary: Summary) -> str:
    point = summary.operating_point
    obstacles = {
        "this scan is unlike those that the model learned from": person.get("unusual"),
        "scores are for age, and none was given": person.outside_age_range and pd.isna(person.age),
        "the model learned from people of other ages": person.outside_age_range,
        "the model was not shown to be better than chance": point and point.withheld,
    }
    if reason := next((reason for reason, holds in obstacles.items() if holds), ""):
        return f"no flag either way: {reason}"
    flag = "flagged" if person.flagged else "not flagged"
    threshold = person.get("threshold", summary.threshold)
    return f"{flag}, with a score of {person.score:.2f} against a threshold of {threshold:.2f}"


def usual_range(curve: AgeCurve, ages: np.ndarray, sex: str) -> np.ndarray:
    """Give the 5th, 50th and 95th percentile at each of these ages, in rows."""
    peers = Demographics(ages, np.full(len(ages), {"M": 1.0, "F": 0.0}.get(sex, np.nan)))
    return np.array([curve.at_percentile(one, peers) for one in (5, 50, 95)]).clip(0)


def curves_figure(
    names: Sequence[str], visits: pd.DataFrame, sex: str, curves: Mapping[str, AgeCurve]
) -> Figure:
    """Plot these measures at a person's visits, each on its curve. The `shown` visit is filled."""
    figure = Figure(figsize=(9.4, 1.9), layout="constrained")
    by_age = bool(visits.age.notna().all())
    when = visits.age.to_numpy() if by_age else np.arange(len(visits)) + 1.0
    for name, axes in zip(names, figure.subplots(1, len(names), squeeze=False)[0], strict=True):
        knots = np.array(curves[name].ages)
        if not by_age or len(knots) == 1:
            knots = np.array([when.min() - 0.9, when.max() + 0.9])
        low, middle, high = usual_range(curves[name], knots * (1 if by_age else np.nan), sex)
        axes.fill_between(knots, low, high, color="0.88", lw=0)
        axes.plot(knots, middle, color="0.5", lw=1)
        axes.plot(when, visits[name], "o-", color=_BLUE, markerfacecolor="white", markersize=4)
        axes.plot(when[visits.shown], visits[name][visits.shown], "o", color=_BLUE)
        axes.set_title(MEASURES[name].title + MEASURES[name].unit.replace(" ", ", "), fontsize=9)
        axes.set_xlabel("Age" if by_age else "Visit", fontsize=8, labelpad=1)
        axes.locator_params("x", nbins=4, integer=True, min_n_ticks=1)
        axes.tick_params(labelsize=8, pad=1)
        axes.spines[["top", "right"]].set_visible(False)
    for right, left in zip(figure.axes[::2], figure.axes[1::2], strict=False):
        if right.get_title().startswith("Right"):  # so that asymmetry shows
            left.sharey(right)
            right.autoscale(axis="y")
    return figure
