"""Compares the ages, sexes and dates in tables with those in headers, and gives each visit's."""

import datetime
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dateutil.relativedelta import relativedelta

from adpu.cohort.identity.ids import id_key
from adpu.cohort.identity.matching import Subject, dated
from adpu.cohort.identity.visits import Candidate, Visit, days_between
from adpu.cohort.labelling import Labeller
from adpu.cohort.participants import Covariates
from adpu.records.mapping import LEAVE_OUT, Decision, MappingFile
from adpu.records.parsing import CAPPED_AGE, DAYS_IN_A_YEAR
from adpu.records.rows import LabelRow

TABLES, HEADERS = "tables", "headers"

_SAME_SCAN_DAYS = 7  # a sheet may give the day of the order or of the report
_SAME_AGE_YEARS = 2  # a year of birth and a rounded age are each up to a year out
_AGE_AT_ANOTHER_TIME_YEARS = 15  # as on entering a study, or on the day of the export
_OLDEST_YEARS = 120
_POST_MORTEM_DAYS = 31
_FEWEST_FOR_A_PATTERN, _SHARE_FOR_A_PATTERN = 3, 0.25


def settle_scan_dates(people: Sequence[Subject], mapping: MappingFile) -> tuple[Subject, ...]:
    """The people with the scan dates to use, and marked where those are in dispute."""
    verdicts = [(one, differ) for one in people if (differ := _dates_differ(one)) is not None]
    differing = [person for person, differ in verdicts if differ]
    sharing: dict[datetime.date | None, list[Subject]] = defaultdict(list)
    for person in differing:
        for date in {entry.scan.acquisition.date for entry in person.entries}:
            sharing[date].append(person)
    # An anonymiser's dummy: one date for people whom the tables show on different days.
    dummies = {
        date
        for date, own in sharing.items()
        if min(len(own), len(set().union(*map(_stated_dates, own)))) >= _FEWEST_FOR_A_PATTERN
    } - {None}
    disputed = {one.key for date in sharing.keys() - {*dummies, None} for one in sharing[date]}
    believed = _whom_to_believe(mapping, "scan_date", len(disputed), len(verdicts))

    def settled(person: Subject) -> Subject:
        answer = believed if person.key in disputed else None
        entries = tuple(
            dated(e, e.stated_date) if answer == TABLES or e.scan.acquisition.date in dummies else e
            for e in person.entries
        )
        return replace(person, entries=entries, date_in_dispute=answer == LEAVE_OUT)

    return tuple(map(settled, people))


def _stated_dates(person: Subject) -> set[datetime.date]:
    return {row.scan_date for row in person.all_rows if row.scan_date}


def _dates_differ(person: Subject) -> bool | None:
    """Whether they do on a scan that a row names, or on every scan. None if a source has none."""

    def is_far(first: datetime.date | None, second: datetime.date | None) -> bool:
        return bool(first and second and abs((first - second).days) > _SAME_SCAN_DAYS)

    own = [(entry.stated_date, entry.scan.acquisition.true_date) for entry in person.entries]
    gaps = [is_far(one, other) for one in _stated_dates(person) for _, other in own if other]
    return all(gaps) or any(itertools.starmap(is_far, own)) if gaps else None


def _is_widespread(people: int, among: int) -> bool:
    """Whether so many differ that the cause must lie with a source, and not with each person."""
    return people >= _FEWEST_FOR_A_PATTERN and people > _SHARE_FOR_A_PATTERN * among


def _whom_to_believe(mapping: MappingFile, fact: str, disagreeing: int, compared: int) -> str:
    """Leave out a few people who disagree. Many are a question, and left out meanwhile."""
    if not disagreeing:
        return LEAVE_OUT
    remark = (
        f"The tables and the scans' headers disagree on the {fact.replace('_', ' ')} of "
        f"{disagreeing:,} of the {compared:,} people who have both. Check that their IDs mean the "
        "same people. If so, which is right?"
    )
    proposal = None if _is_widespread(disagreeing, compared) else LEAVE_OUT
    choices = (TABLES, HEADERS, LEAVE_OUT)
    decision = Decision(("conflicts", fact), proposal, choices, remark, provisional=True)
    return mapping.settle(decision) or LEAVE_OUT


