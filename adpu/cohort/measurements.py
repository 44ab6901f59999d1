"""Read tables of the user's own numbers, such as FreeSurfer's volumes, by participant."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from adpu.cohort.brain_structures import region_of
from adpu.cohort.identity.ids import Register, is_safe_to_show, session_key
from adpu.cohort.pseudonyms import Pseudonyms
from adpu.console import say
from adpu.errors import UserError
from adpu.records import parsing
from adpu.records.columns import USUAL_NAMES
from adpu.records.parsing import split_visit
from adpu.records.tables import Row, Table, column_key, read_table

HEAD_SIZE = "head_size"  # in millilitres
_LABELS = frozenset(column_key(name) for names in USUAL_NAMES.values() for name in names)
_HEADER_HINTS = (*_LABELS, "left hippocampus", "total intracranial", "Measure:volume")
_FREESURFER_ID = re.compile(r"measure:.*|[lr]h\..*", re.IGNORECASE)
_NOT_RECORDED = (-1, -4, -9, -99, -999)  # as ADNI and NACC write it
_GROUPED = re.compile(r"-?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_HIGHEST_RATING = 120  # of an age, a stage or a cognitive test
_IMPLAUSIBLE = 100  # times the median, or a hundredth: another unit, or a failed segmentation
_ROWS_TO_FIND_IDS = 2000


def read_volumes(
    paths: Path | Sequence[Path],
    sessions: Mapping[str, str],
    pseudonyms: Pseudonyms | None = None,
    note: Callable[[str], None] = say,
    anatomy_only: bool = True,
) -> pd.DataFrame:
    """Read the measures of brain structures, with a row for each participant in `sessions`.

    `sessions` gives each one's scored visit, or "". Columns keep their headings, except that head
    size becomes `HEAD_SIZE`. Without `anatomy_only`, every number but labels and ages is kept.
    """
    found = pd.DataFrame(index=list(sessions), dtype=float)
    for path in [paths] if isinstance(paths, Path) else paths:
        values = read_measures(path, sessions, pseudonyms, note, anatomy_only)
        differ = ((found / values - 1).abs() > 1e-3).any().drop(HEAD_SIZE, errors="ignore")
        if differ.any():
            raise UserError(f"{path} and an earlier table differ in '{differ.idxmax()}'. Keep one.")
        found = found.combine_first(values).reindex(found.index)
        note(f"{path} has {len(values):,} of the {len(sessions):,} people.")
    if list(found) == [HEAD_SIZE]:
        raise UserError(f"{path} gives only head size. Add the volumes of brain structures.")
    return found


def read_measures(
    path: Path,
    sessions: Mapping[str, str],
    pseudonyms: Pseudonyms | None,
    note: Callable[[str], None],
    anatomy_only: bool = True,
) -> pd.DataFrame:
    """Read one table as `read_volumes` does, with rows only for the people who are in it."""
    table = _upright(read_table(path, _HEADER_HINTS))
    id_column, rows = _rows_by_participant(table, sessions, pseudonyms)
    return _one_row_each(table, _columns(table, id_column, anatomy_only, note), rows)


def head_sizes_in(
    paths: Sequence[Path], sessions: Mapping[str, str], pseudonyms: Pseudonyms | None
) -> pd.Series | None:
    """Take head sizes from the first of these label tables that has them."""
    for path in paths:
        with suppress(UserError, KeyError):  # it has none, or is no longer there
            sizes = read_measures(path, sessions, pseudonyms, lambda _: None)[HEAD_SIZE]
            say(f"Head sizes come from {path}.")
            return sizes
    return None


def check_volumes(path: Path) -> None:
    """Raise UserError for a mistake in the table that shows without any scan."""
    _upright(read_table(path, _HEADER_HINTS))


def _upright(table: Table) -> Table:
    """Undo FreeSurfer's `--delimiter space` and `--transpose`, and refuse what has no volumes."""
    grid = [table.columns, *(row.cells for row in table.rows)]
    if len(table.columns) == 1 and len({len(row[0].split()) for row in grid}) == 1:
        grid = [tuple(row[0].split()) for row in grid]
    if not any(map(region_of, grid[0][1:])) and any(region_of(row[0]) for row in grid[1:20]):
        grid = list(zip(*grid, strict=True))
        table = replace(table, lines=range(2, len(grid) + 1))
    if re.fullmatch("measure:(?!volume).*", grid[0][0].lower()) or "general csf" in grid[0]:
        raise UserError(
            f"{table.name} holds intensities or quality scores. Give the table of volumes: "
            "asegstats2table's --meas volume, or SynthSeg's --vol."
        )
    body = tuple([row[place] for row in grid[1:]] for place in range(len(grid[0])))
    return replace(table, header=Row(table.header.line, grid[0]), body=body)


