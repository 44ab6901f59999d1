"""Each visit's age, sex and site, from tables and headers that must agree."""

import datetime
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dateutil.relativedelta import relativedelta

from adpu.cohort.conflicts import HEADERS, TABLES, is_widespread, whom_to_believe
from adpu.cohort.diagnoses import Labeller
from adpu.cohort.identity.ids import id_key
from adpu.cohort.identity.matching import Person
from adpu.cohort.identity.visits import Visit, days_after, days_between
from adpu.cohort.sample import Covariates
from adpu.records.mapping import LEAVE_OUT, MappingFile
from adpu.records.parsing import CAPPED_AGE, DAYS_IN_A_YEAR
from adpu.records.rows import LabelRow

_SAME_AGE_YEARS = 2  # a year of birth and a rounded age are each up to a year out
_AGE_AT_ANOTHER_TIME_YEARS = 15  # as on entering a study, or on the day of the export
_OLDEST_YEARS = 120
_POST_MORTEM_DAYS = 31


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


class Demographics:
    """Call `compare` first: what it finds of the whole cohort decides each person's covariates."""

    def __init__(self, labeller: Labeller) -> None:
        self._labeller = labeller
        self._believed = {"sex": LEAVE_OUT, "age": LEAVE_OUT}
        self._plain_ages_are_later = False
        rows = (row for table in labeller.tables for row in table.rows)
        sites = Counter(row.site for row in rows if row.site and labeller.is_known(row))
        by_use = sorted(sites, key=lambda site: (sites[site], site))
        self._sites = {id_key(site): site for site in by_use}  # the commonest spelling

    def compare(
        self, people: Sequence[tuple[Person, Sequence[Visit]]], mapping: MappingFile
    ) -> dict[str, set[str]]:
        """For each kind of mismatch, the keys of the people who have it."""
        found: dict[str, set[str]] = defaultdict(set)
        against_headers: dict[str, dict[str, bool]] = {"sex": {}, "age": {}}
        excesses = {}
        for person, visits in people:
            rows = self._labeller.known_rows(person)
            headers = [visit.entries[0].scan.acquisition for visit in visits]
            ages = [self._ages(person, visit, rows) for visit in visits]
            sexes, in_headers = {r.sex for r in rows} - {None}, {h.sex for h in headers} - {None}
            births = {row.birth_date for row in rows if row.birth_date}
            if len(sexes) > 1:
                found["sex_disagrees"].add(person.key)
            elif sexes and in_headers:
                against_headers["sex"][person.key] = sexes != in_headers
            pairs = itertools.combinations(births, 2)
            if any(itertools.starmap(_births_differ, pairs)) or all(
                one.tables_disagree() for one in ages
            ):
                found["age_disagrees"].add(person.key)
            elif both := [
                a for a in ages if a.in_header and (a.from_birth or a.at_scan or a.plain)
            ]:
                own = (h.birth_date for h in headers if h.birth_date)
                unlike = any(itertools.starmap(_births_differ, itertools.product(births, own)))
                against_headers["age"][person.key] = unlike or all(
                    map(_Ages.header_disagrees, both)
                )
            if _are_implausible(rows, visits):
                found["implausible_dates"].add(person.key)
            if gaps := [gap for one in ages if (gap := one.plain_excess()) is not None]:
                excesses[person.key] = min(gaps, key=abs)
        for fact, differs in against_headers.items():
            keys = {key for key in differs if differs[key]}
            self._believed[fact] = whom_to_believe(mapping, fact, len(keys), len(differs))
            found[f"{fact}_disagrees"] |= keys if self._believed[fact] == LEAVE_OUT else set()
        if self._believed["age"] != TABLES:
            later = sum(gap >= _SAME_AGE_YEARS for gap in excesses.values())
            self._plain_ages_are_later = is_widespread(later, len(excesses))
            other = {key for key, gap in excesses.items() if abs(gap) >= _SAME_AGE_YEARS}
            found["age_of_another_time"] = other - found["age_disagrees"]
        return found

    def covariates(self, person: Person, visits: Sequence[Visit]) -> list[Covariates]:
        rows = self._labeller.known_rows(person)
        first, *later = (self._covariates(person, visit, rows) for visit in visits)
        found = [first]
        for visit, own in zip(visits[1:], later, strict=True):
            # An age that a table repeats at every visit is the first visit's.
            if first.age is not None and own.age in (None, first.age):
                header, days = visit.entries[0].scan.acquisition.age, days_between(visits[0], visit)
                if days is not None and (header is None or header >= CAPPED_AGE):
                    own = replace(own, age=round(first.age + days / DAYS_IN_A_YEAR, 2))
            found.append(own)
        return found

    def _covariates(self, person: Person, visit: Visit, rows: Sequence[LabelRow]) -> Covariates:
        header = visit.entries[0].scan.acquisition
        sexes = (next((row.sex for row in rows if row.sex), None), header.sex)
        sites = {self._sites[id_key(row.site)] for row in rows if row.site}
        site = self._at(person, visit, lambda row: row.site and self._sites[id_key(row.site)])
        return Covariates(
            age=self._age(self._ages(person, visit, rows)),
            sex=next(
                filter(None, sexes[::-1] if self._believed["sex"] == HEADERS else sexes), None
            ),
            site=sites.pop() if len(sites) == 1 else site,
            scanner=header.scanner,
            protocol=header.protocol,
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

    def _ages(self, person: Person, visit: Visit, rows: Sequence[LabelRow]) -> _Ages:
        header = visit.entries[0].scan.acquisition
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

    def _at(self, person: Person, visit: Visit, read: Callable[[LabelRow], Any]) -> Any:
        said = self._labeller.reader(person, visit, set())(read)
        return next((min(own) for own in said if len(own) == 1), None)


def _carried_age(rows: Sequence[LabelRow], visit: Visit) -> float | None:
    """From the first row that has an age and a time, however far that is from the scan."""
    timed = [
        (gap, row.age)
        for row in rows
        if row.age and (gap := days_after(row, visit.true_date, visit.days)) is not None
    ]
    if not timed:
        return None
    gap, age = min(timed)
    return round(age - gap / DAYS_IN_A_YEAR, 2) if age > gap / DAYS_IN_A_YEAR else None


def _differ(first: float | None, second: float | None) -> bool:
    if not first or not second or min(first, second) >= CAPPED_AGE:
        return False
    return abs(first - second) > _SAME_AGE_YEARS


def _is_rough(born: datetime.date) -> bool:
    """To hide a birth date, systems keep its year or month and make up the rest."""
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