@dataclass(frozen=True)
class _Ages:
    """What each source says of the age at one visit."""

    from_birth: float | None
    at_scan: float | None  # under a heading that says so
    in_header: float | None
    plain: float | None  # under a heading such as `age`, which may be today's
    years_since: float

    @property
    def sure(self) -> float | None:
        return self.from_birth or self.in_header or self.at_scan

    def plain_excess(self) -> float | None:
        if not self.plain or not self.sure or min(self.plain, self.sure) >= CAPPED_AGE:
            return None
        return self.plain - self.sure

    def plain_is_impossible(self) -> bool:
        latest = max(_AGE_AT_ANOTHER_TIME_YEARS, self.years_since + _SAME_AGE_YEARS)
        return not -_AGE_AT_ANOTHER_TIME_YEARS <= (self.plain_excess() or 0) <= latest

    def header_disagrees(self) -> bool:
        stated = self.from_birth or self.at_scan
        return _differ(stated, self.in_header) or (not stated and self.plain_is_impossible())

    def tables_disagree(self) -> bool:
        return bool(self.from_birth) and (
            _differ(self.from_birth, self.at_scan) or self.plain_is_impossible()
        )


class CovariateSources:
    """Everyone's age, sex and site. What the whole cohort shows decides which source is used."""

    def __init__(self, usable: Sequence[Candidate], labeller: Labeller, mapping: MappingFile):
        self._labeller = labeller
        self.mismatches: dict[str, list[str]] = defaultdict(list)  # the kinds, by person's key
        rows = (row for table in labeller.tables for row in table.rows)
        sites = Counter(row.site for row in rows if row.site and labeller.is_known(row))
        by_use = sorted(sites, key=lambda site: (sites[site], site))
        self._sites = {id_key(site): site for site in by_use}  # the commonest spelling

        compared = {one.person.key: self._compare(one.person, one.visits) for one in usable}
        self._believed = {}
        for fact in ("sex", "age"):
            differs = {key: own[fact] for key, own in compared.items() if fact in own}
            self._believed[fact] = _whom_to_believe(
                mapping, fact, sum(map(bool, differs.values())), len(differs)
            )
            for key in filter(differs.get, differs) if self._believed[fact] == LEAVE_OUT else ():
                self.mismatches[key].append(f"{fact}_disagrees")
        excesses = {key: own["excess"] for key, own in compared.items() if "excess" in own}
        excesses = {} if self._believed["age"] == TABLES else excesses
        later = sum(years >= _SAME_AGE_YEARS for years in excesses.values())
        self._plain_ages_are_later = _is_widespread(later, len(excesses))
        for key, years in excesses.items():
            if abs(years) >= _SAME_AGE_YEARS and "age_disagrees" not in self.mismatches[key]:
                self.mismatches[key].append("age_of_another_time")

    def _compare(self, person: Subject, visits: Sequence[Visit]) -> dict[str, float]:
        """Record where a person's tables contradict themselves, and compare them with headers.

        Returns, where known, whether `sex` and `age` differ, and the `excess` of a plain age.
        """
        rows, kinds = self._labeller.known_rows(person), self.mismatches[person.key]
        headers = [visit.scans[0].acquisition for visit in visits]
        ages = [self._ages(person, visit, rows) for visit in visits]
        sexes, in_headers = {r.sex for r in rows} - {None}, {h.sex for h in headers} - {None}
        births = {row.birth_date for row in rows if row.birth_date}
        found: dict[str, float] = {}
        if len(sexes) > 1 or (len(in_headers) > 1 and not sexes):
            kinds.append("sex_disagrees")
        elif sexes and in_headers:
            found["sex"] = sexes != in_headers
        if any(_births_differ(*pair) for pair in itertools.combinations(births, 2)) or all(
            map(_Ages.tables_disagree, ages)
        ):
            kinds.append("age_disagrees")
        elif both := [a for a in ages if a.in_header and (a.from_birth or a.at_scan or a.plain)]:
            pairs = itertools.product(births, filter(None, (h.birth_date for h in headers)))
            unlike = any(itertools.starmap(_births_differ, pairs))
            found["age"] = unlike or all(map(_Ages.header_disagrees, both))
        if gaps := [gap for one in ages if (gap := one.plain_excess()) is not None]:
            found["excess"] = min(gaps, key=abs)
        kinds += ["scan_date_disagrees"] * person.date_in_dispute
        kinds += ["implausible_dates"] * _are_implausible(rows, visits)
        return found

    def covariates(self, person: Subject, visits: Sequence[Visit]) -> list[Covariates]:
        rows = self._labeller.known_rows(person)
        first, *later = (self._covariates(person, visit, rows) for visit in visits)
        found = [first]
        for visit, own in zip(visits[1:], later, strict=True):
            # An age that a table repeats at every visit is the first visit's.
            if first.age is not None and own.age in (None, first.age):
                header, days = visit.scans[0].acquisition.age, days_between(visits[0], visit)
                if days is not None and (header is None or header >= CAPPED_AGE):
                    own = replace(own, age=round(first.age + days / DAYS_IN_A_YEAR, 2))
            found.append(own)
        return found

    def _covariates(self, person: Subject, visit: Visit, rows: Sequence[LabelRow]) -> Covariates:
        header = visit.scans[0].acquisition
        sex = next((row.sex for row in rows if row.sex), header.sex)
        sites = {self._sites[id_key(row.site)] for row in rows if row.site}
        site = self._at(person, visit, lambda row: row.site and self._sites[id_key(row.site)])
        return Covariates(
            age=self._age(self._ages(person, visit, rows)),
            sex=header.sex if self._believed["sex"] == HEADERS and header.sex else sex,
            site=sites.pop() if len(sites) == 1 else site,
            scanner=header.scanner,
            year=visit.true_date.year if visit.true_date else None,
        )

    def _age(self, ages: _Ages) -> float | None:
        header, believed = ages.in_header, self._believed["age"]
        stated = ages.from_birth or ages.at_scan
        if header and believed == HEADERS:
            return header
        stated = stated or (None if self._plain_ages_are_later else ages.plain)
        if not header or not stated or believed == TABLES:
            return stated or header
        # A table can be the more exact, and can know an age that the header caps.
        exact = int(stated) == int(header) or stated > header >= CAPPED_AGE
        return stated if exact else header

    def _ages(self, person: Subject, visit: Visit, rows: Sequence[LabelRow]) -> _Ages:
        header = visit.scans[0].acquisition
        births = sorted((row.birth_date for row in rows if row.birth_date), key=_is_rough)
        date = visit.true_date
        if births and not date and not header.age:  # the day of the visit is near enough
            date = self._at(person, visit, lambda r: None if r.lasting else r.date)
        # Whole years, since an exact age would give the birth date away.
        years = relativedelta(date, births[0]).years if date and births else 0
        return _Ages(
            from_birth=float(years) if years > 0 else None,
            at_scan=self._at(person, visit, lambda row: row.age_at_scan),
            in_header=header.age,
            plain=self._at(person, visit, lambda row: row.age) or _carried_age(rows, visit),
            years_since=(datetime.date.today() - date).days / DAYS_IN_A_YEAR if date else 0,
        )

    def _at(self, person: Subject, visit: Visit, read: Callable[[LabelRow], Any]) -> Any:
        """The one value that the first table to have one gives for a visit."""
        said = self._labeller.said_of(person, visit, read)
        return next((min(own) for own in said if len(own) == 1), None)


