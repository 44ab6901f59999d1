"""Whose each scan is, and which label rows are about them."""

import datetime
import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from scipy.cluster.hierarchy import DisjointSet

from adpu.cohort.findings import Findings
from adpu.cohort.identity.ids import Register, id_key, looks_like_code, natural_key, session_key
from adpu.cohort.identity.paths import (
    Folders,
    PathIndex,
    Side,
    codes_of_picture_folders,
    codes_of_volumes,
    ids_in_paths,
    stem,
)
from adpu.errors import UserError
from adpu.records.parsing import split_visit, stated_days
from adpu.records.rows import LabelRow, LabelTable
from adpu.records.settings import LabelSettings
from adpu.records.tables import column_key
from adpu.scans.scan import Inventory, Scan


@dataclass(frozen=True)
class Entry:
    """A scan with the rows that name it by path, and the row that its folders amount to."""

    scan: Scan
    rows: tuple[LabelRow, ...]
    own_parts: tuple[str, ...] = field(repr=False)
    position: float | None = None  # of a picture in its person's stack
    days: float | None = None  # from entry to the study
    stated_date: datetime.date | None = field(default=None, repr=False)  # by a table


@dataclass(frozen=True)
class Subject:
    """Everything found for one person, before it is known whether they are a participant."""

    key: str
    identifier: str | None  # None when nothing that is safe to show names them
    entries: tuple[Entry, ...]
    rows: tuple[LabelRow, ...] = ()  # those that name the person but no scan of theirs
    suspected_with: str | None = None  # shared by pictures that may be of one person
    other_ids: tuple[str, ...] = ()  # under which they were met as well
    date_in_dispute: bool = False  # between a table and a scan's header

    @property
    def all_rows(self) -> tuple[LabelRow, ...]:
        return *self.rows, *(row for entry in self.entries for row in entry.rows)

    @property
    def scan_names(self) -> list[str]:
        return [entry.scan.name for entry in self.entries]


@dataclass(frozen=True)
class Roster:
    people: tuple[Subject, ...]
    loose: tuple[Entry, ...]  # pictures, and unusable scans, that nothing ties to a person
    unmatched: tuple[LabelRow, ...]
    # Verdicts call people what an earlier run did, so some wait here for a pseudonym to be made.
    verdicts: dict[str, list[LabelRow]]
    stray_files: int
    sides: tuple[Side | None, ...] = (None,)  # train and test under a given split
    people_known: bool = True  # False when each picture has to stand for a person
    inferred: tuple[Subject, ...] = ()  # those whom only the pixels tell apart
    unplaced: frozenset[str] = frozenset()  # the pictures that could not be sorted so

    @property
    def entries(self) -> list[Entry]:
        return [*(entry for person in self.people for entry in person.entries), *self.loose]


def gather(
    inventory: Inventory, tables: Sequence[LabelTable], settings: LabelSettings, findings: Findings
) -> Roster:
    """Sort the scans into people, and give each person their rows."""
    scans, in_table = inventory.scans, any("stage" in table.columns for table in tables)
    folders = Folders(scans, () if in_table else settings.positive + settings.healthy)
    entries, other_rows = _attach_by_path(scans, _in_hospital_ids(tables, scans), folders)
    identifiers = _stated_identifiers(entries)
    table_ids = {row.participant for row in other_rows if row.participant}
    from_paths = _identifiers_from_paths(entries, identifiers, table_ids, findings)
    forms = set(map(_form, table_ids)) if from_paths else set()
    key_of = functools.cache(Register([*identifiers.values(), *from_paths.values()]).key)

    entries_of: dict[str, list[Entry]] = defaultdict(list)
    shown: dict[str, list[str]] = defaultdict(list)
    loose = []
    for entry in entries:
        name = entry.scan.name
        if identifier := identifiers.get(name) or from_paths.get(name):
            entries_of[key_of(identifier)].append(entry)
            if name in identifiers or looks_like_code(identifier) or _form(identifier) in forms:
                shown[key_of(identifier)].append(identifier)
        elif entry.scan.kind == "picture" or entry.scan.exclusion:
            loose.append(entry)
        else:
            entries_of[name].append(entry)

    rows_of: dict[str, list[LabelRow]] = defaultdict(list)
    verdicts, unmatched = defaultdict(list), []
    for row in other_rows:
        if row.participant and not row.path and (key := key_of(row.participant)) in entries_of:
            rows_of[key].append(row)
        elif row.participant and "verdict" in tables[row.source - 1].columns:
            verdicts[row.participant].append(row)
        else:
            unmatched.append(row)
    people = []
    for key, own in entries_of.items():
        rows = tuple(rows_of[key])
        spellings = shown[key] or [row.participant for row in rows if row.participant]
        people.append(Subject(key, min(spellings, default=None), _timed(own, rows), rows))
    owners = {one.participant: key_of(identifiers[one.name]) for one in scans if one.participant}
    same = [
        (owners[s.participant], owners[s.same_as]) for s in scans if s.participant and s.same_as
    ]
    everyone = join_people(people, same)
    return Roster(everyone, tuple(loose), tuple(unmatched), dict(verdicts), inventory.stray_files)


