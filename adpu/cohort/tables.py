"""Reads a cohort's label tables, and says what was found. It needs no scan and no large library."""

import datetime
import functools
from collections.abc import Sequence
from pathlib import Path

from adpu.cohort.findings import Findings
from adpu.cohort.settings import CohortSettings, Purpose, Sources
from adpu.cohort.stage_roles import resolve_scale, ways_to_diagnose
from adpu.records import codes
from adpu.records.mapping import MappingFile
from adpu.records.reading import read_labels, tables_inside
from adpu.records.rows import LabelTable, fields_in_tables
from adpu.records.settings import LabelSettings


def check_tables(
    sources: Sources, settings: CohortSettings, purpose: Purpose = "train"
) -> tuple[list[LabelTable], Findings]:
    """Read the tables, and raise UserError for a mistake that shows without any scan.

    What it reads is kept for the next `read_tables`.
    """
    settings, notes = settings.for_purpose(purpose), []

    def read(*paths: Path) -> tuple[list[LabelTable], MappingFile]:
        states = (path.stat() for path in (*paths, sources.mapping) if path and path.exists())
        rules = settings.labels, settings.codes, settings.exclude_codes, settings.as_of_date
        return _read(
            paths, sources.mapping, *rules, tuple((s.st_mtime_ns, s.st_size) for s in states)
        )

    for path in sources.measures:
        from adpu.cohort.measurements import check_volumes  # it needs pandas, which is slow

        check_volumes(path)
    tables, mapping = read(*sources.labels)
    # Verdicts cover only some people, so they add to the folder's own labels.
    only_verdicts = all("verdict" in table.columns for table in tables)
    if only_verdicts and (inside := tables_inside(sources.mri_dir)):
        found = f"the folder's {', '.join(path.name for path in inside)}"
        if purpose == "predict":
            notes.append(
                f"predict doesn't read {found}. If it says whose scans these are, "
                "give it with --labels."
            )
        else:
            notes.append(f"Labels come from {found}.")
            tables, mapping = read(*inside, *sources.labels)
    findings = Findings(purpose != "inspect", mapping, notes)
    if findings.strict:
        mapping.require_answers()
    if purpose == "train":
        _require_a_diagnosis(tables, settings.labels, findings)
    _describe_tables(tables, settings.labels, findings)
    if purpose != "predict":
        _describe_codes(tables, settings, findings)
    return tables, findings


def read_tables(
    sources: Sources, settings: CohortSettings, purpose: Purpose
) -> tuple[list[LabelTable], Findings]:
    """The tables, and the start of what there is to say about the cohort."""
    try:
        return check_tables(sources, settings, purpose)
    finally:
        _read.cache_clear()


@functools.lru_cache(maxsize=2)
def _read(
    paths: Sequence[Path],
    answers: Path | None,
    settings: LabelSettings,
    diagnosing: Sequence[str],
    excluding: Sequence[str],
    as_of: datetime.date | None,
    _versions: Sequence[tuple],  # of the files, so that a changed one is read again
) -> tuple[list[LabelTable], MappingFile]:
    mapping, codebook = MappingFile(answers), codes.Codebook(diagnosing, excluding)
    return read_labels(paths, settings, codebook, as_of, mapping), mapping


def _require_a_diagnosis(
    tables: Sequence[LabelTable], settings: LabelSettings, findings: Findings
) -> None:
    """Stop for what no scan's folder could put right: a mistyped stage, or no case at all."""
    given, rows = fields_in_tables(tables), (row for table in tables for row in table.rows)
    if "stage" in given and settings.positive:
        resolve_scale(tables, (), settings, Findings(strict=True), names_must_exist=True)
    elif given == {"diagnosed"} and not (settings.positive or any(r.may_diagnose for r in rows)):
        findings.stop(f"Nobody in the tables is diagnosed. {ways_to_diagnose(tables)}")


def _describe_tables(
    tables: Sequence[LabelTable], settings: LabelSettings, findings: Findings
) -> None:
    for number, table in enumerate(tables, 1):
        title = f"Label table {number}" if len(tables) > 1 else "The label table"
        findings.notes += [f"{title} {note}." for note in table.notes]
        findings.warnings += [f"{title} {warning}." for warning in table.warnings]
        if any(row.inferred for row in table.rows):
            findings.notes.append(f"{title} holds people inferred from the images, not recorded.")
        if "verdict" in table.columns and not settings.verdicts_as_diagnosed:
            findings.notes.append(
                f"{title} holds verdicts, which are ignored without --verdicts-as-diagnosed."
            )
    if settings.verdicts_as_diagnosed:
        findings.warnings.append(
            "People whose every verdict is 'diseased' train as diagnosed. Unless a verdict was "
            "blinded, the figures still count them as undiagnosed."
            if any("verdict" in table.columns for table in tables)
            else "--verdicts-as-diagnosed is set, but no table has verdicts."
        )


def _describe_codes(
    tables: Sequence[LabelTable], settings: CohortSettings, findings: Findings
) -> None:
    coded = any("code" in table.columns for table in tables)
    uses = [use for table in tables for use in table.codes]
    for flag, given, meaning in (
        ("--code", settings.codes, codes.DIAGNOSED),
        ("--exclude-code", settings.exclude_codes, codes.EXCLUDED),
    ):
        if given and not any(use.meaning == meaning for use in uses):
            why = "no code in the tables starts so" if coded else "no table has diagnosis codes"
            findings.warnings.append(f"{flag} has no effect, since {why}.")
    if not coded and (settings.min_codes > 1 or settings.other_dementia_overrules):
        findings.warnings.append("The case definition has no effect, since no table has codes.")
    if coded:
        which = ", ".join(settings.codes) or "those of Alzheimer's disease"
        findings.notes.append(f"The codes that diagnose are {which}. adpu inspect lists all seen.")
    if doubted := sum(use.rows for use in uses if use.meaning == codes.IN_DOUBT):
        findings.warnings.append(
            "Codes that are suspected, ruled out, a relative's or not yet understood, and so "
            f"don't count: {doubted:,}."
        )
    if any(table.last_date for table in tables):
        findings.notes.append(
            f"A scan counts as diagnosed from {settings.labels.window_days:,} days before the "
            "first diagnosis (--label-window-days). The first such scan is the index scan, and "
            "earlier visits are not trained on."
        )
    if any("code" in table.columns and not table.last_date for table in tables):
        findings.warnings.append("A table's codes have no dates, so they count for every scan.")
