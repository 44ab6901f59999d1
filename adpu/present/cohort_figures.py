"""Pictures of the cohort itself: who was included, and what their brains look like."""

from contextlib import suppress

import numpy as np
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
    cohort, audit, share = (
        summary.cohort,
        summary.audit,
        summary.without_reference.share_of_undiagnosed_flagged,
    )
    left_out, included = cohort.people_left_out, cohort.participants
    unit = "people" if cohort.people_known else "pictures"
    reasons = [f"{_plainly(reason, settings)}: {count:,}" for reason, count in left_out.items()]
    unknown = [f"{cohort.undiagnosed:,} undiagnosed"]
    if share:
        unknown.append(f"{round(share.value * share.n):,} flagged, of {share.n:,} tested")
    if audit:
        unknown.append(f"{audit.sampled:,} drawn for chart review, {audit.decided:,} decided")
    kept = [f"{included:,} included, {cohort.tested:,} tested"]
    if cohort.outside_age_range:
        kept.append(
            f"{cohort.outside_age_range:,} far from the ages of the diagnosed, so never flagged"
        )
    extra = max(len(reasons) - 2, 0)
    figure = Figure(figsize=(7.2, 3.1 + 0.25 * extra))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 10), ylim=(0, 10 + extra))
    axes.set_axis_off()

    def box(x: float, y: float, lines: list[str]) -> None:
        axes.text(x, y, "\n".join(lines), ha="center", va="center", fontsize=9, bbox=_BOX)

    fork = 7.3 + extra / 2
    axes.plot(
        [3.6, 3.6, np.nan, 1.3, 1.3, 6, 6],
        [9 + extra, 3.2, np.nan, 1.5, 3.2, 3.2, 1.5],
        color="0.3",
        lw=1,
    )
    box(3.6, 9.1 + extra, [f"{included + sum(left_out.values()):,} {unit} with scans"])
    if left_out:
        axes.plot([3.6, 7.6], [fork, fork], color="0.3", lw=1)
        box(7.6, fork, [f"{sum(left_out.values()):,} left out", *reasons])
    box(3.6, 4.8, kept)
    box(1.3, 1.5, [f"{cohort.diagnosed:,} diagnosed"])
    box(6, 1.5, unknown)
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
    """The mean middle slice of groups of like age. None if the scans are gone, or too few."""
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
    groups = {name: one for name, one in groups.items() if len(one) >= SMALLEST_GROUP}
    if len(groups) < 2:
        return None
    figure = Figure(figsize=(2.7 * len(groups), 2.9), layout="constrained")
    with suppress(UserError):
        scans = RunScans(run)
        for axes, (name, members) in zip(
            figure.subplots(1, len(groups)), groups.items(), strict=True
        ):
            stacks = (scans.stack(one).slices for one in members.participant)
            mean = np.mean([stack[len(stack) // 2].astype(float) for stack in stacks], axis=0)
            age = f", median age {members.age.median():.0f}" if members.age.notna().any() else ""
            axes.imshow(mean, cmap="gray", vmin=0.1, vmax=1.15, interpolation="bicubic")
            axes.set_title(f"{name}\n{len(members)} people{age}", fontsize=9)
            axes.set_axis_off()
        return figure
    return None
