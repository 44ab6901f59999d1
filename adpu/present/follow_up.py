"""Later diagnoses and other diagnoses, as text, tables and a figure."""

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from adpu.evaluate.estimates import DiagnosedAfterScan, LaterDiagnosis
from adpu.evaluate.summary import Performance
from adpu.present.format import alike, interval
from adpu.present.tables import TextTable
from adpu.records.parsing import DAYS_IN_A_YEAR

NOT_HEALTHY = (
    "Never diagnosed is not healthy: some of these people have the disease and were missed, or "
    "died or left first. A flag on one of them counts as wrong here, although it may be right."
)
_LINES = {"highest": ("#D55E00", "-"), "middle": ("#7F7F7F", "--"), "lowest": ("#0072B2", ":")}


def who_was_followed(later: LaterDiagnosis) -> str:
    return (
        f"Of {later.n:,} tested people who were undiagnosed and still followed on the --as-of "
        f"date, {later.diagnosed:,} were diagnosed later and {later.died:,} are known to have died "
        f"first. The median follow-up is {later.horizon_years:.1f} years; {later.lost:,} were lost "
        "before then."
    )


def later_table(later: LaterDiagnosis | None) -> TextTable:
    if not later:
        return TextTable([], [])
    figures = [
        (f"AUC{alike(later.matched_on)}", later.auc, ".2f"),
        (f"Hazard ratio per SD, {adjustment(later)}", later.hazard_ratio, ".2f"),
        ("Later cases flagged", later.share_flagged, ".0%"),
        ("Others of comparable age flagged", later.share_of_others_flagged, ".0%"),
    ]
    rows = [[title, interval(one, style), one.n] for title, one, style in figures if one]
    if (days := later.median_lead_time_days) is not None:
        wait = f"{days / DAYS_IN_A_YEAR:.1f} years"
        rows.append(["Median lead time of the flagged cases", wait, later.flagged_cases])
    note = "The AUC is for a diagnosis within the median follow-up, and assumes that leaving says "
    note += "nothing about the disease."
    if later.auc and "age" not in later.matched_on:
        note += " It doesn't allow for age, so it may only show that the old are diagnosed."
    return TextTable(["Later diagnosis", "Value", "n"], rows, note)


def incidence_table(later: LaterDiagnosis | None) -> TextTable:
    if not later:
        return TextTable([], [])
    rows = [
        [
            name.capitalize(),
            one.n,
            f"{one.median_age:.0f}" if one.median_age else "–",
            one.diagnosed,
            one.died,
            interval(one.incidence),
        ]
        for name, one in reversed(later.groups.items())
    ]
    by_then = f"Incidence by {later.horizon_years:.1f} years"
    return TextTable(["Third of the score", "n", "Median age", "Diagnosed", "Died", by_then], rows)


def incidence_figure(later: LaterDiagnosis | None) -> Figure | None:
    if not later or not later.groups:
        return None
    figure = Figure(figsize=(6.4, 4.4), layout="constrained")
    axes, counts = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    for row, (name, (colour, style)) in enumerate(_LINES.items()):
        group = later.groups[name]
        axes.plot(
            group.years, group.curve, ls=style, color=colour, label=f"{name.capitalize()} third"
        )
        if end := group.incidence:
            margins = [[end.value - end.low], [end.high - end.value]]
            beside = group.years[-1] * (1.015 + 0.015 * row)
            axes.errorbar(beside, end.value, margins, fmt="o", ms=3, color=colour, clip_on=False)
        for years, left in list(zip(group.years, group.at_risk, strict=True))[::2]:
            counts.text(years, row, f"{left:,}", ha="center", va="center", fontsize=9, color=colour)
    axes.set(xlabel="Years after the date", ylabel="Diagnosed", ylim=(0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.tick_params(labelbottom=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", frameon=False, fontsize=9)
    counts.set_title("Still followed, undiagnosed and alive", loc="left", fontsize=9)
    counts.set_ylim(len(_LINES) - 0.5, -0.5)
    counts.axis("off")
    return figure


def other_diagnoses_table(found: Performance) -> TextTable:
    rows = [
        [name[0].upper() + name[1:], one.n, interval(one)]
        for name, one in found.other_diagnoses.items()
    ]
    note = "These people have no Alzheimer's code. Many with MCI, and some with another dementia, "
    note += "do have the disease, so a flag is not always a false alarm. One person can be in "
    note += "several rows."
    return TextTable(["Undiagnosed, with a code for", "n", "Flagged"], rows, note)


def after_scan_table(found: DiagnosedAfterScan | None) -> TextTable:
    rows = [[found.n, interval(found.auc) if found.auc else "too few"]] if found else []
    among = alike(found.matched_on) if found else ""
    note = "They were not trained on, and are not on the worklist. The AUC is the chance that one "
    note += f"of them outscores an unlabelled person{among}. Some of those have the disease too."
    return TextTable(["Diagnosed long after their scan", "AUC against the unlabelled"], rows, note)


def adjustment(later: LaterDiagnosis) -> str:
    if not later.adjusted_for:
        return "unadjusted"
    *first, last = later.adjusted_for
    return f"adjusted for {', '.join(first)}{' and ' * bool(first)}{last}"
