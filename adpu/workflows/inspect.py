"""`adpu inspect`: what training would be given, without training."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from adpu import console
from adpu.cohort.build import build_cohort
from adpu.cohort.controls import apply_controls
from adpu.cohort.inventory import private_index, take_inventory
from adpu.cohort.participants import Cohort
from adpu.cohort.quality import TO_CHECK, find_outliers, measures_of, scans_to_check
from adpu.cohort.settings import CohortSettings, Sources
from adpu.cohort.splits import split_cohort
from adpu.errors import UserError
from adpu.present.inspection import ages, render_page
from adpu.records import mapping
from adpu.runs import files
from adpu.runs.locks import claimed
from adpu.runs.records import write_default_key

PAGE = "inspection.html"
PRIVATE_INDEX = "private-index.csv"
_MOST_CODES_TOLD = _MOST_QUESTIONS_TOLD = 10


def inspect(sources: Sources, out: Path, settings: CohortSettings) -> dict[str, Any]:
    """Fills the new or empty folder `out`, and returns what its `summary.json` holds."""
    with claimed(out):
        cohort = _try_splitting(build_cohort(sources, settings, "inspect"), settings)
        deviations = find_outliers([sample.stack.quality for sample in cohort.samples])
        summary = take_inventory(cohort, deviations, settings.split)
        files.write_csv(out / "cohort.csv", cohort.table.assign(fold=""))
        files.write_csv(out / "measures.csv", measures_of(cohort.visits).round(4))
        has_ages = any(sample.covariates.age is not None for sample in cohort.samples)
        files.write_csv(out / TO_CHECK, scans_to_check(cohort, has_ages))
        files.write_json(out / "summary.json", summary)
        files.write_csv(out / PRIVATE_INDEX, private_index(cohort, sources.mri_dir))
        files.write_text(out / mapping.FILE_NAME, cohort.mapping.as_toml())
        write_default_key(out, cohort, sources)
        files.write_text(out / PAGE, render_page(summary, cohort.participants, deviations))
    _tell(summary, out)
    return summary


def _try_splitting(cohort: Cohort, settings: CohortSettings) -> Cohort:
    try:
        if not cohort.obstacles:
            split_cohort(apply_controls(cohort, settings), settings)
    except UserError as error:
        return replace(cohort, obstacles=(str(error),), warnings=(str(error), *cohort.warnings))
    return cohort


def _tell(summary: dict[str, Any], out: Path) -> None:
    scans, people = summary["scans"], summary["participants"]
    for note in summary["notes"]:
        console.say(note)
    for warning in summary["warnings"]:
        console.warn(
            f"Training would stop. {warning}" if warning in summary["obstacles"] else warning
        )
    console.say(
        f"Scans: {scans['found']:,} found, {scans['included']:,} included, "
        f"{scans['excluded']:,} left out."
    )
    console.say(
        f"{'People' if summary['people_known'] else 'Pictures'}: {people['included']:,}, of whom "
        f"{people['diagnosed']:,} diagnosed and {people['unlabelled']:,} unlabelled."
    )
    for name, group in summary["groups"].items():
        sexes = ", ".join(f"{sex} {count:,}" for sex, count in group["sex"].items())
        console.say(f"{name.capitalize()}: {group['n']:,}; age {ages(group['age'])}; sex {sexes}.")
    for reason, ids in summary["people_left_out"].items():
        console.say(f"People left out, {reason}: {len(ids):,}.")
    if stages := [f"{name} {stage['n']:,}" for name, stage in summary["stages"].items()]:
        console.say(f"Stages: {', '.join(stages)}.")
    for meaning, codes in summary["codes"].items():
        listed = [f"{code} ({rows:,})" for code, rows in codes.items()]
        more = f", and {len(listed) - _MOST_CODES_TOLD:,} more" * (len(listed) > _MOST_CODES_TOLD)
        console.say(f"Codes taken as {meaning}: {', '.join(listed[:_MOST_CODES_TOLD])}{more}.")
    console.say(
        f"Under two IDs, or in both train and test: {summary['shared_participants']:,}. "
        f"Outliers: {len(summary['outliers']):,}."
    )
    console.say(f"Open {out / PAGE} to see the slices that will be used.")
    index = f"{out / PRIVATE_INDEX} holds source paths, which can hold names, so keep it private."
    if people["inferred"] or not summary["people_known"]:
        index += " It is also the table of inferred participants, to check and give to --labels."
    console.say(index)
    questions = summary["questions"]
    for one in questions[:_MOST_QUESTIONS_TOLD]:
        console.warn(f"Question on line {one['line']} of {out / mapping.FILE_NAME}: {one['text']}")
    if untold := len(questions[_MOST_QUESTIONS_TOLD:]):
        console.warn(f"That file has {untold:,} more questions.")
