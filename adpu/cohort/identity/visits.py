"""Several visits: the one scan that stands for a person, and the rows that belong with it."""

import datetime
import hashlib
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from adpu.cohort.identity.ids import natural_key
from adpu.cohort.identity.matching import Entry
from adpu.cohort.labels.rows import LabelRow

INDEX_RULE = (
    "their earliest usable scan is the index scan: by date, then session, then file name, "
    "whatever its label"
)

_BASELINE = ("bl", "baseline", "sc", "scmri", "screening", "init", "initial", "pre")
_Item = TypeVar("_Item")


def session_key(session: str) -> tuple[int, Any]:
    """Equal for `ses-01`, `MR1` and `visit 1`, or for `bl` and `M00`; earlier visits sort first."""
    text = re.sub(r"[\W_]+", "", re.sub(r"^ses[-_]|[.,]0$", "", session.casefold()))
    if text in _BASELINE:
        return 0, 0
    if months := re.fullmatch(r"(?:m|month)0*(\d{1,3})", text):
        return 0, int(months[1])
    return 1, natural_key(re.sub(r"^(mr|v|visit|session|ses|tp)(?=\d)", "", text))


def index_scans(entries: Sequence[Entry]) -> list[Entry]:
    """The index volume, or the earliest visit's pictures in slice order."""
    earliest = _least(entries, lambda entry: entry.scan.acquisition.date)
    earliest = _least(earliest, lambda e: session_key(e.scan.session) if e.scan.session else None)
    if entries[0].scan.kind != "picture":
        first = _least(earliest, _name_order)
        return first if len(first) == 1 else [min(first, key=_content_order)]
    positioned = all(entry.position is not None for entry in earliest)

    def order(entry: Entry) -> tuple[Any, ...]:
        return entry.position if positioned else 0, _name_order(entry)

    if len({order(entry) for entry in earliest}) < len(earliest):
        earliest = sorted(earliest, key=_content_order)
    return sorted(earliest, key=order)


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
    """Breaks a tie between namesakes in different label folders, without looking at the label."""
    try:
        with entry.scan.files[0].open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return b""  # preprocessing excludes it, with the reason


def rows_for_visit(
    rows: Sequence[LabelRow],
    date: datetime.date | None,
    session: str | None,
    window_days: int,
) -> list[LabelRow] | None:
    """The rows that speak of a scan's visit; None if there is no way to tell which they are.

    Dates decide where both have them: the nearest within the window, and of two the earlier.
    """
    timeless = [row for row in rows if row.date is None and row.session is None]
    timed = [row for row in rows if row.date or row.session]
    if not timed:
        return timeless
    distance = {row: (row.date - date).days for row in timed if row.date and date}
    near = [row for row, days in distance.items() if abs(days) <= window_days]
    if near:
        return timeless + _least(near, lambda row: (abs(distance[row]), distance[row]))
    by_session = [row for row in timed if row not in distance and row.session and session]
    if not distance and not by_session:
        return None
    wanted = session_key(session or "")
    return timeless + [row for row in by_session if session_key(row.session or "") == wanted]


def first_visit(rows: Sequence[LabelRow]) -> list[LabelRow]:
    earliest = _least(rows, lambda row: row.date)
    return _least(earliest, lambda row: session_key(row.session) if row.session else None)
