"""`adpu coverage`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option


def coverage(
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the tables here, as Markdown.")
    ] = None,
    quick: Annotated[bool, Option("--quick", help="A few regimes, in seconds.")] = False,
    seed: Annotated[int, Option(min=0, help="Decides the simulated cohorts.")] = 0,
) -> None:
    """Simulate how often each of adpu's intervals holds the truth. Exits with 1 if too seldom."""
    from adpu.console import announce, progress
    from adpu.runs.files import require_unused, write_text
    from adpu.validation.coverage.table import FULL, QUICK, simulate

    if out:
        require_unused(out)
    with progress("Simulating") as advance:
        found = simulate(QUICK if quick else FULL, seed, advance)
    typer.echo(found.markdown())
    if out:
        require_unused(out)  # another command may have written it meanwhile
        write_text(out, found.markdown())
    announce((), shortfalls := found.shortfalls())
    raise typer.Exit(1 if shortfalls else 0)
