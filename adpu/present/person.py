"""One person's regional measures on their curves for age, and their score over their visits."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from adpu.learn.age_matching import Demographics
from adpu.score.norms import AgeCurve

_TITLES = {
    "medial_temporal_right": "Right medial temporal",
    "medial_temporal_left": "Left medial temporal",
    "ventricles": "Ventricles",
    "brain": "Brain tissue",
}
_BLUE = "#0072B2"


def age_and_sex(person: pd.Series) -> str:
    age = f"age {person.age:.0f}" if pd.notna(person.age) else ""
    return ", ".join(filter(None, (age, {"F": "female", "M": "male"}.get(person.sex))))


def person_figure(
    person: pd.Series, visits: pd.DataFrame, curves: Mapping[str, AgeCurve]
) -> Figure:
    """`visits` has their rows of visits.csv and measures.csv, and `shown` for the index visit."""
    names = [name for name in _TITLES if name in curves and visits[name].notna().any()]
    figure = Figure(figsize=(9.4, 1.75))
    spaces = {"left": 0.04, "right": 0.99, "top": 0.77, "bottom": 0.24, "wspace": 0.27}
    panels = iter(figure.subplots(1, len(_TITLES) + 1, gridspec_kw=spaces))
    shown, by_age = visits[visits.shown].iloc[0], bool(visits.age.notna().all())
    when = visits.age if by_age else pd.Series(range(1, len(visits) + 1), visits.index)

    def draw(axes: Axes, column: str, title: str) -> None:
        axes.plot(when, visits[column], "o-", color=_BLUE, markerfacecolor="white", markersize=4)
        axes.plot(when[shown.name], shown[column], "o", color=_BLUE)
        axes.set_title(title, fontsize=9)
        axes.set_xlabel("Age" if by_age else "Visit", fontsize=8, labelpad=1)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_locator(MaxNLocator(3))
        axes.tick_params(labelsize=8, pad=1)
        axes.spines[["top", "right"]].set_visible(False)

    for name, axes in zip(names, panels, strict=False):
        knots = np.array(curves[name].ages)
        if not by_age or len(knots) == 1:
            knots = np.array([when.min() - 0.9, when.max() + 0.9])
        male = {"M": 1.0, "F": 0.0}.get(person.sex, np.nan)
        peers = Demographics(knots * (1 if by_age else np.nan), np.full(len(knots), male))
        low, middle, high = (curves[name].at_percentile(one, peers) for one in (5, 50, 95))
        axes.fill_between(knots, low, high, color="0.88", lw=0)
        axes.plot(knots, middle, color="0.5", lw=1)
        percentile = shown[f"{name}_percentile"]
        rank = f"percentile {percentile:.0f}" if pd.notna(percentile) else "no percentile"
        draw(axes, name, f"{_TITLES[name]}\n{rank}")
    if len(visits) > 1:
        draw(axes := next(panels), "score", "Score at each visit\n(dashed: threshold)")
        axes.axhline(person.threshold, color="0.1", ls="--", lw=1)
        axes.set_ylim(0, 1.05)
    for unused in panels:
        unused.remove()
    return figure
