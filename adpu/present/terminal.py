"""What the terminal shows before and after a run."""

from collections.abc import Sequence

import numpy as np

from adpu.cohort.participants import Participant
from adpu.evaluate.estimates import Audit
from adpu.evaluate.summary import Summary
from adpu.present import follow_up, format, tables


def cohort_lines(
    participants: Sequence[Participant], scans_found: int, folds: np.ndarray, hardware: str
) -> list[str]:
    people = {person.id: person for person in participants}.values()
    diagnosed = sum(person.is_diagnosed for person in people)
    used = sum(len(person.sample.scans) for person in participants)
    return [
        f"Cohort: {len(people)} people, {diagnosed} diagnosed and {len(people) - diagnosed} "
        f"undiagnosed, from {used} of {scans_found} scans found.",
        f"Testing {(folds > 0).sum()} of them in {folds.max()} fold(s), on {hardware}.",
    ]


def result_lines(summary: Summary) -> list[str]:
    lines = ["", "Results" + " on a SYNTHETIC cohort" * summary.synthetic]
    lines += _lines(format.auc_rows(summary) + format.age_rows(summary))
    lines += ["", format.operating_note(summary)]
    lines += _lines(format.share_rows(summary))
    for table in (
        tables.stage_table(summary),
        tables.frozen_table(summary),
        tables.equal_cost_table(summary),
        tables.worklist_table(summary.cases_found, "stage"),
        follow_up.other_diagnoses_table(summary),
        follow_up.after_scan_table(summary.diagnosed_after_scan),
        follow_up.later_table(summary.later_diagnosis),
        follow_up.incidence_table(summary.later_diagnosis),
    ):
        lines += table_lines(table)
    if later := summary.later_diagnosis:
        lines += [follow_up.who_was_followed(later), follow_up.NOT_HEALTHY]
    lines += table_lines(tables.repeats_table(summary))
    if summary.audit and summary.audit.estimates:
        lines += ["", *audit_lines(summary.audit)]
    elif not summary.is_external:
        lines += ["", *_aligned(format.prevalence_rows(summary))]
        lines += [format.prevalence_note(summary.prior), "", format.probability_note(summary)]
    return [*lines, "", summary.score_meaning]


def audit_lines(audit: Audit) -> list[str]:
    lines = [f"Audit: {format.audit_note(audit)}", *_lines(format.audit_rows(audit))]
    return lines + table_lines(tables.worklist_table(audit.cases_found, "the audit"))


def table_lines(table: tables.Table) -> list[str]:
    return ["", *_aligned([table.header, *table.rows])] if table.rows else []


def _lines(rows: Sequence[format.Row]) -> list[str]:
    return _aligned([(title, f"{text}, n={n}") for title, text, n in rows])


def _aligned(rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
