"""`adpu speed`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from adpu.cli import options as shared


def speed(
    mri_dir: shared.MriDir,
    out: shared.Out,
    labels: Annotated[
        list[Path] | None, Option(metavar="TABLE", help="A CSV, TSV or xlsx table. Repeatable.")
    ] = None,
    epochs: Annotated[
        int, Option(min=2, max=1000, help="At the paper's input size; the first is warm-up.")
    ] = 4,
    slices: Annotated[int, Option(min=1, help="The most slices to use of each person.")] = 4,
    seed: shared.Seed = None,
    device: shared.Device = None,
    weights: shared.Weights = None,
    config: shared.ConfigFile = None,
    holdouts: Annotated[
        int, Option(min=1, max=5, help="How many fifths to hold out in turn, to average the AUC.")
    ] = 1,
) -> None:
    """Time adpu against a straightforward implementation, on your scans and hardware."""
    from adpu.cohort.settings import Sources
    from adpu.settings import read_settings
    from adpu.workflows.speed import measure_speed

    changes = shared.changes_from({"seed": seed, "device": device, "weights": weights})
    settings, sources = read_settings(config).changed(changes), Sources(mri_dir, (*(labels or ()),))
    typer.echo(measure_speed(sources, out, settings, epochs, slices, holdouts))
