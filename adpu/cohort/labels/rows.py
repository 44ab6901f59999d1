"""A label table as typed rows, before any is matched to a scan."""

import datetime
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from adpu.cohort.identity.ids import split_visit
from adpu.cohort.labels import columns, parsing
from adpu.cohort.labels.stages import CDR_VALUES, stage_key
from adpu.cohort.labels.tables import Row, Table, column_key, read_table
from adpu.cohort.settings import LabelSettings
from adpu.errors import UserError

_TABLES_FOUND_UNASKED = ("labels.csv", "labels.tsv", "labels.xlsx", "participants.tsv")
_SCAN_FILE = re.compile(r".*\.(nii|nii\.gz|mgz|mgh|img|hdr|dcm|png|jpe?g)", re.IGNORECASE)
_ADNI_DIAGNOSES = {1: "CN", 2: "MCI", 3: "Dementia"}
# DXCHANGE codes a move between diagnoses; the visit's diagnosis is where the move ends.
_ADNI_CHANGES = _ADNI_DIAGNOSES | {
    4: "MCI",
    5: "Dementia",
    6: "Dementia",
    7: "CN",
    8: "MCI",
    9: "CN",
}


@dataclass(frozen=True)
class LabelRow:
    """None means that the row doesn't say. `source` counts tables from 1; folders are 0."""

    source: int
    line: int
    participant: str | None = None
    path: str | None = field(default=None, repr=False)
    session: str | None = None
    date: datetime.date | None = field(default=None, repr=False)
    scan_date: datetime.date | None = field(default=None, repr=False)
    days: float | None = None  # from entry to the study
    slice: float | None = None
    diagnosed: bool | None = None
    stage: str | None = None
    confirmed_healthy: bool | None = None
    verdict: bool | None = None
    blinded: bool | None = None
    age: float | None = None
    sex: str | None = None
    site: str | None = None
    inferred: bool | None = None

    @property
    def place(self) -> str:
        return f"table {self.source}, line {self.line}"


@dataclass(frozen=True)
class LabelTable:
    path: Path
    rows: tuple[LabelRow, ...]
    columns: dict[str, str]  # field to the column that holds it; empty text in a bare list
    descriptions: dict[str, str] = field(default_factory=dict)  # of stage codes
    unread: dict[str, int] = field(default_factory=dict)  # ages and sexes that made no sense


def tables_inside(folder: Path) -> list[Path]:
    try:
        present = {path.name.casefold(): path for path in sorted(folder.iterdir())}
    except OSError:
        return []  # the search for scans explains what is wrong with the folder
    return [present[name] for name in _TABLES_FOUND_UNASKED if name in present]


def read_labels(paths: Sequence[Path], settings: LabelSettings) -> list[LabelTable]:
    tables = [_read(path, source, settings) for source, path in enumerate(paths, 1)]
    for name, column in columns.named_by_user(settings).items():
        used = {column_key(table.columns.get(name, "")) for table in tables}
        if tables and column_key(column) not in used:
            raise UserError(
                f"There is no column '{column}' in {' or '.join(map(str, paths))}. "
                f"Check {columns.FLAGS[name]}."
            )
    return tables


def _read(path: Path, source: int, settings: LabelSettings) -> LabelTable:
    table = read_table(path, columns.expected_names(settings), settings.sheet)
    found = columns.find_columns(table, settings)
    if (entries := _bare_list(table, found)) is not None:
        return _read_bare_list(table, entries, found, source)
    columns.require_key_column(table, found)
    if not table.rows:
        raise UserError(f"{path} has a header but no rows. Check that it was saved whole.")
    parsers = {name: _parser(name, table, column, settings) for name, column in found.items()}
    rows, unread = [], dict.fromkeys({"age", "sex"} & found.keys(), 0)
    for row in table.rows:
        values = {}
        for name, column in found.items():
            text = row.cells[column]
            is_text = name in ("participant", "path", "slice")
            if parsing.is_blank(text) if is_text else parsing.is_missing(text):
                continue
            values[name] = _parse(parsers[name], text, table, row.line, table.columns[column])
            if name in unread and values[name] is None:
                unread[name] += 1
        if values:
            values.setdefault("date", values.get("scan_date"))
            if "days" in found and values.get("participant", "").upper().endswith("_MR1"):
                values.setdefault("days", 0.0)  # OASIS-1 gives a delay for rescans alone
            rows.append(_with_visit(LabelRow(source, row.line, **values)))
    names = {name: table.columns[column] for name, column in found.items()}
    return LabelTable(path, tuple(rows), names, _descriptions(path, names.get("stage")), unread)


def _parse(parser: Callable[[str], Any], text: str, table: Table, line: int, column: str) -> Any:
    try:
        return parser(text)
    except ValueError as remedy:
        where = f" in the column '{column}'" if column else ""
        raise UserError(
            f"{table.path}, line {line}: can't use '{text[:40]}'{where}. {remedy}"
        ) from None


def _with_visit(row: LabelRow) -> LabelRow:
    participant, visit = split_visit(row.participant) if row.participant else (None, None)
    session = row.session and (split_visit(row.session)[1] or row.session)
    return replace(row, participant=participant, session=visit or session)


