"""What is said to the user while a cohort is put together."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from adpu.cohort.identity.ids import natural_key
from adpu.errors import UserError
from adpu.records.mapping import MappingFile

# Each kind of mismatch between labels and scans: its warning, which follows a count.
MISMATCHES = {
    "diagnosed_without_scan": "Diagnosed IDs or paths with no scan",
    "rows_without_scan": "Other IDs or paths in the labels with no scan",
    "rows_without_id": "Label rows with neither an ID nor a path, which are ignored",
    "scans_without_row": "People with a scan but no row in the labels, who count as unknown",
    "merged_id": "IDs that are joined to another, having the same image or the same patient",
    "copied_scan": "People with a copy of a scan, which counts once",
    "diagnosed_but_excluded": "Diagnosed people left out because they have no usable scan",
    "contradictory_rows": "People whose labels contradict each other, so that what is in dispute "
    "counts as unknown",
    "diagnosed_but_healthy": "Diagnosed people whose stage is a healthy one; both are kept",
    "folder_disagrees": "People whose folder disagrees with the table; the table is followed",
    "no_label_for_visit": "People whose labels are all for another visit than the index scan, or "
    "outside --label-window-days, so that they count as unknown",
    "visit_assumed": "People whose labels change between visits but whose scan has no date or "
    "session to match; their first visit's label is used",
    "stage_not_understood": "People with a stage that adpu doesn't know, such as 'pending', which "
    "counts as not recorded",
    "scanned_before_diagnosis": "People whose every scan is more than --label-window-days before "
    "their first diagnosis, who are neither trained on nor on the worklist",
    "scan_has_no_date": "Diagnosed people whose scan has no date, so that a diagnosis of any date "
    "counts; a scan_date column would date it",
    "scan_date_unmatched": "People with a scan_date that can't be matched to one scan, for want "
    "of a session or a path",
    "age_not_known": "People with no age at their scan, for want of a scan date or a birth date",
    "age_of_another_time": "People whose age in the table is not their age at the scan; that from "
    "the birth date or the header is used",
    "diagnosis_in_doubt": "Undiagnosed people with a diagnosis that is suspected, ruled out or not "
    "yet understood",
    "too_few_codes": "People with codes on fewer days than --min-codes, who count as unknown",
    "overruled": "People whose last code is for another dementia, who count as unknown",
    "another_dementia_later": "Diagnosed people whose last code is for another dementia; "
    "--other-dementia-overrules would make them unknown",
    "sex_disagrees": "People left out because the tables and scans disagree on their sex",
    "age_disagrees": "People left out because the tables and scans disagree on their age or birth",
    "scan_date_disagrees": "People left out because a table and a header disagree on a scan's date",
    "implausible_dates": "People left out for a scan or diagnosis outside their lifetime",
    "row_not_understood": "People left out for a row that can't be read, or a diagnosis dated in "
    "the future",
}


@dataclass
class Findings:
    """All that building a cohort has to tell. Its sentences hold no ID, path, name or date."""

    strict: bool  # whether an obstacle to training is an error, or only a warning
    mapping: MappingFile = field(default_factory=MappingFile)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)
    mismatches: dict[str, set[str]] = field(default_factory=dict)  # kind to the people's names
    excluded: dict[str, str] = field(default_factory=dict)  # scan name to reason
    failed: set[str] = field(default_factory=set)  # those of them that preprocessing refused

    def stop(self, message: str, details: str = "") -> None:
        """Report an obstacle. `details` may name IDs, so it goes into the error alone."""
        if self.strict:
            raise UserError(f"{message} {details}".strip())
        self.obstacles.append(message)

    def mention(self, kind: str, name: str) -> None:
        self.mismatches.setdefault(kind, set()).add(name)

    def exclude(self, scan_names: Iterable[str], reason: str) -> None:
        """Leave out scans. One that already is keeps its first reason."""
        for name in scan_names:
            self.excluded.setdefault(name, reason)

    def list_mismatches(self) -> dict[str, tuple[str, ...]]:
        """The names under each kind, whose count is added to the warnings."""
        kinds = [kind for kind in MISMATCHES if kind in self.mismatches]
        for kind in kinds:
            # Leaving the undiagnosed out of the labels is the ordinary case.
            where = self.notes if kind == "scans_without_row" else self.warnings
            where.append(f"{MISMATCHES[kind]}: {len(self.mismatches[kind]):,}.")
        return {kind: tuple(sorted(self.mismatches[kind], key=natural_key)) for kind in kinds}
