"""Changing a finished run without training again: its flags, and what its audit adds."""

from pathlib import Path

import pandas as pd

from adpu.evaluate.operating_point import choose_operating_point, with_flags, with_owners_flags
from adpu.evaluate.probability import calibrate_on_audit, calibrate_on_prior, with_probability
from adpu.evaluate.summarise import earned_prevalence, reflagged_summary
from adpu.evaluate.summary import Summary
from adpu.runs.checkpoints import locked
from adpu.runs.files import json_text, with_columns, write_together
from adpu.runs.folder import RunFolder, require_private_part, settings_of, summary_of, visits_of
from adpu.runs.models import load_card
from adpu.runs.verdicts import audit_answers, audit_results, load_design


def change_operating_point(run: RunFolder, flag_top: int | None, recall: float | None) -> RunFolder:
    """With neither, each fold's prior decides. Returns the run as it now is."""
    require_private_part(run)
    with locked(run.path):
        run = RunFolder(run.path)
        before, settings = summary_of(run), settings_of(run)
        settings.changed({"flag_top": flag_top, "recall": recall})  # checks them as train does
        cuts = [load_card(run.path, fold).threshold for fold in range(1, before.folds + 1)]
        point = choose_operating_point(run.participants, cuts, flag_top, recall)
        if point == before.operating_point:
            return run
        people = with_flags(run.participants, point.fold_thresholds)
        scans = with_owners_flags(run.scans, people)
        columns = {"participants.csv": people[["flagged", "threshold"]]}
        columns["scans.csv"] = scans[["flagged"]]
        if (visits := visits_of(run)) is not None:
            columns["visits.csv"] = with_owners_flags(visits, people)[["flagged"]]
        summary = reflagged_summary(before, point, people, scans, settings)
        if audit := audit_results(run.path, people):
            summary = summary.model_copy(update={"audit": audit})
        return _store(run.path, summary, columns)


def take_in_audit(run: RunFolder) -> RunFolder:
    """Store its estimates so far, and the probability if they earn one."""
    if summary_of(run).exported or not (design := load_design(run.path)):
        return run
    with locked(run.path):
        run = RunFolder(run.path)
        people, before = run.participants, summary_of(run)
        curve = calibrate_on_audit(people, audit_answers(run.path, design))
        if not curve and (prevalence := earned_prevalence(people, settings_of(run))):
            curve = calibrate_on_prior(people, prevalence)
        found = {"audit": audit_results(run.path, people), "calibration": curve}
        columns = {}
        if curve != before.calibration:
            columns["participants.csv"] = with_probability(people, curve)[["probability"]]
        return _store(run.path, before.model_copy(update=found), columns)


def _store(run: Path, summary: Summary, columns: dict[str, pd.DataFrame]) -> RunFolder:
    texts = {run / name: with_columns(run / name, new) for name, new in columns.items()}
    texts[run / "summary.json"] = json_text(summary.as_json())
    write_together({path: text.encode() for path, text in texts.items()})
    return RunFolder(run)