def _columns(
    table: Table, id_column: int, anatomy_only: bool, note: Callable[[str], None]
) -> pd.DataFrame:
    kept: dict[str, np.ndarray] = {}
    left_out = []
    for place, heading in enumerate(table.columns):
        region = region_of(heading)
        if place == id_column or not heading:
            continue
        wanted = region or not (anatomy_only or column_key(heading) in _LABELS)
        values = _numbers(table, place) if wanted else None
        if values is not None and region and _are_sizes(values[~np.isnan(values)]):
            values = _plausible(values, heading, note)
        elif values is not None and (anatomy_only or np.nanmin(values) == np.nanmax(values)):
            values = None
        if values is None:
            left_out.append(heading)
        elif region == "head size":
            kept.setdefault(HEAD_SIZE, values / (1000 if np.nanmedian(values) > 10_000 else 1))
        elif not np.array_equal(kept.setdefault(heading, values), values, equal_nan=True):
            raise UserError(f"{table.name} has two different columns '{heading}'. Rename one.")
    what = "measures of brain structures" if anatomy_only else "numbers to compare with"
    if not kept:
        raise UserError(
            f"{table.name} has no {what}. Give a table of IDs and volumes, with headings such as "
            "FreeSurfer's Left-Hippocampus."
        )
    if left_out:
        note(f"Left out of {table.name}, as they are not {what}: {', '.join(left_out)}.")
    return pd.DataFrame(kept)


def _numbers(table: Table, column: int) -> np.ndarray | None:
    """Parse a column, or return None if it is text or empty."""
    texts, heading = table.column(column), table.columns[column]
    values = np.array(list(map(parsing.number, texts)), float)
    filled = [text for text in texts if not parsing.is_blank(text)]
    stray = [texts[row] for row in np.flatnonzero(np.isnan(values))]
    stray = [text for text in stray if not parsing.is_blank(text)]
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
    if np.isin(values[values < 0], _NOT_RECORDED).all() and np.nanmedian(values) > 5:
        values[values < 0] = np.nan
    return values


def _are_sizes(values: np.ndarray) -> bool:
    """Tell sizes from z-scores, and from ratings under an anatomical name."""
    in_steps = len(values) > 2 and not (values % 0.5).any() and values.max() <= _HIGHEST_RATING
    varied = len(set(values)) >= min(10, len(values) / 4)
    return bool(varied and not in_steps and np.median(values) > 0 and np.mean(values < 0) < 0.1)


def _plausible(values: np.ndarray, heading: str, note: Callable[[str], None]) -> np.ndarray:
    usual = np.nanmedian(values)
    odd = (values < usual / _IMPLAUSIBLE) | (values > usual * _IMPLAUSIBLE)
    if count := np.sum(odd & (values > 0)):
        note(f"{count:,} values of '{heading}' are far off the others' scale, and are left out.")
    return np.where(odd, np.nan, values)


