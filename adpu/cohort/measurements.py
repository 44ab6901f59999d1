"""A table of the user's own numbers, such as FreeSurfer's volumes, to compare the score with."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from adpu.cohort.identity.ids import Register
from adpu.cohort.identity.sessions import session_key
from adpu.errors import UserError
from adpu.records import parsing
from adpu.records.columns import USUAL_NAMES
from adpu.records.oasis import split_visit
from adpu.records.tables import Table, column_key, read_table

MOST_COLUMNS = 500
_NOT_RECORDED = (-1, -4, -9, -99, -999)  # as ADNI and NACC write it
_GROUPED = re.compile(r"-?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


def read_measurements(
    path: Path, sessions: Mapping[str, str], shown: Callable[[str], str] = str
) -> pd.DataFrame:
    """Its numeric columns, by participant. `sessions` has each one's index visit, and `shown`
    turns the table's IDs into the run's. Labels and covariates are left out."""
    usual = [name for names in USUAL_NAMES.values() for name in names]
    table = read_table(path, usual)
    whose, visit = _find(table, "participant") or 0, _find(table, "session")
    skipped = set(map(column_key, usual))
    wanted = [
        i
        for i, name in enumerate(table.columns)
        if i != whose and column_key(name) not in {"", *skipped}
    ]
    if len(wanted) > MOST_COLUMNS:
        raise UserError(f"{path} has over {MOST_COLUMNS} columns. Keep those to compare with.")
    numbers = {
        table.columns[i]: own
        for i in wanted
        if table.find(table.columns[i]) == i and (own := _numbers(table, i)) is not None
    }
    if not numbers:
        raise UserError(
            f"{path} has no column of numbers besides IDs, ages and stages. Give --compare a table "
            "of IDs and measurements."
        )
    values, register = pd.DataFrame(numbers), Register(list(sessions))
    known = {register.key(name): name for name in sessions}
    rows: dict[str, dict[int, str]] = defaultdict(dict)
    for row, text in enumerate(table.column(whose)):
        identifier, session = split_visit(text)
        if text and (name := known.get(register.key(shown(identifier)))):
            rows[name][row] = session or ("" if visit is None else table.column(visit)[row])
    chosen: dict[str, int] = {}
    for name, visits in rows.items():
        candidates = (
            values.iloc[_of_visit(visits, sessions[name])].dropna(how="all").drop_duplicates()
        )
        if len(candidates) > 1:
            first, second = (table.lines[row] for row in candidates.index[:2])
            raise UserError(
                f"{table.name}, lines {first} and {second}: one person has two rows, and they "
                "differ. Keep the one nearest their scan, or add a session column."
            )
        chosen |= dict.fromkeys([name][: len(candidates)], candidates.index.min())
    if not chosen:
        raise UserError(
            f"No ID in the column '{table.columns[whose]}' of {path} is in this run, at the visit "
            "that was scored. Call the column of IDs 'participant', and spell them as before."
        )
    return values.iloc[list(chosen.values())].set_axis(list(chosen))


def _find(table: Table, field: str) -> int | None:
    return next((at for name in USUAL_NAMES[field] if (at := table.find(name)) is not None), None)


def _of_visit(sessions: Mapping[int, str], index: str) -> list[int]:
    keys = {row: session_key(session) for row, session in sessions.items() if session}
    wanted = min(keys.values(), default=None) if index in ("", "visit-1") else session_key(index)
    return [row for row in sessions if keys.get(row, wanted) == wanted]


def _numbers(table: Table, column: int) -> np.ndarray | None:
    """None for a column of text."""
    texts, heading = table.column(column), table.columns[column]
    filled = [text for text in texts if not parsing.is_blank(text)]
    stray = [text for text in filled if parsing.number(text) is None]
    if 2 * sum(not _GROUPED.fullmatch(text) for text in stray) >= len(filled):
        return None
    with_comma = [text for text in filled if "," in text]
    if 0 < len(with_comma) < len(filled) and all(map(_THOUSANDS.fullmatch, with_comma)):
        stray = with_comma  # 1,020 beside 980 may be either side of it
    if stray:
        raise UserError(
            f"{table.name}, line {table.lines[texts.index(stray[0])]}: can't use '{stray[0][:40]}' "
            f"in the column '{heading}'. Write a plain number, with no thousands separator."
        )
    values = np.array(list(map(parsing.number, texts)), float)
    if np.isin(values[values < 0], _NOT_RECORDED).all() and np.nanmedian(values) > 5:
        values[values < 0] = np.nan
    return values if np.nanmin(values) < np.nanmax(values) else None
