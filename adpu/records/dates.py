"""Dates as tables write them: their formats, and what only stands in for a date."""

import datetime
import re
import sys
from collections.abc import Collection, Iterable

import dateutil.parser
from dateutil.relativedelta import relativedelta

FORMATS = YEAR_FIRST, DAY_FIRST, MONTH_FIRST = "ymd", "dmy", "mdy"

_SPREADSHEET_DAY_ZERO = datetime.date(1899, 12, 30)
_UNIX_DAY_ZERO = datetime.date(1970, 1, 1)
_FIRST_BIRTH_YEAR = 1902  # systems write 1900 or 1901 for none
_FIRST_EVENT = datetime.date(1950, 1, 1)
_FIRST_SERIAL_YEAR = 1980  # an event counted from 1960 or 1970 would seem earlier
_STRAY_SHARE = 0.01  # of a column's dates, which may be typed the other way round
_TIME = r"(?:[T ,]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = re.compile(r"(\d{4})([-/. ]?)(\d{1,2})\2(\d{1,2})" + _TIME)
_RESPELT = re.compile(r"(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]?|(\d{4})(\d\d)(\d\d)\d{6}\b.*")
_YEAR_LAST = re.compile(r"(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d\d)" + _TIME)
_SERIAL = re.compile(r"[1-6]\d{4}([.,]\d+)?")  # a date cell shown as a number
_NO_DATE = re.compile(r"[0 :./-]+|.*(?<!\d)(0001|[29]999)(?!\d).*|9999\d{4}|0[01]\W0[01]\W1900")
_SHAPE = re.compile(
    r"\d{1,4}([-/. ])(\d\d?|[A-Za-z]{3,9})\1\d\d.*|\d{1,4}([-/.])\d\d?\3\d.*|\d\d[A-Za-z]{3}\d\d.*|"
    r"[A-Za-z]{3,9}\.? \d\d?,? \d{4}.*|(19|20)\d\d([01]\d[0-3]\d(\.0)?|-[01]\d|\.0)?"
)


def looks_like_date(text: str) -> bool:
    """Whether a text has the shape of a date or a year."""
    return bool(_SHAPE.fullmatch(text))


def without_times(texts: list[str]) -> list[str]:
    """Drop the time of day, so that a column has thousands of distinct cells and not millions."""

    def day_of(text: str) -> str:
        start, colon, _ = text.partition(":")
        day = start[:-3] if start[-3:-2] in ("T", " ") else start[:-2] * (start[-2:-1] == " ")
        return day if colon and len(day) >= 6 and day[-1].isdigit() and " " not in day else text

    return [sys.intern(day_of(text)) for text in texts] if ":" in "".join(texts[:100]) else texts


def _pairs(texts: Iterable[str]) -> list[tuple[int, int]]:
    return [(int(m[1]), int(m[2])) for text in texts if (m := _YEAR_LAST.fullmatch(text))]


def proven_order(texts: Iterable[str]) -> str | None:
    """The order that a column's dates prove, through days above 12."""
    pairs = _pairs(texts)
    day_first, month_first = sum(a > 12 for a, _ in pairs), sum(b > 12 for _, b in pairs)
    if min(day_first, month_first) >= _STRAY_SHARE * max(day_first, month_first):
        return None
    return DAY_FIRST if day_first > month_first else MONTH_FIRST


def propose_format(texts: Collection[str], otherwise: str | None) -> tuple[str | None, str]:
    """A column's format, or else what is unclear. `otherwise` is the order if it shows none."""
    texts = [text for text in texts if not _NO_DATE.fullmatch(text)]
    pairs, order = _pairs(texts), proven_order(texts)
    if not pairs:
        return YEAR_FIRST, ""
    if order is None and any(max(pair) > 12 for pair in pairs):
        return None, "has dates with the day first, and others with the month first."
    order = order or otherwise or (DAY_FIRST if all(a == b for a, b in pairs) else None)
    return order, "doesn't show whether the day or the month comes first (--date-order)."


