"""`adpu evaluate`: validate a run on another cohort."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from adpu.cohort.participants import Cohort
from adpu.cohort.settings import Sources
from adpu.console import announce, say
from adpu.errors import UserError
from adpu.present.report import write_report
from adpu.present.terminal import result_lines
from adpu.runs.disks import claimed, try_disk
from adpu.runs.files import require_unused
from adpu.runs.folder import RunFolder, summary_of
from adpu.runs.new_scans import NewScans

_MOST_IDS_NAMED = 10


def evaluate(
    run: RunFolder,
    sources: Sources,
    out: Path,
    changes: Mapping[str, Any],
    ids_unrelated: bool = False,
    recentre: bool = False,
) -> dict[str, Any]:
    require_unused(out)
    announce((), try_disk(out))
    new = NewScans(run, sources, changes, "evaluate", recentre)
    by_image, by_id = new.seen_in_training()
    _refuse(new.cohort, by_image, "scans that look like", "Remove them from the folder.")
    if not ids_unrelated:
        remedy = "Remove them or, if the cohorts only number people alike, add --ids-unrelated."
        _refuse(new.cohort, by_id, "the ID of", remedy)
    if not any(one.is_diagnosed or one.stage for one in new.cohort.participants):
        raise UserError(
            f"Nobody in {sources.mri_dir} has a stage or a diagnosis to validate against. "
            "Give a table with --labels, or use `adpu predict`."
        )
    with claimed(out):
        new.write(out, np.ones(len(by_id), dtype=bool), [])
    result = RunFolder(out)
    announce(result_lines(summary_of(result)))
    say(f"The figures are in {out / 'summary.json'}, and in {write_report(result)}.")
    return result.summary


def _refuse(cohort: Cohort, seen: np.ndarray, how: str, remedy: str) -> None:
    names = [person.id for person, known in zip(cohort.participants, seen, strict=True) if known]
    if names:
        listed = ", ".join(names[:_MOST_IDS_NAMED]) + (", …" if names[_MOST_IDS_NAMED:] else "")
        raise UserError(
            f"{len(names)} of these people have {how} someone seen in training ({listed}), "
            f"which would flatter the validation. {remedy}"
        )
