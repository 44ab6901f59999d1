"""`adpu report --compare`: set the score beside a table of the user's own measurements."""

from pathlib import Path

import pandas as pd

from adpu.cohort.brain_structures import region_of
from adpu.cohort.measurements import HEAD_SIZE, head_sizes_in, read_volumes
from adpu.cohort.pseudonyms import Pseudonyms
from adpu.console import announce, warn
from adpu.errors import UserError
from adpu.evaluate.added_value import compare_with_columns
from adpu.evaluate.summary import PredictionSummary
from adpu.present import tables
from adpu.present.terminal import table_lines
from adpu.runs.folder import (
    RunFolder,
    index_sessions,
    source_index,
    summary_of,
    visits_with_measures,
)
from adpu.runs.records import pseudonyms_of
from adpu.runs.revisions import store_comparisons
from adpu.score.people import SMALLEST_GROUP


def compare_run(run: RunFolder, table: Path, key: Path | None) -> RunFolder:
    if isinstance(summary_of(run), PredictionSummary):
        raise UserError("--compare needs diagnoses to judge by. Use `adpu evaluate` on the scans.")
    pseudonyms = pseudonyms_of(run, key)
    columns = read_volumes(table, index_sessions(run), pseudonyms, anatomy_only=False)
    if HEAD_SIZE not in columns and any(map(region_of, columns)):
        columns[HEAD_SIZE] = _head_sizes(run, pseudonyms)
    if not (found := compare_with_columns(run.participants, columns)):
        raise UserError(
            f"No column of {table} has values for {SMALLEST_GROUP} cases and as many others among "
            "the tested people. Add their rows."
        )
    if short := [name for name in columns if name not in (*found, HEAD_SIZE)]:
        warn(f"Too few cases or others have a value for: {', '.join(short)}.")
    if any(region_of(name) and "head size" not in one.corrected_for for name, one in found.items()):
        warn(f"Raw volumes flatter adpu. Add a column of head sizes, such as eTIV, to {table}.")
    run = store_comparisons(run, found)
    for made in (tables.column_auc_table, tables.added_value_table):
        announce(table_lines(made(summary_of(run))))
    return run


def _head_sizes(run: RunFolder, pseudonyms: Pseudonyms | None) -> pd.Series:
    """Take head sizes from the run's label tables or, failing that, from its own segmentations."""
    labels = [Path(one) for one in source_index(run)["labels"]]
    if (sizes := head_sizes_in(labels, index_sessions(run), pseudonyms)) is not None:
        return sizes
    measured = visits_with_measures(run).reindex(columns=["participant", "intracranial_ml"])
    return measured.groupby("participant").intracranial_ml.median()
