"""Works out a person's diagnosis, stage and follow-up from their rows and folders."""

import datetime
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from adpu.cohort.identity.ids import is_safe_to_show, session_key
from adpu.cohort.identity.matching import Subject
from adpu.cohort.identity.visits import Visit, first_visit, rows_for_visit
from adpu.cohort.participants import Diagnosed, FollowUp, OtherDiagnosis, Stage
from adpu.cohort.settings import LabelSettings
from adpu.records import codes
from adpu.records.rows import LabelRow, LabelTable, fields_in_tables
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
    """Labels visits. Tables overrule folders, and any table's yes is enough, since no is unknown.

    It reads no row that is dated after `as_of`.
    """

    def __init__(
        self,
        tables: Sequence[LabelTable],
        scale: StageScale,
        settings: LabelSettings,
        sessions: Collection[str],
        as_of: datetime.date | None = None,
    ) -> None:
        self.tables, self.scale, self.as_of, self.settings = tables, scale, as_of, settings
        self._from_tables = fields_in_tables(tables)
        # `ses-pre` says nothing about `visit 2`: sessions are matched only in a shared vocabulary.
        keys = set(map(session_key, sessions))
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
        given, scale = self.settings, self.scale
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

    def trains_as_diagnosed(self, row: LabelRow) -> bool:
        return bool(self.diagnosis(row) or (self.settings.verdicts_as_diagnosed and row.verdict))

    def steers_training(self, row: LabelRow) -> bool:
        left_out = row.code == codes.EXCLUDED
        return bool(self.trains_as_diagnosed(row) or row.confirmed_healthy or left_out)

    def all_rows(self, person: Subject) -> list[LabelRow]:
        """A person's rows, later ones too. One that names a later scan takes that scan's date."""
        rows = list(person.rows)
        for entry in person.entries:
            date = entry.scan.acquisition.true_date
            later = date if self.as_of and date and date > self.as_of else None
            for row in map(self._unless_overruled, entry.rows):
                rows.append(replace(row, date=later) if later and not row.date else row)
        return rows

    def known_rows(self, person: Subject) -> list[LabelRow]:
        return list(filter(self.is_known, self.all_rows(person)))

    def index_of(self, person: Subject, visits: Sequence[Visit]) -> int:
        """The first visit, or for someone with a date of diagnosis, the first at which it holds."""
        if len(visits) > 1 and any(
            (r.lasting or (r.diagnosed and r.date)) and self.diagnosis(r)
            for r in self.known_rows(person)
        ):
            said = (self.label(person, visit).diagnosed is Diagnosed.YES for visit in visits)
            return next((number for number, diagnosed in enumerate(said) if diagnosed), 0)
        return 0

    def label(self, person: Subject, visit: Visit) -> Labels:
        mismatches: set[str] = set()
        values = partial(self.said_of, person, visit, report=mismatches)
        rows = self.known_rows(person)
        diagnoses = values(self.diagnosis)
        stages = set().union(*values(self._stage_key))
        staged = bool(stages)
        before = any(self._was_diagnosed_before(row, visit, staged) for row in rows)
        if before and {True, False} not in diagnoses:
            diagnoses.append({True})
            mismatches.discard("no_label_for_visit")
        beyond_doubt = {True} in diagnoses
        if self.settings.verdicts_as_diagnosed:
            beyond_doubt |= {True} in values(lambda row: row.verdict if row.blinded else None)
            diagnoses += values(lambda row: row.verdict)
        confirmations = values(lambda row: row.confirmed_healthy)
        diagnosed, confirmed = {True} in diagnoses, {True} in confirmations
        if any(len(said) > 1 for said in (*diagnoses, *confirmations, stages)):
            mismatches.add("contradictory_rows")
        if diagnosed and confirmed:
            mismatches.add("contradictory_rows")
            diagnosed = confirmed = False
        stage = self.scale.stage(min(stages)) if len(stages) == 1 else None
        doubts = (row.in_doubt or row.code == codes.IN_DOUBT for row in rows)
        checks = {
            "diagnosed_but_healthy": diagnosed and stage and stage.healthy,
            "folder_disagrees": self._folder_disagrees(visit, diagnosed, stage),
            "stage_not_understood": any(row.stage and not self._stage_key(row) for row in rows),
            "scan_date_unmatched": not visit.date and any(row.scan_date for row in rows),
            "diagnosis_in_doubt": not diagnosed and any(doubts),
        }
        mismatches.update(filter(checks.get, checks))
        meanings = {row.code for row in rows}
        if codes.DIAGNOSED in meanings:  # F02.8 and the like go with it, and name no second disease
            meanings.discard(OtherDiagnosis.OTHER_DEMENTIA.value)
        later = not diagnosed and any(self._is_diagnosed_after(r, visit, staged) for r in rows)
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
        """Whether an earlier label still holds: a yes does, and a stage until there is another."""
        if not (row.diagnosed or (self.diagnosis(row) and row.stage and not staged)):
            return False
        if (gap := visit.days_until(row)) is not None:
            return gap < 0
        sessions = row.session or "", visit.session or ""
        ordered = all(sessions) and all(map(is_safe_to_show, sessions))
        return ordered and session_key(sessions[0]) < session_key(sessions[1])

    def _is_diagnosed_after(self, row: LabelRow, visit: Visit, staged: bool) -> bool:
        """Whether a row diagnoses long after a visit. A study's routine rating is no such row."""
        rating = not (row.lasting or row.diagnosed) and (staged or "CDR" in (row.stage or ""))
        gap = visit.days_until(row) or 0
        return bool(self.diagnosis(row)) and not rating and gap > self.settings.window_days

    def _stage_key(self, row: LabelRow) -> str | None:
        return key if row.stage and (key := stage_key(row.stage)) in self.scale.names else None

    def _unless_overruled(self, row: LabelRow) -> LabelRow:
        overruled: dict[str, Any] = dict.fromkeys(self._from_tables)
        said = row.source == _FOLDERS and any(getattr(row, f) is not None for f in overruled)
        return replace(row, **overruled) if said else row

    def said_of(
        self, person: Subject, visit: Visit, read: _Read, report: set[str] | None = None
    ) -> list[set[Any]]:
        """The values that each source gives for a visit. Mismatches are added to `report`."""
        found, report = [], set() if report is None else report
        for source, rows in sorted(self._rows_about(person, visit).items()):
            if not (rows := [r for r in rows if self.is_known(r) and read(r) is not None]):
                continue
            by_session = source in self._shares_sessions
            matched = rows_for_visit(rows, visit, by_session, self.settings.window_days)
            diagnoses = [row for row in rows if row.lasting and self.diagnosis(row)]
            if matched is None:
                matched = first_visit(diagnoses or rows)
                if diagnoses:
                    report.add("scan_has_no_date")
                elif len(matched) < len(rows) and len(set(map(read, rows))) > 1:
                    report.add("visit_assumed")
            elif not matched and not diagnoses:
                report.add("no_label_for_visit")
            found += [set(map(read, matched))] if matched else []
        return found

    def _rows_about(self, person: Subject, visit: Visit) -> dict[int, list[LabelRow]]:
        """By source. A scan's own row has the last word, even a blank; rows by ID fill it in."""
        found: dict[int, list[LabelRow]] = defaultdict(list)
        for row in (self._unless_overruled(row) for e in visit.entries for row in e.rows):
            found[row.source].append(replace(row, session=None) if row.session else row)
        own, names = set(found), set(visit.scan_names)
        for entry in (entry for entry in person.entries if entry.scan.name not in names):
            for row in entry.rows:
                if row.lasting and row.date:  # a diagnosis is the person's, not the scan's
                    found[row.source].append(replace(row, path=None))
                elif row.source not in own:  # it is about the visit of the scan that it names
                    date = row.date or entry.scan.acquisition.true_date
                    found[row.source].append(replace(row, date=date, session=entry.scan.session))
        for row in person.rows:
            found[row.source].append(row)
        return found

    def follow_up(self, person: Subject, visit: Visit) -> FollowUp | None:
        """What became of someone after `as_of`. None if they weren't at risk then."""
        as_of, rows = self.as_of, self.all_rows(person)
        if as_of is None or visit.date is None or any(row.left_out for row in rows):
            return None
        # Whoever had the diagnosis by then was not at risk, however late it was recorded.
        dates = (r.known_on or r.date if r.by_onset else r.date for r in rows if self.diagnosis(r))
        end = diagnosed = min(filter(None, dates), default=None)
        if end is None:
            stated = [row.follow_up_end for row in rows if row.follow_up_end]
            # A register would have recorded a diagnosis up to its last date; a study, at a visit.
            seen = [*(row.date for row in rows), *(table.last_date for table in self.tables)]
            end = max(stated or filter(None, seen), default=as_of)
        died = min((row.death_date for row in rows if row.death_date), default=None)
        if (end := min(end, died or end)) <= as_of:  # a bill can be dated after the death
            return None
        return FollowUp(
            days=(end - as_of).days,
            diagnosed=diagnosed is not None,
            died=diagnosed is None and died == end,
            days_from_scan=(end - visit.date).days if diagnosed else None,
        )

    def _folder_disagrees(self, visit: Visit, diagnosed: bool, stage: Stage | None) -> bool:
        key, matching = stage and stage_key(stage.name), self.scale.matching
        for row in {row for entry in visit.entries for row in entry.rows if row.source == _FOLDERS}:
            if "diagnosed" in self._from_tables and row.diagnosed not in (None, diagnosed):
                return True
            if "stage" in self._from_tables and row.stage and key not in matching(row.stage):
                return True
        return False
