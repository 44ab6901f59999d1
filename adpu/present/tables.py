"""The tables that the terminal, the report and the app share. One with no rows is not shown."""

from collections.abc import Sequence
from typing import NamedTuple

from adpu.evaluate.estimates import Calibration, CasesFound, Detection, Rival, StageRate
from adpu.evaluate.summary import Performance, Summary
from adpu.present.format import (
    BASES,
    RIVAL_TITLES,
    alike,
    auc_rows,
    interval,
    share_rows,
    stage_rates,
    stage_title,
)

_PLACES_ON_THE_LIST = (0.1, 0.2, 0.3, 0.5, 1.0)


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""


def stage_table(found: Performance) -> Table:
    rows = [
        [title, f"{one.detected} of {one.n}", interval(one)]
        for title, one in stage_rates(found).items()
    ]
    note = "Finding cases means finding undiagnosed ones, so those come first. The intervals "
    note += "include how the threshold would vary between cohorts like this one."
    if not found.stages_among_undiagnosed:
        note = "These rates count the diagnosed and the undiagnosed together."
    return Table(["Stage", "Flagged", "Rate"], rows, note)


def leading_detection(rival: Rival) -> tuple[str, Detection]:
    """Whom a comparison at equal cost leads with: the undiagnosed cases, where any are known."""
    if rival.undiagnosed_at_equal_false_alarms:
        return "Undiagnosed cases", rival.undiagnosed_at_equal_false_alarms
    return "All cases" if rival.basis == "stage" else "Diagnosed", rival.at_equal_false_alarms


def equal_cost(rival: Rival) -> str:
    rate = rival.at_equal_false_alarms.false_alarm_rate
    share = "an equal share" if rate is None else f"{rate:.0%}"
    return f"{share} of the {'healthy' if rival.basis == 'stage' else 'undiagnosed'} flagged"


def equal_cost_table(found: Performance, in_full: bool = False) -> Table:
    rows, heading = [], "Found"
    for name, rival in found.rivals.items():
        whom, leading = leading_detection(rival)
        heading = f"{whom} found, at equal "
        heading += "false alarms" if rival.basis == "stage" else "shares flagged"
        groups = [(RIVAL_TITLES[name], leading)]
        if in_full:
            groups += [(f"\u2003{stage}", one) for stage, one in leading.stages.items()]
            if leading is not rival.at_equal_false_alarms:
                groups.append(("\u2003With the diagnosed", rival.at_equal_false_alarms))
        rows += [
            [
                title,
                one.n,
                *map(interval, (one.network, one.rival)),
                interval(one.advantage, "+.0%"),
            ]
            for title, one in groups
            if one.network
        ]
    note = "Flagging more people raises every detection rate, so each method gets one threshold "
    note += "that costs what adpu's flags cost. Each is compared on the people who have its score."
    return Table([heading, "n", "adpu", "Rival", "Difference"], rows, note)


def rival_auc_table(found: Performance) -> Table:
    rows, matched_on = [], found.comparable.matched_on if found.comparable else []
    for name, rival in found.rivals.items():
        alone, both = rival.among_undiagnosed, rival.comparable
        figures = [
            (f"undiagnosed{alike(matched_on)}", (alone.rival, alone.advantage) if alone else ()),
            (f"everyone{alike(matched_on)}", (both.rival, both.advantage) if both else ()),
            ("everyone" + ", pooled" * bool(both), (rival.auc, rival.auc_advantage)),
        ]
        rows += [
            [f"{RIVAL_TITLES[name]}: {whom}", interval(pair[0], ".2f"), interval(pair[1], "+.3f")]
            for whom, pair in figures
            if pair
        ]
    beaten = [RIVAL_TITLES[name].lower() for name, one in found.rivals.items() if one.beaten]
    basis = next((BASES[one.basis] for one in found.rivals.values()), "")
    note = f"Judged on everyone{alike(matched_on)}, adpu beats: {'; '.join(beaten) or 'none'}."
    return Table([f"AUC, {basis}", "Rival", "adpu's lead"], rows, note)


def own_threshold_table(found: Performance) -> Table:
    rival = found.rivals.get("unlabelled_as_healthy")
    rows = [
        [stage_title(name, one), one.n, interval(one)]
        for name, one in (rival.stages if rival else {}).items()
    ]
    note = "Left to itself, it flags only as many people as are diagnosed. That lowers its "
    note += "detection and its false alarms alike, so don't compare these rates with adpu's."
    return Table(["“Unlabelled means healthy”, at its own threshold", "n", "Flagged"], rows, note)


def worklist_table(found: CasesFound | None, source: str) -> Table:
    """`source` says how the cases are known."""
    rows = []
    if found:
        last = len(found.charts) - 1
        for step in sorted({max(1, round(place * last)) for place in _PLACES_ON_THE_LIST}):
            charts, cases = found.charts[step], found.cases[step]
            rows.append([f"The top {charts:,}", f"{cases:,.0f}", f"{cases / charts:.0%}"])
    return Table([f"Charts reviewed (cases by {source})", "Cases found", "Per chart"], rows)


