"""`adpu predict`: score new scans."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from adpu.cohort.settings import Sources
from adpu.console import announce, say, warn
from adpu.evaluate.results import SCORE_MEANING
from adpu.present.findings import flag_count, not_scored
from adpu.runs.disks import claimed, try_disk
from adpu.runs.files import require_unused
from adpu.runs.folder import RunFolder, own_parts_of, unscored
from adpu.runs.new_scans import NewScans
from adpu.workflows.person_pages import write_person_pages


def predict(
    run: RunFolder,
    sources: Sources,
    out: Path,
    changes: Mapping[str, Any],
    recentre: bool = False,
    report: bool = False,
) -> pd.DataFrame:
    require_unused(out)
    announce((), try_disk(out))
    new = NewScans(run, sources, changes, "predict", recentre)
    by_image, by_id = new.seen_in_training()
    warnings = []
    if by_image.any():
        warnings.append(
            f"{by_image.sum()} of these people have the image of someone in training, so their "
            "scores may be flattering; they have held_out = false."
        )
    if by_id_alone := (by_id & ~by_image).sum():
        warnings.append(
            f"{by_id_alone} of these people have the ID of someone in training. Unless the cohorts "
            "only number people alike, their scores may be flattering; they have held_out = false."
        )
    with claimed(out):
        people = new.write(out, ~(by_image | by_id), warnings).people
    if left_out := unscored(RunFolder(out)):
        warn(not_scored(left_out))
    say(f"{flag_count(people)} See {out / 'participants.csv'}.")
    if report:
        say(f"Each person's page is in {write_person_pages(RunFolder(out, own_parts_of(run)))}.")
    say(SCORE_MEANING)
    return people
