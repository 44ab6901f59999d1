"""Reads label tables. Each sheet, column and row is used or accounted for, or it is an error."""

import datetime
import gc
import itertools
import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from adpu.errors import UserError
from adpu.records import columns
from adpu.records.codes import DIAGNOSED, Codebook
from adpu.records.labels import Rules, read_columns
from adpu.records.lists import read_bare_list
from adpu.records.mapped_table import MappedTable, headings_of
from adpu.records.mapping import MappingFile
from adpu.records.rows import LabelTable
from adpu.records.settings import LabelSettings
from adpu.records.tables import Row, Table, column_key, read_sheets, several_sheets

_TABLES_FOUND_UNASKED = ("labels.csv", "labels.tsv", "labels.xlsx", "participants.tsv")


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
    mapping: MappingFile | None = None,
) -> list[LabelTable]:
    """A table for each file, or for each sheet of a workbook that is about people.

    What is decided and what is asked go into `mapping`. Without one, a question is an error.
    """
    tables: list[LabelTable] = []
    rules, answers = Rules(settings, codebook or Codebook(), as_of), mapping or MappingFile()
    with ExitStack() as stack:
        if gc.isenabled():  # it would search millions of new rows again and again
            gc.disable()
            stack.callback(gc.enable)
        for path in paths:
            tables += _read_file(path, len(tables) + 1, rules, answers, paths)
    if mapping is None:
        answers.require_answers()
    for name, column in columns.named_by_user(settings).items():
        used = {column_key(one) for table in tables for one in table.columns.values()}
        if tables and all(table.columns for table in tables) and column_key(column) not in used:
            raise UserError(
                f"There is no column '{column}' in {' or '.join(map(str, paths))}. "
                f"Check {columns.FLAGS[name]}."
            )
    return tables


def _read_file(
    path: Path, source: int, rules: Rules, mapping: MappingFile, paths: Sequence[Path]
) -> list[LabelTable]:
    settings = rules.settings
    sheets, skipped = read_sheets(path, columns.expected_names(settings), settings.sheet)
    used = [_mapped(sheet, settings, mapping, paths) for sheet in sheets]
    if not (len(sheets) == 1 or settings.sheet):
        used = [one for one in used if columns.has_people(one.roles) and one.table.lines]
        if not used:
            raise several_sheets(sheets)
    tables = [_read_table(one, number, rules) for number, one in enumerate(used, source)]
    if len(sheets) > 1 and not settings.sheet:
        _require_one_reading(sheets, [one.table for one in used], tables)
    if unread := skipped + len(sheets) - len(tables):
        note = f"is in a workbook with sheets that are hidden, not named or not of IDs: {unread}"
        tables[0] = replace(tables[0], notes=(*tables[0].notes, f"{note}. They are not read"))
    return tables


def _mapped(
    table: Table, settings: LabelSettings, mapping: MappingFile, paths: Sequence[Path]
) -> MappedTable:
    """A table takes the answers given under its name or, if renamed, for the same columns."""
    has_header = columns.has_header(table, settings)
    own = f"{table.path.name}, sheet {table.sheet}" if table.sheet else table.path.name
    own = own.encode(errors="replace").decode()
    taken = {address[1] for address in mapping.decisions}
    names = itertools.chain([own], (f"{own} ({number})" for number in itertools.count(2)))
    name = next(one for one in names if one not in taken)
    answered, headings = mapping.columns_by_table(), set(headings_of(table, has_header))
    given = tuple(path.name for path in paths)
    alike = [one for one, own in answered.items() if own <= headings and not one.startswith(given)]
    if name not in answered and len(alike) == 1 and alike[0] not in taken:
        name = alike[0]
    mapped = MappedTable(table, name, mapping, has_header)
    columns.assign_roles(mapped, settings)
    return mapped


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


def _read_table(mapped: MappedTable, source: int, rules: Rules) -> LabelTable:
    table, found = mapped.table, mapped.roles
    table.require_sound()
    read = read_bare_list(table, found, source) or read_columns(mapped, source, rules)
    if mapped.mapping.path and read.columns.get("diagnosed") != "":
        answered = mapped.mapping.columns_by_table().get(mapped.name)
        if answered is None or not answered <= set(mapped.headings):
            warning = "is not in --mapping, or lacks columns that it names. Check both"
            read = replace(read, warnings=(*read.warnings, warning))
    if "participant" in found and table.above:
        at = found["participant"][0]
        shapes = set(map(_shape, set(table.column(at))))
        if row := _with_id([Row(n, own[at : at + 1]) for n, own in table.above], shapes):
            raise UserError(
                f"{table.name}, line {row.line}: there seems to be an ID above the header, which "
                f"is on line {table.header.line}. Keep one table to a file, with its header first."
            )
    if table.set_aside and (aside := [row for row in read.rows if row.line in table.set_aside]):
        if line := next(
            (row.line for row in aside if row.diagnosed or row.code == DIAGNOSED), None
        ):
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