def join_people(people: Sequence[Subject], same: Iterable[tuple[str, str]]) -> tuple[Subject, ...]:
    """Make one person of each pair of keys, under the first of their IDs."""
    joined, groups = DisjointSet(one.key for one in people), defaultdict(list)
    for first, second in same:
        joined.merge(first, second)
    for one in people:
        groups[joined[one.key]].append(one)

    def as_one(parts: list[Subject]) -> Subject:
        first = min(parts, key=lambda one: (not one.identifier, natural_key(one.identifier or "")))
        ids = {text for one in parts for text in (one.identifier, *one.other_ids) if text}
        return replace(
            first,
            entries=tuple(entry for one in parts for entry in one.entries),
            rows=as_one_opinion([row for one in parts for row in one.rows]),
            other_ids=tuple(sorted(ids - {first.identifier}, key=natural_key)),
        )

    return tuple(as_one(parts) if len(parts) > 1 else parts[0] for parts in groups.values())


def as_one_opinion(rows: Sequence[LabelRow]) -> tuple[LabelRow, ...]:
    """Blank each no beside a yes: under another ID or in another folder, it only meant unknown."""
    yes = any(row.diagnosed for row in rows)
    return tuple(replace(r, diagnosed=None) if yes and r.diagnosed is False else r for r in rows)


def _in_hospital_ids(tables: Sequence[LabelTable], scans: Sequence[Scan]) -> Sequence[LabelTable]:
    """Replace OMOP's own numbers by the IDs in its person table, if the scans carry those."""
    aliases = {r.participant: r.alias for t in tables for r in t.rows if r.alias and r.participant}
    if not aliases:
        return tables
    texts = {
        t for s in scans for t in ([s.participant] if s.participant else s.relative_path.parts)
    }
    keys = {id_key(stem(text)) for text in texts}
    by_number, by_alias = (keys & set(map(id_key, ids)) for ids in (aliases, aliases.values()))
    if len(by_number) > len(by_alias):
        return tables

    def renamed(row: LabelRow) -> LabelRow:
        number = row.participant
        return replace(row, participant=number and aliases.get(number, f"person_id {number}"))

    return [
        replace(table, rows=list(map(renamed, table.rows)))
        if column_key(table.columns.get("participant", "")) == "personid"
        else table
        for table in tables
    ]


def _timed(entries: Sequence[Entry], rows: Sequence[LabelRow]) -> tuple[Entry, ...]:
    """Scans with the date and the days from entry that a table gives, where it gives just one."""
    by_session: dict[object, list[LabelRow]] = defaultdict(list)
    for row in rows:
        if row.session and (row.scan_date or row.days is not None):
            by_session[session_key(row.session)].append(row)
    in_order = _dates_in_order(entries, rows)
    timed = []
    for entry in entries:
        scan, key = entry.scan, session_key(entry.scan.session or "")
        about = [*entry.rows, *(by_session.get(key, ()) if scan.session else ())]
        dates = {row.scan_date for row in about if row.scan_date}
        stated = dates.pop() if len(dates) == 1 else None if dates else in_order.get(scan.name)
        days = {stated_days(scan.session or ""), *(row.days for row in about)} - {None}
        entry = replace(entry, stated_date=stated, days=days.pop() if len(days) == 1 else None)
        timed.append(dated(entry, stated) if stated and not scan.acquisition.true_date else entry)
    if any(entry.scan.acquisition.true_date for entry in timed):
        # Beside a true date, a shifted one could put a century between two visits.
        timed = [dated(e, None) if e.scan.acquisition.date_is_shifted else e for e in timed]
    return tuple(timed)


def _dates_in_order(entries: Sequence[Entry], rows: Sequence[LabelRow]) -> dict[str, datetime.date]:
    """Give out the dates that name no scan or session, by scan, if as many as the visits."""
    scans = [entry.scan for entry in entries]
    named = all(scan.session and scan.kind != "dicom" for scan in scans)  # a study has no order
    spare = sorted({r.scan_date for r in rows if r.scan_date and not (r.session and named)})
    if set(spare) & {scan.acquisition.true_date for scan in scans} and all(
        scan.acquisition.true_date for scan in scans
    ):
        return {}  # the table knows these scans, and perhaps others
    visits: list[Any] = [scan.acquisition.date for scan in scans]
    if not all(visits):
        visits = [session_key(scan.session or "") for scan in scans]
        if not named and len(set(visits)) > 1:
            return {}
    if len(set(visits)) != len(spare):
        return {}
    dates = dict(zip(sorted(set(visits)), spare, strict=True))
    return {scan.name: dates[visit] for scan, visit in zip(scans, visits, strict=True)}


