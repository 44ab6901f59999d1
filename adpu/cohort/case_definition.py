"""Who counts as a case by their codes: how many it takes, and whether another can overrule them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from adpu.cohort.identity.matching import Person
from adpu.cohort.settings import CohortSettings
from adpu.records.codes import DIAGNOSED
from adpu.records.rows import LabelRow

TOO_FEW, OVERRULED, NOT_OVERRULED = "too_few_codes", "overruled", "another_dementia_later"


def apply_case_definition(
    person: Person, settings: CohortSettings, is_known: Callable[[LabelRow], bool]
) -> tuple[Person, str | None]:
    """The person without the codes that fall short, and the kind of mismatch to list them under.

    The codes known by `--as-of` are judged alone, so that no later one changes training.
    """
    rows = [*person.rows, *(row for entry in person.entries for row in entry.rows)]
    known = list(filter(is_known, rows))
    then, in_the_end = _shortfall(known, settings), _shortfall(rows, settings)

    def holds(row: LabelRow) -> bool:
        shortfall = then if is_known(row) else in_the_end
        return row.code != DIAGNOSED or shortfall in (None, NOT_OVERRULED)

    if not all(map(holds, rows)):
        entries = (replace(e, rows=tuple(filter(holds, e.rows))) for e in person.entries)
        person = replace(person, rows=tuple(filter(holds, person.rows)), entries=tuple(entries))
    return person, then


def _shortfall(rows: Sequence[LabelRow], settings: CohortSettings) -> str | None:
    if not (own := [row for row in rows if row.code == DIAGNOSED]):
        return None
    if max(1, len(_days(own))) < settings.min_codes:
        return TOO_FEW
    others = _days(row for row in rows if row.another_dementia)
    if others and _days(own) and max(others) > max(_days(own)):
        return OVERRULED if settings.other_dementia_overrules else NOT_OVERRULED
    return None


def _days(rows: Iterable[LabelRow]) -> set[float]:
    """The distinct days of the rows that have one. An onset is the same on every row."""
    days = ((row.known_on or row.date) if row.by_onset else row.date or row.days for row in rows)
    return {day if isinstance(day, float) else day.toordinal() for day in days if day is not None}
