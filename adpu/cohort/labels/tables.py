"""A CSV, TSV or xlsx file as rows of clean text, each with the line that the user sees."""

import csv
import datetime
import io
import re
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charset_normalizer

from adpu.errors import UserError

MAX_BYTES = 100 * 2**20  # of a text file, or of a workbook once unzipped
MAX_CELLS = 20_000_000
_ROWS_SEARCHED_FOR_HEADER = 50
_SEPARATORS = ("\t", ";", ",", "|")
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_TYPOGRAPHY = str.maketrans("\xa0’", " '", "\ufeff\u200b\u200e\u200f\u2060\u00ad\x1a")


@dataclass(frozen=True)
class Row:
    line: int
    cells: tuple[str, ...]


@dataclass(frozen=True)
class Table:
    """Every row has a cell per column. `above` holds the title rows before the header."""

    path: Path
    header: Row
    rows: tuple[Row, ...]
    above: tuple[Row, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return self.header.cells

    def find(self, name: str) -> int | None:
        """The position of a column, whatever its letter case, spacing or bracketed unit."""
        found = [
            i for i, column in enumerate(self.columns) if column_key(column) == column_key(name)
        ]
        if len({tuple(row.cells[i] for row in self.rows) for i in found}) > 1:
            found = [i for i in found if self.columns[i].casefold() == name.casefold()]
            if len(found) != 1:
                raise UserError(
                    f"{self.path} has several columns called '{name}', and they differ. "
                    "Rename all but one."
                )
        return found[0] if found else None


def column_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", re.sub(r"(?<=\S)\s*[(\[].*?[)\]]", "", name).casefold())


def read_table(path: Path, expected: Collection[str] = ("participant",), sheet: str = "") -> Table:
    """Read a table. Column names in `expected` help to tell the header from a title above it."""
    keys = {column_key(name) for name in expected}
    content = _read_bytes(path)
    if content.startswith(b"PK\x03\x04"):
        rows = _workbook_rows(path, content, keys, sheet)
    else:
        rows = _text_rows(path, content, keys)
    if not rows:
        raise UserError(f"{path} is empty. Give a table with a header and a row per participant.")
    return _under_header(path, rows, keys)


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(
            f"Can't read the table {path}: {error.strerror}. Check the path."
        ) from error
    if len(content) > MAX_BYTES:
        raise _too_large(path)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise UserError(
            f"{path} is an old or password-protected Excel file. Save it as .xlsx or CSV."
        )
    return content


def _too_large(path: Path) -> UserError:
    return UserError(
        f"{path} is over the limit for a table, {MAX_BYTES // 2**20} MiB and {MAX_CELLS:,} cells. "
        "Save only the rows and columns that this cohort needs."
    )


def _clean(cell: str) -> str:
    text = unicodedata.normalize("NFC", cell).translate(_TYPOGRAPHY).strip()
    if kept_as_text := re.fullmatch(r'="(.*)"', text):  # how exports protect leading zeros
        return kept_as_text[1]
    return text.removeprefix("'")


def _text_rows(path: Path, content: bytes, keys: set[str]) -> list[Row]:
    decoded = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise UserError(f"{path} is not a table that adpu can read. Save it as CSV UTF-8 or .xlsx.")
    separator = max(_SEPARATORS, key=lambda separator: _fit(text, separator, keys))
    lines = io.StringIO(text.replace("\r\r\n", "\n"), newline="").readlines()
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    try:
        for cells in reader:
            if any("\n" in cell or "\r" in cell for cell in cells):
                # A stray quotation mark would otherwise swallow the rows below without a word.
                spanned = lines[line - 1 : reader.line_num]
                list(csv.reader(spanned, delimiter=separator, skipinitialspace=True, strict=True))
            rows.append(Row(line, tuple(map(_clean, cells))))
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{path}, line {line}: a quotation mark is never closed. Remove or double it."
        ) from error
    return [row for row in rows if any(row.cells)]


def _fit(text: str, separator: str, keys: set[str]) -> tuple[int, int, int]:
    """How well a separator does: expected names in one row, then rows of one width above 1."""
    lines = [line for line in text[:200_000].splitlines() if line.strip()]
    rows = [
        [cell.strip(' "') for cell in line.split(separator)]
        for line in lines[:_ROWS_SEARCHED_FOR_HEADER]
    ]
    named = max((_named(row, keys) for row in rows if len(row) > 1), default=0)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    return named, count, width


