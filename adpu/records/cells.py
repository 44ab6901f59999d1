"""A table's columns as values, each distinct cell read once."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from adpu.errors import UserError
from adpu.records import columns, dates, legends, parsing
from adpu.records.mapped_table import MappedTable
from adpu.records.mapping import LEAVE_OUT, Decision
from adpu.records.settings import LabelSettings
from adpu.records.stages import CDR_VALUES, is_recognised, stage_key
from adpu.records.tables import Table, column_key

Parser = Callable[[str], Any]

_ADNI_DIAGNOSES = {1: "CN", 2: "MCI", 3: "Dementia"}
# DXCHANGE codes a move between diagnoses; the visit's diagnosis is where the move ends.
_ADNI_CHANGES = dict(enumerate(["CN", "MCI", "Dementia", "MCI", "Dementia", "Dementia"], 1))
_ADNI_CHANGES |= {7: "CN", 8: "MCI", 9: "CN"}
_SEX_CODES = {"ptgender": {"1": "M", "2": "F"}, "genderconceptid": {"8507": "M", "8532": "F"}}
_ID_HEADINGS = frozenset(map(column_key, columns.USUAL_NAMES["participant"]))
_TEXT = ("participant", "alias", "path", "slice", "days")  # in which -1 is no code for missing
_YES_OR_NO = {"yes": True, "no": False}


def read_role(
    mapped: MappedTable, role: str, settings: LabelSettings, needed: Sequence[int] | None = None
) -> list[Any]:
    """A value for each row. A cell that can't be read is a question, in the `needed` rows or all.

    Where a role has several columns, each row takes the first that it fills.
    """
    table = mapped.table
    values, *others = (
        _read_column(mapped, column, role, _parser(mapped, role, column, settings, needed), needed)
        for column in mapped.roles[role]
    )
    for other in others:
        pairs = list(zip(values, other, strict=True))
        for line, (own, theirs) in zip(table.lines, pairs, strict=True):
            if role == "stage" and own and theirs and own != theirs:
                raise UserError(
                    f"{table.name}, line {line}: its columns of diagnoses disagree. "
                    "Correct one, or choose one with --stage-column."
                )
        if role in ("recorded_date", "diagnosed"):  # the last date, and any yes
            values = [max(set(pair) - {None}, default=None) for pair in pairs]
        else:
            values = [theirs if own is None else own for own, theirs in pairs]
    return values


def _read_column(
    mapped: MappedTable, column: int, role: str, parser: Parser, needed: Sequence[int] | None
) -> list[Any]:
    texts = mapped.table.column(column)
    if role in columns.DATES:
        texts = dates.without_times(texts)
    absent = parsing.is_blank if role in _TEXT else parsing.is_missing
    values, remedies = dict.fromkeys(texts), {}
    for text in values:
        try:
            if parsing.is_spreadsheet_error(text) and role not in ("age", "age_at_scan", "sex"):
                raise ValueError("It is a spreadsheet's error. Repair the formula, or blank it.")
            if not absent(text) or (role == "stage" and is_recognised(text)):
                values[text] = parser(text)
        except ValueError as remedy:
            remedies[text] = str(remedy)
    among = () if not remedies else range(len(texts)) if needed is None else needed
    unread = [row for row in among if texts[row] in remedies]
    if role in ("diagnosed", "confirmed_healthy"):
        for text, rows in mapped.rows_by_value(column, unread).items():
            said = mapped.settle_value(column, text, rows, tuple(_YES_OR_NO), None, remedies[text])
            values[text] = _YES_OR_NO.get(said or "")
    elif unread:
        _ask_about(mapped, column, role, unread, remedies[texts[unread[0]]])
    return list(map(values.__getitem__, texts))


def _ask_about(mapped: MappedTable, column: int, role: str, rows: list[int], remedy: str) -> None:
    table, heading = mapped.table, mapped.headings[column]
    line, text = table.lines[rows[0]], table.column(column)[rows[0]]
    if role in ("participant", "path"):  # there is nobody to leave out
        raise UserError(
            f"{table.name}, line {line}: can't use '{text[:40]}' in the column "
            f"'{heading}'. {remedy}"
        )
    shown = role != "birth_date" and mapped.may_quote(column, text, rows[:1])
    remark = (
        f"line {line}: can't use {f'{text!r}' if shown else 'the cell'} in the column "
        f"'{heading}'. {remedy} Rows like it: {len(rows):,}."
    )
    address = mapped.address("unreadable", heading)
    mapped.settle(Decision(address, None, ("blank", LEAVE_OUT), remark, rows))


def _parser(
    mapped: MappedTable,
    role: str,
    column: int,
    settings: LabelSettings,
    needed: Sequence[int] | None,
) -> Parser:
    table = mapped.table
    if role in columns.DATES:
        worth_asking = needed is None or bool(needed) or role == "birth_date"
        return _date_parser(mapped, role, column, settings, worth_asking)
    if role == "stage":
        return _stage_parser(table, column)
    if role in ("diagnosed", "confirmed_healthy"):
        legend = legends.legend_of(table, column)
        no = None if columns.is_redcap(table) else False
        return lambda text: legends.yes_or_no(text, legend, role == "diagnosed") or no
    if role == "sex":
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
        "age_at_scan": parsing.age,
    }
    return parsers.get(role, str)


def _date_parser(
    mapped: MappedTable, role: str, column: int, settings: LabelSettings, worth_asking: bool
) -> Parser:
    def distinct(position: int) -> set[str]:
        return set(dates.without_times(mapped.table.column(position)))

    own, heading = distinct(column), mapped.headings[column]
    stated = settings.date_order if settings.date_order != "auto" else None
    proposal, problem = dates.propose_format(own, stated)
    if proposal is None:  # a table writes all its dates one way
        others = (i for name in columns.DATES for i in mapped.roles.get(name, ()))
        orders = {dates.proven_order(distinct(position)) for position in others} - {None}
        proposal, problem = dates.propose_format(own, orders.pop() if len(orders) == 1 else None)
    if stated and proposal in (dates.DAY_FIRST, dates.MONTH_FIRST):
        proposal = stated
    address = mapped.address("date_formats", heading)
    if not (proposal or worth_asking or mapped.mapping.answer(address, dates.FORMATS)):
        return lambda _: None
    line = mapped.table.lines[next((n for n, t in enumerate(mapped.table.column(column)) if t), 0)]
    remark = "" if proposal else f"from line {line}, the column '{heading}' {problem}"
    if not (form := mapped.settle(Decision(address, proposal, dates.FORMATS, remark))):
        return lambda _: None
    swapped = False
    if dates.is_half_converted(own):
        remark = (
            f"the column '{heading}' mixes dates kept as text with others whose day is never above "
            "12, as when a spreadsheet took days for months. Are those others swapped?"
        )
        address = mapped.address("date_formats", f"{heading}, where converted")
        answer = mapped.settle(Decision(address, None, ("swapped", "right"), remark))
        swapped = answer == "swapped"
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
