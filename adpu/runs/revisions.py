"""Changes a finished run without training again: its flags, and what its audit adds."""

from pathlib import Path

import pandas as pd

from adpu.evaluate.cautions import with_audit
from adpu.evaluate.estimates import ColumnComparison, OperatingPoint
from adpu.evaluate.external import without_flags_on_unusual
from adpu.evaluate.operating_point import choose_operating_point, run_operating_point
from adpu.evaluate.probability import calibrate_on_audit, calibrate_on_prior, with_probability
from adpu.evaluate.summarise import earned_prevalence, reflagged_summary
from adpu.evaluate.summary import PredictionSummary, Summary, TrainingSummary
from adpu.runs.files import json_text, with_columns, write_together
from adpu.runs.folder import RunFolder, require_private_part, settings_of, summary_of
from adpu.runs.locks import locked
from adpu.runs.models import load_card
from adpu.runs.verdicts import audit_answers, audit_results, load_design
from adpu.score.people import with_flags, with_owners_flags

_CASES_TO_JUDGE_BY = 10


def change_operating_point(run: RunFolder, flag_top: int | None, recall: float | None) -> RunFolder:
    """Flag people again, in every table and figure. With neither choice, by the default."""
    require_private_part(run)
    with locked(run.path):
        run = RunFolder(run.path)
        before, settings = summary_of(run), settings_of(run)
        settings.changed({"flag_top": flag_top, "recall": recall})  # checks them as train does
        if (point := _point(run, flag_top, recall)) == before.operating_point:
            return run
        people = with_flags(run.participants, point.fold_thresholds, not before.flags_unusual_scans)
        scans = with_owners_flags(run.scans, people)
        tables = {"participants.csv": people, "scans.csv": scans}
        if len(run.visits):
            tables["visits.csv"] = with_owners_flags(run.visits, people)
        if not before.flags_unusual_scans:
            tables = {name: without_flags_on_unusual(one, people) for name, one in tables.items()}
        columns = {name: one.filter(["flagged", "threshold"]) for name, one in tables.items()}
        summary = reflagged_summary(before, point, people, scans, settings)
        return _store(run.path, with_audit(summary, audit_results(run.path, people)), columns)


def _point(run: RunFolder, flag_top: int | None, recall: float | None) -> OperatingPoint:
    summary, people = summary_of(run), run.participants
    if isinstance(summary, TrainingSummary):
        rule = {"flag_top": flag_top, "recall": recall}
        cuts = [load_card(run.path, fold).threshold for fold in range(1, summary.folds + 1)]
        return run_operating_point(people, cuts, settings_of(run).model_copy(update=rule))
    carried = [*summary.earlier_operating_points, summary.operating_point][0]
    assert carried
    if carried.withheld or (flag_top, recall) == (None, None):
        return carried
    # A site with enough known cases must bear the model out. Others can only take it on trust.
    proven = people.diagnosed.sum() < _CASES_TO_JUDGE_BY
    if isinstance(summary, PredictionSummary):
        people, proven = (
            people[~people.unusual].assign(fold=people.fold.where(people.held_out)),
            True,
        )
    return choose_operating_point(people, flag_top, recall, proven=proven)


def store_comparisons(run: RunFolder, comparisons: dict[str, ColumnComparison]) -> RunFolder:
    with locked(run.path):
        summary = summary_of(RunFolder(run.path))
        return _store(run.path, summary.model_copy(update={"comparisons": comparisons}), {})


def take_in_audit(run: RunFolder) -> RunFolder:
    """Store the audit's estimates so far, and the probability if they earn one."""
    if not (design := load_design(run.path)):
        return run
    with locked(run.path):
        run = RunFolder(run.path)
        people, before = run.participants, summary_of(run)
        curve = calibrate_on_audit(people, design, audit_answers(run.path, design))
        if not curve and isinstance(before, TrainingSummary):
            prevalence = earned_prevalence(people, settings_of(run))
            curve = calibrate_on_prior(people, prevalence) if prevalence else None
        summary = with_audit(before, audit_results(run.path, people))
        columns = {}
        if curve != before.calibration:
            columns["participants.csv"] = with_probability(people, curve)[["probability"]]
        return _store(run.path, summary.model_copy(update={"calibration": curve}), columns)


def _store(run: Path, summary: Summary, columns: dict[str, pd.DataFrame]) -> RunFolder:
    texts = {run / name: with_columns(run / name, new) for name, new in columns.items()}
    texts[run / "summary.json"] = json_text(summary.as_json())
    write_together({path: text.encode() for path, text in texts.items()})
    return RunFolder(run)
