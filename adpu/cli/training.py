"""The commands that start from scans: demo, inspect, measure, preprocess and train."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from adpu.cli import options as shared

View = Annotated[
    str | None,
    Option(
        help="coronal or axial: the slices cut from whole heads, or what pictures are.",
        show_default="coronal for whole heads; for pictures, what they look like",
    ),
]


def demo(
    out: Annotated[Path | None, Option(help="A new folder.", show_default="adpu-demo")] = None,
    people: Annotated[int, Option(min=25, max=100_000, help="How many to make.")] = 200,
    epochs: shared.Epochs = None,
    seed: shared.Seed = None,
    device: shared.Device = None,
    weights: shared.Weights = None,
    config: shared.ConfigFile = None,
) -> None:
    """Make a synthetic cohort and train on it. Needs no data."""
    changes = shared.changes_from(locals())
    from adpu.workflows.demo import demo

    demo(out, people, config, changes)


@shared.reads_a_cohort
def inspect(
    mri_dir: shared.MriDir,
    out: shared.Out,
    split: Annotated[str | None, Option(help="participant (the default) or given.")] = None,
    as_of: shared.AsOf = None,
    view: View = None,
    config: shared.ConfigFile = None,
    **cohort: Any,
) -> None:
    """Show what training would take in and leave out, without training."""
    changes = shared.changes_from(locals() | cohort) | {"preprocess": {"view": view}}
    from adpu.settings import read_settings
    from adpu.workflows.inspect import inspect

    inspect(shared.sources_from(mri_dir, cohort), out, read_settings(config).changed(changes))


@shared.reads_a_cohort
def measure(
    mri_dir: Annotated[
        Path, Option(metavar="DIR", help="The folder of scans, or one scan's file.")
    ],
    out: shared.Out,
    device: shared.Device = None,
    config: shared.ConfigFile = None,
    **cohort: Any,
) -> None:
    """Segment scans and measure their volumes, with no run and no labels."""
    changes = shared.changes_from(cohort | {"device": device})
    from adpu.settings import read_settings
    from adpu.workflows.measure import measure

    measure(shared.sources_from(mri_dir, cohort), out, read_settings(config).changed(changes))


@shared.reads_a_cohort
def preprocess(
    mri_dir: shared.MriDir,
    part: Annotated[int, Option(min=1, metavar="K", help="Which part of the people to do.")] = 1,
    parts: Annotated[int, Option(min=1, metavar="N", help="How many parts there are.")] = 1,
    view: View = None,
    config: shared.ConfigFile = None,
    **cohort: Any,
) -> None:
    """Fill the cache ahead of training, in parts that can run on several machines."""
    changes = shared.changes_from(cohort) | {"preprocess": {"view": view}}
    from adpu.settings import read_settings
    from adpu.workflows.preprocess import preprocess

    preprocess(
        shared.sources_from(mri_dir, cohort), read_settings(config).changed(changes), part, parts
    )


@shared.reads_a_cohort
def train(
    mri_dir: Annotated[Path | None, Option(metavar="DIR", help="The folder of scans.")] = None,
    out: Annotated[
        Path | None, Option(metavar="RUN", help="A new run folder.", show_default="adpu-run")
    ] = None,
    split: Annotated[
        str | None, Option(help="participant (the default), site, or given: train/ and test/.")
    ] = None,
    view: View = None,
    folds: Annotated[int | None, Option(help="5 by default; 1 is a single 20% holdout.")] = None,
    as_of: shared.AsOf = None,
    prior: Annotated[
        float | None, Option(help="A known prevalence, the diagnosed included.")
    ] = None,
    diagnosed_at_random: Annotated[
        bool | None,
        Option(
            "--diagnosed-at-random", help="Declare the diagnosed a random draw of the diseased."
        ),
    ] = None,
    flag_top: shared.FlagTop = None,
    recall: shared.Recall = None,
    initial_prior: Annotated[float | None, Option(help="The prior during warm-up.")] = None,
    prior_from: Annotated[
        str | None, Option(help="teacher (the default), pe, km1, km2, tice or cdmm.")
    ] = None,
    repeats: Annotated[int | None, Option(help="Split this often, to show the variation.")] = None,
    hide_diagnosed: Annotated[
        float | None, Option(help="Hide this share of the diagnoses, for a method study.")
    ] = None,
    shuffle_labels: Annotated[
        bool | None, Option("--shuffle-labels", help="A control that should score at chance.")
    ] = None,
    backbone: Annotated[str | None, Option(help="Any timm backbone, by name.")] = None,
    weights: shared.Weights = None,
    epochs: shared.Epochs = None,
    seed: shared.Seed = None,
    device: shared.Device = None,
    config: shared.ConfigFile = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out.")] = False,
    **cohort: Any,
) -> None:
    """Learn from diagnosed and undiagnosed scans, and score everyone."""
    changes = shared.changes_from(locals() | cohort) | {"preprocess": {"view": view}}
    from adpu.workflows.train import train

    sources = shared.sources_from(mri_dir, cohort) if mri_dir else None
    train(sources, out, config, changes, resume)
