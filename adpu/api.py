"""The Python interface, which mirrors the commands."""

import datetime
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from monai.transforms import Compose
from torch import nn

from adpu.cohort.settings import Sources
from adpu.errors import UserError
from adpu.preprocess.pipeline import build_pipeline
from adpu.present.maps import MapChoice
from adpu.present.notebook import as_html
from adpu.runs.files import unused_name
from adpu.runs.folder import RunFolder, own_parts_of, settings_of, summary_of
from adpu.runs.own_parts import OwnParts
from adpu.settings import Config, read_settings
from adpu.workflows import audit, evaluate, explain, export, flag, predict, report
from adpu.workflows import inspect as inspecting
from adpu.workflows import measure as measuring
from adpu.workflows import train as training

PathLike = str | os.PathLike[str]
Table: TypeAlias = PathLike | pd.DataFrame
Labels: TypeAlias = Table | Sequence[Table]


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
        labels: Labels = (),
        mapping: PathLike | None = None,
        report: bool = False,
        recentre: bool = False,
        device: str | None = None,
        pseudonym_key: PathLike | None = None,
    ) -> pd.DataFrame:
        """Score new scans, and return a row for each person.

        Args:
            mri_dir: The folder of new scans, or one scan's file.
            out: A new folder for the results, which `load_run` opens.
            labels: Tables or DataFrames that say whose the scans are, and their ages.
            mapping: How to read them: the `mapping.toml` from `adpu.inspect`, answered.
            report: Write a printable page for each person, under `people`.
            recentre: Re-centre the scores on these people, using no label.
            device: "auto", "cpu", "cuda" or "cuda:N".
            pseudonym_key: A secret file, under which IDs become pseudonyms; by default the run's.

        Examples:
            >>> run.predict("new-scans", out="scores").head()
        """
        with _sources(mri_dir, labels, pseudonym_key, mapping) as sources:
            return predict.predict(self, sources, Path(out), {"device": device}, recentre, report)

    def evaluate(
        self,
        mri_dir: PathLike,
        out: PathLike,
        *,
        labels: Labels = (),
        mapping: PathLike | None = None,
        positive: str | Sequence[str] = (),
        healthy: str | Sequence[str] = (),
        ids_unrelated: bool = False,
        recentre: bool = False,
        device: str | None = None,
        pseudonym_key: PathLike | None = None,
    ) -> dict[str, Any]:
        """Validate on another cohort, with frozen weights and threshold, and return the figures.

        Args:
            mri_dir: The other cohort's scans.
            out: A new folder for the results.
            labels: Its tables of diagnoses or stages.
            mapping: As for `predict`.
            positive: The stages that count as diagnosed.
            healthy: The stages that are the reference negatives.
            ids_unrelated: The same ID in both cohorts is not the same person.
            recentre: As for `predict`. The frozen figures are then under `frozen`.
            device: As for `predict`.
            pseudonym_key: As for `predict`.

        Examples:
            >>> run.evaluate("other-scans", out="validation", labels="other.csv")["metrics"]
        """
        changes = {"device": device, "labels": _stages(positive, healthy)}
        with _sources(mri_dir, labels, pseudonym_key, mapping) as sources:
            return evaluate.evaluate(self, sources, Path(out), changes, ids_unrelated, recentre)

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
        flag.flag(self, flag_top, recall)
        return self._reopened()

    def audit(
        self, *, size: int | None = None, answers: Table | None = None, more: int | None = None
    ) -> dict[str, Any]:
        """Draw a sample for chart review into `review/audit-sample.csv`, and return its estimates.

        Args:
            size: How many charts to draw the first time; 60 by default.
            answers: The filled-in sample, with the columns `participant` and `verdict`.
            more: Draw a further round of this many.

        Examples:
            >>> run.audit(size=40)
            >>> run.audit(answers="answers.csv")["estimates"]["prevalence"]
        """
        with _as_files(answers) as tables:
            audit.audit(self, size, next(iter(tables), None), more)
        return self._reopened().summary["audit"]

    def explain(
        self,
        participants: str | Sequence[str] = (),
        *,
        out: PathLike | None = None,
        method: str = MapChoice.method,
        layer: int | None = None,
        mri_dir: PathLike | None = None,
    ) -> Path:
        """Write maps as PNG and, for volumes, as NIfTI, and return their folder.

        Args:
            participants: Only these people; everyone by default.
            out: A new folder, instead of one in the run's `maps`.
            method: "hirescam", "gradcam" or "gradcam++".
            layer: From 1, the finest, to 4. By default 3 in the coronal view, and 1 in the axial.
            mri_dir: The scans' folder, if it has moved.

        Examples:
            >>> run.explain("sub-002")
        """
        names = [participants] if isinstance(participants, str) else list(participants)
        return explain.explain(
            self, _path(out), MapChoice.for_run(self, method, layer), names, _path(mri_dir)
        )

    def report(
        self, *, compare: Table | None = None, pseudonym_key: PathLike | None = None
    ) -> Path:
        """Write `report.html` again, with any audit answers so far, and return its path.

        Args:
            compare: IDs and columns of numbers, such as volumes, to set the score against.
            pseudonym_key: The run's key, if it has moved.

        Examples:
            >>> run.report(compare="volumes.csv")
        """
        with _as_files(compare) as tables:
            path = report.report(self, next(iter(tables), None), _path(pseudonym_key))
        self._reopened()
        return path

    def _reopened(self) -> "Run":
        path, own = self.path, own_parts_of(self)
        vars(self).clear()  # or this object would go on with the earlier tables and figures
        RunFolder.__init__(self, path, own)
        return self

    def __repr__(self) -> str:
        return f"adpu.load_run({str(self.path)!r})"

    def _repr_html_(self) -> str:
        return as_html(summary_of(self))

    def export(self, out: PathLike) -> Path:
        """Write the weights and aggregates, with nothing about individual people.

        Args:
            out: A new folder.

        Examples:
            >>> run.export("shareable")
        """
        return export.export(self, Path(out))


