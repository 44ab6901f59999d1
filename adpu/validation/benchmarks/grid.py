"""Training whatever runs a grid of experiments still lacks."""

import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from adpu.cache_folder import cache_folder
from adpu.cohort.participants import Cohort
from adpu.console import progress, say, warn
from adpu.errors import UserError
from adpu.learn.hardware import Hardware, running_on
from adpu.settings import Settings
from adpu.validation.benchmarks.datasets import load_images
from adpu.validation.benchmarks.experiments import Experiment, Variant
from adpu.validation.benchmarks.methods import METHODS
from adpu.validation.benchmarks.problems import Problem, picture_problem
from adpu.validation.benchmarks.recipes import experiment_settings, make_experiment, mri_settings
from adpu.validation.benchmarks.results import ResultFolder
from adpu.validation.benchmarks.slice_suite import PreparedSlices
from adpu.validation.benchmarks.studies import Arm
from adpu.validation.benchmarks.suites import Suite
from adpu.validation.benchmarks.tables import Arms
from adpu.validation.benchmarks.training import train_experiment
from adpu.validation.benchmarks.unfinished import Checkpoint

_LARGEST_SEED = 2**32 - 1


@dataclass(frozen=True)
class Grid:
    """What both commands share."""

    out: Path
    data_dir: Path | None = None  # None: download
    seeds: Sequence[int] = ()
    variant: Variant = Variant()  # noqa: RUF009 (it is frozen)
    device: str = "auto"
    weights: Path | None = None  # of the alzheimer suite's backbone, for a machine without internet
    train: bool = True


def fill_grid(suite: Suite, chosen: Sequence[Arm], seeds: Sequence[int], grid: Grid) -> Arms:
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
        experiments = dict.fromkeys(
            experiment for same_seed in zip(*arms, strict=True) for experiment in same_seed
        )
        _train(suite, list(experiments), grid)
    elif not (grid.out / "results.csv").is_file():
        raise UserError(f"{grid.out} holds no results.csv. Check --out, or leave out --no-train.")
    return arms


def _train(suite: Suite, experiments: Sequence[Experiment], grid: Grid) -> None:
    if grid.data_dir and not grid.data_dir.is_dir():
        raise UserError(f"{grid.data_dir} is not a folder. Check --data-dir.")
    folder = ResultFolder(grid.out)
    with _denormals_flushed(), running_on(Settings(device=grid.device)) as hardware:
        is_mri = suite.dataset == "alzheimer"
        source = _Slices(experiments, grid, hardware) if is_mri else _Pictures(suite, grid)
        prints = {
            experiment: _fingerprint(experiment, source.identity(experiment))
            for experiment in experiments
        }
        waiting = [
            experiment
            for experiment in experiments
            if not folder.has(experiment, prints[experiment])
        ]
        try:
            grid.out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"Can't make {grid.out}: {error.strerror}. Check --out.") from error
        say(f"{len(waiting)} of {len(experiments)} runs to do, on {hardware.describe()}.")
        for experiment in waiting:
            problem = source.problem(experiment)
            checkpoint = Checkpoint(grid.out, experiment, prints[experiment])
            with progress(str(experiment)) as advance:
                outcome = train_experiment(experiment, problem, hardware, advance, checkpoint)
            folder.add(experiment, outcome, prints[experiment])
            checkpoint.drop()
    say(f"Every run is in {grid.out / 'results.csv'}.")


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Weight decay leaves denormal numbers behind, on which a CPU is many times slower.

    This must precede any work on tensors: torch's threads take the mode only as they start.
    """
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def _fingerprint(experiment: Experiment, identity: object) -> str:
    """Tells a finished run from one of the same name on other images or with another recipe."""
    settings = experiment_settings(experiment).model_dump()
    return f"{zlib.crc32(json.dumps([settings, identity], sort_keys=True).encode()):08x}"


class _Pictures:
    def __init__(self, suite: Suite, grid: Grid) -> None:
        folder = grid.data_dir or cache_folder() / "benchmarks"
        self._images = load_images(suite.dataset, folder, download=grid.data_dir is None)
        self._checksums = [
            zlib.crc32(a.data) for one in self._images for a in (one.pixels, one.classes)
        ]

    def identity(self, experiment: Experiment) -> object:
        return self._checksums

    def problem(self, experiment: Experiment) -> Problem:
        return picture_problem(
            experiment, *self._images, augment=METHODS[experiment.method].augment
        )


class _Slices:
    def __init__(self, experiments: Sequence[Experiment], grid: Grid, hardware: Hardware) -> None:
        if grid.data_dir is None:
            raise UserError(
                "The alzheimer suite has no download. Give --data-dir the folder that holds "
                "train/STAGE/ and test/STAGE/."
            )
        if any(c.variant.backbone or c.variant.labelled for c in experiments):
            raise UserError(
                "The alzheimer suite has one backbone and one set of labels. "
                "To vary them, use adpu train."
            )
        self._folder, self._weights, self._hardware = grid.data_dir, grid.weights, hardware
        self._latest: PreparedSlices | None = None
        self._cohorts: dict[str, Cohort] = {}

    def identity(self, experiment: Experiment) -> object:
        prepared = self._prepared(experiment)
        steps = prepared.settings.model_dump(include={"preprocess", "augmentation", "network"})
        return [steps, [one.stack.fingerprint for one in prepared.cohort.samples]]

    def problem(self, experiment: Experiment) -> Problem:
        return self._prepared(experiment).problem(experiment)

    def _prepared(self, experiment: Experiment) -> PreparedSlices:
        weights = {"weights": self._weights and str(self._weights)}
        settings = mri_settings(experiment.method).changed({"network": weights})
        if self._latest is None or self._latest.settings != settings:
            self._latest = PreparedSlices(self._folder, settings, self._hardware, self._cohorts)
        return self._latest
