"""`adpu benchmark` and `adpu study`: fill a grid of runs, then tabulate it."""

from collections.abc import Sequence

from adpu.console import say
from adpu.runs.files import write_bytes, write_csv, write_text
from adpu.validation.benchmarks.grid import Grid, fill_grid
from adpu.validation.benchmarks.methods import check_method
from adpu.validation.benchmarks.plots import study_png
from adpu.validation.benchmarks.results import ResultFolder
from adpu.validation.benchmarks.studies import Arm, find_study
from adpu.validation.benchmarks.suites import find_suite
from adpu.validation.benchmarks.tables import (
    paired_tests,
    summarise,
    summary_markdown,
    tests_markdown,
)


def run_benchmark(suite_name: str, methods: Sequence[str], grid: Grid) -> str:
    """Returns the table, in Markdown."""
    suite, folder = find_suite(suite_name), ResultFolder(grid.out)
    chosen = dict.fromkeys(Arm(check_method(name)) for name in methods or ["framework"])
    arms = fill_grid(suite, list(chosen), grid.seeds or [0], grid)
    return summary_markdown(summarise(arms, folder.results()))


def run_study(name: str, suite_name: str | None, grid: Grid) -> str:
    """Writes NAME-SUITE.csv, .md and .png, and returns the table."""
    study, folder = find_study(name), ResultFolder(grid.out)
    suite = find_suite(suite_name or study.suite)
    arms = fill_grid(suite, study.arms, grid.seeds or study.seeds, grid)
    table = summarise(arms, folder.results())
    text = summary_markdown(table)
    if study.plot == "differences":
        table = paired_tests(arms, folder.results())
        text += "\n" + tests_markdown(table)
    stem = grid.out / f"{name.lower()}-{suite.name}"
    write_csv(stem.with_suffix(".csv"), table.round(6))
    write_text(stem.with_suffix(".md"), text)
    write_bytes(stem.with_suffix(".png"), study_png(study, arms, table, folder.history()))
    say(f"The table and its plot are in {stem}.md, .csv and .png.")
    return text