def _named(cells: Sequence[str], keys: set[str]) -> int:
    return len({column_key(cell) for cell in cells} & keys)


def _workbook_rows(path: Path, content: bytes, keys: set[str], sheet: str) -> list[Row]:
    values, formulas = _open_workbook(path, content)
    shown = [page for page in values.worksheets if page.sheet_state == "visible"]
    chosen = [page for page in values.worksheets if page.title.casefold() == sheet.casefold()]
    if sheet and not chosen and len(shown) > 1:
        titles = ", ".join(page.title for page in shown)
        raise UserError(f"{path} has no sheet '{sheet}'. Give --sheet one of: {titles}.")
    pages = {page.title: rows for page in chosen or shown if (rows := _sheet_rows(path, page))}
    with_header = [
        title
        for title, rows in pages.items()
        if any(_named(row.cells, keys) for row in rows[:_ROWS_SEARCHED_FOR_HEADER])
    ]
    candidates = with_header or list(pages)
    if len(candidates) > 1:
        raise UserError(
            f"{path} has several sheets that could hold the labels ({', '.join(candidates)}). "
            "Name one with --sheet."
        )
    if not candidates:
        return []
    _require_results(path, values[candidates[0]], formulas[candidates[0]])
    return pages[candidates[0]]


def _open_workbook(path: Path, content: bytes) -> tuple[Any, Any]:
    import openpyxl  # slow to import, and most tables are text

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise _too_large(path)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # openpyxl's warnings quote cells
            return (
                openpyxl.load_workbook(io.BytesIO(content), data_only=True),
                openpyxl.load_workbook(io.BytesIO(content)),
            )
    except UserError:
        raise
    except Exception as error:  # a damaged workbook raises whatever its XML or zip parser does
        raise UserError(
            f"{path} is damaged, or is not an Excel workbook. Save it again as .xlsx or CSV."
        ) from error


def _sheet_rows(path: Path, page: Any) -> list[Row]:
    if page.max_row * page.max_column > MAX_CELLS:
        raise _too_large(path)
    grid = [[_cell_text(value) for value in row] for row in page.iter_rows(values_only=True)]
    for merged in page.merged_cells.ranges:  # one ID beside several visits
        for row in grid[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = grid[merged.min_row - 1][merged.min_col - 1]
    return [Row(line, tuple(cells)) for line, cells in enumerate(grid, 1) if any(cells)]


def _require_results(path: Path, values: Any, formulas: Any) -> None:
    for row in formulas.iter_rows():
        for cell in row:
            if cell.data_type != "f":
                continue
            result = values[cell.coordinate]
            if result.value is None and result.data_type == "n":
                raise UserError(
                    f"{path}, cell {cell.coordinate}: the formula has no saved result. "
                    "Open the workbook in a spreadsheet and save it again."
                )


def _cell_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime.datetime):
        return value.date().isoformat()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return _clean(str(value))


def _under_header(path: Path, rows: list[Row], keys: set[str]) -> Table:
    def similarity(row: Row) -> tuple[int, int]:
        return _named(row.cells, keys), sum(map(bool, row.cells))

    rows = [row for row in rows if not _is_remark(row) or _named(row.cells, keys) > 1] or rows
    header = max(rows[:_ROWS_SEARCHED_FOR_HEADER], key=similarity)
    width, start = len(header.cells), rows.index(header)
    body = []
    for row in rows[start + 1 :]:
        cells = (row.cells + ("",) * width)[:width]
        if cells == header.cells:
            continue
        if any(row.cells[width:]):
            raise UserError(
                f"{path}, line {row.line}: there are more cells than the header has columns. "
                'Put quotation marks around a value that holds the separator, such as "0,5".'
            )
        body.append(Row(row.line, cells))
    return Table(path, header, tuple(body), tuple(rows[:start]))


def _is_remark(row: Row) -> bool:
    first = next(cell for cell in row.cells if cell)
    return bool(re.fullmatch(r"# .*|(grand )?totals?:?|[-=]{3,}|```\w*", first, re.IGNORECASE))
