"""The rows whose diagnosis a status or a note takes back."""

import re
from collections.abc import Collection, Sequence

from adpu.records import parsing, wording
from adpu.records.mapped_table import MappedTable
from adpu.records.mapping import LEAVE_OUT, Decision
from adpu.records.stages import is_recognised
from adpu.records.tables import column_key

CHOICES = COUNTS, DOES_NOT_COUNT = "counts", "does not count"

_GERMAN_CERTAINTY = {"G": True, "V": False, "A": False, "Z": False}
_AFFIRMS = re.compile(r"^(is|diagnosis|dx|ad)?(confirmed|verified|gesichert)$")
_PROBLEM = "Does a diagnosis beside it count?"


def rows_in_doubt(mapped: MappedTable, column: int, cases: Sequence[int]) -> set[int]:
    """Of the rows in `cases`. A row with an open question doesn't count meanwhile."""
    is_note = column in mapped.roles.get("note", ())
    heading = mapped.table.columns[column]
    values = set() if is_note else {text.upper() for text in set(mapped.table.column(column))}
    doubted = set()
    for text, rows in mapped.rows_by_value(column, cases).items():
        second_label = is_recognised(text) or parsing.is_yes_or_no(text)
        if is_note and (second_label or not wording.is_doubted(text)):
            continue
        counts = wording.status_counts(text) if is_note else _counts(text, heading, values)
        proposal = None if counts is None else COUNTS if counts else DOES_NOT_COUNT
        if mapped.settle_value(column, text, rows, CHOICES, proposal, _PROBLEM) != COUNTS:
            doubted.update(rows)
    return doubted


def offer_values(mapped: MappedTable, column: int, cases: Sequence[int]) -> None:
    """List the values of a column that may be a status, so that one edit can answer all."""
    for text, rows in mapped.rows_by_value(column, cases).items():
        address = mapped.address_of_value(column, text, rows)
        remark = f"Needed only if the column is a status. Rows: {len(rows):,}."
        choices = (*CHOICES, LEAVE_OUT)
        mapped.mapping.settle(
            Decision(address, None if text else COUNTS, choices, remark, optional=True)
        )


def _counts(text: str, heading: str, values: Collection[str]) -> bool | None:
    """`values` holds all of the column's, in upper case, since a letter alone says little."""
    key = column_key(heading)
    affirms = bool(_AFFIRMS.match(key))
    if parsing.is_blank(text) and text.casefold() not in ("?", "unknown", "unk", "not known"):
        return None if affirms and any(map(parsing.is_yes_or_no, values)) else True
    if "conceptid" in key and parsing.number(text) == 0:
        return True  # OMOP's blank
    if parsing.is_yes_or_no(text):
        if affirms or wording.status_counts(re.sub(r"(?i)^is_|_flag$", "", heading)) is False:
            return parsing.yes_or_no(text) == affirms
        return None
    if text.upper() in _GERMAN_CERTAINTY:
        if "sicherh" in key or ({"G", "V"} & set(values) and set(values) <= {*"GVAZ", ""}):
            return _GERMAN_CERTAINTY[text.upper()]
        active = text.upper() == "A" and "status" in key and not {*"GVZWF"} & set(values)
        return active or None
    return wording.status_counts(text)
