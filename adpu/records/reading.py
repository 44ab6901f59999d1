"""Reads label tables. Each sheet, column and row is used or accounted for, or it is an error."""

import datetime
import gc
import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from adpu.errors import UserError
from adpu.records import cells, columns, histories, legends, parsing
from adpu.records.codes import DIAGNOSED, Codebook
from adpu.records.columns import Found
from adpu.records.lists import read_bare_list
from adpu.records.oasis import split_visit, stated_days
from adpu.records.rows import CodeUse, LabelTable
from adpu.records.settings import LabelSettings
from adpu.records.stages import DEMENTIA_WORD
from adpu.records.tables import Row, Table, column_key, read_sheets, several_sheets

_TABLES_FOUND_UNASKED = ("labels.csv", "labels.tsv", "labels.xlsx", "participants.tsv")
_EXPECTED = {"age": "one number of years", "sex": "F or M"}


@dataclass(frozen=True)
class _Rules:
    settings: LabelSettings
    codebook: Codebook
    as_of: datetime.date | None


def tables_inside(folder: Path) -> list[Path]:
    try:
        present = {path.name.casefold(): path for path in sorted(folder.iterdir())}
    except OSError:
        return []  # the search for scans explains what is wrong with the folder
    return [present[name] for name in _TABLES_FOUND_UNASKED if name in present]


def read_labels(
    paths: Sequence[Path],
    settings: LabelSettings,
    codebook: Codebook | None = None,
    as_of: datetime.date | None = None,
) -> list[LabelTable]:
    """A table for each file, or for each sheet of a workbook that is about people."""
    tables: list[LabelTable] = []
    rules = _Rules(settings, codebook or Codebook(), as_of)
    with ExitStack() as stack:
        if gc.isenabled():  # it would search millions of new rows again and again
            gc.disable()
            stack.callback(gc.enable)
        for path in paths:
            tables += _read_file(path, len(tables) + 1, rules)
    for name, column in columns.named_by_user(settings).items():
        used = {column_key(one) for table in tables for one in table.columns.values()}
        if tables and column_key(column) not in used:
            raise UserError(
                f"There is no column '{column}' in {' or '.join(map(str, paths))}. "
                f"Check {columns.FLAGS[name]}."
            )
    return tables


def _read_file(path: Path, source: int, rules: _Rules) -> list[LabelTable]:
    settings = rules.settings
    sheets, skipped = read_sheets(path, columns.expected_names(settings), settings.sheet)
    found = [(sheet, columns.find_columns(sheet, settings, bool(rules.as_of))) for sheet in sheets]
    if not (len(sheets) == 1 or settings.sheet):
        found = [(sheet, own) for sheet, own in found if _is_about_people(sheet, own)]
        if not found:
            raise several_sheets(sheets)
    tables = [
        _read_table(sheet, own, number, rules) for number, (sheet, own) in enumerate(found, source)
    ]
    if len(sheets) > 1 and not settings.sheet:
        _require_one_reading(sheets, [sheet for sheet, _ in found], tables)
    if unread := skipped + len(sheets) - len(tables):
        note = f"is in a workbook with sheets that are hidden, not named or not of IDs: {unread}"
        tables[0] = replace(tables[0], notes=(*tables[0].notes, f"{note}. They are not read"))
    return tables


def _is_about_people(sheet: Table, found: Found) -> bool:
    return bool(found.keys() & {"participant", "path"}) and bool(sheet.lines)


