"""results.csv and history.csv: written after every experiment, so that a grid can be resumed."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from filelock import FileLock

from adpu.errors import UserError
from adpu.runs.files import read_csv, write_csv
from adpu.validation.benchmarks.experiments import Experiment

if TYPE_CHECKING:
    from adpu.validation.benchmarks.training import Outcome

KEY = ["suite", "method", "seed", "variant"]
_NAMES = {"suite": str, "method": str, "seed": int}
_RESULTS: dict[str, type] = {
    **_NAMES,
    **dict.fromkeys(["accuracy", "f1", "prior", "true_prior", "paper_protocol_accuracy"], float),
    **{"seconds": float, "cpu_seconds": float, "epochs": int},
    **dict.fromkeys(["variant", "note", "hardware", "fingerprint"], str),
}
_HISTORY: dict[str, type] = {
    **_NAMES,
    **{"variant": str, "epoch": int, "prior": float, "accuracy": float, "best_accuracy": float},
}


class ResultFolder:
    """Several commands may fill one folder at once."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def results(self) -> pd.DataFrame:
        return self._read("results.csv", _RESULTS)

    def history(self) -> pd.DataFrame:
        return self._read("history.csv", _HISTORY)

    def has(self, experiment: Experiment, fingerprint: str) -> bool:
        found = rows_of(self.results(), experiment)
        if (found["fingerprint"] != fingerprint).any():
            raise UserError(
                f"{self.path / 'results.csv'} holds '{experiment}' from other images or settings, "
                "and adpu never overwrites results. Choose another folder with --out."
            )
        return not found.empty

    def add(self, experiment: Experiment, outcome: "Outcome", fingerprint: str) -> None:
        record = outcome.record
        last = record.epochs[-1]
        row = {
            **experiment.key,
            "accuracy": last.accuracy,
            "f1": outcome.f1,
            "prior": last.prior,
            "true_prior": outcome.true_prior,
            "paper_protocol_accuracy": max(epoch.best_accuracy for epoch in record.epochs),
            "seconds": round(record.seconds, 1),
            "cpu_seconds": round(record.cpu_seconds, 1),
            "epochs": last.epoch,
            "note": outcome.note,
            "hardware": "; then ".join(record.hardware),
            "fingerprint": fingerprint,
        }
        epochs = [experiment.key | asdict(epoch) for epoch in record.epochs]
        with FileLock(self.path / ".lock"):
            # The result comes last: an experiment counts as done only once both are whole.
            self._put("history.csv", _HISTORY, experiment, pd.DataFrame(epochs))
            self._put("results.csv", _RESULTS, experiment, pd.DataFrame([row]))

    def _put(
        self, name: str, columns: dict[str, type], experiment: Experiment, rows: pd.DataFrame
    ) -> None:
        earlier = self._read(name, columns)
        merged = pd.concat([earlier.drop(rows_of(earlier, experiment).index), rows.round(6)])
        write_csv(self.path / name, merged.sort_values(KEY, kind="stable"))

    def _read(self, name: str, columns: dict[str, type]) -> pd.DataFrame:
        path = self.path / name
        if not path.exists():
            return pd.DataFrame(columns=list(columns)).astype(columns)
        try:
            frame = read_csv(path, columns)
            if not set(columns) <= set(frame.columns):
                raise ValueError("columns are missing")
        except (OSError, ValueError) as error:
            raise UserError(
                f"{path} is not as adpu benchmark writes it. Choose another folder with --out."
            ) from error
        return frame


def rows_of(frame: pd.DataFrame, experiment: Experiment) -> pd.DataFrame:
    return frame[(frame[KEY] == pd.Series(experiment.key)).all(axis=1)]
