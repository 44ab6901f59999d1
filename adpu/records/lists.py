"""A bare list of IDs or paths, which says that these people are diagnosed."""

import re
from collections.abc import Sequence

from adpu.errors import UserError
from adpu.records import cells, parsing
from adpu.records.mapped_table import Roles
from adpu.records.parsing import split_visit
from adpu.records.rows import LabelRow, LabelTable
from adpu.records.tables import Row, Table

_SCAN_FILE = re.compile(r".*\.(nii|nii\.gz|mgz|mgh|img|hdr|dcm|png|jpe?g|tiff?|bmp|gif)", re.I)
_NOT_OF_CASES = re.compile(
    r"\b(controls?|healthy|normals?|cn|hc|(un|not ?)(diagnosed|labell?ed)|no[nt]? ?(ad|dement\w+)|"
    r"negatives?|exclu\w+|withdrawn|everyone|all (patients|participants|subjects|ids|scans))\b",
    re.IGNORECASE,
)


def read_bare_list(table: Table, found: Roles, source: int) -> LabelTable | None:
    """None if the table holds anything else."""
    entries = _entries(table, found)
    if entries is None:
        return None
    in_words = (cell for row in (*table.above, table.header, *table.rows) for cell in row.cells)
    titles = [table.path.stem, table.sheet, *(c for c in in_words if not _could_be_id(c))]
    if word := _NOT_OF_CASES.search("; ".join(titles).replace("_", " ")):
        raise UserError(
            f"{table.name} is a bare list, whose IDs would all count as diagnosed, but its name "
            f"or a heading says '{word[0]}'. Add a column called diagnosed, with yes or no."
        )
    rows = []
    for line, text in entries:
        if "path" in found or _SCAN_FILE.fullmatch(text):
            rows.append(LabelRow(source, line, path=text, diagnosed=True))
            continue
        try:
            participant, session = split_visit(cells.identifier(text))
        except ValueError as remedy:
            raise UserError(f"{table.name}, line {line}: can't use '{text}'. {remedy}") from None
        rows.append(LabelRow(source, line, participant, session=session, diagnosed=True))
    names = {name: table.columns[column] for name, (column,) in found.items()}
    note = f"is a bare list, so its {len(rows):,} entries count as diagnosed"
    return LabelTable(table.path, tuple(rows), names | {"diagnosed": ""}, notes=(note,))


def _entries(table: Table, found: Roles) -> list[tuple[int, str]] | None:
    if table.path.name.casefold() == "participants.tsv":
        return None  # in BIDS it lists everyone, not the diagnosed
    if not found.keys() <= {"participant", "path"}:
        return None

    def entries(rows: Sequence[Row]) -> list[tuple[int, str]]:
        return [(line, cell) for line, own in rows for cell in own if not parsing.is_blank(cell)]

    if (
        sum(bool(name or any(table.column(i))) for i, name in enumerate(table.columns)) > 1
        and table.lines
    ):
        return None
    rows = (table.header, *table.rows)
    if not table.lines and not found and not table.above:  # typed on one line
        return entries(rows) if all(_could_be_id(cell) for _, cell in entries(rows)) else None
    if len({i for row in rows for i, cell in enumerate(row.cells) if cell}) > 1:
        return None
    if found:
        return entries(table.rows) or None
    listed = entries((*table.above, *rows))
    start = next((i for i, (_, cell) in enumerate(listed) if _could_be_id(cell)), 0)
    return listed[start:]


def _could_be_id(text: str) -> bool:
    """Tells an entry from a heading such as `Confirmed cases 2024`."""
    in_words = re.search(r"[^\W\d]{2}.* |^# ", text) and not re.fullmatch(r"\w{2,4} [\d ]+", text)
    return bool(_SCAN_FILE.fullmatch(text) or (re.search(r"\d", text) and not in_words))