def load_run(
    path: PathLike,
    *,
    network: nn.Module | None = None,
    transform: Callable[[Any], Any] | None = None,
) -> Run:
    """Open a finished run, its export, or the results of `predict` or `evaluate`.

    Args:
        path: The folder that was written.
        network: If it was trained with one of yours, another like it, to score or explain with.
        transform: Likewise.

    Examples:
        >>> run = adpu.load_run("run")
    """
    return Run(Path(path), OwnParts(network, transform))


def measure(
    mri_dir: PathLike,
    out: PathLike | None = None,
    *,
    labels: Labels = (),
    device: str | None = None,
    config: PathLike | Mapping[str, Any] | None = None,
    pseudonym_key: PathLike | None = None,
) -> pd.DataFrame:
    """Segment and measure scans, as `adpu measure` does, and return a row for each visit.

    Args:
        mri_dir: The folder of scans, or one scan's file.
        out: A new folder for the table, label maps and outlines; `adpu-measures` by default.
        labels: Tables or DataFrames that say whose the scans are, if their names don't.
        device: "auto", "cpu", "cuda" or "cuda:N".
        config: A TOML file of settings, or a dictionary of the same shape.
        pseudonym_key: A secret file, under which IDs become pseudonyms.

    Examples:
        >>> adpu.measure("scans", out="measures").hippocampus_ml
    """
    settings = read_settings(_config(config)).changed({"device": device})
    with _sources(mri_dir, labels, pseudonym_key) as sources:
        return measuring.measure(sources, _path(out) or unused_name("adpu-measures"), settings)