def is_half_converted(texts: Collection[str]) -> bool:
    """Whether a spreadsheet seems to have read days as months, and left the others as text."""
    texts = [text for text in texts if not _NO_DATE.fullmatch(text)]
    if not (pairs := _pairs(texts)):
        return False
    converted = []
    for text in texts:
        if _YEAR_FIRST.fullmatch(text) or _SERIAL.fullmatch(text):
            try:
                converted.append(_parse(text, YEAR_FIRST))
            except ValueError:
                return False
    turned = sum(date.day != date.month for date in converted)
    all_left_as_text = all(max(pair) > 12 for pair in pairs)
    return turned >= (1 if all_left_as_text else 5) and all(date.day <= 12 for date in converted)


def date(text: str, order: str, swapped: bool = False) -> datetime.date | None:
    """Read a whole date, or a database's none. Anything else raises ValueError with the remedy."""
    if _NO_DATE.fullmatch(text):
        return None
    try:
        found = _parse(text, order)
        if swapped and not _YEAR_LAST.fullmatch(text) and found.day <= 12:
            found = found.replace(month=found.day, day=found.month)
    except (ValueError, OverflowError):
        raise ValueError("Write a whole date, such as 2024-03-31, or check its format.") from None
    if _has_short_year(text, found) and found > datetime.date.today():
        earlier = found - relativedelta(years=100)
        return earlier if earlier >= _FIRST_EVENT else found
    return found


def event_date(text: str, order: str, swapped: bool = False) -> datetime.date | None:
    """Read the date of an event. None for a stand-in, such as 1 January 1900."""
    found = date(text, order, swapped)
    if found and _SERIAL.fullmatch(text) and found.year < _FIRST_SERIAL_YEAR:
        raise ValueError("It may count days as SAS, Stata or R do. Write it as 2024-03-31.")
    return found if found and found >= _FIRST_EVENT and found != _UNIX_DAY_ZERO else None


def birth_date(text: str, order: str, swapped: bool = False) -> datetime.date | None:
    if year := re.fullmatch(r"(19\d\d|20\d\d)(?:[.,]0|-(\d\d))?", text):
        born: datetime.date | None = datetime.date(int(year[1]), int(year[2] or 7), 1)
    elif (born := date(text, order, swapped)) and _has_short_year(text, born):
        born += relativedelta(year=1900 + born.year % 100)
    return born if born and born.year >= _FIRST_BIRTH_YEAR else None


def _has_short_year(text: str, found: datetime.date) -> bool:
    return str(found.year) not in text and not _SERIAL.fullmatch(text)


def _parse(text: str, order: str) -> datetime.date:
    if parts := _RESPELT.fullmatch(text):  # as in East Asia, and HL7's with the time
        return datetime.date(*(int(part) for part in parts.groups() if part))
    if year_last := _YEAR_LAST.fullmatch(text):
        if order == YEAR_FIRST:
            raise ValueError(text)
        day, month = year_last.group(2, 1) if order == MONTH_FIRST else year_last.group(1, 2)
        spelling = "%d %m %Y" if len(year_last[3]) == 4 else "%d %m %y"
        return datetime.datetime.strptime(f"{day} {month} {year_last[3]}", spelling).date()
    if _SERIAL.fullmatch(text):
        return _SPREADSHEET_DAY_ZERO + datetime.timedelta(days=int(text[:5]))
    if (match := _YEAR_FIRST.fullmatch(text.removesuffix(".0"))) and len(text) >= 8:
        return datetime.date(int(match[1]), int(match[3]), int(match[4]))
    text = re.sub(r"(?<=[A-Za-z]{3}\d{4}):.*", "", text)  # SAS writes 14MAR2021:09:30:00
    # dateutil fills what is missing from the default, so two defaults expose a partial date.
    readings = {
        dateutil.parser.parse(text, default=default, dayfirst=True, ignoretz=True).date()
        for default in (datetime.datetime(2000, 1, 1), datetime.datetime(2001, 3, 2))
    }
    if len(readings) > 1 or not re.search("[A-Za-z]{3}", text):
        raise ValueError(text)
    return readings.pop()
