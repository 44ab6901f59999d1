"""From rows and folders to one person's diagnosis, stage and covariates."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from adpu.cohort.identity.matching import Entry, Person
from adpu.cohort.identity.sessions import DAYS_IN_A_YEAR, session_key
from adpu.cohort.identity.visits import first_visit, rows_for_visit
from adpu.cohort.labels.rows import LabelRow, LabelTable
from adpu.cohort.labels.stages import StageScale, stage_key
from adpu.cohort.participants import Diagnosed, Stage
from adpu.cohort.sample import Covariates
from adpu.cohort.settings import LabelSettings

_FOLDERS = 0  # the source of the rows that folders amount to


@dataclass(frozen=True)
class Labels:
    diagnosed: Diagnosed
    stage: Stage | None
    confirmed_healthy: bool
    covariates: Covariates
    mismatches: frozenset[str]
    unblinded: bool


class Labeller:
    """Tables overrule folders. A yes in any table is enough, since no means unknown."""

    def __init__(
        self,
        tables: Sequence[LabelTable],
        scale: StageScale,
        settings: LabelSettings,
        sessions: Sequence[str],
    ) -> None:
        self.tables, self.scale, self._settings = tables, scale, settings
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

    def diagnosis(self, row: LabelRow) -> bool | None:
        """Whether one row, by itself, makes someone diagnosed."""
        if row.diagnosed or (row.stage and stage_key(row.stage) in self.scale.positive):
            return True
        if row.stage and self.scale.positive and row.source not in self._says_diagnosed:
            return False
        return row.diagnosed

    def label(self, person: Person, chosen: Sequence[Entry]) -> Labels:
        mismatches: set[str] = set()
        own, others = self._rows(person, chosen)

        def values(
            read: Callable[[LabelRow], Any], report: set[str] = mismatches
        ) -> list[set[Any]]:
            """What each source says of this visit."""
            sources = sorted(own.keys() | others.keys())
            found = (self._said(own[s], others[s], chosen[0], read, report) for s in sources)
            return [said for said in found if said]

        def first(read: Callable[[LabelRow], Any]) -> Any:
            return next((min(said) for said in values(read, set()) if len(said) == 1), None)

        def always(read: Callable[[LabelRow], Any]) -> Any:
            rows = [row for rows in (*own.values(), *others.values()) for row in rows]
            said = {read(row) for row in rows} - {None}
            return first(read) or (said.pop() if len(said) == 1 else None)

        diagnoses = values(self.diagnosis)
        beyond_doubt = {True} in diagnoses
        if self._settings.verdicts_as_diagnosed:
            beyond_doubt |= {True} in values(lambda row: row.verdict if row.blinded else None)
            diagnoses += values(lambda row: row.verdict)
        stages = set().union(*values(lambda row: row.stage and stage_key(row.stage)))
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
        if self._folder_disagrees(chosen, diagnosed, stage):
            mismatches.add("folder_disagrees")

        acquisition = chosen[0].scan.acquisition
        covariates = Covariates(
            age=first(lambda row: row.age) or acquisition.age,
            sex=always(lambda row: row.sex) or acquisition.sex,
            site=always(lambda row: row.site),
            scanner=acquisition.scanner,
            protocol=acquisition.protocol,
            year=acquisition.date.year if acquisition.date else None,
        )
        status = Diagnosed.YES if diagnosed else Diagnosed.UNKNOWN
        unblinded = diagnosed and not beyond_doubt
        return Labels(status, stage, confirmed, covariates, frozenset(mismatches), unblinded)

    def at_other_visit(
        self, person: Person, chosen: Sequence[Entry], index: Covariates, days: float | None
    ) -> Covariates:
        """`days` counts from the index visit."""
        own, header = self.label(person, chosen).covariates, chosen[0].scan.acquisition.age
        if index.age is None or own.age not in (None, index.age):
            return own
        # An age that a table repeats at every visit is the index visit's.
        if header not in (None, index.age):
            return replace(own, age=header)
        if days is None:
            return own
        return replace(own, age=round(index.age + days / DAYS_IN_A_YEAR, 2))

    def _rows(
        self, person: Person, chosen: Sequence[Entry]
    ) -> tuple[dict[int, list[LabelRow]], dict[int, list[LabelRow]]]:
        """By source: the rows that name a chosen scan, and the person's other rows."""
        own: dict[int, list[LabelRow]] = defaultdict(list)
        others: dict[int, list[LabelRow]] = defaultdict(list)
        names = {entry.scan.name for entry in chosen}
        overruled: dict[str, Any] = dict.fromkeys(self._from_tables)
        for entry in person.entries:
            for row in entry.rows:
                if row.source == _FOLDERS:
                    row = replace(row, **overruled)
                if entry.scan.name in names:
                    own[row.source].append(row)
                else:  # it is about the visit of the scan that it names
                    date, session = entry.scan.acquisition.date, entry.scan.session
                    others[row.source].append(replace(row, date=row.date or date, session=session))
        for row in person.rows:
            others[row.source].append(row)
        return own, others

    def _said(
        self,
        own: list[LabelRow],
        others: list[LabelRow],
        index: Entry,
        read: Callable[[LabelRow], Any],
        report: set[str],
    ) -> set[Any]:
        # A scan's own row has the last word, even a blank one; rows by ID alone may fill it in.
        rows = [replace(row, session=None) if row.session else row for row in own]
        rows += [row for row in others if not own or (row.source != _FOLDERS and not row.path)]
        rows = [row for row in rows if read(row) is not None]
        if not rows:
            return set()
        session = index.scan.session if rows[0].source in self._shares_sessions else None
        date = index.scan.acquisition.date
        matched = rows_for_visit(rows, date, session, self._settings.window_days)
        if matched is None:
            matched = first_visit(rows)
            if len(matched) < len(rows) and len(set(map(read, rows))) > 1:
                report.add("visit_assumed")
        elif not matched:
            report.add("no_label_for_visit")
        return set(map(read, matched))

    def _folder_disagrees(
        self, chosen: Sequence[Entry], diagnosed: bool, stage: Stage | None
    ) -> bool:
        key, matching = stage and stage_key(stage.name), self.scale.matching
        for row in {row for entry in chosen for row in entry.rows if row.source == _FOLDERS}:
            if "diagnosed" in self._from_tables and row.diagnosed not in (None, diagnosed):
                return True
            if "stage" in self._from_tables and row.stage and key not in matching(row.stage):
                return True
        return False


def fields_in_tables(tables: Sequence[LabelTable]) -> set[str]:
    """The labels that tables give. A table of verdicts only repeats a run's, for some people."""
    given = {name for table in tables if "verdict" not in table.columns for name in table.columns}
    return given & {"diagnosed", "stage"}
