"""The tables that the terminal, the report and the app share. One with no rows is not shown."""

from collections.abc import Iterable, Sequence
from itertools import compress

from adpu.evaluate.cautions import headline_auc
from adpu.evaluate.estimates import (
    AucComparison,
    Audit,
    Detection,
    Estimate,
    Repeat,
    Rival,
    StageRate,
)
from adpu.evaluate.rivals import RIVALS
from adpu.evaluate.summary import Performance, Summary
from adpu.present.format import BASES, BLANK, alike, audit_population, interval, is_informative
from adpu.score.people import SMALLEST_GROUP

Rate = Estimate | StageRate
_PLACES_ON_THE_LIST = (0.1, 0.2, 0.3, 0.5, 1.0)
_AUDIT_FIGURES = (
    ("undiagnosed_cases", "Cases among the undiagnosed", ".0f"),
    ("sensitivity", "Share of those cases that are flagged", ".0%"),
    ("positive_predictive_value", "Share of the flagged who are cases", ".0%"),
    ("flagged_with_any_impairment", "The same, counting MCI and other dementia", ".0%"),
    ("undiagnosed_mci", "People with MCI", ".0f"),
    ("undiagnosed_other_dementia", "People with another dementia", ".0f"),
)


class TextTable:
    """A table for reading, less its repeated rows, and the rows and columns that are blank."""

    def __init__(
        self, header: Sequence[str], rows: Iterable[Sequence[object]], note: str = ""
    ) -> None:
        texts = dict.fromkeys(tuple(map(str, row)) for row in rows)
        kept = [row for row in texts if set(row[1:]) != {BLANK}]
        filled = [set(column) != {BLANK} for column in zip(*kept, strict=True)]
        self.header, self.note = list(compress(header, filled)), note
        self.rows = [list(compress(row, filled)) for row in kept]


def aucs(found: Performance) -> dict[str, Estimate]:
    """Give adpu's AUCs by title, the one that the findings quote first."""
    peers, overall = found.comparable, headline_auc(found)
    hidden = peers.auc_among_undiagnosed if peers else found.metrics_among_undiagnosed.get("auc")
    by_stage = peers.auc if peers else found.metrics.get("auc")
    figures = {"undiagnosed cases against healthy": hidden}
    if overall != hidden:
        figures["all cases against healthy" if by_stage else BASES["diagnosed"]] = overall
    return {title: one for title, one in figures.items() if one}


def ranking_table(found: Performance) -> TextTable:
    own = aucs(found)
    rows = [["adpu", *(cell for one in own.values() for cell in (interval(one, ".2f"), BLANK))]]
    for name, rival in found.rivals.items():
        rows.append([_rival_title(found, name)])
        for title in own:
            pair = rival.among_undiagnosed if title.startswith("undiagnosed") else rival.comparable
            auc, lead = (pair.rival, pair.advantage) if pair else (None, None)
            if not (found.comparable or title.startswith("undiagnosed")):
                auc, lead = rival.auc, rival.auc_advantage
            rows[-1] += [interval(auc, ".2f"), interval(lead, "+.2f")]
    titles = ((f"AUC, {title} (n = {one.n:,})", "adpu's lead") for title, one in own.items())
    note = "An AUC is the chance that someone of the first group outscores someone of the second"
    note += f"{alike(found.comparable.matched_on if found.comparable else [])}. Guessing gets 0.5."
    return TextTable(["Method", *sum(titles, ())], rows if own else [], note)


def has_everyone(found: Performance, name: str) -> bool:
    """Tell whether a rival scored all whom adpu is judged on."""
    own = found.metrics.get("auc") or found.without_reference.auc_against_unlabelled
    return bool(own and (theirs := found.rivals[name].auc) and theirs.n == own.n)


def _rival_title(found: Performance, name: str) -> str:
    return RIVALS[name].title + ", where known" * (not has_everyone(found, name))


def stage_rates(found: Performance | Repeat) -> dict[str, Rate]:
    """Give the rates by title, the undiagnosed first. Release 0.1 did not store them apart."""
    groups = {
        "Undiagnosed, ": found.stages_among_undiagnosed,
        "Diagnosed, ": found.stages_among_diagnosed,
    }
    return {
        f"{whom}{name}: {'false alarm' if stage.healthy else 'detection'} rate": stage
        for whom, stages in (groups if any(groups.values()) else {"": found.stages}).items()
        for name, stage in stages.items()
    }


def flag_rates(found: Performance) -> dict[str, Rate]:
    """Give the share flagged of each group by title. Those too young to flag hide false alarms."""
    plain, stages = found.without_reference, stage_rates(found)
    rates: dict[str, Rate | None] = {"All undiagnosed": plain.share_of_undiagnosed_flagged}
    if sum(not one.healthy for one in found.stages_among_undiagnosed.values()) > 1:
        rates["All undiagnosed cases"] = found.metrics_among_undiagnosed.get("sensitivity")
    if alarms := found.false_alarms_in_age_range:
        rates["Healthy, of comparable age: false alarm rate"] = alarms
        stages = {title: one for title, one in stages.items() if "false alarm" not in title}
    rates |= stages
    if not found.stages_among_diagnosed:
        rates["Diagnosed"] = plain.recall_on_diagnosed
    rates["With a hidden diagnosis"] = plain.recall_on_hidden
    return {title: one for title, one in rates.items() if one}


