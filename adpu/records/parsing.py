"""What the text in a cell means. Each parser raises ValueError with the remedy."""

import datetime
import re
from collections.abc import Iterable
from typing import Literal

import dateutil.parser
from dateutil.relativedelta import relativedelta

DAYS_IN_A_YEAR = 365.25
DateOrder = Literal["dmy", "mdy"]

_MISSING = frozenset(
    {"", "n/a", "na", "n.a.", "n.a", "nan", "nat", "null", "none", "#n/a", "<na>", "\\n", "-", "--"}
    | {"–", "—", ".", "?", "unknown", "unk", "missing", "not known", "not available", "nd", "n/d"}
    | {"---", "not recorded"}
)
_SPREADSHEET_ERROR = re.compile(r"#([A-Z/0]+[!?]|#+)|Err:\d+")
# What databases write in place of no date.
_NO_DATE = re.compile(r"(0000|0001|1753|1800|1900)-0[01]-0[01].*|1899-12-3.*|.*\b[29]999\b.*")
_YES = frozenset(
    {"yes", "y", "true", "t", "x", "✓", "✔", "positive", "pos", "diagnosed"}
    | {"ja", "oui", "si", "sí", "sì", "sim", "wahr", "vrai", "verdadero", "vero", "waar"}
)
_NO = frozenset(
    {"no", "n", "false", "f", "negative", "neg", "undiagnosed", "unlabelled", "unlabeled"}
    | {"nein", "non", "nee", "não", "falsch", "faux", "falso", "onwaar"}
)
_SEXES = dict.fromkeys(("f", "female", "woman", "w"), "F") | dict.fromkeys(
    ("m", "male", "man"), "M"
)
_OLDEST_AGE = 120
_SPREADSHEET_DAY_ZERO = datetime.date(1899, 12, 30)
_TIME = r"(?:[T ,]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = re.compile(r"(\d{4})([-/. ]?)(\d{1,2})\2(\d{1,2})" + _TIME)
_YEAR_LAST = re.compile(r"(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d\d)" + _TIME)


def number(text: str) -> float | None:
    """A plain number with a decimal point or comma, else None."""
    text = text.replace("−", "-").replace(",", ".")
    return float(text) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?", text) else None


def is_blank(text: str) -> bool:
    return text.casefold() in _MISSING


def is_missing(text: str) -> bool:
    """Blank, or a negative code such as ADNI's -1 and -4."""
    return is_blank(text) or (number(text) or 0) < 0


def is_spreadsheet_error(text: str) -> bool:
    return bool(_SPREADSHEET_ERROR.fullmatch(text))


def is_yes_or_no(text: str) -> bool:
    return text.casefold() in _YES or text.casefold() in _NO or number(text) in (0, 1)


def yes_or_no(text: str) -> bool:
    if not is_yes_or_no(text):
        raise ValueError("Write yes or no, 1 or 0, true or false, or leave it blank.")
    return text.casefold() in _YES or number(text) == 1


def verdict(text: str) -> bool | None:
    meanings = {"diseased": True, "healthy": False, "unsure": None}
    if text.casefold() not in meanings:
        raise ValueError("Write diseased, healthy or unsure.")
    return meanings[text.casefold()]


def position(text: str) -> float:
    value = number(re.sub(r"^[A-Za-z]+[ _]?", "", text))
    if value is None:
        raise ValueError("Write the slice's position as a number.")
    return value


def days(text: str) -> float:
    if (value := number(text)) is None:
        raise ValueError("Write the number of days since the person entered the study.")
    return value


def age(text: str) -> float | None:
    """Years. A range such as 55-60 or 90+ is not an age."""
    value = number(re.sub(r"\s*(y|yrs?|years?)$", "", text.casefold()))
    return value if value is not None and 0 < value <= _OLDEST_AGE else None


def sex(text: str) -> str | None:
    return _SEXES.get(text.casefold())


def date_order(texts: Iterable[str]) -> DateOrder | None:
    """The order that a column's dates prove, through a day above 12."""
    pairs = [(int(m[1]), int(m[2])) for text in texts if (m := _YEAR_LAST.fullmatch(text))]
    day_first, month_first = any(a > 12 for a, _ in pairs), any(b > 12 for _, b in pairs)
    if day_first == month_first:
        return None
    return "dmy" if day_first else "mdy"


def looks_like_date(text: str) -> bool:
    return bool(re.match(r"\d{1,4}([-/.])(\d\d?|[A-Za-z]{3})\1\d", text))


def without_time(text: str) -> str:
    """Most spellings of a date and time put the time last, after one space or T."""
    start, colon, _ = text.partition(":")
    day = start[:-3] if start[-3:-2] in ("T", " ") else start[:-2] if start[-2:-1] == " " else ""
    return day if colon and len(day) >= 6 and day[-1].isdigit() and " " not in day else text


def birth_date(text: str, order: DateOrder | None) -> datetime.date | None:
    if year := re.fullmatch(r"(19\d\d|20\d\d)([.,]0)?", text):
        return datetime.date(int(year[1]), 7, 1)
    born = date_if_any(text, order)
    if born and str(born.year) not in text and born.year > 2000 and not number(text):
        return born - relativedelta(years=100)  # its year has two digits
    return born


def date_if_any(text: str, order: DateOrder | None) -> datetime.date | None:
    return None if _NO_DATE.fullmatch(text) else date(text, order)


def date(text: str, order: DateOrder | None) -> datetime.date:
    year_last = _YEAR_LAST.fullmatch(text)
    if year_last and order is None and int(year_last[1]) != int(year_last[2]):
        raise ValueError(
            "The column doesn't show whether the day or the month comes first. "
            "Say which with --date-order dmy or --date-order mdy."
        )
    try:
        if year_last:
            day, month = year_last.group(2, 1) if order == "mdy" else year_last.group(1, 2)
            spelling = "%d %m %Y" if len(year_last[3]) == 4 else "%d %m %y"
            return datetime.datetime.strptime(f"{day} {month} {year_last[3]}", spelling).date()
        if re.fullmatch(r"[1-6]\d{4}([.,]\d+)?", text):  # a date cell shown as a number
            return _SPREADSHEET_DAY_ZERO + datetime.timedelta(days=int(text[:5]))
        if (match := _YEAR_FIRST.fullmatch(text)) and len(text) >= 8:
            return datetime.date(int(match[1]), int(match[3]), int(match[4]))
        return _date_in_words(text)
    except (ValueError, OverflowError):
        raise ValueError("Write a whole date, such as 2024-03-31, or check --date-order.") from None


def _date_in_words(text: str) -> datetime.date:
    text = re.sub(r"(?<=[A-Za-z]{3}\d{4}):.*", "", text)  # SAS writes 14MAR2021:09:30:00
    # dateutil fills what is missing from the default, so two defaults expose a partial date.
    readings = {
        dateutil.parser.parse(text, default=default, dayfirst=True, ignoretz=True).date()
        for default in (datetime.datetime(2000, 1, 1), datetime.datetime(2001, 3, 2))
    }
    if len(readings) > 1 or not re.search("[A-Za-z]{3}", text):
        raise ValueError(text)
    return readings.pop()
