"""Leaves out the scans that can't be used as they stand, and sorts loose pictures into people."""

import datetime
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from adpu.cohort.demographics import settle_scan_dates
from adpu.cohort.eligibility import AFTER_AS_OF, NO_DATE, UNRELIABLE
from adpu.cohort.findings import Findings
from adpu.cohort.identity.matching import Entry, Roster
from adpu.cohort.identity.paths import side_of
from adpu.cohort.identity.slice_grouping import with_inferred_people
from adpu.cohort.settings import CohortSettings
from adpu.records.rows import LabelTable


def screen_scans(
    roster: Roster,
    tables: Sequence[LabelTable],
    settings: CohortSettings,
    findings: Findings,
    *,
    for_prediction: bool,
) -> Roster:
    """The roster with its scans' dates settled, its sides, and the people inferred from pixels."""
    roster = replace(roster, people=settle_scan_dates(roster.people, findings.mapping))
    if settings.as_of_date:
        _exclude_unknown_then(roster.entries, settings.as_of_date, findings)
    entries = [entry for entry in roster.entries if entry.scan.name not in findings.excluded]
    findings.excluded |= {e.scan.name: e.scan.exclusion for e in entries if e.scan.exclusion}
    # A picture to which a table of participants gives none is a leftover, and not a person.
    naming = {row.source for table in tables for row in table.rows if row.path and row.participant}
    for entry in roster.loose:
        if any(row.left_out for row in entry.rows):
            findings.exclude([entry.scan.name], UNRELIABLE["row_not_understood"])
            findings.mention("row_not_understood", entry.scan.name)
        elif any(row.source in naming for row in entry.rows):
            findings.exclude([entry.scan.name], "its row in the table has no participant ID")
    _exclude_other_kind([entry for entry in entries if not entry.scan.exclusion], findings)
    if settings.split == "given":
        roster = _with_sides(roster, entries, findings)
    singly_allowed = for_prediction or roster.sides != (None,)
    return with_inferred_people(roster, settings.scans, findings, singly_allowed)


def _exclude_unknown_then(
    entries: Sequence[Entry], as_of: datetime.date, findings: Findings
) -> None:
    for scan in (entry.scan for entry in entries):
        if not (date := scan.acquisition.true_date) or date > as_of:
            findings.exclude([scan.name], AFTER_AS_OF if date else NO_DATE)
    if len(findings.excluded) == len(entries):
        findings.stop(
            "No scan is dated on or before --as-of. Choose a later date or, if the scans carry no "
            "true dates, add a scan_date column to a table."
        )


def _exclude_other_kind(entries: Sequence[Entry], findings: Findings) -> None:
    """Keep pictures or volumes. Given both, a network would learn the format, not the disease."""
    kinds = {e.scan.name: "picture" if e.scan.kind == "picture" else "volume" for e in entries}
    if len(found := Counter(kinds.values())) < 2:
        return
    named = Counter(kinds[e.scan.name] for e in entries if any(row.source for row in e.rows))
    pictures = (
        named["picture"] > named["volume"] if named else found["picture"] > found["volume"] == 1
    )
    dropped, kept = ("volume", "pictures") if pictures else ("picture", "volumes")
    findings.warnings.append(
        f"The folder holds both pictures and volumes. The {kept} are used, and the others "
        f"({found[dropped]:,}) are left out."
    )
    findings.exclude((n for n in kinds if kinds[n] == dropped), f"a {dropped} among {kept}")


def _with_sides(roster: Roster, entries: Sequence[Entry], findings: Findings) -> Roster:
    sides = {entry.scan.name: side_of(entry.scan) for entry in entries}
    if not {"train", "test"} <= set(sides.values()):
        findings.stop(
            "--split given needs scans in folders called train and test. "
            "Arrange them so, or use --split participant."
        )
        return roster
    findings.exclude((name for name in sides if not sides[name]), "in neither train nor test")
    return replace(roster, sides=("train", "test"))
