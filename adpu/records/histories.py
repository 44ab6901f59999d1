"""A table's values as rows: when each label holds from, and when it was recorded."""

import datetime
from collections.abc import Sequence
from typing import Any

from adpu.records.columns import DIAGNOSIS_DATES
from adpu.records.parsing import DAYS_IN_A_YEAR
from adpu.records.rows import LabelRow

Values = dict[str, list[Any]]  # field to a value for each row

_PLACE = ("source", "line")
_WHOSE = (*_PLACE, "participant", "path")
_TIME = ("date", "recorded", "by_onset", "days")
_LABELS = ("diagnosed", "stage", "confirmed_healthy")
_FEWEST_SHIFTED = 10  # dates in the future, before they are taken as moved there on purpose
_STRAY_SHARE, _STRAY_GAP_DAYS, _FEWEST_TO_JUDGE = 0.005, 366, 20


def drop_future_dates(values: Values) -> dict[int, datetime.date]:
    """Blank the dates of events that can't have happened yet. Returns those of labels, by row."""
    today = datetime.date.today()
    dropped: dict[int, datetime.date] = {}
    for field in values.keys() & {"date", "death_date", "follow_up_end", *DIAGNOSIS_DATES}:
        distinct = set(values[field]) - {None}
        future = {date for date in distinct if date > today}
        if future and len(future) < max(_FEWEST_SHIFTED, len(distinct) / 2):
            if field in ("date", *DIAGNOSIS_DATES):
                dropped |= {row: day for row, day in enumerate(values[field]) if day in future}
            values[field] = [None if date in future else date for date in values[field]]
    return dropped


def times_of_diagnoses(values: Values) -> Values:
    """When each diagnosis holds from, and when it was known: by the last of its row's dates."""
    none = [None] * len(values["line"])
    stated, onset, recorded, visit = (values.get(f, none) for f in (*DIAGNOSIS_DATES, "date"))
    options = zip(stated, onset, visit, recorded, strict=True)
    times = {"date": [a or b or c or d for a, b, c, d in options]}
    if len(values.keys() & {*DIAGNOSIS_DATES, "date"}) > 1 or "onset_date" in values:
        known = zip(stated, recorded, visit, strict=True)
        times["recorded"] = [max(filter(None, dates), default=None) for dates in known]
        times["by_onset"] = [bool(b and not a) for a, b in zip(stated, onset, strict=True)]
    return times | ({"days": values["days"]} if "days" in values else {})


def end_of_records(times: Values) -> datetime.date | None:
    """The last date, leaving aside a few that lie over a year beyond all the others."""
    ordered = sorted(filter(None, _last_dates(times)))
    strays = max(1, int(_STRAY_SHARE * len(ordered))) * (len(ordered) >= _FEWEST_TO_JUDGE)
    for place in range(len(ordered) - strays, len(ordered)):
        if (ordered[place] - ordered[place - 1]).days > _STRAY_GAP_DAYS:
            return ordered[place - 1]
    return ordered[-1] if ordered else None


def _last_dates(times: Values) -> list[datetime.date | None]:
    dates = times.get("date", [])
    return [a or b for a, b in zip(times.get("recorded", dates), dates, strict=True)]


def _distinct_rows(values: Values) -> list[LabelRow]:
    """A row for each line that says something which no earlier line does."""
    fields = [field for field in values if field not in _PLACE]
    said = zip(*(values[field] for field in fields), strict=True)
    first: dict[tuple, int] = {}
    for own, line in zip(said, values["line"], strict=True):
        first.setdefault(own, line)
    first.pop((None,) * len(fields), None)
    return [
        LabelRow(values["source"][0], line, **dict(zip(fields, own, strict=True)))
        for own, line in first.items()
    ]


def _rows_at(rows: Sequence[int], given: Values, **more: list[Any]) -> list[LabelRow]:
    """Whose these rows are and their times, with `more`, which has a value for each of them."""
    kept = {f: [given[f][row] for row in rows] for f in (*_WHOSE, *_TIME) if f in given}
    return _distinct_rows(kept | more)