def _rows_by_participant(
    table: Table, sessions: Mapping[str, str], pseudonyms: Pseudonyms | None
) -> tuple[int, dict[str, list[int]]]:
    """Find the column of IDs, and each participant's rows for the visit that is scored."""
    register = Register(list(sessions))
    known = {register.key(name): name for name in sessions}

    def participant(identifier: str) -> str | None:
        hidden = pseudonyms.of(identifier) if pseudonyms else ""
        # Two people such as 07 and 007 share a pseudonym's stem, and a row could be either's.
        if hidden in sessions and f"{hidden}-2" not in sessions:
            return hidden
        return known.get(register.key(identifier))

    named, visit = _find(table, "participant"), _find(table, "session")
    by_tool = [at for at, name in enumerate(table.columns) if _FREESURFER_ID.fullmatch(name)]
    column = next(at for at in (named, *by_tool, _find(table, "path"), 0) if at is not None)
    cells = table.column(column)
    # asegstats2table --inputs writes row numbers where the IDs would be.
    numbered = named is None and cells == list(map(str, range(len(cells))))
    visits: dict[str, dict[int, str]] = defaultdict(dict)
    for row, (name, session) in enumerate(() if numbered else _identify(cells, participant)):
        stated = "" if visit is None else table.column(visit)[row]
        if name:
            visits[name][row] = session or split_visit(stated)[1] or stated
    rows = {name: own for name in visits if (own := _of_visit(visits[name], sessions[name]))}
    if not rows:
        raise UserError(
            f"No ID in the column '{table.columns[column]}' of {table.name} is in this run, at the "
            "visit that is scored. Call the column of IDs 'participant', and spell them as before."
        )
    return column, rows


def _identify(
    cells: Sequence[str], participant: Callable[[str], str | None]
) -> list[tuple[str | None, str]]:
    """Read each cell as an ID, or else as a file name or path that holds one.

    Every path is read in the same place, the one that names the most participants.
    """
    found = [(participant(name), session or "") for name, session in map(split_visit, cells)]
    rest = [row for row, (name, _) in enumerate(found) if not name and cells[row]]
    named: dict[tuple[int, int], set[str | None]] = defaultdict(set)
    for row in rest[:: 1 + len(rest) // _ROWS_TO_FIND_IDS]:
        for place, (identifier, _) in _readings(cells[row]).items():
            named[place].add(participant(identifier))
    best = max(named, key=lambda place: (len(named[place] - {None}), place), default=(0, 0))
    has_plain_ids = any(name for name, _ in found)
    for row in rest:
        identifier, session = _readings(cells[row]).get(best, ("", ""))
        if identifier and (session or not has_plain_ids):  # or P1_B would pass for P1
            found[row] = participant(identifier), session
    return found


def _readings(path: str) -> dict[tuple[int, int], tuple[str, str]]:
    """List each leading run of words in each part of a path, with the visit that follows it."""
    readings, bids = {}, re.search(r"(?<![a-z])ses-[^\W_]+", path)
    parts = list(re.finditer(r"(?:(?:ADNI|T1w?|fs)_)?([^/\\]+)", path))
    for depth, part in enumerate(parts, -len(parts)):
        for count, word in enumerate(re.finditer(r"[^\W_]+", part[1])):
            after = re.match(r"[\W_]*([^\W_]*)", path[part.start(1) + word.end() :])
            visit = after[1] if after and is_safe_to_show(after[1]) else ""
            visit = bids[0] if bids else "" if visit.upper() == "T1" else visit
            identifier, stated = split_visit(part[1][: word.end()])
            readings[depth, count] = identifier, stated or visit
    return readings


def _find(table: Table, role: str) -> int | None:
    return next((at for name in USUAL_NAMES[role] if (at := table.find(name)) is not None), None)


def _of_visit(sessions: Mapping[int, str], scored: str) -> list[int]:
    keys = {row: session_key(session) for row, session in sessions.items() if session}
    wanted = min(keys.values(), default=None) if scored in ("", "visit-1") else session_key(scored)
    return [row for row in sessions if keys.get(row, wanted) == wanted]


def _one_row_each(
    table: Table, values: pd.DataFrame, rows: Mapping[str, list[int]]
) -> pd.DataFrame:
    owners = pd.Series({row: name for name, own in rows.items() for row in own})
    own = values.loc[owners.index].dropna(how="all")
    own = own[~own.assign(_owner=owners).duplicated()]
    if len(twice := own.index[owners[own.index].duplicated(keep=False)]):
        raise UserError(
            f"{table.name}, lines {table.lines[twice[0]]} and {table.lines[twice[1]]}: one person "
            "has two rows, and they differ. Keep the one nearest their scan, or add a session "
            "column."
        )
    return own.set_axis(owners[own.index].tolist())