def _bare_list(table: Table, found: dict[str, int]) -> list[tuple[int, str]] | None:
    """The entries of a file that holds IDs or paths and nothing else, with their lines."""
    if columns.is_bids_participants(table.path):
        return None  # it lists everyone, not the diagnosed

    def entries(rows: Sequence[Row]) -> list[tuple[int, str]]:
        return [
            (row.line, cell) for row in rows for cell in row.cells if not parsing.is_blank(cell)
        ]

    rows = (table.header, *table.rows)
    if not table.rows and not found and not table.above:  # typed on one line
        return entries(rows) if all(_could_be_id(cell) for _, cell in entries(rows)) else None
    if len({i for row in rows for i, cell in enumerate(row.cells) if cell}) > 1:
        return None
    if found:
        return (
            entries(table.rows) if table.rows and found.keys() <= {"participant", "path"} else None
        )
    listed = entries((*table.above, *rows))
    start = next((i for i, (_, cell) in enumerate(listed) if _could_be_id(cell)), 0)
    return listed[start:]


def _could_be_id(text: str) -> bool:
    """Tells an entry from a heading such as `Confirmed cases 2024`."""
    in_words = re.search(r"[^\W\d]{2}.* |^# ", text) and not re.fullmatch(r"\w{2,4} [\d ]+", text)
    return bool(_SCAN_FILE.fullmatch(text) or (re.search(r"\d", text) and not in_words))


def _read_bare_list(
    table: Table, entries: list[tuple[int, str]], found: dict[str, int], source: int
) -> LabelTable:
    rows = []
    for line, text in entries:
        if "path" in found or _SCAN_FILE.fullmatch(text):
            rows.append(LabelRow(source, line, path=text, diagnosed=True))
        else:
            identifier = _parse(_identifier, text, table, line, "")
            rows.append(_with_visit(LabelRow(source, line, identifier, diagnosed=True)))
    names = {name: table.columns[column] for name, column in found.items()}
    return LabelTable(table.path, tuple(rows), names | {"diagnosed": ""})


def _parser(name: str, table: Table, column: int, settings: LabelSettings) -> Callable[[str], Any]:
    texts = [row.cells[column] for row in table.rows]
    heading = column_key(table.columns[column])
    if name == "stage":
        return _stage_parser(heading, texts, columns.is_adni(table))
    if name in ("date", "scan_date"):
        order = parsing.date_order(texts) if settings.date_order == "auto" else settings.date_order
        return lambda text: parsing.date(text, order)
    if name == "sex" and heading == "ptgender":
        return lambda text: {1.0: "M", 2.0: "F"}.get(parsing.number(text) or 0, parsing.sex(text))
    parsers: dict[str, Callable[[str], Any]] = {
        "participant": _identifier,
        "diagnosed": parsing.yes_or_no,
        "confirmed_healthy": parsing.yes_or_no,
        "inferred": lambda text: parsing.is_yes_or_no(text) and parsing.yes_or_no(text),
        "verdict": parsing.verdict,
        "blinded": lambda text: parsing.is_yes_or_no(text) and parsing.yes_or_no(text),
        "slice": parsing.position,
        "days": parsing.days,
        "age": parsing.age,
        "sex": parsing.sex,
    }
    return parsers.get(name, str)


def _identifier(text: str) -> str:
    if re.fullmatch(r"\d([.,]\d+)?E\+\d+", text, re.IGNORECASE):
        raise ValueError(
            "A spreadsheet has rounded this ID. Format the column as text, and retype it."
        )
    return text


def _stage_parser(heading: str, texts: list[str], adni: bool) -> Callable[[str], str]:
    numbers = {parsing.number(text) for text in texts if not parsing.is_missing(text)}
    named_cdr = heading in ("cdr", "cdglobal", "cdrglobal", "globalcdr", "cdrtot", "cdrglob")
    cdr = named_cdr or (0.5 in numbers and numbers <= set(CDR_VALUES))
    codes = {}
    if adni and heading in ("diagnosis", "dxcurren", "dxchange"):
        codes = _ADNI_CHANGES if heading == "dxchange" else _ADNI_DIAGNOSES

    def parse(text: str) -> str:
        value = parsing.number(stage_key(text).removeprefix("cdr") if cdr else text)
        if cdr and value not in CDR_VALUES:
            raise ValueError("A global CDR is 0, 0.5, 1, 2 or 3; leave it blank where unknown.")
        if value is None:
            return " ".join(text.split())
        if codes and value not in codes:
            raise ValueError(f"ADNI's codes in this column run from 1 to {len(codes)}.")
        return codes[int(value)] if codes else f"CDR {value:g}" if cdr else f"{value:g}"

    return parse


def _descriptions(path: Path, column: str | None) -> dict[str, str]:
    """What a BIDS sidecar says that the stage codes mean."""
    sidecar = path.with_suffix(".json")
    if column is None or path.suffix.casefold() != ".tsv" or not sidecar.is_file():
        return {}
    try:
        levels = json.loads(sidecar.read_bytes()).get(column, {}).get("Levels", {})
        return {
            stage_key(code): str(text.get("Description", "") if isinstance(text, dict) else text)
            for code, text in levels.items()
        }
    except (OSError, ValueError, AttributeError) as error:
        raise UserError(
            f"{sidecar} is not a readable BIDS sidecar. Repair it, or copy {path.name} elsewhere "
            "and give that with --labels."
        ) from error
