"""Tables with a row per diagnosis, reduced to when each person first had each kind."""

import datetime
import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from adpu.records import codes
from adpu.records.cells import read_column
from adpu.records.columns import CONCEPT_ID, Found
from adpu.records.parsing import DAYS_IN_A_YEAR
from adpu.records.rows import CodeUse, LabelRow
from adpu.records.tables import Table, column_key

Values = dict[str, list[Any]]  # field to a value for each row

_WHOSE = ("participant", "path")
_DATED = ("diagnosed", "stage", "confirmed_healthy", "diagnosis_date", "days")


def distinct_rows(source: int, lines: Sequence[int], values: Values) -> list[LabelRow]:
    seen: set[tuple] = {(None,) * len(values)}
    rows = []
    for line, own in zip(lines, zip(*values.values(), strict=True), strict=True):
        if own not in seen:
            seen.add(own)
            rows.append(LabelRow(source, line, **dict(zip(values, own, strict=True))))
    return rows


def history_rows(
    source: int, lines: Sequence[int], values: Values, as_of: datetime.date | None
) -> list[LabelRow]:
    """A row's other facts, such as the person's sex, hold at any time, if known by `as_of`."""
    facts = {name: own for name, own in values.items() if name not in _DATED}
    dates = values.get("diagnosis_date")
    for name in facts.keys() - {*_WHOSE, "death_date", "follow_up_end"}:
        if dates and as_of:
            pairs = zip(dates, facts[name], strict=True)
            facts[name] = [None if date and date > as_of else value for date, value in pairs]
    if dates and "age" in facts and "participant" in facts and "birth_date" not in facts:
        _follow_ages(facts, dates)
    rows = distinct_rows(source, lines, facts)
    if values.keys() & {"diagnosed", "stage", "confirmed_healthy"}:
        labels = {name: own for name, own in values.items() if name in (*_WHOSE, *_DATED)}
        labels["date"] = labels.pop("diagnosis_date", [None] * len(lines))
        rows += distinct_rows(source, lines, labels | {"lasting": [True] * len(lines)})
    return rows


def _follow_ages(facts: Values, dates: list[datetime.date | None]) -> None:
    """An age that rises from row to row is the age at each, and so tells when they were born."""
    people = facts["participant"]
    pairs = {pair for pair in zip(people, facts["age"], strict=True) if all(pair)}
    if len(pairs) == len(dict(pairs)):
        return
    first: dict[str, tuple[datetime.date, float]] = {}
    for person, date, age in zip(people, dates, facts.pop("age"), strict=True):
        if date and age and (person not in first or (date, age) < first[person]):
            first[person] = date, age
    born = {
        person: date - datetime.timedelta((int(age) + 0.5) * DAYS_IN_A_YEAR)
        for person, (date, age) in first.items()
    }
    facts["birth_date"] = list(map(born.get, people))


def doubted_lines(table: Table, found: Found) -> set[int]:
    return {
        line
        for column in found.get("status", ())
        for line in itertools.compress(
            table.lines, read_column(table, column, "status", codes.is_doubted)
        )
    }


def coded_rows(
    table: Table, found: Found, source: int, values: Values, codebook: codes.Codebook
) -> tuple[list[LabelRow], tuple[CodeUse, ...], int]:
    """The first row of each meaning for each person, the codes seen, and the cells with none."""

    def given(field: str) -> Iterable[Any]:
        return values.get(field) or itertools.repeat(None, len(table.lines))

    doubted = doubted_lines(table, found)
    numbered = [i for i in found["code"] if column_key(table.columns[i]) == CONCEPT_ID]
    first: dict[tuple, tuple] = {}
    uses: Counter[tuple[str, str]] = Counter()
    unread = 0
    for column in found["code"]:
        icd = column not in numbered
        read = functools.partial(codebook.read, icd=icd, alone=not numbered)
        cells = read_column(table, column, "code", read)
        counts = Counter(cells)
        unread += counts[()] * icd
        for cell, count in counts.items():
            uses.update(dict.fromkeys(cell or (), count))
        idle = (codes.UNRELATED, codes.IN_DOUBT)
        telling = {cell for cell in counts if any(m not in idle for _, m in cell or ())}
        rows = zip(
            table.lines, cells, *map(given, (*_WHOSE, "diagnosis_date", "days")), strict=True
        )
        for line, cell, participant, path, date, days in itertools.compress(
            rows, map(telling.__contains__, cells)
        ):
            for code, meaning in (pair for pair in cell if pair[1] not in idle):
                if line in doubted:
                    uses.update({(code, meaning): -1, (code, codes.IN_DOUBT): 1})
                    continue
                key = participant, path, meaning, date is None, days is None
                first[key] = min(first.get(key, (date, days, line)), (date, days, line))
    dated = {(who, path, meaning) for who, path, meaning, *absent in first if not all(absent)}
    firsts = [
        LabelRow(source, line, who, path=path, date=date, days=days, lasting=True, code=meaning)
        for (who, path, meaning, *_), (date, days, line) in first.items()
        if date or days is not None or (who, path, meaning) not in dated
    ]
    return firsts, tuple(CodeUse(*use, rows) for use, rows in uses.items() if rows), unread
