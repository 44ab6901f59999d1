"""The Python interface, which mirrors the commands."""

import datetime
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from monai.transforms import Compose

from adpu.cohort.settings import Sources
from adpu.errors import UserError
from adpu.preprocess.pipeline import build_pipeline
from adpu.runs.folder import RunFolder, settings_of
from adpu.settings import Config, read_settings
from adpu.workflows import evaluate, export, flag, predict
from adpu.workflows import train as training

PathLike = str | os.PathLike[str]


class Run(RunFolder):
    """A finished run. `summary` holds its figures, and `participants`, `scans`, `cohort` and
    `history` are its tables.

    Examples:
        >>> adpu.load_run("run").participants.head()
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
        """Score new scans, and return a row for each person.

        Args:
            mri_dir: The folder of new scans.
            out: A new folder for the results.
            labels: Tables that say whose the scans are.
            device: "auto", "cpu", "cuda" or "cuda:N".
            pseudonym_key: A secret file, under which IDs become pseudonyms.

        Examples:
            >>> run.predict("new-scans", out="scores").head()
        """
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
        """Validate on another cohort, with frozen weights and threshold, and return the figures.

        Args:
            mri_dir: The other cohort's scans.
            out: A new folder for the results.
            labels: Its tables of diagnoses or stages.
            positive: The stages that count as diagnosed.
            healthy: The stages that are the reference negatives.
            ids_unrelated: The same ID in both cohorts is not the same person.
            device: As for `predict`.
            pseudonym_key: The one that the run was trained with, if any.

        Examples:
            >>> run.evaluate("other-scans", out="validation", labels="other.csv")["metrics"]
        """
        changes = {"device": device, "labels": _stages(positive, healthy)}
        sources = _sources(mri_dir, labels, pseudonym_key)
        return evaluate.evaluate(self, sources, Path(out), changes, ids_unrelated)

    def flag(self, *, flag_top: int | None = None, recall: float | None = None) -> "Run":
        """Choose who is flagged, without training again, and return the changed run.

        It rewrites the run's flags, figures and report. With neither argument, each fold's prior
        decides.

        Args:
            flag_top: Flag this many undiagnosed people, from the highest score down.
            recall: Or flag enough to catch this share of the held-out diagnosed.

        Examples:
            >>> run = run.flag(flag_top=20)
        """
        path = self.path
        flag.flag(self, flag_top, recall)
        vars(self).clear()  # or this object would go on with the earlier flags and threshold
        RunFolder.__init__(self, path)
        return self

    def export(self, out: PathLike) -> Path:
        """Write the weights and aggregates, with nothing about individual people.

        Args:
            out: A new folder.

        Examples:
            >>> run.export("shareable")
        """
        return export.export(self, Path(out))


def load_run(path: PathLike) -> Run:
    """Open a finished run, or its export.

    Args:
        path: The folder that training wrote.

    Examples:
        >>> run = adpu.load_run("run")
    """
    return Run(Path(path))


def preprocessing(
    run: Run | PathLike | None = None, *, config: PathLike | Mapping[str, Any] | None = None
) -> Compose:
    """The MONAI pipeline from `{"image": path}` to the slices that the network sees.

    The path is a volume file, a folder of one DICOM series, or one visit's pictures as a folder or
    a list. The result's "image" is (1, slice, row, column), and its affine leads to the scan's
    millimetres; `inverse` puts a map back on a volume's own grid.

    Args:
        run: Take this run's settings.
        config: Or take these, as for `train`. With neither, the defaults.

    Examples:
        >>> dataset = monai.data.Dataset([{"image": "scan.nii.gz"}], adpu.preprocessing())
        >>> batch = next(iter(monai.data.DataLoader(dataset)))
    """
    if run is not None and config is not None:
        raise UserError("Give preprocessing() a run or a config, not both.")
    if run is None:
        settings = read_settings(_config(config))
    else:
        settings = settings_of(run if isinstance(run, Run) else load_run(run))
    return build_pipeline(settings.scans, settings.preprocess)


def train(
    mri_dir: PathLike | None = None,
    *,
    labels: PathLike | Sequence[PathLike] = (),
    out: PathLike | None = None,
    positive: str | Sequence[str] = (),
    healthy: str | Sequence[str] = (),
    codes: str | Sequence[str] = (),
    exclude_codes: str | Sequence[str] = (),
    min_age: float | None = None,
    max_age: float | None = None,
    as_of: str | datetime.date | None = None,
    view: str | None = None,
    split: str | None = None,
    folds: int | None = None,
    prior: float | None = None,
    diagnosed_at_random: bool | None = None,
    flag_top: int | None = None,
    recall: float | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    config: PathLike | Mapping[str, Any] | None = None,
    resume: bool = False,
    pseudonym_key: PathLike | None = None,
) -> Run:
    """Learn from diagnosed and undiagnosed scans, and score everyone, as `adpu train` does.

    An argument left at None takes its value from `config`, or else the default.

    Args:
        mri_dir: The folder of scans: DICOM, NIfTI or pictures.
        labels: CSV, TSV or xlsx tables that say who is diagnosed.
        out: A new folder for the run.
        positive: The stages that count as diagnosed.
        healthy: The stages that are the reference negatives.
        codes: The diagnosis codes that count, or their starts; Alzheimer's by default.
        exclude_codes: Leave out people with any of these codes.
        min_age: Leave out people who are younger at their index scan.
        max_age: And those who are older.
        as_of: Train on what was known on this date, and test against what came after.
        view: "coronal" or "axial": the slices cut from volumes, or what pictures are.
        split: "participant", "site" or "given".
        folds: How many; 1 is a single 20% holdout.
        prior: A known prevalence, the diagnosed included.
        diagnosed_at_random: Declare the diagnosed a random draw from the diseased.
        flag_top: Flag this many undiagnosed people, from the highest score down.
        recall: Or flag enough to catch this share of the held-out diagnosed.
        epochs: Passes over the cohort.
        seed: Decides the folds and all else that is random.
        device: "auto", "cpu", "cuda" or "cuda:N".
        config: A TOML file of settings, or a dictionary of the same shape.
        resume: Continue the run in `out`.
        pseudonym_key: A secret file, under which IDs become pseudonyms.

    Examples:
        >>> run = adpu.train("scans", labels="diagnosed.xlsx", out="run")
    """
    changes = {
        "codes": codes or None,
        "exclude_codes": exclude_codes or None,
        "min_age": min_age,
        "max_age": max_age,
        "as_of": as_of,
        "split": split,
        "folds": folds,
        "prior": prior,
        "diagnosed_at_random": diagnosed_at_random,
        "flag_top": flag_top,
        "recall": recall,
        "seed": seed,
        "device": device,
        "labels": _stages(positive, healthy),
        "preprocess": {"view": view},
        "learner": {"epochs": epochs},
    }
    sources = None if mri_dir is None else _sources(mri_dir, labels, pseudonym_key)
    folder = None if out is None else Path(out)
    return Run(training.train(sources, folder, _config(config), changes, resume))


def _config(config: PathLike | Mapping[str, Any] | None) -> Config:
    return config if config is None or isinstance(config, Mapping) else Path(config)


def _sources(
    mri_dir: PathLike, labels: PathLike | Sequence[PathLike] | None, key: PathLike | None
) -> Sources:
    tables = [labels] if isinstance(labels, str | os.PathLike) else labels or ()
    return Sources(Path(mri_dir), tuple(map(Path, tables)), None if key is None else Path(key))


def _stages(positive: str | Sequence[str], healthy: str | Sequence[str]) -> dict[str, Any]:
    given = {"positive": positive, "healthy": healthy}
    return {name: [one] if isinstance(one, str) else one or None for name, one in given.items()}
