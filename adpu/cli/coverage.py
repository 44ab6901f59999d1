"""`adpu coverage`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option


def coverage(
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the tables here, as Markdown.")
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Two regimes of 20 trials.")] = False,
    trials: Annotated[int, Option(min=20, help="Cohorts to draw in each regime.")] = 200,
    seed: Annotated[int, Option(min=0, help="Decides the simulated cohorts.")] = 0,
) -> None:
    """Simulate how often each of adpu's intervals holds the truth. Exits with 1 if too seldom."""
    from adpu.console import announce, progress
    from adpu.runs.files import require_unused, write_text
    from adpu.validation.coverage.table import REGIMES, markdown, shortfalls, simulate

    if out:
        require_unused(out)
    with progress("Simulating") as advance:
        found = simulate(REGIMES[:2] if quick else REGIMES, 20 if quick else trials, seed, advance)
    typer.echo(markdown(found))
    if out:
        require_unused(out)  # another command may have written it meanwhile
        write_text(out, markdown(found))
    announce((), too_low := shortfalls(found))
    raise typer.Exit(1 if too_low else 0)