def rate_table(heading: str, rates: dict[str, Rate], note: str = "") -> TextTable:
    rows = []
    for title, one in rates.items():
        flagged = one.detected if isinstance(one, StageRate) else round(one.value * one.n)
        rows.append([title, f"{flagged:,} of {one.n:,}", _rate(one)])
    return TextTable([heading, "Flagged", "Rate"], rows, note)


def _rate(rate: Rate | None) -> str:
    return interval(rate) if rate and rate.n >= SMALLEST_GROUP else BLANK


def stage_table(found: Performance) -> TextTable:
    note = "Diagnosed cases are usually more severe, and easier to find, than undiagnosed ones."
    if not found.metrics:
        note += " Nobody has a healthy stage, so false alarms can't be measured; an audit can tell."
    return rate_table("Group", flag_rates(found), note)


def key_figures(found: Performance) -> dict[str, str]:
    """Give the AUCs and rates as text, to set one result beside another."""
    figures = {f"AUC, {title}": interval(one, ".2f") for title, one in aucs(found).items()}
    for title, one in flag_rates(found).items():
        figures[title if title.endswith("rate") else f"{title}: share flagged"] = _rate(one)
    return figures


def frozen_table(summary: Summary) -> TextTable:
    before, now = key_figures(summary.frozen) if summary.frozen else {}, key_figures(summary)
    rows = [[title, text, now.get(title, BLANK)] for title, text in before.items()]
    note = "Frozen is the model exactly as it arrived, which is the external validation."
    return TextTable(["At this site", "Frozen", "Adapted"], rows, note)


def equal_cost(rival: Rival) -> Detection:
    """Pick what a rival finds at adpu's cost: among the undiagnosed cases, if any are known."""
    return rival.undiagnosed_at_equal_false_alarms or rival.at_equal_false_alarms


def own_detection(found: Performance) -> tuple[str, Estimate | None]:
    """Say whom `equal_cost` is about, and what the run's own flags find of them."""
    if hidden := found.metrics_among_undiagnosed.get("sensitivity"):
        return "Undiagnosed cases", hidden
    if everyone := found.metrics.get("sensitivity"):
        return "All cases", everyone
    return "Diagnosed", found.without_reference.recall_on_diagnosed


def equal_cost_table(found: Performance) -> TextTable:
    (whom, own), rows = own_detection(found), []
    for name, rival in found.rivals.items():
        if is_informative((one := equal_cost(rival)).rival):
            # Earlier releases took the lead at another threshold than the run's own.
            lead = one.advantage if own and one.network and one.network.value == own.value else None
            rows.append([_rival_title(found, name), interval(one.rival), interval(lead, "+.0%")])
    cost = "healthy" if found.metrics else "undiagnosed"
    return TextTable(
        ["Method", f"{whom} found", "adpu's lead"],
        [["adpu", interval(own), BLANK], *rows] if rows else [],
        f"Each method flags as many of the {cost} as adpu does, since flagging more finds more.",
    )


def worklist_table(found: Performance) -> TextTable:
    rows = []
    if curve := found.cases_found:
        ranks, last = curve.ranks, len(curve.charts) - 1
        for step in (max(1, round(place * last)) for place in _PLACES_ON_THE_LIST):
            charts, cases = curve.charts[step], curve.cases[step]
            title = f"The top {ranks[step]:,}" if ranks else f"First {charts:,} staged"
            rows.append([title, f"{cases:,.0f} of {charts:,}", f"{cases / charts:.0%}"])
    return TextTable(["Worklist", "Cases, of the staged", "Share"], rows)


def audit_table(audit: Audit) -> TextTable:
    found = audit.estimates
    rows = [("Prevalence, the diagnosed included", interval(audit.prevalence))]
    rows += [(title, interval(found.get(key), style)) for key, title, style in _AUDIT_FIGURES]
    return TextTable([f"From the chart review{audit_population(audit)}", "Estimate"], rows)


def prevalence_table(summary: Summary) -> TextTable:
    prior = summary.prior
    rows = [
        ("Prevalence at the ages of the diagnosed", interval(prior.in_age_range)),
        ("Prevalence in the whole cohort", interval(prior)),
        ("Cases among the undiagnosed", interval(prior.undiagnosed_cases, ".0f")),
    ]
    note = "If the diagnosed, whom a prevalence includes, are a random draw from the diseased."
    return TextTable(["From the scores alone", "Estimate"], rows, note)