def _carried_age(rows: Sequence[LabelRow], visit: Visit) -> float | None:
    """Carry to the scan the age in the first row that has one and a time."""
    timed = [(gap, r.age) for r in rows if r.age and (gap := visit.days_until(r)) is not None]
    if not timed:
        return None
    gap, age = min(timed)
    return round(age - gap / DAYS_IN_A_YEAR, 2) if age > gap / DAYS_IN_A_YEAR else None


def _differ(first: float | None, second: float | None) -> bool:
    if not first or not second or min(first, second) >= CAPPED_AGE:
        return False
    return abs(first - second) > _SAME_AGE_YEARS


def _is_rough(born: datetime.date) -> bool:
    """Whether a birth date may be only a year or a month, with the rest made up to hide it."""
    return born.day in (1, 15) or (born.month, born.day) == (6, 30)


def _births_differ(first: datetime.date, second: datetime.date) -> bool:
    if _is_rough(first) or _is_rough(second):
        return abs(first.year - second.year) > 1
    return first != second


def _are_implausible(rows: Sequence[LabelRow], visits: Sequence[Visit]) -> bool:
    """Whether someone was scanned or diagnosed before their birth, or scanned after their death."""
    scanned = [visit.true_date for visit in visits if visit.true_date]
    events = [*scanned, *(row.date for row in rows if row.date and not row.scan_date)]
    for row in rows:
        born, died = row.birth_date, row.death_date
        if born and any(
            not 0 <= (day - born).days / DAYS_IN_A_YEAR < _OLDEST_YEARS for day in events
        ):
            return True
        if died and any((day - died).days > _POST_MORTEM_DAYS for day in scanned):
            return True
    return False
