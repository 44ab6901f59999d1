"""Pictures of the cohort itself: who was included, and what their brains look like."""

from contextlib import suppress
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from adpu.errors import UserError
from adpu.evaluate.summary import Summary
from adpu.runs.folder import RunFolder, summary_of
from adpu.runs.run_scans import RunScans
from adpu.score.people import SMALLEST_GROUP, in_age_range, tested
from adpu.settings import Settings

_MOST_IN_A_MEAN = 20
_BOX = {"boxstyle": "square,pad=0.5", "fc": "white", "ec": "0.3"}


def flow_figure(summary: Summary, settings: Settings) -> Figure:
    cohort, left_out = summary.cohort, summary.cohort.people_left_out
    unit = "people" if cohort.people_known else "pictures"
    reasons = [f"{_plainly(reason, settings)}: {count:,}" for reason, count in left_out.items()]
    kept = f"{cohort.participants:,} included, {cohort.tested:,} tested"
    if cohort.outside_age_range:
        kept += f"\n{cohort.outside_age_range:,} of other ages, so never flagged"
    unknown = f"{cohort.undiagnosed:,} undiagnosed"
    if share := summary.without_reference.share_of_undiagnosed_flagged:
        unknown += f"\n{round(share.value * share.n):,} flagged"
    if summary.audit:
        unknown += f"\n{summary.audit.sampled:,} drawn for chart review"
    losses = "\n".join(fill(one, 44) for one in [f"{sum(left_out.values()):,} left out", *reasons])
    top = 6.5 + 0.62 * losses.count("\n") + 1.4 * bool(left_out)
    boxes = [
        (3, top, f"{cohort.participants + sum(left_out.values()):,} {unit} with scans"),
        (3, 4.2, kept),
        (1.4, 1.3, f"{cohort.diagnosed:,} diagnosed"),
        (5.5, 1.3, unknown),
    ]
    figure = Figure(figsize=(5.4, 0.25 * (top + 2)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 10), ylim=(0, top + 2))
    axes.set_axis_off()
    axes.plot([3, 3, np.nan, 1.4, 1.4, 5.5, 5.5], [top, 2.9, np.nan, 1.3, 2.9, 2.9, 1.3], "k", lw=1)
    if left_out:
        boxes.append((6.8, (top + 4.4) / 2, losses))
        axes.plot([3, 6.8], [(top + 4.4) / 2] * 2, "k", lw=1)
    for x, y, text in boxes:
        axes.text(x, y, text, ha="center", va="center", fontsize=9, bbox=_BOX)
    return figure


def _plainly(reason: str, settings: Settings) -> str:
    meanings = {
        "--min-age or --max-age": "the eligible ages",
        "--min-age": f"{settings.min_age or 0:g}",
        "--max-age": f"{settings.max_age or 0:g}",
        "--as-of": "the study's date",
        "a code given to --exclude-code": "an excluded diagnosis",
    }
    for option, meaning in meanings.items():
        reason = reason.replace(option, meaning)
    return reason


def brains_figure(run: RunFolder) -> Figure | None:
    """Draw the mean middle slice of groups of like age, if there are enough and they are here."""
    with suppress(UserError):  # an export has no people, and scans may have moved
        groups, scans = _groups_to_average(run), RunScans(run)
        if len(groups) < 2:
            return None
        figure = Figure(figsize=(2.7 * len(groups), 2.9), layout="constrained")
        for axes, name in zip(figure.subplots(1, len(groups)), groups, strict=True):
            members = groups[name]
            stacks = (scans.stack(one).slices for one in members.participant)
            mean = np.mean([stack[len(stack) // 2].astype(float) for stack in stacks], axis=0)
            age = f", median age {members.age.median():.0f}" if members.age.notna().any() else ""
            axes.imshow(mean, cmap="gray", vmin=0.1, vmax=1.15, interpolation="bicubic")
            axes.set_title(f"{name}\n{len(members)} people{age}", fontsize=9)
            axes.set_axis_off()
        return figure
    return None


def _groups_to_average(run: RunFolder) -> dict[str, pd.DataFrame]:
    people, trend = tested(run.participants), summary_of(run).age_trend
    people = people[in_age_range(people)].sort_values(["score", "participant"])
    if trend:
        people = people[people.age.between(trend.youngest, trend.oldest)]
    unknown, known = people[~people.diagnosed], people[people.diagnosed]
    size = min(_MOST_IN_A_MEAN, len(unknown) // 2)
    groups = {
        "Undiagnosed, lowest scores": unknown.head(size),
        "Undiagnosed, highest scores": unknown.tail(size),
        "Diagnosed": known.iloc[:: max(1, len(known) // _MOST_IN_A_MEAN)],
    }
    return {name: one for name, one in groups.items() if len(one) >= SMALLEST_GROUP}