def preprocessing(
    run: Run | PathLike | None = None, *, config: PathLike | Mapping[str, Any] | None = None
) -> Compose:
    """The MONAI pipeline from `{"image": path}` to the slices that the network sees.

    The path is a volume file, a folder of one DICOM series, or one visit's pictures as a folder or
    a list. The result's "image" is (1, slice, row, column), and its affine leads to the scan's
    millimetres; `inverse` puts a map back on a volume's own grid. "measures" has those of
    `adpu.measure`, and in the coronal view "tissue" has the lobes as the network is shown them.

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
    labels: Labels = (),
    mapping: PathLike | None = None,
    out: PathLike | None = None,
    positive: str | Sequence[str] = (),
    healthy: str | Sequence[str] = (),
    codes: str | Sequence[str] = (),
    exclude_codes: str | Sequence[str] = (),
    min_codes: int | None = None,
    other_dementia_overrules: bool | None = None,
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
    network: nn.Module | None = None,
    transform: Callable[[Any], Any] | None = None,
) -> Run:
    """Learn from diagnosed and undiagnosed scans, and score everyone, as `adpu train` does.

    An argument left at None takes its value from `config`, or else the default.

    Args:
        mri_dir: The folder of scans: DICOM, NIfTI or pictures.
        labels: CSV, TSV or xlsx tables, or DataFrames, that say who is diagnosed.
        mapping: How to read them: the `mapping.toml` from `adpu.inspect`, answered.
        out: A new folder for the run.
        positive: The stages that count as diagnosed.
        healthy: The stages that are the reference negatives.
        codes: The diagnosis codes that count, or their starts; Alzheimer's by default.
        exclude_codes: Leave out people with any of these codes.
        min_codes: A case needs such codes on this many different days.
        other_dementia_overrules: Someone whose last code is for another dementia is no case.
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
        network: Your own, from images of (n, 1, height, width) to n logits or rows of features.
        transform: Your own MONAI transform, applied to what the network is about to see.

    Examples:
        >>> run = adpu.train("scans", labels="diagnosed.xlsx", out="run")
    """
    changes = {
        "codes": codes or None,
        "exclude_codes": exclude_codes or None,
        "min_codes": min_codes,
        "other_dementia_overrules": other_dementia_overrules,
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
    own = OwnParts(network, transform)
    with _sources(mri_dir or "", labels, pseudonym_key, mapping) as sources:
        given = None if mri_dir is None else sources
        return Run(
            training.train(given, _path(out), _config(config), changes, resume, own=own), own
        )


def inspect(
    mri_dir: PathLike,
    *,
    out: PathLike,
    labels: Labels = (),
    mapping: PathLike | None = None,
    positive: str | Sequence[str] = (),
    healthy: str | Sequence[str] = (),
    codes: str | Sequence[str] = (),
    as_of: str | datetime.date | None = None,
    view: str | None = None,
    config: PathLike | Mapping[str, Any] | None = None,
    pseudonym_key: PathLike | None = None,
) -> dict[str, Any]:
    """Show what training would take in and leave out, as `adpu inspect` does.

    Returns what its `summary.json` holds, such as `questions`, `groups` and `people_left_out`.

    Args:
        mri_dir: The folder of scans.
        out: A new folder, for `inspection.html` and `mapping.toml` among others.
        labels: As for `train`, like all that follow.
        mapping: An earlier inspection's `mapping.toml`, with your answers.
        positive: The stages that count as diagnosed.
        healthy: The stages that are the reference negatives.
        codes: The diagnosis codes that count.
        as_of: Use only what was known on this date.
        view: "coronal" or "axial".
        config: Any other settings, as a TOML file or a dictionary.
        pseudonym_key: A secret file, under which IDs become pseudonyms.

    Examples:
        >>> adpu.inspect("scans", labels="codes.csv", out="check")["questions"]
    """
    changes = {
        "codes": codes or None,
        "as_of": as_of,
        "labels": _stages(positive, healthy),
        "preprocess": {"view": view},
    }
    settings = read_settings(_config(config)).changed(changes)
    with _sources(mri_dir, labels, pseudonym_key, mapping) as sources:
        return inspecting.inspect(sources, Path(out), settings)


def _config(config: PathLike | Mapping[str, Any] | None) -> Config:
    return config if config is None or isinstance(config, Mapping) else Path(config)


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


@contextmanager
def _sources(
    mri_dir: PathLike, labels: Labels | None, key: PathLike | None, mapping: PathLike | None = None
) -> Iterator[Sources]:
    with _as_files(labels) as tables:
        yield Sources(Path(mri_dir), tables, _path(key), _path(mapping))


@contextmanager
def _as_files(given: Labels | None) -> Iterator[tuple[Path, ...]]:
    """A DataFrame is read as its CSV would be, from a private file that is then deleted."""
    tables = [given] if isinstance(given, str | os.PathLike | pd.DataFrame) else given or ()
    with tempfile.TemporaryDirectory(prefix="adpu-") as folder:
        paths = []
        for number, table in enumerate(tables, 1):
            if isinstance(table, pd.DataFrame):
                paths.append(Path(folder, f"DataFrame-{number}.csv"))
                table.to_csv(paths[-1], index=any(table.index.names))
            else:
                paths.append(Path(table))
        yield tuple(paths)


def _stages(positive: str | Sequence[str], healthy: str | Sequence[str]) -> dict[str, Any]:
    given = {"positive": positive, "healthy": healthy}
    return {name: [one] if isinstance(one, str) else one or None for name, one in given.items()}
