"""Writing patient data: whole or not at all, and readable by the owner only."""

import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from adpu.errors import UserError

# A spreadsheet runs a cell that starts with one of these. The apostrophe itself is listed so
# that exactly one can always be taken off again.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
LOCK, LEASE, PROBE = ".lock", ".lease", ".adpu-probe"
_PARTIAL_PREFIX, _PARTIAL_SUFFIX = ".adpu-", ".partial"
PARTIALS = f"{_PARTIAL_PREFIX}*{_PARTIAL_SUFFIX}"


def make_private_folder(path: Path) -> None:
    """Make a folder for its owner alone. One that exists keeps its permissions."""
    try:
        path.mkdir(parents=True, exist_ok=True, mode=0o700)
    except OSError as error:
        raise UserError(
            f"Can't make the folder {path}: {error.strerror}. Choose another with --out."
        ) from error


def is_scratch(path: Path) -> bool:
    """Tell whether it is a lock, or what an adpu process that was killed left half-written."""
    if path.name == LOCK:
        return not path.stat().st_size
    return path.name == LEASE or path.name.startswith(PROBE) or path.match(PARTIALS)


def is_unused(path: Path) -> bool:
    try:
        return all(map(is_scratch, path.iterdir()))
    except OSError:  # absent, or else a file or a folder that can't be listed
        return not os.path.lexists(path)


def require_unused(path: Path, remedy: str = "Choose another with --out.") -> None:
    if not is_unused(path):
        raise UserError(f"{path} already exists, and adpu never overwrites results. {remedy}")


def unused_name(stem: str) -> Path:
    number = 1
    while (path := Path(stem if number == 1 else f"{stem}-{number}")).exists():
        number += 1
    return path


def remove_own(folder: Path, *patterns: str) -> None:
    """Delete the files that adpu names so, and then the folder unless it holds anything else."""
    for pattern in (*patterns, PARTIALS):
        for path in folder.glob(pattern):
            path.unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()


def write_bytes(path: Path, content: bytes) -> None:
    write_together({path: content})


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Replace several files once all are written, so a full disk leaves the earlier ones whole."""
    partials = {}
    try:
        for path, content in contents.items():
            descriptor, name = tempfile.mkstemp(_PARTIAL_SUFFIX, _PARTIAL_PREFIX, path.parent)
            partials[path] = Path(name)
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        for path, partial in partials.items():
            _keep_permissions(path, partial)
            partial.replace(path)
    except OSError as error:
        raise UserError(
            f"Can't write {path}: {error.strerror}. Earlier files are intact. "
            "Free some space or check the permissions, then try again."
        ) from error
    finally:
        for partial in partials.values():
            partial.unlink(missing_ok=True)


def _keep_permissions(earlier: Path, new: Path) -> None:
    """Give a file the group and mode of the one that it replaces, if there is one."""
    with suppress(OSError):
        if earlier.stat().st_gid != new.stat().st_gid:
            os.chown(new, -1, earlier.stat().st_gid)
        shutil.copymode(earlier, new)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def json_text(content: Any) -> str:
    return json.dumps(content, indent=2, allow_nan=False) + "\n"


def write_json(path: Path, content: Any) -> None:
    write_text(path, json_text(content))


def csv_text(frame: pd.DataFrame) -> str:
    """Make CSV with `true` and `false` for booleans, in which no text can run as a formula."""
    cells = frame.astype(object).map(_cell).rename(columns=_cell)
    return cells.to_csv(index=False, lineterminator="\r\n")  # so that a lone \r is quoted


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    write_text(path, csv_text(frame))


def with_columns(path: Path, new: pd.DataFrame) -> str:
    """Give a file of `write_csv` with these columns replaced or added, and the rest intact."""
    cells = pd.read_csv(path, dtype=str, keep_default_na=False)
    cells[list(new)] = new.astype(object).map(_cell).to_numpy()
    return cells.to_csv(index=False, lineterminator="\r\n")


def read_csv(path: Path, types: dict[str, type]) -> pd.DataFrame:
    """Read back what `write_csv` wrote. Columns not in `types` are text, empty where missing."""
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    for name in frame.columns:
        kind = types.get(name, str)
        if kind is bool:
            frame[name] = frame[name].str.lower() == "true"
        elif kind is str:
            frame[name] = frame[name].str.removeprefix("'")
        else:
            frame[name] = frame[name].replace("", "nan").astype(float).astype(kind)
    return frame


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return "'" + value if value.startswith(_FORMULA_STARTS) else value
    if pd.isna(value):
        return ""
    return str(value).lower() if pd.api.types.is_bool(value) else str(value)
