"""A CSV, TSV or xlsx file as rows of clean text, each with the line that the user sees."""

import csv
import functools
import io
import itertools
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from adpu.errors import UserError
from adpu.records.workbooks import read_workbook

MAX_BYTES = 400 * 2**20
MAX_CELLS = 50_000_000
_ROWS_SEARCHED_FOR_HEADER = 50
_ROWS_AT_ONCE = 500
_MOST_CELLS_SHARED = 2**18
_SEPARATORS = ("\t", ";", ",", "|")
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_TYPOGRAPHY = str.maketrans("\xa0’", " '", "\ufeff\u200b\u200e\u200f\u2060\u00ad\x1a")
_REMARK = re.compile(
    r"(# .*|(grand |sub)?totals?:?|:?[-=]{3,}:?|```\w*|\(\d+ rows?( affected)?\))", re.IGNORECASE
)
_ORDINARY = re.compile(r"(?!(grand |sub)?total)\w", re.I)  # the start of a row that is no remark


class Row(NamedTuple):
    line: int
    cells: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Table:
    """A file or a sheet, kept by column since a hospital's table has millions of rows."""

    path: Path
    header: Row
    lines: Sequence[int]  # of the rows
    body: tuple[list[str], ...]  # each column's cells
    above: tuple[Row, ...] = ()  # titles before the header
    remarks: tuple[Row, ...] = ()  # comments, rules and totals
    sheet: str = ""
    fault: str | None = None  # why a sheet can't be used
    set_aside: frozenset[int] = frozenset()  # the lines that are hidden or struck through

    @property
    def name(self) -> str:
        return f"{self.path}, sheet '{self.sheet}'" if self.sheet else str(self.path)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.header.cells

    @property
    def rows(self) -> tuple[Row, ...]:
        return tuple(map(Row, self.lines, zip(*self.body, strict=True)))

    def column(self, position: int) -> list[str]:
        return self.body[position]

    def require_sound(self) -> None:
        if self.fault:
            raise UserError(f"{self.name}, {self.fault}")

    def find(self, name: str) -> int | None:
        """The position of a column, whatever its letter case, spacing or bracketed unit."""
        found = [i for i, own in enumerate(self.columns) if column_key(own) == column_key(name)]
        if any(self.column(i) != self.column(found[0]) for i in found[1:]):
            found = [i for i in found if self.columns[i].casefold() == name.casefold()]
            if len(found) != 1:
                raise UserError(
                    f"{self.name} has several columns called '{name}', and they differ. "
                    "Rename all but one."
                )
        return found[0] if found else None


@functools.lru_cache(2**12)
def column_key(name: str) -> str:
    """A heading without its letter case, spacing and bracketed unit."""
    return re.sub(r"[\W_]+", "", re.sub(r"(?<=\S)\s*[(\[].*?[)\]]", "", name).casefold())


def read_table(path: Path, expected: Collection[str] = ("participant",), sheet: str = "") -> Table:
    """Read a table. Column names in `expected` help to tell the header from a title above it."""
    sheets, _ = read_sheets(path, expected, sheet)
    keys = {column_key(name) for name in expected}
    table, *others = [one for one in sheets if _named(one.columns, keys)] or sheets
    if others:
        raise several_sheets([table, *others])
    table.require_sound()
    return table


def read_sheets(path: Path, expected: Collection[str], sheet: str) -> tuple[list[Table], int]:
    """A table for each sheet that isn't empty, and how many are hidden or not asked for."""
    keys = {column_key(name) for name in expected}
    content, tables, skipped = _read_bytes(path), [], 0
    if content.startswith(b"PK\x03\x04"):
        sheets, skipped = read_workbook(path, content, sheet)
        for one in sheets:
            if table := _under_header(path, enumerate(one.grid, 1), keys):
                tables.append(
                    replace(table, sheet=one.title, fault=one.fault, set_aside=one.set_aside)
                )
    elif table := _under_header(path, _text_rows(path, content, keys), keys):
        tables.append(table)
    if not tables:
        raise UserError(f"{path} is empty. Give a table with a header and a row per participant.")
    return tables, skipped


def several_sheets(tables: Sequence[Table]) -> UserError:
    return UserError(
        f"{tables[0].path} has several sheets that could hold the labels "
        f"({', '.join(table.sheet for table in tables)}). Name those to read with --sheet."
    )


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
    if not cell.isascii() or "\x1a" in cell:
        cell = unicodedata.normalize("NFC", cell).translate(_TYPOGRAPHY)
    text = cell.strip()
    if text.startswith('="') and text.endswith('"'):  # how exports protect leading zeros
        return text[2:-1]
    return text.removeprefix("'")