def _require_one_reading(
    sheets: Sequence[Table], used: Sequence[Table], tables: Sequence[LabelTable]
) -> None:
    """Sheets may add to each other. One that could be another's rival or sequel needs a choice."""
    read = list(zip(used, tables, strict=True))
    labelled = [sheet for sheet, table in read if table.columns.keys() & {"diagnosed", "stage"}]
    # A list says nothing of itself, and a sheet that gives nothing may have been misread.
    bare = [
        s for s, table in read if not any(v for k, v in table.columns.items() if k != "participant")
    ]
    if len(labelled) > 1:
        raise several_sheets(labelled)
    if bare and len(used) > 1:
        raise several_sheets(used)
    shapes = {_shape(row.participant or row.path or "") for table in tables for row in table.rows}
    for sheet in sheets:
        if any(sheet is one for one in used):
            continue
        if row := _with_id((*sheet.above, sheet.header, *sheet.rows), shapes):
            raise UserError(
                f"{sheet.name}, line {row.line}: there seem to be IDs here, under no heading that "
                "adpu knows. Give it the other sheet's headings, and name the sheets to read "
                "with --sheet."
            )


def _shape(text: str) -> str:
    return re.sub(r"\d", "0", text.casefold())


def _with_id(rows: Sequence[Row], shapes: set[str]) -> Row | None:
    shapes = {shape for shape in shapes if "0" in shape}
    return next((row for row in rows if shapes & set(map(_shape, row.cells))), None)


def _read_table(table: Table, found: Found, source: int, rules: _Rules) -> LabelTable:
    table.require_sound()
    read = read_bare_list(table, found, source) or _read_columns(table, found, source, rules)
    if "participant" in found and table.above:
        at = found["participant"][0]
        shapes = set(map(_shape, set(table.column(at))))
        if row := _with_id([Row(n, own[at : at + 1]) for n, own in table.above], shapes):
            raise UserError(
                f"{table.name}, line {row.line}: there seems to be an ID above the header, which "
                f"is on line {table.header.line}. Keep one table to a file, with its header first."
            )
    if table.set_aside and (aside := [row for row in read.rows if row.line in table.set_aside]):
        if line := next((row.line for row in aside if row.diagnosed), None):
            raise UserError(
                f"{table.name}, line {line}: the row is hidden, as by a filter, or struck through, "
                "so it isn't clear if this person is diagnosed. Show it plainly, or delete it."
            )
        warning = "has rows hidden by a filter or struck through, which are read like the rest"
        read = replace(read, warnings=(*read.warnings, f"{warning}: {len(table.set_aside):,}"))
    if remarks := [row.line for row in table.remarks if row.line > table.header.line]:
        note = f"has comments, rules or totals, which are not read: {len(remarks):,}"
        read = replace(read, notes=(*read.notes, f"{note}, from line {remarks[0]}"))
    return read


def _read_columns(table: Table, found: Found, source: int, rules: _Rules) -> LabelTable:
    settings = rules.settings
    columns.require_key_column(table, found)
    if not table.lines:
        raise UserError(f"{table.name} has a header but no rows. Check that it was saved whole.")
    fields = [field for field in found if field not in ("code", "status")]
    values = {field: cells.read_field(table, found, field, settings) for field in fields}
    warnings = _account_for_labels(table, found, settings) + _unread(table, found, values)
    lines = table.lines
    codes: tuple[CodeUse, ...] = ()
    _split_visits(values)
    if "code" in found or "diagnosis_date" in found:
        rows = histories.history_rows(source, lines, values, rules.as_of)
    else:
        if "scan_date" in values:  # a row with no other date is about that scan
            pairs = zip(values.get("date", values["scan_date"]), values["scan_date"], strict=True)
            values["date"] = [date or scanned for date, scanned in pairs]
        rows = histories.distinct_rows(source, lines, values)
    if "code" in found:
        firsts, codes, unread = histories.coded_rows(table, found, source, values, rules.codebook)
        rows += firsts
        warnings += [f"has cells with no ICD code, which are ignored: {unread:,}"] * bool(unread)
    elif "status" in found:
        _refuse_doubted(table, found, values)
    if "diagnosis_date" in found:
        diagnoses = (row for row in rows if row.diagnosed or row.code == DIAGNOSED)
        if undated := sum(not row.date and row.days is None for row in diagnoses):
            warnings.append(f"has diagnoses with no date, which count for every scan: {undated:,}")
    return LabelTable(
        table.path,
        tuple(rows),
        {field: table.columns[own[0]] for field, own in found.items()},
        legends.legend_of(table, found["stage"][0]) if "stage" in found else {},
        codes,
        max(filter(None, values.get("diagnosis_date", ())), default=None),
        (_sources_of_fields(table, found, settings),),
        tuple(warnings),
    )


