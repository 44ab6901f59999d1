"""`adpu benchmark` and `adpu study`: fill a grid of runs, then tabulate it."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from adpu.console import progress, say, warn
from adpu.errors import UserError
from adpu.learn.hardware import Hardware, running_on
from adpu.preprocess.cache import cache_folder
from adpu.runs.files import write_bytes, write_csv, write_text
from adpu.settings import Settings
from adpu.validation.benchmarks.datasets import load_images
from adpu.validation.benchmarks.experiments import Experiment, Variant
from adpu.validation.benchmarks.methods import METHODS, check_method
from adpu.validation.benchmarks.plots import study_png
from adpu.validation.benchmarks.problems import Problem, picture_problem
from adpu.validation.benchmarks.recipes import experiment_settings, make_experiment, mri_settings
from adpu.validation.benchmarks.results import ResultFolder
from adpu.validation.benchmarks.slice_suite import PreparedSlices
from adpu.validation.benchmarks.studies import Arm, find_study
from adpu.validation.benchmarks.suites import Suite, find_suite
from adpu.validation.benchmarks.tables import (
    Arms,
    paired_tests,
    summarise,
    summary_markdown,
    tests_markdown,
)
from adpu.validation.benchmarks.training import train_experiment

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


def run_benchmark(suite_name: str, methods: Sequence[str], grid: Grid) -> str:
    """Returns the table, in Markdown."""
    suite, folder = find_suite(suite_name), ResultFolder(grid.out)
    chosen = dict.fromkeys(Arm(check_method(name)) for name in methods or ["framework"])
    arms = _fill(suite, list(chosen), grid.seeds or [0], grid)
    return summary_markdown(summarise(arms, folder.results()))


def run_study(name: str, suite_name: str | None, grid: Grid) -> str:
    """Writes NAME-SUITE.csv, .md and .png, and returns the table."""
    study, folder = find_study(name), ResultFolder(grid.out)
    suite = find_suite(suite_name or study.suite)
    arms = _fill(suite, study.arms, grid.seeds or study.seeds, grid)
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


def _fill(suite: Suite, chosen: Sequence[Arm], seeds: Sequence[int], grid: Grid) -> Arms:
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
    with running_on(Settings(device=grid.device)) as hardware:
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
            with progress(str(experiment)) as advance:
                outcome = train_experiment(experiment, problem, hardware, advance)
            folder.add(experiment, outcome, prints[experiment], hardware.describe())
    say(f"Every run is in {grid.out / 'results.csv'}.")


def _fingerprint(experiment: Experiment, identity: object) -> str:
    """Tells a finished run from one of the same name on other images or with another recipe."""
    settings = experiment_settings(experiment).model_dump(exclude_unset=True)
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

    def identity(self, experiment: Experiment) -> object:
        prepared = self._prepared(experiment)
        steps = prepared.settings.model_dump(include={"preprocess", "augmentation", "network"})
        return [steps, [stack.fingerprint for stack in prepared.cohort.stacks]]

    def problem(self, experiment: Experiment) -> Problem:
        return self._prepared(experiment).problem(experiment)

    def _prepared(self, experiment: Experiment) -> PreparedSlices:
        weights = {"weights": self._weights and str(self._weights)}
        settings = mri_settings(experiment.method).changed({"network": weights})
        if self._latest is None or self._latest.settings != settings:
            self._latest = PreparedSlices(self._folder, settings, self._hardware)
        return self._latest