def dated(entry: Entry, date: datetime.date | None) -> Entry:
    acquisition = replace(entry.scan.acquisition, date=date, date_is_modified=False)
    return replace(entry, scan=replace(entry.scan, acquisition=acquisition))


def _form(identifier: str) -> str:
    """An ID without its numbers. Text of the same form as a table's IDs is no name."""
    return re.sub(r"\d+", "0", id_key(identifier))


def _attach_by_path(
    scans: Sequence[Scan], tables: Sequence[LabelTable], folders: Folders
) -> tuple[list[Entry], list[LabelRow]]:
    """Each scan with its rows, and the rows that name no scan that is there."""
    index = PathIndex(scans if any(row.path for table in tables for row in table.rows) else ())
    rows_of: dict[str, list[LabelRow]] = defaultdict(list)
    others = []
    for table in tables:
        for row in table.rows:
            if (found := index.find(row.path) if row.path else []) is None:
                raise UserError(
                    f"{table.path}, line {row.line}: that path fits files in several folders. "
                    "Write it from the folder given to --mri-dir downwards."
                )
            for scan in found:
                rows_of[scan.name].append(row)
            if not found:
                others.append(row)
    entries = []
    for scan in scans:
        rows = (*rows_of[scan.name], folders.row(scan))
        position = next((row.slice for row in rows if row.slice is not None), None)
        entries.append(Entry(_with_visit(scan, rows), rows, folders.own_parts(scan), position))
    return entries, others


def _with_visit(scan: Scan, rows: Sequence[LabelRow]) -> Scan:
    """The scan with the session that its ID or a row gives, if its file has none."""
    in_id = split_visit(scan.participant)[1] if scan.participant else None
    session = scan.session or in_id or next((row.session for row in rows if row.session), None)
    return scan if session == scan.session else replace(scan, session=session)


def _stated_identifiers(entries: Sequence[Entry]) -> dict[str, str]:
    """By scan name: the ID in a row that names the scan, or else the one that the scan carries."""
    from_rows: dict[str, str] = {}
    renamed: dict[str, dict[str, str]] = defaultdict(dict)
    for entry in entries:
        naming = {id_key(row.participant): row for row in reversed(entry.rows) if row.participant}
        if len(naming) > 1:
            places = " and ".join(sorted(row.place for row in naming.values())[:2])
            raise UserError(f"One scan is given to two participants, in {places}. Correct one.")
        for key, row in naming.items():
            from_rows[entry.scan.name] = row.participant or ""
            if entry.scan.participant:
                renamed[entry.scan.participant][key] = row.participant or ""
    identifiers = {}
    for entry in entries:
        if own := entry.scan.participant:
            # A table that renames one of someone's scans renames the others too.
            new = list(renamed[own].values())
            identifiers[entry.scan.name] = new[0] if len(new) == 1 else split_visit(own)[0]
    return identifiers | from_rows


def _identifiers_from_paths(
    entries: Sequence[Entry], known: dict[str, str], table_ids: set[str], findings: Findings
) -> dict[str, str]:
    nameless = [entry for entry in entries if entry.scan.name not in known]
    if not nameless:
        return {}
    paths = {entry.scan.name: entry.own_parts for entry in nameless}
    claimed = set(map(id_key, set(known.values())))
    unclaimed = {identifier for identifier in table_ids if id_key(identifier) not in claimed}
    if unclaimed and (found := ids_in_paths(paths, unclaimed)):
        findings.notes.append(
            f"The table's IDs appear in file or folder names, so {len(found):,} scans "
            "that carry no ID take theirs from there."
        )
        return found
    pictures = {e.scan.name: e.own_parts for e in nameless if e.scan.kind == "picture"}
    if by_folder := codes_of_picture_folders(pictures):
        findings.notes.append(
            f"Each of {len(set(by_folder.values())):,} folders of pictures is taken for one person."
        )
    volumes = {name: parts for name, parts in paths.items() if name not in pictures}
    if volumes:
        findings.notes.append(
            f"{len(volumes):,} volumes carry no participant ID, so each is taken for one person."
        )
    return by_folder | codes_of_volumes(volumes)