def _refuse_doubted(table: Table, found: Found, values: histories.Values) -> None:
    doubted = histories.doubted_lines(table, found)
    for field in sorted(values.keys() & {"diagnosed", "stage"}):
        for line, value in zip(table.lines, values[field], strict=True):
            if line in doubted and (value is True or DEMENTIA_WORD.search(value or "")):
                raise UserError(
                    f"{table.name}, line {line}: the column "
                    f"'{table.columns[found['status'][0]]}' casts doubt on this diagnosis. Blank "
                    "the diagnosis if it doesn't hold, or else rename that column."
                )


def _split_visits(values: histories.Values) -> None:
    """OASIS writes the visit into the ID or the session, and OASIS-3 its day too."""
    split = {text: split_visit(text or "") for text in set(values.get("participant", ()))}
    if any(visit for _, visit in split.values()):
        ids = values["participant"]
        pairs = zip(ids, values.get("session", [None] * len(ids)), strict=True)
        values["session"] = [split[one][1] or session for one, session in pairs]
        values["participant"] = [one and split[one][0] for one in ids]
    if sessions := values.get("session"):
        named = {text: text and (split_visit(text)[1] or text) for text in set(sessions)}
        implied = {text: stated_days(text or "") for text in named}
        if "days" in values:  # OASIS-1 gives a delay for rescans alone
            implied |= {text: 0.0 for text, name in named.items() if name == "MR1"}
        pairs = zip(values.get("days", [None] * len(sessions)), sessions, strict=True)
        values["days"] = [implied[session] if days is None else days for days, session in pairs]
        values["session"] = [named[session] for session in sessions]


def _account_for_labels(table: Table, found: Found, settings: LabelSettings) -> list[str]:
    others = columns.unused_labels(table, found)
    if not others:
        return []
    chosen = columns.LABELS & (found.keys() | columns.named_by_user(settings).keys())
    if not chosen and "verdict" not in found:
        raise UserError(
            f"{table.name}: the column '{table.columns[others[0]]}' looks like a label, but its "
            "heading doesn't say which kind. Name it with --diagnosed-column or --stage-column, "
            "or remove it."
        )
    return [
        f"has more that looks like a label and is not read: {_shown(table, others, settings)}. "
        "--diagnosed-column and --stage-column choose the columns"
    ]


def _unread(table: Table, found: Found, values: histories.Values) -> list[str]:
    warnings = []
    for field in sorted(_EXPECTED.keys() & found.keys()):
        texts = table.column(found[field][0])
        unread = {text for text, value in zip(texts, values[field], strict=True) if value is None}
        unread = {text for text in unread if not parsing.is_missing(text)}
        if count := sum(map(unread.__contains__, texts)):
            warnings.append(
                f"has cells for {field} that are not {_EXPECTED[field]}, "
                f"which count as not recorded: {count:,}"
            )
    return warnings


def _sources_of_fields(table: Table, found: Found, settings: LabelSettings) -> str:
    used = (f"{field} from {_shown(table, own, settings)}" for field, own in found.items())
    others = sum(bool(table.columns[column]) for column in columns.unused(table, found))
    return f"gives {', '.join(used)}" + f". Other columns, which are not read: {others}" * bool(
        others
    )


def _shown(table: Table, positions: Sequence[int], settings: LabelSettings) -> str:
    """A heading that isn't a usual one, or the user's own choice, could hold anything."""
    usual = set(map(column_key, (*columns.expected_names(settings), "AD", "dementia", "delay")))
    headings = {i: re.sub(r"\s*[(\[].*", "", table.columns[i]) for i in positions}
    return " and ".join(
        f"'{text}'" if column_key(text) in usual else f"column {i + 1}"
        for i, text in headings.items()
    )
