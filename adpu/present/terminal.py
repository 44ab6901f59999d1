"""What the terminal shows before and after a run."""

import math
from collections.abc import Sequence

import numpy as np

from adpu.cohort.participants import Participant
from adpu.evaluate.estimates import Audit
from adpu.evaluate.summary import Summary
from adpu.present.findings import findings, limits
from adpu.present.format import audit_note
from adpu.present.tables import TextTable, audit_table

_MOST_LINES, _WIDTH = 22, 100  # with the next command, the results fit a screen of 25 lines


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
    """List the five findings, and as many of their limits as fit."""
    title = f"Findings{' on a SYNTHETIC cohort' * summary.synthetic} (for research, not diagnosis)"
    lines = ["", title, *(f"  {n}. {one}" for n, one in enumerate(findings(summary), 1))]
    if not (bullets := [f"  - {one}" for one in limits(summary)]):
        return lines
    lines.append("What limits them")
    if _height(lines + bullets) > _MOST_LINES:
        bullets = [one.split(". ")[0].removesuffix(".") + "." for one in bullets]
        while bullets and _height(lines + bullets) >= _MOST_LINES:
            bullets.pop()
        bullets.append(f"  The report has all {len(limits(summary))} in full.")
    return lines + bullets


def _height(lines: Sequence[str]) -> int:
    return sum(max(1, math.ceil(len(line) / _WIDTH)) + line.count("\n") for line in lines)


def audit_lines(audit: Audit) -> list[str]:
    return [f"Audit: {audit_note(audit)}", *table_lines(audit_table(audit))]


def table_lines(table: TextTable) -> list[str]:
    cells = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return ["", *lines] if table.rows else []
