"""The Python interface, which mirrors the commands."""

import functools
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from inspect import Parameter, cleandoc, signature
from pathlib import Path
from typing import Any, ParamSpec, Self, TypeVar, Unpack

import pandas as pd
from monai.transforms import Compose
from torch import nn

from adpu.errors import UserError
from adpu.preprocess.pipeline import build_pipeline
from adpu.present.maps import MapChoice
from adpu.present.report import notebook_html
from adpu.runs.files import unused_name
from adpu.runs.folder import RunFolder, own_parts_of, reopen, settings_of, summary_of
from adpu.runs.own_parts import OwnParts
from adpu.workflows import audit, explain, finished_runs, new_scans
from adpu.workflows import inspect as inspecting
from adpu.workflows import measure as measuring
from adpu.workflows import options as shared
from adpu.workflows import train as training
from adpu.workflows.options import PathLike, Table, path_or_none, settings_from, sources_from

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _with_options(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Spell `**options` out for `help()`, and pass them on as the command line would."""
    declared, short = shared.options_of(function), signature(function)
    keywords = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in declared]
    full = short.replace(parameters=[*list(short.parameters.values())[:-1], *keywords])

    @functools.wraps(function)
    def call(*arguments: Any, **given: Any) -> Result:
        full.bind(*arguments, **given)  # refuses a misspelt keyword
        with ExitStack() as files:
            for name in given.keys() & declared:
                value, kind = given[name], declared[name][0]
                if kind is shared.Tables:
                    tables = enumerate(_listed(value), 1)
                    given[name] = [files.enter_context(_as_file(one, n)) for n, one in tables]
                elif kind is shared.Texts:
                    given[name] = _listed(value) or None
                else:
                    given[name] = files.enter_context(_as_file(value))
            return function(*arguments, **given)

    meanings = [f"    {name}: {option.help}" for name, (_, option) in declared.items()]
    call.__doc__ = "\n".join([cleandoc(function.__doc__ or ""), "", "Options:", *meanings])
    call.__signature__ = full  # type: ignore[attr-defined]
    return call


def _listed(value: Any) -> list[Any]:
    if pd.api.types.is_list_like(value) and not isinstance(value, pd.DataFrame):
        return list(value)
    return [] if value is None else [value]


@contextmanager
def _as_file(value: Any, number: int = 1) -> Iterator[Any]:
    """Write a DataFrame to a private CSV file for a while. Give any path as text."""
    if not isinstance(value, pd.DataFrame):
        yield os.fspath(value) if isinstance(value, os.PathLike) else value
        return
    with tempfile.TemporaryDirectory(prefix="adpu-") as folder:
        value.to_csv(path := Path(folder, f"DataFrame-{number}.csv"), index=any(value.index.names))
        yield path


class Run(RunFolder):
    """A finished run. `summary` holds its figures, and `participants`, `visits`, `measures`,
    `scans`, `cohort` and `history` are its tables.

    Examples:
        >>> adpu.load_run("run").participants.head()
    """

    @_with_options
    def predict(
        self, mri_dir: PathLike, out: PathLike, **options: Unpack[shared.PredictOptions]
    ) -> "PredictionRun":
        """Score a folder of scans, or one file. The result is a DataFrame of people, and a run."""
        new_scans.predict(self, mri_dir, Path(out), options)
        return PredictionRun(Path(out), own_parts_of(self))

    @_with_options
    def evaluate(
        self, mri_dir: PathLike, out: PathLike, **options: Unpack[shared.EvaluateOptions]
    ) -> "EvaluationRun":
        """Validate on another cohort, with a frozen model. The result is a dictionary, and a run.

        Examples:
            >>> run.evaluate("other-scans", out="validation", labels="other.csv")["metrics"]
        """
        new_scans.evaluate(self, mri_dir, Path(out), options)
        return EvaluationRun(Path(out), own_parts_of(self))

    @_with_options
    def flag(self, **options: Unpack[shared.FlagOptions]) -> Self:
        """Choose who is flagged, and return the changed run. No option restores the default."""
        finished_runs.flag(self, **options)
        return reopen(self)

    def audit(
        self, *, size: int | None = None, answers: Table | None = None, more: int | None = None
    ) -> dict[str, Any]:
        """Draw a sample for chart review, as `adpu audit` does, and return its estimates.

        Examples:
            >>> run.audit(answers="answers.csv")["estimates"]["prevalence"]
        """
        with _as_file(answers) as table:
            audit.audit(self, size, path_or_none(table), more)
        return reopen(self).summary["audit"]

    def explain(
        self,
        participants: str | Sequence[str] = (),
        *,
        out: PathLike | None = None,
        method: str | None = None,
        layer: int | None = None,
        mri_dir: PathLike | None = None,
    ) -> Path:
        """Write maps, as `adpu explain` does, and return their folder. Everyone's by default."""
        choice, names = MapChoice.for_run(self, method, layer), _listed(participants)
        return explain.explain(self, path_or_none(out), choice, names, path_or_none(mri_dir))

    def report(
        self, *, compare: Table | None = None, pseudonym_key: PathLike | None = None
    ) -> Path:
        """Write `report.html` again, as `adpu report` does, and return its path."""
        with _as_file(compare) as table:
            path = finished_runs.report(self, path_or_none(table), path_or_none(pseudonym_key))
        reopen(self)
        return path

    def export(self, out: PathLike) -> Path:
        """Write the weights and aggregates, with nothing about individual people."""
        return finished_runs.export(self, Path(out))

    def __repr__(self) -> str:
        return f"adpu.load_run({str(self.path)!r})"

    def _repr_html_(self) -> str:
        return notebook_html(summary_of(self))


class PredictionRun(pd.DataFrame, Run):
    """The scored people as a DataFrame, which is also a `Run`, with `measures` and `report()`."""

    _metadata = ["path", "summary", "_summary", "_own", "_has_models"]  # noqa: RUF012

    def __init__(self, path: Path, own: OwnParts) -> None:
        pd.DataFrame.__init__(self, RunFolder(path).participants)
        Run.__init__(self, path, own)


class EvaluationRun(Run, dict[str, Any]):
    """The figures of `summary.json` as a dictionary, which is also a `Run`."""

    def __init__(self, path: Path, own: OwnParts) -> None:
        Run.__init__(self, path, own)
        self.update(self.summary)


def load_run(
    path: PathLike,
    *,
    network: nn.Module | None = None,
    transform: Callable[[Any], Any] | None = None,
) -> Run:
    """Open a finished run, its export, or the results of `predict` or `evaluate`.

    To score or explain with a run that had your own `network` or `transform`, give them again.
    """
    return Run(Path(path), OwnParts(network, transform))


@_with_options
def train(
    mri_dir: PathLike | None = None,
    *,
    out: PathLike | None = None,
    network: nn.Module | None = None,
    transform: Callable[[Any], Any] | None = None,
    **options: Unpack[shared.TrainOptions],
) -> Run:
    """Learn from diagnosed and undiagnosed scans, and score everyone, as `adpu train` does.

    Args:
        mri_dir: The folder of scans: DICOM, NIfTI or pictures.
        out: A new folder for the run.
        network: Your own, from images of (n, 1, height, width) to n logits or rows of features.
        transform: Your own MONAI transform, applied to what the network is about to see.

    Examples:
        >>> run = adpu.train("scans", labels="diagnosed.xlsx", out="run")
    """
    sources = None if mri_dir is None else sources_from(mri_dir, options)
    config, changes = shared.config_from(options), shared.changes_from(options)
    own, resume = OwnParts(network, transform), bool(options.get("resume"))
    return Run(training.train(sources, path_or_none(out), config, changes, resume, own=own), own)


@_with_options
def inspect(
    mri_dir: PathLike, *, out: PathLike, **options: Unpack[shared.InspectOptions]
) -> dict[str, Any]:
    """Show what training would take in and leave out, as `adpu inspect` does.

    Returns what its `summary.json` holds, such as `questions`, `groups` and `people_left_out`.

    Examples:
        >>> adpu.inspect("scans", labels="codes.csv", out="check")["questions"]
    """
    return inspecting.inspect(sources_from(mri_dir, options), Path(out), settings_from(options))


@_with_options
def measure(
    mri_dir: PathLike, out: PathLike | None = None, **options: Unpack[shared.MeasureOptions]
) -> pd.DataFrame:
    """Segment and measure scans, as `adpu measure` does, and return a row for each visit."""
    folder = path_or_none(out) or unused_name("adpu-measures")
    return measuring.measure(sources_from(mri_dir, options), folder, settings_from(options))


def preprocessing(
    run: Run | PathLike | None = None, *, config: shared.Configuration | None = None
) -> Compose:
    """Build the MONAI pipeline from `{"image": path}` to the slices that the network sees.

    It has the settings of `run` or of `config`, or else the defaults. The result's "image" is
    (1, slice, row, column), and its affine leads to the scan's millimetres. "measures" has those of
    `adpu.measure`, and in the coronal view "tissue" has the lobes as the network is shown them.
    """
    if run is None:
        settings = settings_from({"config": config})
    elif config is None:
        settings = settings_of(run if isinstance(run, Run) else load_run(run))
    else:
        raise UserError("Give preprocessing() a run or a config, not both.")
    return build_pipeline(settings.scans, settings.preprocess)