def repeats_table(summary: Summary) -> Table:
    repeats = summary.repeats
    if not repeats:
        return Table([], [])
    rows = [
        ["AUC" + ", pooled" * bool(summary.comparable), *(interval(r.auc, ".2f") for r in repeats)],
        ["Prior used in training", *(f"{one.prior_used_in_training:.2f}" for one in repeats)],
        ["Everyone flagged", *(f"{one.share_flagged:.0%}" for one in repeats)],
    ]
    if summary.comparable and any(one.comparable_auc for one in repeats):
        title = f"AUC{alike(summary.comparable.matched_on)}"
        rows.insert(0, [title, *(interval(one.comparable_auc, ".2f") for one in repeats)])
    rates: list[dict[str, StageRate]] = [stage_rates(one) for one in repeats]
    for title in dict.fromkeys(title for split in rates for title in split):
        rows.append([title, *(interval(split.get(title)) for split in rates)])
    note = "The same people, split and trained again. The other figures are split 1's."
    note += " These rates are at training's operating point." * bool(
        summary.earlier_operating_points
    )
    return Table(["Split", *(str(number + 1) for number in range(len(repeats)))], rows, note)


def reliability_table(curve: Calibration | None) -> Table:
    rows = [
        [f"{one.predicted:.0%}", interval(one.observed), one.observed.n]
        for one in (curve.reliability if curve else [])
    ]
    outcome = "diagnosed" if curve and curve.checked_against == "diagnosed" else "diseased"
    return Table([f"Predicted share {outcome}", "Observed", "n"], rows)


def table_one(summary: Summary) -> Table:
    groups = summary.characteristics.values()
    if not groups:
        return Table([], [])

    def counts(title: str, each: list[int]) -> list[list[str]]:
        cells = [
            f"{count:,} ({count / one.n:.0%})" for count, one in zip(each, groups, strict=True)
        ]
        return [[title, *cells]] if any(each) else []

    ages = ["–" if one.mean_age is None else f"{one.mean_age} ({one.sd_age})" for one in groups]
    rows = [["People", *(f"{one.n:,}" for one in groups)], ["Age, mean (SD)", *ages]]
    rows += counts("Age not recorded", [one.n - one.with_age for one in groups])
    rows += counts("Female", [one.female for one in groups])
    rows += counts("Male", [one.male for one in groups])
    rows += counts("Sex not recorded", [one.n - one.female - one.male for one in groups])
    for stage in dict.fromkeys([*summary.stages, *(name for one in groups for name in one.stages)]):
        rows += counts(f"Stage: {stage}", [one.stages.get(stage, 0) for one in groups])
    rows += counts("No stage", [one.n - sum(one.stages.values()) for one in groups])
    return Table(["Table 1", *map(str.capitalize, summary.characteristics)], rows)


def decade_table(found: Performance) -> Table:
    rows = [
        [f"{start} to {start + 9}", f"{round(one.value * one.n)} of {one.n}", interval(one)]
        for start, one in found.false_alarms_by_decade.items()
    ]
    heading = (
        "False alarms by age" if "auc" in found.metrics else "Undiagnosed people flagged, by age"
    )
    note = "Decades with fewer than five people are left out, as are people far from the ages of "
    return Table([heading, "Flagged", "Rate"], rows, note + "the diagnosed.")


def specificity_table(found: Performance) -> Table:
    rows = [
        [f"{whom.capitalize()} cases", one.n, interval(one)]
        for whom, one in found.sensitivity_at_90_specificity.items()
    ]
    note = "At the threshold that flags a tenth of the healthy of comparable age. The stages set "
    note += "that threshold, so this describes the ranking, and is not the run's own worklist."
    return Table(["Sensitivity at 90% specificity", "n", "Found"], rows, note)


def column_auc_table(summary: Summary) -> Table:
    rows, matched_on, basis = [], [], ""
    for name, one in summary.comparisons.items():
        title = f"{name} ({'lower' if one.lower_is_diseased else 'higher'} is worse)"
        for whom, pair in (("undiagnosed", one.among_undiagnosed), ("everyone", one.alone)):
            if pair:
                aucs = (interval(own, ".2f") for own in (pair.network, pair.rival))
                rows.append(
                    [f"{title}: {whom}", pair.network.n, *aucs, interval(pair.advantage, "+.2f")]
                )
                matched_on, basis = one.matched_on, BASES[one.basis]
    note = f"{basis.capitalize()}{alike(matched_on)}, on the people who have both. Each column "
    note += "counts in the direction that suits it. Among many columns, some lead by luck."
    return Table(["AUC against your column", "n", "adpu", "The column", "adpu's lead"], rows, note)


def added_value_table(summary: Summary) -> Table:
    rows = [
        [
            name,
            one.added.network.n,
            *(f"{own.value:.2f}" for own in (one.added.rival, one.added.network)),
            interval(one.added.advantage, "+.3f"),
            "< 0.001" if one.p_value < 0.001 else f"{one.p_value:.3f}",
        ]
        for name, one in summary.comparisons.items()
        if one.added and one.p_value is not None
    ]
    note = "Cross-validated AUCs of a logistic regression on the column, age, sex and site, among "
    note += "people near the ages of the diagnosed. p is from the likelihood ratio test. A row "
    note += "needs five cases and five others for each term."
    return Table(["What the score adds to", "n", "Without", "With", "Gain in AUC", "p"], rows, note)


def frozen_table(summary: Summary) -> Table:
    if not summary.frozen:
        return Table([], [])
    now, before = (
        {title: text for title, text, _ in auc_rows(one) + share_rows(one)}
        | {title: interval(stage) for title, stage in stage_rates(one).items()}
        for one in (summary, summary.frozen)
    )
    rows = [[title, before.get(title, "–"), text] for title, text in now.items()]
    note = "Frozen is the model exactly as it arrived, which is the external validation."
    return Table(["At this site", "Frozen", "Adapted"], rows, note)
