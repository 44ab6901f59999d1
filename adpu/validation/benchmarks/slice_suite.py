"""The alzheimer suite's slices as a problem, by way of the steps of `adpu train`."""

import copy
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import nn

from adpu.cohort.build import build_cohort
from adpu.cohort.participants import Cohort
from adpu.cohort.settings import CohortSettings, Sources
from adpu.console import progress
from adpu.errors import UserError
from adpu.learn.bags import Bags, TrainingSet, item_outputs
from adpu.learn.data import training_bags
from adpu.learn.hardware import Hardware
from adpu.runs.models import pretrained_classifier
from adpu.settings import Settings
from adpu.validation.benchmarks.experiments import Experiment, mri_settings
from adpu.validation.benchmarks.problems import Problem, at_most

_TRAINING_SHARE = 0.8  # of a stack, under --validation


class SliceSuite:
    """Prepares the slices for each method, sharing the work among those that read them alike."""

    def __init__(self, folder: Path, weights: Path | None, hardware: Hardware) -> None:
        self._folder, self._weights, self._hardware = folder, weights, hardware
        self._cohorts: dict[str, Cohort] = {}
        self._latest: PreparedSlices | None = None

    def identity(self, experiment: Experiment) -> object:
        prepared = self._prepared(experiment)
        steps = prepared.settings.model_dump(include={"preprocess", "augmentation", "network"})
        return [steps, [one.stack.fingerprint for one in prepared.cohort.samples]]

    def problem(self, experiment: Experiment) -> Problem:
        return self._prepared(experiment).problem(experiment)

    def _prepared(self, experiment: Experiment) -> "PreparedSlices":
        weights = {"weights": self._weights and str(self._weights)}
        settings = mri_settings(experiment.method).changed({"network": weights})
        if self._latest is None or self._latest.settings != settings:
            self._latest = PreparedSlices(self._folder, settings, self._hardware, self._cohorts)
        return self._latest


class PreparedSlices:
    """The slices after the frozen layers, which run once for all seeds."""

    def __init__(
        self, folder: Path, settings: Settings, hardware: Hardware, cohorts: dict[str, Cohort]
    ) -> None:
        """`cohorts` keeps what was read from `folder`, for other methods that read it alike."""
        self.settings, self._hardware = settings, hardware
        self._classifier = pretrained_classifier(settings)
        reading = settings.model_dump_json(include=set(CohortSettings.model_fields))
        if reading not in cohorts:
            cohorts[reading] = build_cohort(Sources(folder), settings.changed({"split": "given"}))
        self.cohort = cohorts[reading]
        people = self.cohort.participants
        if {one.side for one in people} != {"train", "test"} or not all(p.stage for p in people):
            raise UserError(f"{folder} must hold train/STAGE/ and test/STAGE/. Check --data-dir.")

    @cached_property
    def _slices(self) -> tuple[Bags, np.ndarray]:
        """A bag for each slice, and the person it is of."""
        frozen, changes = self._hardware.place(self._classifier.frozen), self.settings.augmentation
        stacks = [sample.stack.slices for sample in self.cohort.samples]
        with progress("Running the frozen layers") as advance:
            bags = training_bags(stacks, frozen, changes, self._hardware, 0, advance)
        return bags.one_per_item()

    @cached_property
    def _features(self) -> np.ndarray:
        bags, body = self._slices[0], self._hardware.place(self._classifier.body)
        return item_outputs(body, bags.fetch, bags.starts, self._hardware)

    def problem(self, experiment: Experiment) -> Problem:
        (bags, owner), people = self._slices, self.cohort.participants
        truth = np.array([bool(one.stage and not one.stage.healthy) for one in people])[owner]
        labelled = self.cohort.diagnosed[owner]
        trains = np.array([one.side == "train" for one in people])[owner]
        tests = ~trains
        if experiment.variant.validation:
            # The given split cuts by height, so this does too.
            place = np.arange(len(owner)) - np.searchsorted(owner, owner)
            tests = trains & (place >= np.floor(_TRAINING_SHARE * np.bincount(owner))[owner])
            trains = trains & ~tests
            if not trains.any():
                raise UserError("--validation needs each person's slices, not loose pictures.")
        generator = np.random.default_rng(experiment.seed)
        train, test = (
            side[at_most(experiment.variant.subset, len(side), generator)]
            for side in (np.flatnonzero(trains), np.flatnonzero(tests))
        )

        def network() -> nn.Module:
            classifier = copy.deepcopy(self._classifier)
            if self.settings.network.standardise_head:
                classifier.head.standardise_on(torch.from_numpy(self._features[train]))
            return classifier.learned

        return Problem(
            data=TrainingSet(bags.subset(train), labelled[train]),
            network=network,
            features=lambda: self._features[train],
            truth=truth[train],
            test=bags.subset(test),
            test_truth=truth[test],
        )
