"""`adpu benchmark` and `adpu study`: train the runs that a grid lacks, then tabulate it."""

import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from adpu.console import progress, say, warn
from adpu.errors import UserError
from adpu.learn.hardware import Hardware, running_on
from adpu.runs.files import write_bytes, write_csv, write_text
from adpu.settings import Settings
from adpu.validation.benchmarks import results
from adpu.validation.benchmarks.experiments import (
    METHODS,
    SUITES,
    Experiment,
    Suite,
    Variant,
    experiment_settings,
    known_name,
    make_experiment,
)
from adpu.validation.benchmarks.problems import PictureSuite
from adpu.validation.benchmarks.slice_suite import SliceSuite
from adpu.validation.benchmarks.studies import STUDIES, Arm, study_png
from adpu.validation.benchmarks.training import Checkpoint, train_experiment

_LARGEST_SEED = 2**32 - 1


@dataclass(frozen=True)
class Grid:
    """The options that both commands share."""

    out: Path
    data_dir: Path | None  # None: download
    seeds: Sequence[int]
    variant: Variant
    device: str
    weights: Path | None  # of the alzheimer suite's backbone, for a machine without internet
    train: bool


def run_benchmark(suite_name: str, methods: Sequence[str], grid: Grid) -> str:
    """Run some methods on a suite, and return their table in Markdown."""
    suite, folder = SUITES[known_name("suite", suite_name, SUITES)], results.ResultFolder(grid.out)
    names = dict.fromkeys(known_name("method", name, METHODS) for name in methods or ["framework"])
    arms = _fill(suite, list(map(Arm, names)), grid.seeds or [0], grid)
    return results.summary_markdown(results.summarise(arms, folder.results()))


def run_study(name: str, suite_name: str | None, grid: Grid) -> str:
    """Run a study, write NAME-SUITE.csv, .md and .png, and return the table."""
    study, folder = STUDIES[known_name("study", name, STUDIES)], results.ResultFolder(grid.out)
    suite = SUITES[known_name("suite", suite_name or study.suite, SUITES)]
    arms = _fill(suite, study.arms, grid.seeds or study.seeds, grid)
    table = results.summarise(arms, folder.results())
    text = results.summary_markdown(table)
    if study.plot == "differences":
        table = results.paired_tests(arms, folder.results())
        text += "\n" + results.tests_markdown(table)
    stem = grid.out / f"{name.lower()}-{suite.name}"
    write_csv(stem.with_suffix(".csv"), table.round(6))
    write_text(stem.with_suffix(".md"), text)
    write_bytes(stem.with_suffix(".png"), study_png(study, arms, table, folder.history()))
    say(f"The table and its plot are in {stem}.md, .csv and .png.")
    return text


def _fill(suite: Suite, chosen: Sequence[Arm], seeds: Sequence[int], grid: Grid) -> results.Arms:
    if not all(0 <= seed <= _LARGEST_SEED for seed in seeds):
        raise UserError(f"Give --seed a whole number from 0 to {_LARGEST_SEED}.")
    arms = [
        [
            make_experiment(suite, arm.method, seed, grid.variant.changed(**arm.changes))
            for seed in dict.fromkeys(seeds)
        ]
        for arm in chosen
    ]
    if suite.caveat:
        warn(f"In the {suite.name} suite, {suite.caveat}. Its figures don't hold for new people.")
    if grid.train:
        # Seed by seed, so that a grid that is cut short still has every arm.
        by_seed = (one for same_seed in zip(*arms, strict=True) for one in same_seed)
        _train(suite, list(dict.fromkeys(by_seed)), grid)
    elif not (grid.out / "results.csv").is_file():
        raise UserError(f"{grid.out} holds no results.csv. Check --out, or leave out --no-train.")
    return arms


def _train(suite: Suite, experiments: Sequence[Experiment], grid: Grid) -> None:
    if grid.data_dir and not grid.data_dir.is_dir():
        raise UserError(f"{grid.data_dir} is not a folder. Check --data-dir.")
    folder = results.ResultFolder(grid.out)
    with _denormals_flushed(), running_on(Settings(device=grid.device)) as hardware:
        images = _images(suite, experiments, grid, hardware)
        fingerprints = {one: _fingerprint(one, images.identity(one)) for one in experiments}
        waiting = [one for one in experiments if not folder.has(one, fingerprints[one])]
        try:
            grid.out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"Can't make {grid.out}: {error.strerror}. Check --out.") from error
        say(f"{len(waiting)} of {len(experiments)} runs to do, on {hardware.describe()}.")
        for one in waiting:
            problem, checkpoint = images.problem(one), Checkpoint(grid.out, one, fingerprints[one])
            with progress(str(one)) as advance:
                result, epochs = train_experiment(one, problem, hardware, advance, checkpoint)
            folder.add(one, result | {"fingerprint": fingerprints[one]}, epochs)
            checkpoint.drop()
    say(f"Every run is in {grid.out / 'results.csv'}.")


def _images(
    suite: Suite, experiments: Sequence[Experiment], grid: Grid, hardware: Hardware
) -> PictureSuite | SliceSuite:
    if suite.dataset != "alzheimer":
        return PictureSuite(suite.dataset, grid.data_dir)
    if grid.data_dir is None:
        raise UserError(
            "The alzheimer suite has no download. Give --data-dir the folder that holds "
            "train/STAGE/ and test/STAGE/."
        )
    if any(one.variant.backbone or one.variant.labelled for one in experiments):
        raise UserError(
            "The alzheimer suite has one backbone and one set of labels. "
            "To vary them, use adpu train."
        )
    return SliceSuite(grid.data_dir, grid.weights, hardware)


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Flush the denormal numbers that weight decay leaves, on which a CPU is many times slower.

    This must precede any work on tensors: torch's threads take the mode only as they start.
    """
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def _fingerprint(experiment: Experiment, identity: object) -> str:
    """A checksum that tells a run from one of its name on other images or with another recipe."""
    settings = experiment_settings(experiment).model_dump()
    return f"{zlib.crc32(json.dumps([settings, identity], sort_keys=True).encode()):08x}"
