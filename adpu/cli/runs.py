"""The commands that start from a finished run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

from adpu.cli.options import MriDir, MriDirOrFile, Out, RunPath, checked, with_options
from adpu.errors import UserError
from adpu.workflows.options import EvaluateOptions, FlagOptions, PredictOptions, changes_from, usual

if TYPE_CHECKING:
    from adpu.runs.folder import RunFolder


@with_options
def predict(
    run: RunPath, mri_dir: MriDirOrFile, out: Out, **options: Unpack[PredictOptions]
) -> None:
    """Score new scans with a run's models and its own preprocessing."""
    from adpu.runs.folder import RunFolder, settings_for_new_scans

    settings = settings_for_new_scans(folder := RunFolder(run), changes_from(options))
    checked(mri_dir, out, options, settings, "predict")
    from adpu.workflows.new_scans import predict

    predict(folder, mri_dir, out, options)


@with_options
def evaluate(run: RunPath, mri_dir: MriDir, out: Out, **options: Unpack[EvaluateOptions]) -> None:
    """Validate on another cohort, with frozen weights and threshold."""
    from adpu.runs.folder import RunFolder, settings_for_new_scans

    settings = settings_for_new_scans(folder := RunFolder(run), changes_from(options))
    checked(mri_dir, out, options, settings, "evaluate")
    from adpu.workflows.new_scans import evaluate

    evaluate(folder, mri_dir, out, options)


def audit(
    run: RunPath,
    size: Annotated[int | None, usual("How many charts to draw; 60 by default.", "N")] = None,
    answers: Annotated[Path | None, usual("The filled-in sample.", "TABLE")] = None,
    more: Annotated[int | None, usual("Draw a further round of charts.", "N")] = None,
    margin: Annotated[
        float | None, usual("Only say how many charts give this margin; 0.05 is ±5 points.", "M")
    ] = None,
) -> None:
    """Draw a sample for chart review, and estimate the prevalence from its answers."""
    if margin is not None and (size, answers, more) != (None, None, None):
        raise UserError("--margin only plans. Give it without --size, --more and --answers.")
    from adpu.workflows.audit import audit, plan

    if margin is None:
        audit(_open(run), size, answers, more)
    else:
        plan(_open(run), margin)


@with_options
def flag(
    run: RunPath,
    by_prior: Annotated[
        bool, usual("Go back to the default threshold.", None, "--by-prior")
    ] = False,
    **options: Unpack[FlagOptions],
) -> None:
    """Choose who is flagged in a finished run, without training again."""
    if sum(value is not None for value in options.values()) + by_prior != 1:
        raise UserError("Give one of --flag-top, --recall and --by-prior.")
    folder = _open(run)
    from adpu.workflows.finished_runs import flag

    flag(folder, **options)


def export(run: RunPath, out: Out) -> None:
    """Copy the weights and aggregates, with no IDs, paths, dates or images."""
    folder = _open(run)
    from adpu.workflows.finished_runs import export

    export(folder, out)


def report(
    run: RunPath,
    compare: Annotated[Path | None, usual("Set the score against its numbers.", "TABLE")] = None,
    pseudonym_key: Annotated[Path | None, usual("The run's key, if it has moved.", "FILE")] = None,
) -> None:
    """Write the run's report.html again, with any audit answers so far."""
    folder = _open(run)
    from adpu.workflows.finished_runs import report

    report(folder, compare, pseudonym_key)


def _open(run: Path) -> "RunFolder":
    """Called before a command's slow imports, so that a mistyped path is reported at once."""
    from adpu.runs.folder import RunFolder

    return RunFolder(run)