def code_rows(given: Values, found: Sequence[tuple[int, str, bool]]) -> list[LabelRow]:
    """A row for each code that was found. One with no date adds nothing to the same with one."""
    places, meanings, named = map(list, zip(*found, strict=True)) if found else ([], [], [])
    rows = _rows_at(
        places, given, code=meanings, another_dementia=named, lasting=[True] * len(found)
    )
    dated = {(row.participant, row.path, row.code) for row in rows if row.is_timed}
    return [r for r in rows if r.is_timed or (r.participant, r.path, r.code) not in dated]


def marked_rows(
    given: Values, doubted: Sequence[int], odd: dict[int, datetime.date | None]
) -> list[LabelRow]:
    """Rows that say whose diagnosis is in doubt, and who is left out. `odd` has any future date."""
    when = [future or (given["date"][r] if "date" in given else None) for r, future in odd.items()]
    rows = _rows_at(doubted, given, in_doubt=[True] * len(doubted))
    return rows + _rows_at(list(odd), given, date=when, left_out=[True] * len(odd))


def visit_rows(values: Values, times: Values, cases: Sequence[int]) -> list[LabelRow]:
    """Read rows that are each about a visit. A diagnosis in `cases` may have its own date."""
    facts = {field: own for field, own in values.items() if field not in DIAGNOSIS_DATES}
    if "scan_date" in facts:  # a row with no other date is about that scan
        pairs = zip(facts.get("date", facts["scan_date"]), facts["scan_date"], strict=True)
        facts["date"] = [date or scanned for date, scanned in pairs]
    if not times:
        return _distinct_rows(facts)
    own_date = [row for row in cases if times["date"][row]]
    labels: Values = {}
    for field in facts.keys() & {"diagnosed", "stage"}:
        labels[field], facts[field] = [facts[field][row] for row in own_date], list(facts[field])
        for row in own_date:
            facts[field][row] = None
    if "stage" in labels:  # a stage is no older than the visit that rated it
        pairs = zip(times["date"], facts["date"], strict=True)
        times = times | {"date": [max(filter(None, pair), default=None) for pair in pairs]}
    dated = _rows_at(own_date, values | times, lasting=[True] * len(own_date), **labels)
    return _distinct_rows(facts) + dated


def history_rows(values: Values, times: Values, as_of: datetime.date | None) -> list[LabelRow]:
    """Read rows that are each about a diagnosis. Other facts, such as sex, hold at any time."""
    facts = {f: own for f, own in values.items() if f not in (*_LABELS, *_TIME, *DIAGNOSIS_DATES)}
    dates, known = times["date"], _last_dates(times)
    # Where only diagnoses have rows, having an age at all would give a later diagnosis away.
    only_diagnoses = not values.keys() & set(_LABELS) or all(dates)
    for field in facts.keys() - {*_WHOSE, "death_date", "follow_up_end"}:
        if as_of and only_diagnoses:
            pairs = zip(known, facts[field], strict=True)
            facts[field] = [None if date and date > as_of else value for date, value in pairs]
    if any(dates) and "age" in facts and "participant" in facts and "birth_date" not in facts:
        _follow_ages(facts, dates)
    rows = _distinct_rows(facts)
    if values.keys() & set(_LABELS):
        labels = {field: own for field, own in values.items() if field in (*_WHOSE, *_LABELS)}
        rows += _distinct_rows(labels | times | {"lasting": [True] * len(dates)})
    return rows


def _follow_ages(facts: Values, dates: list[datetime.date | None]) -> None:
    """Turn ages that rise from row to row, and so are those at each row, into birth dates."""
    people = facts["participant"]
    pairs = {pair for pair in zip(people, facts["age"], strict=True) if all(pair)}
    if len(pairs) == len(dict(pairs)):
        return
    first: dict[str, tuple[datetime.date, float]] = {}
    for person, date, age in zip(people, dates, facts.pop("age"), strict=True):
        if date and age and (person not in first or (date, age) < first[person]):
            first[person] = date, age
    # The first of a month, which is how a rough birth date is told from an exact one.
    born = {
        person: (date - datetime.timedelta((int(age) + 0.5) * DAYS_IN_A_YEAR)).replace(day=1)
        for person, (date, age) in first.items()
    }
    facts["birth_date"] = list(map(born.get, people))
