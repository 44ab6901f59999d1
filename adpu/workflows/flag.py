"""`adpu flag`: choose another operating point for a finished run."""

from adpu.console import announce, say
from adpu.present.report import write_report
from adpu.present.terminal import result_lines
from adpu.runs.folder import RunFolder, summary_of
from adpu.runs.revisions import change_operating_point


def flag(run: RunFolder, flag_top: int | None, recall: float | None) -> None:
    run = change_operating_point(run, flag_top, recall)
    report = write_report(run)
    announce(result_lines(summary_of(run)), summary_of(run).warnings)
    say(f"\nThe run's tables and {report} have these flags, and predict and export will use them.")
