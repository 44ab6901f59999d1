"""Reads a table's columns as values, each distinct cell once."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from adpu.errors import UserError
from adpu.records import columns, dates, legends, parsing
from adpu.records.mapped_table import Column, MappedTable
from adpu.records.mapping import LEAVE_OUT, Decision
from adpu.records.stages import CDR_VALUES, is_recognised, stage_key
from adpu.records.tables import column_key

Parser = Callable[[str], Any]

_ADNI_DIAGNOSES = {1: "CN", 2: "MCI", 3: "Dementia"}
# DXCHANGE codes a move between diagnoses; the visit's diagnosis is where the move ends.
_MOVES_END_IN = ("MCI", "Dementia", "Dementia", "CN", "MCI", "CN")
_ADNI_CHANGES = _ADNI_DIAGNOSES | dict(enumerate(_MOVES_END_IN, 4))
_ADNI_CODES = {"diagnosis": _ADNI_DIAGNOSES, "dxcurren": _ADNI_DIAGNOSES, "dxchange": _ADNI_CHANGES}
_SEX_CODES = {"ptgender": {"1": "M", "2": "F"}, "genderconceptid": {"8507": "M", "8532": "F"}}
_ID_HEADINGS = frozenset(map(column_key, columns.USUAL_NAMES["participant"]))
_TEXT = ("participant", "alias", "path", "slice", "days")  # in which -1 is no code for missing
_YES_OR_NO = {"yes": True, "no": False}


def read_role(
    table: MappedTable, role: str, date_order: str, needed: Sequence[int] | None = None
) -> list[Any]:
    """A value for each row. A cell that can't be read is a question, in the `needed` rows or all.

    Where a role has several columns, each row takes the first that it fills.
    """
    needed = table.rows if needed is None else needed
    values, *others = (_read_column(one, role, date_order, needed) for one in table.roles[role])
    for other in others:
        pairs = list(zip(values, other, strict=True))
        for line, (own, theirs) in zip(table.lines, pairs, strict=True):
            if role == "stage" and own and theirs and own != theirs:
                raise UserError(
                    f"{table.sheet.name}, line {line}: its columns of diagnoses disagree. "
                    "Correct one, or choose one with --stage-column."
                )
        if role in ("recorded_date", "diagnosed"):  # the last date, and any yes
            values = [max(set(pair) - {None}, default=None) for pair in pairs]
        else:
            values = [theirs if own is None else own for own, theirs in pairs]
    return values


def _read_column(column: Column, role: str, date_order: str, needed: Sequence[int]) -> list[Any]:
    if role in columns.DATES:
        texts = dates.without_times(column.cells)
        parse = _date_parser(column, role, set(texts), date_order, bool(needed))
    else:
        texts, parse = column.cells, _parser(column, role)
    absent = parsing.is_blank if role in _TEXT else parsing.is_missing
    values, remedies = dict.fromkeys(texts), {}
    for text in values:
        try:
            if parsing.is_spreadsheet_error(text) and role not in ("age", "age_at_scan", "sex"):
                raise ValueError("It is a spreadsheet's error. Repair the formula, or blank it.")
            if not absent(text) or (role == "stage" and is_recognised(text)):
                values[text] = parse(text)
        except ValueError as remedy:
            remedies[text] = str(remedy)
    unread = [row for row in needed if texts[row] in remedies] if remedies else []
    if role in ("diagnosed", "confirmed_healthy"):
        for text, rows in column.rows_by_value(unread).items():
            said = column.settle_value(text, rows, tuple(_YES_OR_NO), remedies[text])
            values[text] = _YES_OR_NO.get(said or "")
    elif unread:
        _ask_about(column, role, unread, remedies[texts[unread[0]]])
    return list(map(values.__getitem__, texts))


def _ask_about(column: Column, role: str, rows: list[int], remedy: str) -> None:
    text = column.cells[rows[0]]
    if role in ("participant", "path"):  # there is nobody to leave out
        problem = column.cannot_use(f"'{text[:40]}'", rows[0])
        raise UserError(f"{column.table.sheet.name}, {problem} {remedy}")
    shown = repr(text) if role != "birth_date" and column.may_quote(text, rows[:1]) else "the cell"
    remark = f"{column.cannot_use(shown, rows[0])} {remedy} Rows like it: {len(rows):,}."
    choices = ("blank", LEAVE_OUT)
    column.table.settle(Decision(column.address("unreadable"), None, choices, remark, rows))


def _parser(column: Column, role: str) -> Parser:
    if role == "stage":
        return _stage_parser(column)
    if role in ("diagnosed", "confirmed_healthy"):
        legend = legends.legend_of(column)
        no = None if column.table.is_redcap else False  # it writes 0 for a box not on the form
        return lambda text: legends.yes_or_no(text, legend, role == "diagnosed") or no
    if role == "sex":
        codes = legends.legend_of(column) or _SEX_CODES.get(column.key, {})
        letters = {text.upper() for text in column.filled}
        if letters & {"H", "V"} and "F" not in letters:  # M may then be mujer as well as man
            return lambda text: parsing.sex(text) if len(text) > 1 else None
        return lambda text: parsing.sex(text) or parsing.sex(codes.get(stage_key(text), ""))
    parsers: dict[str, Parser] = {
        "participant": identifier,
        "inferred": parsing.is_yes,
        "verdict": parsing.verdict,
        "blinded": parsing.is_yes,
        "slice": parsing.position,
        "days": parsing.days,
        "age": parsing.age,
        "age_at_scan": parsing.age,
    }
    return parsers.get(role, str)


def _date_parser(column: Column, role: str, own: set[str], order: str, needed: bool) -> Parser:
    table, stated = column.table, None if order == "auto" else order
    proposal, problem = dates.propose_format(own, stated)
    if proposal is None:  # a table writes all its dates one way
        others = (set(dates.without_times(one.cells)) for one in table.with_role(*columns.DATES))
        orders = set(map(dates.proven_order, others)) - {None}
        proposal, problem = dates.propose_format(own, orders.pop() if len(orders) == 1 else None)
    if stated and proposal in (dates.DAY_FIRST, dates.MONTH_FIRST):
        proposal = stated
    line = table.lines[next((row for row, text in enumerate(column.cells) if text), 0)]
    remark = "" if proposal else f"from line {line}, the column '{column.name}' {problem}"
    optional = not needed and role != "birth_date"
    address = column.address("date_formats")
    form = table.settle(Decision(address, proposal, dates.FORMATS, remark, optional=optional))
    if not form:
        return lambda _: None
    swapped = False
    if dates.is_half_converted(own):
        remark = (
            f"the column '{column.name}' mixes dates kept as text with others whose day is never "
            "above 12, as when a spreadsheet took days for months. Are those others swapped?"
        )
        address = column.address("date_formats", ", where converted")
        swapped = table.settle(Decision(address, None, ("swapped", "right"), remark)) == "swapped"
    # BIDS moves true dates as far back as 1900, which elsewhere stands for none.
    read = {"scan_date": dates.date, "birth_date": dates.birth_date}.get(role, dates.event_date)
    return lambda text: read(text, form, swapped)


def identifier(text: str) -> str:
    if text.startswith(("Patient/", "urn:uuid:")):  # FHIR's references
        return re.sub("^(Patient/|urn:uuid:)", "", text)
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


def _stage_parser(column: Column) -> Parser:
    numbers = {parsing.number(text) for text in set(column.cells) if not parsing.is_missing(text)}
    cdr = column.key in columns.CDR_KEYS or (0.5 in numbers and numbers <= set(CDR_VALUES))
    codes = _ADNI_CODES.get(column.key, {}) if column.table.is_adni else {}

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
