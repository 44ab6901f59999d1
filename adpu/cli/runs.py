"""The commands that start from a finished run."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from adpu.cli import options as shared
from adpu.errors import UserError

Recentre = Annotated[
    bool, Option("--recentre", help="Re-centre the scores on these people, using no label.")
]


@shared.reads_a_cohort
def predict(
    run: shared.RunPath,
    mri_dir: Annotated[
        Path, Option(metavar="DIR", help="The folder of scans, or one scan's file.")
    ],
    out: shared.Out,
    report: Annotated[
        bool, Option("--report", help="Write a printable page for each person.")
    ] = False,
    recentre: Recentre = False,
    device: shared.Device = None,
    **cohort: Any,
) -> None:
    """Score new scans with a run's models and its own preprocessing."""
    from adpu.runs.folder import RunFolder
    from adpu.workflows.predict import predict

    changes = shared.changes_from(cohort | {"device": device})
    predict(RunFolder(run), shared.sources_from(mri_dir, cohort), out, changes, recentre, report)


@shared.reads_a_cohort
def evaluate(
    run: shared.RunPath,
    mri_dir: shared.MriDir,
    out: shared.Out,
    ids_unrelated: Annotated[
        bool, Option("--ids-unrelated", help="The same ID in both cohorts is not the same person.")
    ] = False,
    recentre: Recentre = False,
    device: shared.Device = None,
    **cohort: Any,
) -> None:
    """Validate on another cohort, with frozen weights and threshold."""
    from adpu.runs.folder import RunFolder
    from adpu.workflows.evaluate import evaluate

    changes = shared.changes_from(cohort | {"device": device})
    evaluate(
        RunFolder(run), shared.sources_from(mri_dir, cohort), out, changes, ids_unrelated, recentre
    )


def audit(
    run: shared.RunPath,
    size: Annotated[int | None, Option(help="How many charts to draw.", show_default="60")] = None,
    answers: Annotated[Path | None, Option(metavar="TABLE", help="The filled-in sample.")] = None,
    more: Annotated[int | None, Option(metavar="N", help="Draw a further round of charts.")] = None,
    margin: Annotated[
        float | None,
        Option(metavar="M", help="Only say how many charts give this margin; 0.05 is ±5 points."),
    ] = None,
) -> None:
    """Draw a sample for chart review, and estimate the prevalence from its answers."""
    from adpu.runs.folder import RunFolder
    from adpu.workflows.audit import audit, plan

    if margin is None:
        audit(RunFolder(run), size, answers, more)
    elif (size, answers, more) == (None, None, None):
        plan(RunFolder(run), margin)
    else:
        raise UserError("--margin only plans. Give it without --size, --more and --answers.")


def flag(
    run: shared.RunPath,
    flag_top: shared.FlagTop = None,
    recall: shared.Recall = None,
    by_prior: Annotated[
        bool, Option("--by-prior", help="Flag as many as each fold's prior implies.")
    ] = False,
) -> None:
    """Choose who is flagged in a finished run, without training again."""
    from adpu.runs.folder import RunFolder
    from adpu.workflows.flag import flag

    if (flag_top is not None) + (recall is not None) + by_prior != 1:
        raise UserError("Give one of --flag-top, --recall and --by-prior.")
    flag(RunFolder(run), flag_top, recall)


def export(run: shared.RunPath, out: shared.Out) -> None:
    """Copy the weights and aggregates, with no IDs, paths, dates or images."""
    from adpu.runs.folder import RunFolder
    from adpu.workflows.export import export

    export(RunFolder(run), out)


def report(
    run: shared.RunPath,
    compare: Annotated[
        Path | None, Option(metavar="TABLE", help="Set the score against this table's numbers.")
    ] = None,
    pseudonym_key: Annotated[
        Path | None, Option(metavar="FILE", help="The run's key, if it has moved.")
    ] = None,
) -> None:
    """Write the run's report.html again, with any audit answers so far."""
    from adpu.runs.folder import RunFolder
    from adpu.workflows.report import report

    report(RunFolder(run), compare, pseudonym_key)
