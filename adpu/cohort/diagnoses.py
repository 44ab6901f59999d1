"""From rows and folders to one person's diagnosis and stage."""

import datetime
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from adpu.cohort.identity.matching import Person
from adpu.cohort.identity.sessions import is_safe_to_show, session_key
from adpu.cohort.identity.visits import Visit, days_after, first_visit, rows_for_visit
from adpu.cohort.participants import Diagnosed, OtherDiagnosis, Stage
from adpu.cohort.settings import LabelSettings
from adpu.records import codes
from adpu.records.rows import LabelRow, LabelTable
from adpu.records.stages import StageScale, stage_key

_FOLDERS = 0  # the source of the rows that folders amount to
_Read = Callable[[LabelRow], Any]


@dataclass(frozen=True)
class Labels:
    diagnosed: Diagnosed
    stage: Stage | None
    confirmed_healthy: bool
    other_diagnoses: frozenset[OtherDiagnosis]
    mismatches: frozenset[str]
    unblinded: bool
    diagnosed_later: bool  # only long after this visit


class Labeller:
    """Tables overrule folders. A yes in any table is enough, since no means unknown.

    It reads no row that is dated after `as_of`.
    """

    def __init__(
        self,
        tables: Sequence[LabelTable],
        scale: StageScale,
        settings: LabelSettings,
        sessions: Sequence[str],
        as_of: datetime.date | None = None,
    ) -> None:
        self.tables, self.scale, self.as_of, self._settings = tables, scale, as_of, settings
        self._from_tables = fields_in_tables(tables)
        # `ses-pre` says nothing about `visit 2`: sessions are matched only in a shared vocabulary.
        keys = set(map(session_key, set(sessions)))
        self._shares_sessions = {_FOLDERS} | {
            source
            for source, table in enumerate(tables, 1)
            if any(row.path for row in table.rows)
            or keys & set(map(session_key, {row.session for row in table.rows if row.session}))
        }
        self._says_diagnosed = {
            source for source, table in enumerate(tables, 1) if "diagnosed" in table.columns
        }

    def resolved_settings(self) -> LabelSettings:
        """The settings with what was decided for the user filled in."""
        given, scale = self._settings, self.scale
        confirming = [table.columns.get("confirmed_healthy", "") for table in self.tables]
        decided = {
            "positive": given.positive or scale.in_order(scale.positive),
            "healthy": given.healthy or scale.in_order(scale.healthy),
            "confirmed_healthy_column": max(confirming, default=""),
        }
        return given.model_copy(update=decided)

    def is_known(self, row: LabelRow) -> bool:
        date = row.recorded or row.date
        return not (self.as_of and date and date > self.as_of)

    def diagnosis(self, row: LabelRow) -> bool | None:
        """Whether one row, by itself, makes someone diagnosed."""
        stage = self._stage_key(row)
        if row.diagnosed or row.code == codes.DIAGNOSED or stage in self.scale.positive:
            return True
        if row.lasting:
            return None  # another diagnosis doesn't undo this one
        if stage and self.scale.positive and row.source not in self._says_diagnosed:
            return False
        return row.diagnosed

    def steers_training(self, row: LabelRow) -> bool:
        verdict = self._settings.verdicts_as_diagnosed and row.verdict
        return bool(
            self.diagnosis(row) or verdict or row.confirmed_healthy or row.code == codes.EXCLUDED
        )

    def all_rows(self, person: Person) -> list[LabelRow]:
        """Later ones too. A row that names a scan is dated only if the scan is a later one."""
        rows = list(person.rows)
        for entry in person.entries:
            date = entry.scan.acquisition.true_date
            later = date if self.as_of and date and date > self.as_of else None
            for row in map(self._unless_overruled, entry.rows):
                rows.append(replace(row, date=later) if later and not row.date else row)
        return rows

    def known_rows(self, person: Person) -> list[LabelRow]:
        return list(filter(self.is_known, self.all_rows(person)))

    def index_of(self, person: Person, visits: Sequence[Visit]) -> int:
        """The first visit, or for someone with a date of diagnosis, the first at which it holds."""
        if len(visits) > 1 and any(
            (r.lasting or (r.diagnosed and r.date)) and self.diagnosis(r)
            for r in self.known_rows(person)
        ):
            said = (self.label(person, visit).diagnosed is Diagnosed.YES for visit in visits)
            return next((number for number, diagnosed in enumerate(said) if diagnosed), 0)
        return 0

    def label(self, person: Person, visit: Visit) -> Labels:
        mismatches: set[str] = set()
        values, rows = self.reader(person, visit, mismatches), self.known_rows(person)
        diagnoses = values(self.diagnosis)
        stages = set().union(*values(self._stage_key))
        if {True, False} not in diagnoses and any(
            self._was_diagnosed_before(row, visit, bool(stages)) for row in rows
        ):
            diagnoses.append({True})
            mismatches.discard("no_label_for_visit")
        beyond_doubt = {True} in diagnoses
        if self._settings.verdicts_as_diagnosed:
            beyond_doubt |= {True} in values(lambda row: row.verdict if row.blinded else None)
            diagnoses += values(lambda row: row.verdict)
        confirmations = values(lambda row: row.confirmed_healthy)
        diagnosed, confirmed = {True} in diagnoses, {True} in confirmations
        if any(len(said) > 1 for said in (*diagnoses, *confirmations, stages)):
            mismatches.add("contradictory_rows")
        if diagnosed and confirmed:
            mismatches.add("contradictory_rows")
            diagnosed = confirmed = False
        stage = self.scale.stage(stages.pop()) if len(stages) == 1 else None
        if diagnosed and stage and stage.healthy:
            mismatches.add("diagnosed_but_healthy")
        if self._folder_disagrees(visit, diagnosed, stage):
            mismatches.add("folder_disagrees")
        if any(row.stage and not self._stage_key(row) for row in rows):
            mismatches.add("stage_not_understood")
        if not visit.date and any(row.scan_date for row in rows):
            mismatches.add("scan_date_unmatched")
        meanings = {row.code for row in rows}
        if codes.DIAGNOSED in meanings:  # F02.8 and the like go with it, and name no second disease
            meanings.discard(OtherDiagnosis.OTHER_DEMENTIA.value)
        if not diagnosed and any(row.in_doubt or row.code == codes.IN_DOUBT for row in rows):
            mismatches.add("diagnosis_in_doubt")
        later = not diagnosed and any(
            self._is_diagnosed_after(r, visit, bool(stages)) for r in rows
        )
        if later:
            mismatches = mismatches - {"no_label_for_visit"} | {"scanned_before_diagnosis"}
        return Labels(
            Diagnosed.YES if diagnosed else Diagnosed.UNKNOWN,
            stage,
            confirmed,
            frozenset(group for group in OtherDiagnosis if group.value in meanings),
            frozenset(mismatches),
            unblinded=diagnosed and not beyond_doubt,
            diagnosed_later=later,
        )

    def _was_diagnosed_before(self, row: LabelRow, visit: Visit, staged: bool) -> bool:
        """A later no means only unknown, so a yes lasts. A stage lasts until there is another."""
        if not (row.diagnosed or (self.diagnosis(row) and row.stage and not staged)):
            return False
        if (gap := days_after(row, visit.true_date, visit.days)) is not None:
            return gap < 0
        sessions = row.session or "", visit.session or ""
        ordered = all(sessions) and all(map(is_safe_to_show, sessions))
        return ordered and session_key(sessions[0]) < session_key(sessions[1])

    def _is_diagnosed_after(self, row: LabelRow, visit: Visit, staged: bool) -> bool:
        """A study's later rating is not such a diagnosis: it is how studies follow everyone."""
        rating = not (row.lasting or row.diagnosed) and (staged or "CDR" in (row.stage or ""))
        gap = days_after(row, visit.true_date, visit.days) or 0
        return bool(self.diagnosis(row)) and not rating and gap > self._settings.window_days

    def _stage_key(self, row: LabelRow) -> str | None:
        return key if row.stage and (key := stage_key(row.stage)) in self.scale.names else None

    def _unless_overruled(self, row: LabelRow) -> LabelRow:
        overruled: dict[str, Any] = dict.fromkeys(self._from_tables)
        said = row.source == _FOLDERS and any(getattr(row, f) is not None for f in overruled)
        return replace(row, **overruled) if said else row

    def reader(
        self, person: Person, visit: Visit, report: set[str]
    ) -> Callable[[_Read], list[set[Any]]]:
        """A function that gives what each source says of this visit."""
        own: dict[int, list[LabelRow]] = defaultdict(list)  # the rows that name its scans
        others: dict[int, list[LabelRow]] = defaultdict(list)
        names = set(visit.scan_names)
        for entry in person.entries:
            for row in map(self._unless_overruled, entry.rows):
                if entry.scan.name in names:
                    own[row.source].append(row)
                elif row.lasting and row.date:  # a diagnosis is the person's, not the scan's
                    others[row.source].append(replace(row, path=None))
                else:  # it is about the visit of the scan that it names
                    date, session = entry.scan.acquisition.true_date, entry.scan.session
                    others[row.source].append(replace(row, date=row.date or date, session=session))
        for row in person.rows:
            others[row.source].append(row)
        about = []
        for source in sorted(own.keys() | others.keys()):
            # A scan's own row has the last word, even a blank one; rows by ID may fill it in.
            rows = [replace(row, session=None) if row.session else row for row in own[source]]
            rows += [r for r in others[source] if not own[source] or (source and not r.path)]
            about.append(list(filter(self.is_known, rows)))

        def values(read: _Read) -> list[set[Any]]:
            filled = ([row for row in rows if read(row) is not None] for rows in about)
            return [s for rows in filled if rows and (s := self._said(rows, visit, read, report))]

        return values

    def _said(self, rows: list[LabelRow], visit: Visit, read: _Read, report: set[str]) -> set[Any]:
        by_session = rows[0].source in self._shares_sessions
        matched = rows_for_visit(rows, visit, by_session, self._settings.window_days)
        diagnoses = [row for row in rows if row.lasting and self.diagnosis(row)]
        if matched is None and diagnoses:
            matched = first_visit(diagnoses)
            report.add("scan_has_no_date")
        elif matched is None:
            matched = first_visit(rows)
            if len(matched) < len(rows) and len(set(map(read, rows))) > 1:
                report.add("visit_assumed")
        elif not matched and not diagnoses:
            report.add("no_label_for_visit")
        return set(map(read, matched))

    def _folder_disagrees(self, visit: Visit, diagnosed: bool, stage: Stage | None) -> bool:
        key, matching = stage and stage_key(stage.name), self.scale.matching
        for row in {row for entry in visit.entries for row in entry.rows if row.source == _FOLDERS}:
            if "diagnosed" in self._from_tables and row.diagnosed not in (None, diagnosed):
                return True
            if "stage" in self._from_tables and row.stage and key not in matching(row.stage):
                return True
        return False


def fields_in_tables(tables: Sequence[LabelTable]) -> set[str]:
    """The labels that tables give. A table of verdicts only repeats a run's, for some people."""
    given = {name for table in tables if "verdict" not in table.columns for name in table.columns}
    return (given & {"diagnosed", "stage"}) | ({"diagnosed"} if "code" in given else set())
