"""Reads label tables. Each sheet, column and row is used or accounted for, or it is an error."""

import datetime
import gc
import itertools
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from adpu.errors import UserError
from adpu.records import cells, columns, parsing
from adpu.records.codes import Codebook
from adpu.records.labels import read_columns
from adpu.records.mapped_table import MappedTable
from adpu.records.mapping import MappingFile
from adpu.records.rows import LabelRow, LabelTable
from adpu.records.settings import LabelSettings
from adpu.records.tables import Row, Table, column_key, read_sheets, several_sheets

_TABLES_FOUND_UNASKED = ("labels.csv", "labels.tsv", "labels.xlsx", "participants.tsv")
_SCAN_FILE = re.compile(r".*\.(nii|nii\.gz|mgz|mgh|img|hdr|dcm|png|jpe?g|tiff?|bmp|gif)", re.I)
_NOT_OF_CASES = re.compile(
    r"\b(controls?|healthy|normals?|cn|hc|(un|not ?)(diagnosed|labell?ed)|no[nt]? ?(ad|dement\w+)|"
    r"negatives?|exclu\w+|withdrawn|everyone|all (patients|participants|subjects|ids|scans))\b",
    re.IGNORECASE,
)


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
    codebook, answers = codebook or Codebook(), mapping or MappingFile()
    with ExitStack() as stack:
        if gc.isenabled():  # it would search millions of new rows again and again
            gc.disable()
            stack.callback(gc.enable)
        for path in paths:
            sheets, skipped = read_sheets(path, columns.expected_names(settings), settings.sheet)
            used = [_mapped(sheet, settings, answers, paths) for sheet in sheets]
            if to_choose := len(sheets) > 1 and not settings.sheet:
                used = [one for one in used if one.with_role("participant", "path") and one.rows]
            read = {
                one: _read_table(one, source, settings, codebook, as_of)
                for source, one in enumerate(used, len(tables) + 1)
            }
            if to_choose:
                _require_one_reading(sheets, read)
            if unread := skipped + len(sheets) - len(read):
                note = "is in a workbook with sheets that are hidden, not named or not of IDs"
                read[used[0]].notes.append(f"{note}: {unread}. They are not read")
            tables += read.values()
    if mapping is None:
        answers.require_answers()
    found = {column_key(one) for table in tables for one in table.columns.values()}
    for role, column in settings.named_columns.items():
        if tables and all(table.columns for table in tables) and column_key(column) not in found:
            flag = f"--{role.replace('participant', 'id').replace('_', '-')}-column"
            raise UserError(
                f"There is no column '{column}' in {' or '.join(map(str, paths))}. Check {flag}."
            )
    return tables


def _mapped(
    sheet: Table, settings: LabelSettings, mapping: MappingFile, paths: Sequence[Path]
) -> MappedTable:
    """Assign roles, with the answers given under the table's name or for the same columns."""
    quotable = _has_header(sheet, settings)
    texts = [re.sub(r"\s+", " ", text) * quotable for text in sheet.columns]
    names = [
        text if text and texts.count(text) == 1 else f"{text} (column {n})".removeprefix(" ")
        for n, text in enumerate(texts, 1)
    ]
    own = f"{sheet.path.name}, sheet {sheet.sheet}" if sheet.sheet else sheet.path.name
    own, taken = own.encode(errors="replace").decode(), {at[1] for at in mapping.decisions}
    options = itertools.chain([own], (f"{own} ({number})" for number in itertools.count(2)))
    name = next(one for one in options if one not in taken)
    answered, given = mapping.columns_by_table(), tuple(path.name for path in paths)
    alike = [one for one in answered if answered[one] <= set(names) and not one.startswith(given)]
    if name not in answered and len(alike) == 1 and alike[0] not in taken:
        name = alike[0]
    table = MappedTable(sheet, name, names, mapping)
    columns.assign_roles(table, settings)
    return table


def _has_header(sheet: Table, settings: LabelSettings) -> bool:
    """Whether the first row is surely of headings, and not about a person."""
    if {*map(column_key, columns.expected_names(settings))} & {*map(column_key, sheet.columns)}:
        return True
    first = "".join(column[0] for column in sheet.body if column)
    return bool(re.search(r"\d", first)) and not re.search(r"\d{3}|\b\d", " ".join(sheet.columns))


def _require_one_reading(sheets: Sequence[Table], read: dict[MappedTable, LabelTable]) -> None:
    """Let sheets add to each other, but stop if one could be another's rival or sequel."""
    used = [one.sheet for one in read]
    labelled = [one.sheet for one in read if read[one].columns.keys() & {"diagnosed", "stage"}]
    # A list says nothing of itself, and a sheet that gives nothing may have been misread.
    telling = [one for one in read if one.roles.keys() - {"participant", "ignore", "note"}]
    if len(labelled) > 1:
        raise several_sheets(labelled)
    if not used or (len(used) > 1 and len(telling) < len(used)):
        raise several_sheets(used or sheets)
    ids = {row.participant or row.path or "" for table in read.values() for row in table.rows}
    for sheet in (one for one in sheets if one not in used):
        if row := _with_id((*sheet.above, sheet.header, *sheet.rows), ids):
            raise UserError(
                f"{sheet.name}, line {row.line}: there seem to be IDs here, under no heading that "
                "adpu knows. Give it the other sheet's headings, and name the sheets to read "
                "with --sheet."
            )


