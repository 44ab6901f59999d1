"""`adpu predict`: score new scans."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from adpu.cohort.settings import Sources
from adpu.console import say
from adpu.evaluate.results import SCORE_MEANING
from adpu.evaluate.summarise import describe_cohort
from adpu.evaluate.summary import Prediction
from adpu.runs.files import require_unused
from adpu.runs.folder import RunFolder, summary_of
from adpu.runs.new_scans import NewScans


def predict(
    run: RunFolder, sources: Sources, out: Path, changes: Mapping[str, Any]
) -> pd.DataFrame:
    require_unused(out)
    new = NewScans(run, sources, changes, "predict")
    by_image, by_id = new.seen_in_training()
    seen = by_image | by_id
    scored = new.score(held_out=~seen)
    if by_image.any():
        scored.warnings.append(
            f"{by_image.sum()} of these people have the image of someone in training, so their "
            "scores may be flattering; they have held_out = false."
        )
    if by_id_alone := (by_id & ~by_image).sum():
        scored.warnings.append(
            f"{by_id_alone} of these people have the ID of someone in training. Unless the cohorts "
            "only number people alike, their scores may be flattering; they have held_out = false."
        )
    about = describe_cohort(new.cohort, scored.people, summary_of(run).threshold, scored.warnings)
    summary = Prediction(**dict(about), flagged=int(scored.people.flagged.sum()))
    new.write(out, scored, summary)
    say(f"Flagged {summary.flagged} of {len(scored.people)} people; see {out}/participants.csv.")
    say(SCORE_MEANING)
    return scored.people
