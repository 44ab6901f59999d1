"""A table's columns as values, each distinct cell read once."""

import re
import sys
from collections.abc import Callable, Mapping
from typing import Any

from adpu.errors import UserError
from adpu.records import columns, legends, parsing
from adpu.records.settings import LabelSettings
from adpu.records.stages import CDR_VALUES, is_recognised, stage_key
from adpu.records.tables import Table, column_key

Parser = Callable[[str], Any]

DATES = ("date", "diagnosis_date", "scan_date", "birth_date", "death_date", "follow_up_end")
_ADNI_DIAGNOSES = {1: "CN", 2: "MCI", 3: "Dementia"}
# DXCHANGE codes a move between diagnoses; the visit's diagnosis is where the move ends.
_ADNI_CHANGES = dict(enumerate(["CN", "MCI", "Dementia", "MCI", "Dementia", "Dementia"], 1))
_ADNI_CHANGES |= {7: "CN", 8: "MCI", 9: "CN"}
_SEX_CODES = {"ptgender": {"1": "M", "2": "F"}, "genderconceptid": {"8507": "M", "8532": "F"}}
_ID_HEADINGS = frozenset(map(column_key, columns.USUAL_NAMES["participant"]))


def read_column(table: Table, column: int, field: str, parser: Parser) -> list[Any]:
    texts = table.column(column)
    if field in DATES:
        texts = _without_times(texts)
    is_text = field in ("participant", "alias", "path", "slice", "days", "status")
    absent = parsing.is_blank if is_text else parsing.is_missing
    values = dict.fromkeys(texts)
    for text in values:
        try:
            if parsing.is_spreadsheet_error(text) and field not in ("age", "sex"):
                raise ValueError("It is a spreadsheet's error. Repair the formula, or blank it.")
            if not absent(text) or (field == "stage" and is_recognised(text)):
                values[text] = parser(text)
        except ValueError as remedy:
            cell = "the cell" if field == "birth_date" else f"'{text[:40]}'"
            raise UserError(
                f"{table.name}, line {table.lines[texts.index(text)]}: can't use {cell} "
                f"in the column '{table.columns[column]}'. {remedy}"
            ) from None
    return list(map(values.__getitem__, texts))


def _without_times(texts: list[str]) -> list[str]:
    """So that a column has thousands of distinct cells, and not millions."""
    if not any(":" in text for text in texts[:100]):
        return texts
    return [sys.intern(parsing.without_time(text)) for text in texts]


def read_field(table: Table, found: columns.Found, field: str, settings: LabelSettings) -> list:
    """Where a field has several columns, each row takes the first that it fills."""
    values, *others = (
        read_column(table, column, field, _parser(table, found, field, column, settings))
        for column in found[field]
    )
    for other in others:
        for line, own, theirs in zip(table.lines, values, other, strict=True):
            if field == "stage" and own and theirs and own != theirs:
                raise UserError(
                    f"{table.name}, line {line}: its columns of diagnoses disagree. "
                    "Correct one, or choose one with --stage-column."
                )
        values = [theirs if own is None else own for own, theirs in zip(values, other, strict=True)]
    return values


def _parser(
    table: Table, found: columns.Found, field: str, column: int, settings: LabelSettings
) -> Parser:
    if field in DATES:
        order = settings.date_order if settings.date_order != "auto" else None
        for position in (column, *(i for name in DATES for i in found.get(name, ()))):
            order = order or parsing.date_order(set(_without_times(table.column(position))))
        # BIDS moves true dates as far back as 1900, which elsewhere stands for none.
        special = {"scan_date": parsing.date, "birth_date": parsing.birth_date}
        return lambda text: special.get(field, parsing.date_if_any)(text, order)
    if field == "stage":
        return _stage_parser(table, column)
    if field in ("diagnosed", "confirmed_healthy"):
        legend = legends.legend_of(table, column)
        if not legend and field not in columns.named_by_user(settings):
            legends.require_plain_heading(table, column)
        return lambda text: legends.yes_or_no(text, legend, field == "diagnosed")
    if field == "sex":
        codes: Mapping[str, str] = _SEX_CODES.get(column_key(table.columns[column]), {})
        codes = legends.legend_of(table, column) or codes
        return lambda text: parsing.sex(text) or parsing.sex(codes.get(stage_key(text), ""))
    parsers: dict[str, Parser] = {
        "participant": identifier,
        "inferred": lambda text: parsing.is_yes_or_no(text) and parsing.yes_or_no(text),
        "verdict": parsing.verdict,
        "blinded": lambda text: parsing.is_yes_or_no(text) and parsing.yes_or_no(text),
        "slice": parsing.position,
        "days": parsing.days,
        "age": parsing.age,
    }
    return parsers.get(field, str)


def identifier(text: str) -> str:
    if text[-1].isdigit():
        if "+" in text and re.fullmatch(r"\d([.,]\d+)?E\+\d+", text, re.IGNORECASE):
            raise ValueError(
                "A spreadsheet has rounded this ID. Format the column as text, and retype it."
            )
    elif not column_key(text):
        raise ValueError("Write the ID itself in every row.")
    elif column_key(text) in _ID_HEADINGS:
        raise ValueError("A second table seems to start here. Save it as a file of its own.")
    return text


def _stage_parser(table: Table, column: int) -> Parser:
    heading = column_key(table.columns[column])
    texts = {text for text in set(table.column(column)) if not parsing.is_missing(text)}
    numbers = set(map(parsing.number, texts))
    cdr = heading in columns.CDR_KEYS or (0.5 in numbers and numbers <= set(CDR_VALUES))
    codes = {}
    if columns.is_adni(table) and heading in ("diagnosis", "dxcurren", "dxchange"):
        codes = _ADNI_CHANGES if heading == "dxchange" else _ADNI_DIAGNOSES

    def parse(text: str) -> str | None:
        if parsing.is_blank(text) and (cdr or None not in numbers):
            return None  # among numbers, None and ND mean not done
        value = parsing.number(stage_key(text).removeprefix("cdr") if cdr else text)
        if cdr and value not in CDR_VALUES:
            raise ValueError("A global CDR is 0, 0.5, 1, 2 or 3; leave it blank where unknown.")
        if value is None:
            return " ".join(text.split())
        if codes and value not in codes:
            raise ValueError(f"ADNI's codes in this column run from 1 to {len(codes)}.")
        return codes[int(value)] if codes else f"CDR {value:g}" if cdr else f"{value:g}"

    return parse