def _with_id(rows: Iterable[Row], ids: Collection[str]) -> Row | None:
    """The first row with a cell that differs from one of the IDs only in its digits."""

    def shapes(texts: Iterable[str]) -> set[str]:
        return {re.sub(r"\d", "0", text.casefold()) for text in texts}

    known = {shape for shape in shapes(ids) if "0" in shape}
    return next((row for row in rows if known & shapes(row.cells)), None)


def _read_table(
    table: MappedTable,
    source: int,
    settings: LabelSettings,
    codebook: Codebook,
    as_of: datetime.date | None,
) -> LabelTable:
    sheet = table.sheet
    sheet.require_sound()
    if not (read := _read_bare_list(table, source)):
        read = read_columns(table, source, settings, codebook, as_of)
        answered = table.mapping.columns_by_table().get(table.name)
        if table.mapping.path and not (answered and answered <= {c.name for c in table.columns}):
            read.warnings.append("is not in --mapping, or lacks columns that it names. Check both")
    for ids in table.with_role("participant")[:1] if sheet.above else ():
        above = (Row(line, own[ids.position : ids.position + 1]) for line, own in sheet.above)
        if row := _with_id(above, set(ids.cells)):
            raise UserError(
                f"{sheet.name}, line {row.line}: there seems to be an ID above the header, which "
                f"is on line {sheet.header.line}. Keep one table to a file, with its header first."
            )
    if aside := [row for row in read.rows if row.line in sheet.set_aside]:
        if case := next((row for row in aside if row.may_diagnose), None):
            raise UserError(
                f"{sheet.name}, line {case.line}: the row is hidden, as by a filter, or struck "
                "through, so it isn't clear if this person is diagnosed. Show it, or delete it."
            )
        warning = "has rows hidden by a filter or struck through, which are read like the rest"
        read.warnings.append(f"{warning}: {len(sheet.set_aside):,}")
    if remarks := [row.line for row in sheet.remarks if row.line > sheet.header.line]:
        note = "has comments, rules or totals, which are not read"
        read.notes.append(f"{note}: {len(remarks):,}, from line {remarks[0]}")
    return read


def _read_bare_list(table: MappedTable, source: int) -> LabelTable | None:
    """Read a mere list of IDs or paths as the diagnosed. None if the table is anything else."""
    sheet, rows = table.sheet, []
    if (entries := _entries(table)) is None:
        return None
    in_words = (cell for row in (*sheet.above, sheet.header, *sheet.rows) for cell in row.cells)
    titles = [sheet.path.stem, sheet.sheet, *itertools.filterfalse(_could_be_id, in_words)]
    if word := _NOT_OF_CASES.search("; ".join(titles).replace("_", " ")):
        raise UserError(
            f"{sheet.name} is a bare list, whose IDs would all count as diagnosed, but its name "
            f"or a heading says '{word[0]}'. Add a column called diagnosed, with yes or no."
        )
    for line, text in entries:
        if "path" in table.roles or _SCAN_FILE.fullmatch(text):
            rows.append(LabelRow(source, line, path=text, diagnosed=True))
            continue
        try:
            participant, session = parsing.split_visit(cells.identifier(text))
        except ValueError as remedy:
            raise UserError(f"{sheet.name}, line {line}: can't use '{text}'. {remedy}") from None
        rows.append(LabelRow(source, line, participant, session=session, diagnosed=True))
    headings = {role: own[0].heading for role, own in table.roles.items()} | {"diagnosed": ""}
    note = f"is a bare list, so its {len(rows):,} entries count as diagnosed"
    return LabelTable(sheet.path, rows, headings, [note])


def _entries(table: MappedTable) -> list[tuple[int, str]] | None:
    """Each line and entry of a bare list. BIDS's participants.tsv lists everyone, so is none."""
    sheet, roles = table.sheet, table.roles
    wide = table.rows and sum(bool(one.heading or any(one.cells)) for one in table.columns) > 1
    of_everyone = sheet.path.name.casefold() == "participants.tsv"
    if wide or of_everyone or roles.keys() - {"participant", "path"}:
        return None

    def entries(*rows: Row) -> list[tuple[int, str]]:
        return [(line, cell) for line, own in rows for cell in own if not parsing.is_blank(cell)]

    if not (table.rows or roles or sheet.above):  # typed on one line
        listed = entries(sheet.header)
        return listed if all(_could_be_id(cell) for _, cell in listed) else None
    if roles or sum(map(bool, sheet.columns)) > 1:
        return entries(*sheet.rows) or None
    listed = entries(*sheet.above, sheet.header, *sheet.rows)
    return listed[next((i for i, (_, cell) in enumerate(listed) if _could_be_id(cell)), 0) :]


def _could_be_id(text: str) -> bool:
    """Whether a text is an entry, and not a heading such as `Confirmed cases 2024`."""
    in_words = re.search(r"[^\W\d]{2}.* |^# ", text) and not re.fullmatch(r"\w{2,4} [\d ]+", text)
    return bool(_SCAN_FILE.fullmatch(text) or (re.search(r"\d", text) and not in_words))
