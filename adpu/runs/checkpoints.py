"""A run that is under way: its lock, what it started from, and its checkpoints."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors
from filelock import FileLock, Timeout

from adpu.errors import UserError
from adpu.learn.state import TrainingState
from adpu.runs.files import make_private_folder, write_bytes, write_json

DEMO_COHORT = "synthetic-cohort"
_WORK = "unfinished"
_LOCK = ".lock"


@contextmanager
def locked(run: Path) -> Iterator[None]:
    """The system drops the lock when its process dies, so it is never stale."""
    make_private_folder(run)
    lock = FileLock(run / _LOCK, timeout=0, mode=0o600)
    try:
        lock.acquire()
    except Timeout as error:
        raise UserError(
            f"Another adpu process is writing to {run}. Wait for it, or choose another --out."
        ) from error
    try:
        yield
    finally:
        lock.release()


def is_blank(run: Path) -> bool:
    """Nothing is there but the demo's scans, or what a start that was killed at once leaves."""
    if not run.is_dir():
        return not run.exists()
    harmless = (_LOCK, _WORK, DEMO_COHORT)
    return read_start(run) is None and all(entry.name in harmless for entry in run.iterdir())


def write_start(run: Path, start: dict[str, Any]) -> None:
    make_private_folder(run / _WORK)
    write_json(run / _WORK / "start.json", start)


def read_start(run: Path) -> dict[str, Any] | None:
    path = run / _WORK / "start.json"
    try:
        return json.loads(path.read_bytes()) if path.is_file() else None
    except (OSError, ValueError) as error:
        raise UserError(f"{path} is damaged. Train again with another --out.") from error


def save_state(run: Path, name: str, state: TrainingState) -> None:
    write_bytes(_state_path(run, name), state.to_bytes())


def load_state(run: Path, name: str) -> TrainingState | None:
    path = _state_path(run, name)
    try:
        return TrainingState.from_bytes(path.read_bytes()) if path.is_file() else None
    except (OSError, ValueError, KeyError, safetensors.SafetensorError) as error:
        raise UserError(
            f"The checkpoint {path} is damaged. Delete it and resume: that fold starts again."
        ) from error


def drop_state(run: Path, name: str) -> None:
    _state_path(run, name).unlink(missing_ok=True)


def finish(run: Path) -> None:
    shutil.rmtree(run / _WORK, ignore_errors=True)
    for leftover in list(run.rglob(".*.partial")):
        leftover.unlink()


def _state_path(run: Path, name: str) -> Path:
    return run / _WORK / f"{name}.safetensors"
