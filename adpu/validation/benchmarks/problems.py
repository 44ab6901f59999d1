"""A suite's images as a positive-unlabelled problem, with the truth kept to one side."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import nn

from adpu.errors import UserError
from adpu.learn.bags import Bags, TrainingSet
from adpu.validation.benchmarks.augmentation import picture_bags
from adpu.validation.benchmarks.backbones import build_backbone
from adpu.validation.benchmarks.datasets import Images
from adpu.validation.benchmarks.experiments import Experiment
from adpu.validation.benchmarks.suites import Suite

_ONE_HELD_OUT_IN = 6


@dataclass(frozen=True)
class Problem:
    data: TrainingSet
    network: Callable[[], nn.Module]
    features: Callable[[], np.ndarray]  # a row per training image, for the prior estimators
    truth: np.ndarray  # of the training images: only for the methods that are said to get it
    test: Bags
    test_truth: np.ndarray


def picture_problem(experiment: Experiment, train: Images, test: Images, augment: bool) -> Problem:
    """Every method gets the same images and labels for the same seed, so seeds can be paired."""
    suite, variant = experiment.suite, experiment.variant
    train, test = _in_suite(train, suite), _in_suite(test, suite)
    if variant.validation:
        held = np.arange(len(train.classes)) % _ONE_HELD_OUT_IN == 0
        train, test = train.subset(~held), train.subset(held)
    generator = np.random.default_rng(experiment.seed)
    if variant.subset:
        train = train.subset(at_most(variant.subset, len(train.classes), generator))
        test = test.subset(at_most(variant.subset, len(test.classes), generator))
    truth = np.isin(train.classes, suite.positive)
    # However few the images, at least half of the positives stay hidden.
    count = min(variant.labelled or suite.labelled, int(truth.sum()) // 2)
    if count == 0 or truth.all():
        raise UserError(f"There are too few images for {suite.name}. Check --data-dir.")
    labelled = np.zeros_like(truth)
    labelled[generator.permutation(np.flatnonzero(truth))[:count]] = True

    bags = picture_bags(train.pixels, augment, mirror=suite.dataset == "cifar-10")
    return Problem(
        data=TrainingSet(bags, labelled),
        network=lambda: build_backbone(variant.backbone or suite.backbone, train.pixels.shape[1:]),
        features=lambda: train.pixels.astype(np.float32),
        truth=truth,
        test=picture_bags(test.pixels, augment=False),
        test_truth=np.isin(test.classes, suite.positive),
    )


def at_most(limit: int | None, count: int, generator: np.random.Generator) -> np.ndarray:
    return np.sort(generator.permutation(count)[:limit])


def _in_suite(images: Images, suite: Suite) -> Images:
    if suite.negative is None:
        return images
    return images.subset(np.isin(images.classes, suite.positive + suite.negative))
