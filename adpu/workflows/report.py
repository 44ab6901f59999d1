"""`adpu report`: write it again, with the audit so far and any comparison asked for."""

from pathlib import Path

from adpu.cohort.measurements import read_volumes
from adpu.console import announce, say, warn
from adpu.errors import UserError
from adpu.evaluate.added_value import compare_with_columns
from adpu.evaluate.summary import PREDICTED
from adpu.present import tables
from adpu.present.report import write_report
from adpu.present.terminal import table_lines
from adpu.runs.folder import RunFolder, index_sessions, summary_of
from adpu.runs.records import pseudonyms_of
from adpu.runs.revisions import store_comparisons, take_in_audit
from adpu.score.people import SMALLEST_GROUP


def report(run: RunFolder, compare: Path | None = None, key: Path | None = None) -> Path:
    if compare:
        run = _compare(run, compare, key)
    path = write_report(take_in_audit(run))
    say(f"Wrote {path}.")
    return path


def _compare(run: RunFolder, table: Path, key: Path | None) -> RunFolder:
    if summary_of(run).split == PREDICTED:
        raise UserError(
            "--compare needs diagnoses to judge by. Use `adpu evaluate` on these scans."
        )
    columns = read_volumes(table, index_sessions(run), pseudonyms_of(run, key), anatomy_only=False)
    if not (found := compare_with_columns(run.participants, columns)):
        raise UserError(
            f"No column of {table} has values for {SMALLEST_GROUP} cases and as many others among "
            "the tested people. Add their rows."
        )
    if short := [name for name in columns if name not in found]:
        warn(f"Too few cases or others have a value for: {', '.join(short)}.")
    run = store_comparisons(run, found)
    for made in (tables.column_auc_table, tables.added_value_table):
        announce(table_lines(made(summary_of(run))))
    return run
