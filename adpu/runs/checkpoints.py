"""A run that is under way: its checkpoints."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import safetensors

from adpu.errors import UserError
from adpu.learn.networks import ImageClassifier
from adpu.learn.state import EpochRecord, TrainingState
from adpu.runs.files import PARTIALS, remove_own, write_bytes, write_csv
from adpu.runs.models import save_weights

UNFINISHED = "unfinished"
START = Path(UNFINISHED, "start.json")


class RunCheckpoints:
    """Under torchrun every process reads them, but only one `writes` each."""

    def __init__(self, run: Path, writes: bool) -> None:
        self._run, self._writes = run, writes
        self._histories: dict[int, Sequence[EpochRecord]] = {}

    def load(self, name: str) -> TrainingState | None:
        path = self._path(name)
        try:
            return TrainingState.from_bytes(path.read_bytes()) if path.is_file() else None
        except (OSError, ValueError, KeyError, safetensors.SafetensorError) as error:
            raise UserError(
                f"The checkpoint {path} is damaged. Delete it and resume: that model starts again."
            ) from error

    def save(self, name: str, state: TrainingState) -> None:
        if self._writes:
            write_bytes(self._path(name), state.to_bytes())

    def drop(self, name: str) -> None:
        if self._writes:
            self._path(name).unlink(missing_ok=True)

    def save_model(self, fold: int, classifier: ImageClassifier) -> None:
        if self._writes:
            save_weights(self._run, fold, classifier)

    def save_history(self, fold: int, history: Sequence[EpochRecord]) -> None:
        self._histories[fold] = history
        folds = sorted(self._histories)
        rows = [{"fold": n} | one.as_row() for n in folds for one in self._histories[n]]
        if self._writes:
            write_csv(self._run / "history.csv", pd.DataFrame(rows))

    def _path(self, name: str) -> Path:
        return self._run / UNFINISHED / f"{name}.safetensors"


def finish(run: Path) -> None:
    """Delete the checkpoints and any half-written file, and nothing that the user put there."""
    remove_own(run / UNFINISHED, START.name, "repeat-[0-9]*-fold-[0-9]*.safetensors")
    for leftover in list(run.rglob(PARTIALS)):
        leftover.unlink(missing_ok=True)
