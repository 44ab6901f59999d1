"""The sheets of an xlsx workbook as grids of text."""

import datetime
import io
import warnings
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from adpu.errors import UserError

MAX_UNZIPPED_BYTES = 100 * 2**20
_MAX_CELLS = 20_000_000


@dataclass(frozen=True)
class Sheet:
    title: str
    grid: list[list[str]]
    fault: str | None  # why its cells can't be taken at face value
    set_aside: frozenset[int]  # the lines that are hidden or struck through


def read_workbook(path: Path, content: bytes, wanted: str) -> tuple[list[Sheet], int]:
    """The sheets that `wanted` names, or else the visible ones; and how many there are besides."""
    values, formulas = _open(path, content)
    pages = [page for page in values.worksheets if page.sheet_state == "visible"]
    by_title = {page.title.casefold(): page for page in values.worksheets}
    names = [wanted] if wanted.casefold() in by_title else wanted.split(",")
    keys = dict.fromkeys(name.strip().casefold() for name in names)
    if wanted and keys.keys() <= by_title.keys():
        pages = [by_title[key] for key in keys]
    elif wanted and len(pages) > 1:
        titles = ", ".join(page.title for page in pages)
        raise UserError(f"{path} has no sheet '{wanted}'. Give --sheet one of: {titles}.")
    sheets = [
        Sheet(p.title, _grid(path, p), _fault(p, formulas[p.title]), _set_aside(p)) for p in pages
    ]
    return sheets, len(by_title) - len(sheets)


def _open(path: Path, content: bytes) -> tuple[Any, Any]:
    import openpyxl  # slow to import, and most tables are text

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNZIPPED_BYTES:
                raise _too_large(path)
        with warnings.catch_warnings(action="ignore"):  # openpyxl's warnings quote cells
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


def _too_large(path: Path) -> UserError:
    return UserError(
        f"{path} is over the limit for a workbook, {MAX_UNZIPPED_BYTES // 2**20} MiB unzipped "
        f"and {_MAX_CELLS:,} cells. Save it as CSV."
    )


def _grid(path: Path, page: Any) -> list[list[str]]:
    if page.max_row * page.max_column > _MAX_CELLS:
        raise _too_large(path)
    grid = [[_cell_text(value) for value in row] for row in page.iter_rows(values_only=True)]
    for merged in page.merged_cells.ranges:  # one ID beside several visits
        for row in grid[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = grid[merged.min_row - 1][merged.min_col - 1]
    return grid


def _fault(values: Any, formulas: Any) -> str | None:
    for row in formulas.iter_rows():
        for cell in (cell for cell in row if cell.data_type == "f"):
            result = values[cell.coordinate]
            if result.value is None and result.data_type == "n":
                return (
                    f"cell {cell.coordinate}: the formula has no saved result. "
                    "Open the workbook in a spreadsheet and save it again."
                )
    return None


def _set_aside(page: Any) -> frozenset[int]:
    hidden = (line for line, row in page.row_dimensions.items() if row.hidden)
    struck = (c.row for row in page.iter_rows() for c in row if c.value and c.font.strike)
    return frozenset((*hidden, *struck))


def _cell_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime.datetime):
        return value.date().isoformat()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)