def table_one(summary: Summary) -> TextTable:
    groups = list(summary.characteristics.values())
    ages = [BLANK if one.mean_age is None else f"{one.mean_age} ({one.sd_age})" for one in groups]
    stages = dict.fromkeys([*summary.stages, *(name for one in groups for name in one.stages)])
    counts = {
        "Age not recorded": [one.n - one.with_age for one in groups],
        "Female": [one.female for one in groups],
        "Sex not recorded": [one.n - one.female - one.male for one in groups],
        **{f"Stage: {name}": [one.stages.get(name, 0) for one in groups] for name in stages},
        "No stage": [one.n - sum(one.stages.values()) for one in groups] if stages else [],
    }
    rows = [["People", *(f"{one.n:,}" for one in groups)], ["Age, mean (SD)", *ages]] + [
        [title, *(f"{n:,} ({n / one.n:.0%})" for n, one in zip(each, groups, strict=True))]
        for title, each in counts.items()
        if any(each)
    ]
    header = ["Table 1", *map(str.capitalize, summary.characteristics)]
    return TextTable(header, rows if groups else [])


def specificity_table(found: Performance) -> TextTable:
    rates = found.sensitivity_at_90_specificity
    return rate_table(
        "At 90% specificity",
        {f"{whom.capitalize()} cases": one for whom, one in rates.items()},
        "At the threshold that flags a tenth of the healthy of comparable age. The stages set that "
        "threshold, so this describes the ranking, and is not the run's own worklist.",
    )


def decade_table(found: Performance) -> TextTable:
    rates = found.false_alarms_by_decade
    return rate_table(
        f"The {'healthy' if 'auc' in found.metrics else 'undiagnosed'}, by age",
        {f"{start} to {start + 9}": one for start, one in rates.items()},
        "Without decades of fewer than five people, or those far from the ages of the diagnosed.",
    )


def repeats_table(summary: Summary) -> TextTable:
    rates = [stage_rates(one) for one in summary.repeats]
    titles = [title for title in (rates[0] if rates else ()) if not title.startswith("Diagnosed")]
    rows = [
        [n, interval(one.comparable_auc or one.auc, ".2f"), *map(interval, map(own.get, titles))]
        for n, (one, own) in enumerate(zip(summary.repeats, rates, strict=True), 1)
    ]
    note = "The same people, split and trained again, and flagged as training chose. "
    return TextTable(["Split", "AUC", *titles], rows, note + "The other figures are split 1's.")


def column_auc_table(summary: Summary) -> TextTable:
    rows, matched_on, basis = [], [], ""
    for name, one in summary.comparisons.items():
        title = f"{name}, for {' and '.join(one.corrected_for)}" if one.corrected_for else name
        title += f" ({'lower' if one.lower_is_diseased else 'higher'} is worse)"
        for whom, pair in (("undiagnosed", one.among_undiagnosed), ("everyone", one.alone)):
            if pair:
                rows.append([f"{title}: {whom}", *_pair_cells(pair)])
                matched_on, basis = one.matched_on, BASES[one.basis]
    note = f"{basis.capitalize()}{alike(matched_on)}, on the people who have both. Each column "
    note += "counts in the direction that suits it. Among many columns, some lead by luck."
    return TextTable(["AUC against your column", "n", "adpu", "Column", "adpu's lead"], rows, note)


def added_value_table(summary: Summary) -> TextTable:
    rows = [
        [name, *_pair_cells(one.added), "< 0.001" if p < 0.001 else f"{p:.3f}"]
        for name, one in summary.comparisons.items()
        if one.added and (p := one.p_value) is not None
    ]
    note = "Cross-validated AUCs of a logistic regression on the column, age, sex and site, among "
    note += "people near the ages of the diagnosed. p is from the likelihood ratio test."
    return TextTable(["What the score adds to", "n", "With", "Without", "Gain", "p"], rows, note)


def _pair_cells(pair: AucComparison) -> list[object]:
    both = (interval(one, ".2f") for one in (pair.network, pair.rival))
    return [pair.network.n, *both, interval(pair.advantage, "+.2f")]


def confounds_table(found: Performance) -> TextTable:
    rows, trend = [], found.age_trend
    if trend:
        whom = "healthy" if trend.basis == "stage" else "undiagnosed"
        title = f"Correlation of score and age, {whom} aged {trend.youngest} to {trend.oldest}"
        rows.append([title, interval(trend.correlation, "+.2f")])
    if confounds := found.confounds:
        if alone := confounds.metadata_only:
            fair = alone.at_equal_age if found.for_age else None
            title = f"AUC of {', '.join(confounds.variables)} alone{alike(['age'] if fair else [])}"
            rows.append([title, interval(fair.rival if fair else alone.auc, ".2f")])
        rows.append(["AUC, less what those explain", interval(confounds.adjusted_auc, ".2f")])
    return TextTable(["Could something else explain the score?", "Value"], rows)


def subgroup_table(found: Performance) -> TextTable:
    subgroups = found.confounds.subgroups if found.confounds else {}
    cases, others = ("Cases", "Healthy") if found.metrics else ("Diagnosed", "Undiagnosed")
    rows = [
        [
            f"{variable.capitalize()}: {level}",
            f"{one.positives:,} of {one.n:,}",
            interval(one.auc, ".2f"),
            *map(_rate, (one.flagged_positives, one.flagged_others)),
        ]
        for variable, levels in subgroups.items()
        for level, one in levels.items()
    ]
    return TextTable(["Subgroup", cases, "AUC", f"{cases} flagged", f"{others} flagged"], rows)
