"""`adpu predict` and `adpu evaluate`: use a trained run on other scans."""

import shlex
from pathlib import Path

import numpy as np

from adpu.cohort.build import Purpose
from adpu.console import announce, say, warn
from adpu.errors import UserError
from adpu.present.findings import not_scored
from adpu.present.report import write_report
from adpu.present.terminal import result_lines
from adpu.runs.files import require_unused
from adpu.runs.folder import RunFolder, own_parts_of, summary_of, unscored
from adpu.runs.locks import claimed, try_disk
from adpu.runs.new_scans import NewScans
from adpu.workflows import options as shared
from adpu.workflows.person_pages import write_person_pages

_MOST_IDS_NAMED = 10


def predict(
    run: RunFolder, mri_dir: shared.PathLike, out: Path, options: shared.PredictOptions
) -> None:
    new = _read(run, mri_dir, out, options, "predict")
    by_image, by_id = new.seen_in_training()
    warnings = [
        f"{seen.sum()} of these people have the {what} of someone in training, so their scores may "
        "be flattering; they have held_out = false."
        for what, seen in (("image", by_image), ("ID", by_id & ~by_image))
        if seen.any()
    ]
    with claimed(out):
        new.write(out, ~(by_image | by_id), warnings)
    result = RunFolder(out, own_parts_of(run))
    if options.get("report"):
        say(f"Each person's page is in {write_person_pages(result)}.")
    _finish(result)


def evaluate(
    run: RunFolder, mri_dir: shared.PathLike, out: Path, options: shared.EvaluateOptions
) -> None:
    new = _read(run, mri_dir, out, options, "evaluate")
    by_image, by_id = new.seen_in_training()
    ids = np.array([person.id for person in new.cohort.participants])
    _refuse(ids[by_image], "scans that look like", "Remove them from the folder.")
    if not options.get("ids_unrelated"):
        remedy = "Remove them or, if the cohorts only number people alike, add --ids-unrelated."
        _refuse(ids[by_id], "the ID of", remedy)
    if not any(one.is_diagnosed or one.stage for one in new.cohort.participants):
        raise UserError(
            f"Nobody in {mri_dir} has a stage or a diagnosis to validate against. "
            "Give a table with --labels, or use `adpu predict`."
        )
    with claimed(out):
        new.write(out, np.ones(len(ids), dtype=bool), [])
    _finish(RunFolder(out))


def _read(
    run: RunFolder,
    mri_dir: shared.PathLike,
    out: Path,
    options: shared.NewScanOptions,
    purpose: Purpose,
) -> NewScans:
    require_unused(out)
    announce((), try_disk(out))
    sources, changes = shared.sources_from(mri_dir, options), shared.changes_from(options)
    return NewScans(run, sources, changes, purpose, bool(options.get("recentre")))


def _refuse(seen: np.ndarray, how: str, remedy: str) -> None:
    if len(seen):
        listed = ", ".join(seen[:_MOST_IDS_NAMED]) + ", …" * (len(seen) > _MOST_IDS_NAMED)
        raise UserError(
            f"{len(seen)} of these people have {how} someone seen in training ({listed}), "
            f"which would flatter the validation. {remedy}"
        )


def _finish(result: RunFolder) -> None:
    report = write_report(result)
    if left_out := unscored(result):
        warn(not_scored(left_out))
    announce(result_lines(summary_of(result)))
    say(f"The scores are in {result.path / 'participants.csv'}. Read {report}, or open it with:")
    say(f"  adpu review {shlex.quote(str(result.path))}")
