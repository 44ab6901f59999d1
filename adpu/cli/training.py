"""The commands that start from scans: demo, inspect, measure, preprocess and train."""

from pathlib import Path
from typing import Annotated, Unpack

from typer import Option

from adpu.cli.options import ConfigFile, MriDir, MriDirOrFile, Out, checked, with_options
from adpu.workflows import options as shared
from adpu.workflows.options import changes_from, config_from, settings_from, sources_from, usual


@with_options
def demo(
    out: Annotated[Path | None, usual("A new folder; adpu-demo by default.", "DIR")] = None,
    people: Annotated[int, Option(min=25, max=100_000, metavar="N", help="How many.")] = 90,
    config: ConfigFile = None,
    **options: Unpack[shared.LearnerOptions],
) -> None:
    """Make a synthetic cohort and train on it. Needs no data."""
    settings_from({**options, "config": config})
    from adpu.workflows.demo import demo

    demo(out, people, config, changes_from(options))


@with_options
def inspect(mri_dir: MriDir, out: Out, **options: Unpack[shared.InspectOptions]) -> None:
    """Show what training would take in and leave out, without training."""
    sources = checked(mri_dir, out, options, settings := settings_from(options), "inspect")
    from adpu.workflows.inspect import inspect

    inspect(sources, out, settings)


@with_options
def measure(mri_dir: MriDirOrFile, out: Out, **options: Unpack[shared.MeasureOptions]) -> None:
    """Segment scans and measure their volumes, with no run and no labels."""
    sources = checked(mri_dir, out, options, settings := settings_from(options), "predict")
    from adpu.workflows.measure import measure

    measure(sources, out, settings)


@with_options
def preprocess(
    mri_dir: MriDir,
    part: Annotated[int, Option(min=1, metavar="K", help="Which part of the people to do.")] = 1,
    parts: Annotated[int, Option(min=1, metavar="N", help="How many parts there are.")] = 1,
    **options: Unpack[shared.PreprocessOptions],
) -> None:
    """Fill the cache ahead of training, in parts that can run on several machines."""
    sources = checked(mri_dir, None, options, settings := settings_from(options), "inspect")
    from adpu.workflows.preprocess import preprocess

    preprocess(sources, settings, part, parts)


@with_options
def train(
    mri_dir: Annotated[Path | None, usual("The folder of scans.", "DIR")] = None,
    out: Annotated[Path | None, usual("A new run folder; adpu-run by default.", "RUN")] = None,
    **options: Unpack[shared.TrainOptions],
) -> None:
    """Learn from diagnosed and undiagnosed scans, and score everyone."""
    if mri_dir and not options["resume"]:  # a resumed run has its own settings
        finished = out if out and (out / "summary.json").exists() else None
        checked(mri_dir, finished, options, settings_from(options), "train")
    from adpu.workflows.train import train

    sources = sources_from(mri_dir, options) if mri_dir else None
    train(sources, out, config_from(options), changes_from(options), bool(options["resume"]))
