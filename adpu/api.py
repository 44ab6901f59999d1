"""The Python interface, which mirrors the commands."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from adpu.runs.folder import RunFolder
from adpu.runs.records import Sources
from adpu.workflows import export, predict
from adpu.workflows import train as training

PathLike = str | os.PathLike[str]


class Run(RunFolder):
    """A finished run: `path`, `summary`, and the tables `participants`, `scans`, `cohort` and
    `history`.

    >>> run = adpu.load_run("adpu-run")
    >>> run.summary["metrics"]["auc"]
    >>> run.predict("new-scans", out="scores").head()
    """

    def predict(
        self,
        mri_dir: PathLike,
        out: PathLike,
        *,
        labels: PathLike | Sequence[PathLike] = (),
        device: str | None = None,
        pseudonym_key: PathLike | None = None,
    ) -> pd.DataFrame:
        """Score new scans, write the folder `out`, and return its participants table."""
        sources = _sources(mri_dir, labels, pseudonym_key)
        return predict.predict(self, sources, Path(out), {"device": device})

    def evaluate(
        self,
        mri_dir: PathLike,
        out: PathLike,
        *,
        labels: PathLike | Sequence[PathLike] = (),
        positive: str | Sequence[str] = (),
        healthy: str | Sequence[str] = (),
        ids_unrelated: bool = False,
        device: str | None = None,
        pseudonym_key: PathLike | None = None,
    ) -> dict[str, Any]:
        """Validate on another cohort, write the folder `out`, and return its summary."""
        changes = {"device": device, "labels": _stages(positive, healthy)}
        sources = _sources(mri_dir, labels, pseudonym_key)
        return predict.evaluate(self, sources, Path(out), changes, ids_unrelated)

    def export(self, out: PathLike) -> Path:
        """Write the weights and aggregates, with nothing about individual people."""
        return export.export(self, Path(out))


def load_run(path: PathLike) -> Run:
    return Run(Path(path))


def train(
    mri_dir: PathLike | None = None,
    *,
    labels: PathLike | Sequence[PathLike] = (),
    out: PathLike | None = None,
    positive: str | Sequence[str] = (),
    healthy: str | Sequence[str] = (),
    split: str | None = None,
    folds: int | None = None,
    prior: float | None = None,
    diagnosed_at_random: bool | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    config: PathLike | Mapping[str, Any] | None = None,
    resume: bool = False,
    pseudonym_key: PathLike | None = None,
) -> Run:
    """As `adpu train`. `config` is a TOML file, or a dictionary of the same shape.

    An argument left at None takes its value from `config`, or else the default.
    """
    changes = {
        "split": split,
        "folds": folds,
        "prior": prior,
        "diagnosed_at_random": diagnosed_at_random,
        "seed": seed,
        "device": device,
        "labels": _stages(positive, healthy),
        "learner": {"epochs": epochs},
    }
    sources = None if mri_dir is None else _sources(mri_dir, labels, pseudonym_key)
    base = config if config is None or isinstance(config, Mapping) else Path(config)
    return Run(training.train(sources, None if out is None else Path(out), base, changes, resume))


def _sources(
    mri_dir: PathLike, labels: PathLike | Sequence[PathLike] | None, key: PathLike | None
) -> Sources:
    tables = [labels] if isinstance(labels, str | os.PathLike) else labels or ()
    return Sources(Path(mri_dir), tuple(map(Path, tables)), None if key is None else Path(key))


def _stages(positive: str | Sequence[str], healthy: str | Sequence[str]) -> dict[str, Any]:
    given = {"positive": positive, "healthy": healthy}
    return {name: [one] if isinstance(one, str) else one or None for name, one in given.items()}
