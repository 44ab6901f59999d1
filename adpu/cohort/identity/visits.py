"""A person's scans as visits in order of time, and the rows that belong with each."""

import datetime
import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from adpu.cohort.identity.ids import is_safe_to_show, natural_key, planned_days, session_key
from adpu.cohort.identity.matching import Entry, Subject
from adpu.cohort.identity.paths import Side
from adpu.preprocess.stack import Stack
from adpu.records.rows import LabelRow
from adpu.scans.scan import Scan

Stacks = dict[tuple[str, ...], Stack]  # by the names of a visit's scans
_Item = TypeVar("_Item")


@dataclass(frozen=True, repr=False)
class Visit:
    entries: tuple[Entry, ...]  # one volume, or pictures in slice order
    every_scan: tuple[str, ...] = ()  # by name, with those that are not used

    @cached_property
    def scans(self) -> tuple[Scan, ...]:
        return tuple(entry.scan for entry in self.entries)

    @property
    def scan_names(self) -> tuple[str, ...]:
        return tuple(scan.name for scan in self.scans)

    @property
    def session(self) -> str | None:
        return self.scans[0].session

    @property
    def date(self) -> datetime.date | None:
        return next(filter(None, (scan.acquisition.date for scan in self.scans)), None)

    @cached_property
    def true_date(self) -> datetime.date | None:
        """Its date, unless that was shifted and so matches no table's."""
        return next(filter(None, (scan.acquisition.true_date for scan in self.scans)), None)

    @cached_property
    def days(self) -> float | None:
        """Days from entry to the study."""
        return next((entry.days for entry in self.entries if entry.days is not None), None)

    def days_until(self, row: LabelRow) -> float | None:
        if row.date and self.true_date:
            return (row.date - self.true_date).days
        return None if row.days is None or self.days is None else row.days - self.days


@dataclass(frozen=True)
class Candidate:
    """A person, or under the given split one side of a person, with the scans chosen so far."""

    person: Subject
    side: Side | None
    visits: tuple[Visit, ...]
    index: int = 0

    @property
    def chosen(self) -> Visit:
        return self.visits[self.index]


def visits_of(entries: Sequence[Entry]) -> tuple[Visit, ...]:
    """Group scans into visits, in order of time. Those that nothing tells apart are of one."""
    keys = [_visit_key(entry) for entry in entries]
    times = {session: time for time, session in keys if session and time is not None}
    groups: dict[Any, list[Entry]] = defaultdict(list)
    for entry, (time, session) in zip(entries, keys, strict=True):
        groups[times.get(session) if time is None else time, session].append(entry)
    visits = [Visit(_chosen(own), tuple(e.scan.name for e in own)) for own in groups.values()]
    clocks: list[Callable[[Visit], Any]] = [
        lambda visit: visit.date,
        lambda visit: visit.days,
        lambda visit: session_key(visit.session) if visit.session else None,
        lambda visit: _name_order(visit.entries[0]),
    ]
    known = [clock for clock in clocks if all(clock(visit) is not None for visit in visits)]
    return tuple(sorted(visits, key=lambda visit: [clock(visit) for clock in known]))


def _visit_key(entry: Entry) -> tuple[Any, Any]:
    date, session = entry.scan.acquisition.date, entry.scan.session
    if date and entry.scan.kind == "dicom":  # a scanner may export one day's scans as two studies
        session = None
    return date or entry.days, session and session_key(session)


def days_between(first: Visit, later: Visit) -> float | None:
    if first is later:
        return 0.0
    if first.date and later.date:
        return float((later.date - first.date).days)
    if first.days is not None and later.days is not None:
        return later.days - first.days
    start, end = (planned_days(visit.session or "") for visit in (first, later))
    return None if start is None or end is None else float(end - start)


def shown_sessions(visits: Sequence[Visit]) -> list[str]:
    """The sessions' own names if all are safe and differ, and otherwise their numbers."""
    names = [visit.session or "" for visit in visits]
    if len(set(names)) == len(names) and all(name and is_safe_to_show(name) for name in names):
        return names
    return [f"visit-{number}" for number in range(1, len(visits) + 1)]


def _chosen(entries: Sequence[Entry]) -> tuple[Entry, ...]:
    if entries[0].scan.kind != "picture":
        # Another folder may well be another visit, so quality decides only within the first.
        folder = _least(entries, lambda entry: _name_order(entry)[:-1])
        first = _least(folder, lambda entry: (entry.scan.preference, _name_order(entry)))
        return (first[0] if len(first) == 1 else min(first, key=_content_order),)
    positioned = all(entry.position is not None for entry in entries)

    def order(entry: Entry) -> tuple[Any, ...]:
        return entry.position if positioned else 0, _name_order(entry)

    if len({order(entry) for entry in entries}) < len(entries):
        entries = sorted(entries, key=_content_order)
    return tuple(sorted(entries, key=order))


def _least(items: Sequence[_Item], key: Callable[[_Item], Any]) -> list[_Item]:
    """Those with the least key; all of them if any has none, since then the order is unknown."""
    keys = [key(item) for item in items]
    if not keys or None in keys:
        return list(items)
    least = min(keys)
    return [item for item, own in zip(items, keys, strict=True) if own == least]


def _name_order(entry: Entry) -> tuple[Any, ...]:
    return tuple(map(natural_key, entry.own_parts))


def _content_order(entry: Entry) -> bytes:
    """Break a tie between namesakes in different label folders, without looking at the label."""
    try:
        with entry.scan.files[0].open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return b""  # preprocessing excludes it, with the reason


def rows_for_visit(
    rows: Sequence[LabelRow], visit: Visit, by_session: bool, window_days: int
) -> list[LabelRow] | None:
    """The rows that speak of a visit; None if there is no way to tell which they are.

    Time decides where both have it: the nearest within the window, and of two the earlier.
    Failing that, the last diagnosis before the visit still holds.
    """
    timed = [row for row in rows if row.is_timed or row.session]
    timeless = [row for row in rows if not (row.is_timed or row.session)]
    if not timed:
        return timeless
    gaps = ((row, visit.days_until(row)) for row in timed)
    distance = {row: gap for row, gap in gaps if gap is not None}
    near = [row for row, gap in distance.items() if abs(gap) <= window_days]
    near = near or [row for row, gap in distance.items() if gap < 0 and row.lasting]
    if near:
        return timeless + _least(near, lambda row: (abs(distance[row]), distance[row]))
    wanted = session_key(visit.session) if visit.session and by_session else None
    sessions = [row for row in timed if row not in distance and row.session and wanted]
    if not distance and not sessions:
        return None
    return timeless + [row for row in sessions if session_key(row.session or "") == wanted]


def first_visit(rows: Sequence[LabelRow]) -> list[LabelRow]:
    earliest = _least(_least(rows, lambda row: row.date), lambda row: row.days)
    return _least(earliest, lambda row: session_key(row.session) if row.session else None)
