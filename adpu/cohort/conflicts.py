"""Facts on which the tables and the scans' headers disagree, and which of the two to believe."""

import datetime
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from adpu.cohort.identity.matching import Entry, Person, dated
from adpu.records.mapping import LEAVE_OUT, Decision, MappingFile

TABLES, HEADERS = "tables", "headers"

_SAME_SCAN_DAYS = 7  # a sheet may give the day of the order or of the report
_FEWEST_FOR_A_PATTERN, _SHARE_FOR_A_PATTERN = 3, 0.25


def is_widespread(people: int, among: int) -> bool:
    """Whether so many differ that the cause must lie with a source, and not with each person."""
    return people >= _FEWEST_FOR_A_PATTERN and people > _SHARE_FOR_A_PATTERN * among


def whom_to_believe(mapping: MappingFile, fact: str, disagreeing: int, compared: int) -> str:
    """A few people who disagree are left out. Many are a question, and left out meanwhile."""
    if not disagreeing:
        return LEAVE_OUT
    remark = (
        f"The tables and the scans' headers disagree on the {fact.replace('_', ' ')} of "
        f"{disagreeing:,} of the {compared:,} people who have both. Check that their IDs mean the "
        "same people. If so, which is right?"
    )
    proposal = None if is_widespread(disagreeing, compared) else LEAVE_OUT
    choices = (TABLES, HEADERS, LEAVE_OUT)
    decision = Decision(("conflicts", fact), proposal, choices, remark, provisional=True)
    return mapping.settle(decision) or LEAVE_OUT


def settle_scan_dates(
    people: Sequence[Person], mapping: MappingFile
) -> tuple[list[Person], set[str]]:
    """The people with the scan dates to use, and the keys of those whose dates are in dispute."""
    stated_for: dict[datetime.date | None, set[datetime.date]] = defaultdict(set)
    sharing: dict[datetime.date | None, set[str]] = defaultdict(set)
    for person in filter(_disagrees, people):
        for entry in person.entries:
            stated_for[entry.scan.acquisition.date] |= _stated_dates(person)
            sharing[entry.scan.acquisition.date].add(person.key)
    # An anonymiser's dummy: one date for people whom the tables show on different days.
    dummies = {
        date
        for date, keys in sharing.items()
        if date and min(len(keys), len(stated_for[date])) >= _FEWEST_FOR_A_PATTERN
    }
    disputed = {
        person.key
        for person in filter(_disagrees, people)
        if not {entry.scan.acquisition.date for entry in person.entries} <= {*dummies, None}
    }
    compared = sum(bool(_stated_dates(one) and _header_dates(one)) for one in people)
    believed = whom_to_believe(mapping, "scan_date", len(disputed), compared)

    def settled(person: Person) -> Person:
        def is_overruled(entry: Entry) -> bool:
            by_choice = believed == TABLES and person.key in disputed
            return by_choice or entry.scan.acquisition.date in dummies

        entries = (dated(e, e.stated_date) if is_overruled(e) else e for e in person.entries)
        return replace(person, entries=tuple(entries))

    return list(map(settled, people)), disputed if believed == LEAVE_OUT else set()


def _stated_dates(person: Person) -> set[datetime.date]:
    rows = (*person.rows, *(row for entry in person.entries for row in entry.rows))
    return {row.scan_date for row in rows if row.scan_date}


def _header_dates(person: Person) -> set[datetime.date]:
    return set(filter(None, (entry.scan.acquisition.true_date for entry in person.entries)))


def _disagrees(person: Person) -> bool:
    """On a scan that a row names, or else on every scan: the table may list others besides."""

    def is_far(first: datetime.date | None, second: datetime.date | None) -> bool:
        return bool(first and second and abs((first - second).days) > _SAME_SCAN_DAYS)

    if any(is_far(e.stated_date, e.scan.acquisition.true_date) for e in person.entries):
        return True
    gaps = [is_far(one, other) for one in _stated_dates(person) for other in _header_dates(person)]
    return bool(gaps) and all(gaps)