def _extend(column: list[str], cells: Sequence[str], seen: dict[str, str]) -> None:
    """Add cleaned cells to a column. Equal ones share their memory."""
    joined = "".join(cells)
    plain = joined.isascii() and not any(mark in joined for mark in "'=\x1a")
    cleaned = list(map(str.strip if plain else _clean, cells))
    repeats = len(seen) < _MOST_CELLS_SHARED
    column.extend(map(seen.setdefault, cleaned, cleaned) if repeats else cleaned)


def _text_rows(path: Path, content: bytes, keys: set[str]) -> Iterator[tuple[int, list[str]]]:
    found = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best()
    encoding = found and found.encoding.replace("utf_8", "utf_8_sig")
    if not encoding or "\0" in (start := content[:200_000].decode(encoding, "ignore")):
        raise UserError(f"{path} is not a table that adpu can read. Save it as CSV UTF-8 or .xlsx.")
    del found  # it holds the whole text
    separator = max(_SEPARATORS, key=lambda separator: _fit(start, separator, keys))
    stream = io.BytesIO(content.replace(b"\r\r\n", b"\n"))
    lines, again = itertools.tee(io.TextIOWrapper(stream, encoding, newline=""))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            first = next(again)
            if reader.line_num > line:
                # A stray quotation mark would otherwise swallow the rows below without a word.
                spanned = [first, *itertools.islice(again, reader.line_num - line)]
                list(csv.reader(spanned, delimiter=separator, skipinitialspace=True, strict=True))
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{path}, line {line}: a quotation mark is never closed. Remove or double it."
        ) from error


def _fit(text: str, separator: str, keys: set[str]) -> tuple[int, int, int]:
    """How well a separator does: expected names in one row, then rows of one width above 1."""
    lines = [line for line in text.splitlines() if line.strip()]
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


def _under_header(
    path: Path, lines: Iterator[tuple[int, list[str]]], keys: set[str]
) -> Table | None:
    remarks: list[Row] = []

    def content(line: int, raw: Sequence[str]) -> Row | None:
        row = Row(line, tuple(map(_clean, raw)))
        if not any(row.cells):
            return None
        if _is_remark(row.cells) and _named(row.cells, keys) < 2:
            remarks.append(row)
            return None
        return row

    filled = ((row, raw) for line, raw in lines if (row := content(line, raw)))
    raw_of = dict(itertools.islice(filled, _ROWS_SEARCHED_FOR_HEADER))
    if not (top := list(raw_of)):
        return None
    header = max(top, key=lambda row: (_named(row.cells, keys), sum(map(bool, row.cells))))
    width, start = len(header.cells), top.index(header)

    def fitted(line: int, raw: Sequence[str]) -> Sequence[str] | None:
        if len(raw) == width and raw[0].strip() != header.cells[0] and _ORDINARY.match(raw[0]):
            return raw  # nearly every row, and quick to tell
        if not (row := content(line, raw)):
            return None
        if any(row.cells[width:]):
            raise UserError(
                f"{path}, line {line}: there are more cells than the header has columns. "
                'Put quotation marks around a value that holds the separator, such as "0,5".'
            )
        padding = ("",) * width
        return None if (row.cells + padding)[:width] == header.cells else (*raw, *padding)[:width]

    numbers = array("I")
    body: tuple[list[str], ...] = tuple([] for _ in range(width))
    seen: list[dict[str, str]] = [{} for _ in range(width)]
    rest = itertools.chain(((row.line, raw_of[row]) for row in top[start + 1 :]), lines)
    kept = ((line, cells) for line, raw in rest if (cells := fitted(line, raw)))
    while batch := list(itertools.islice(kept, _ROWS_AT_ONCE)):
        own_lines, own_rows = zip(*batch, strict=True)
        numbers.extend(own_lines)
        if len(numbers) * width > MAX_CELLS:
            raise _too_large(path)
        for column, cells, own in zip(body, zip(*own_rows, strict=True), seen, strict=True):
            _extend(column, cells, own)
    return Table(path, header, numbers, body, tuple(top[:start]), tuple(remarks))


def _is_remark(cells: tuple[str, ...]) -> bool:
    filled = filter(None, cells)
    if not _REMARK.fullmatch(first := next(filled)):
        return False
    # Dashes before other cells only stand for a blank.
    return first[0] not in ":-=" or not any(cell.strip(":-=") for cell in filled)
