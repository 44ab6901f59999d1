"""A suite's small pictures as a positive-unlabelled problem, with the paper's networks."""

import itertools
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from adpu.cache_folder import cache_folder
from adpu.errors import UserError
from adpu.learn.bags import Bags, TrainingSet
from adpu.validation.benchmarks.datasets import Images, load_images
from adpu.validation.benchmarks.experiments import METHODS, Experiment

_ONE_HELD_OUT_IN = 6
_WARPS = 1024  # drawn once; an item's key picks one
# The largest of each distortion. A warp's strength is uniform between none and this.
_SHIFT_PIXELS = 2.0
_STRETCH = 0.15
_BEND_PIXELS = 1.5
_BEND_POINTS = 5
# Output channels, kernel size and stride.
_CONVOLUTIONS = (
    *((96, 3, 1), (96, 3, 1), (96, 3, 2), (192, 3, 1), (192, 3, 1), (192, 3, 2), (192, 3, 1)),
    *((192, 1, 1), (10, 1, 1)),
)


@dataclass(frozen=True)
class Problem:
    """A positive-unlabelled training set, with the truth kept to one side."""

    data: TrainingSet
    network: Callable[[], nn.Module]
    features: Callable[[], np.ndarray]  # a row per training image, for the prior estimators
    truth: np.ndarray  # of the training images: only for the methods that are said to get it
    test: Bags
    test_truth: np.ndarray


class PictureSuite:
    """A dataset's images, read once for all experiments. With no folder, they are downloaded."""

    def __init__(self, dataset: str, folder: Path | None) -> None:
        self._images = load_images(dataset, folder or cache_folder() / "benchmarks", not folder)
        self._checksums = [zlib.crc32(a.data) for s in self._images for a in (s.pixels, s.classes)]

    def identity(self, experiment: Experiment) -> object:
        return self._checksums

    def problem(self, experiment: Experiment) -> Problem:
        return picture_problem(experiment, *self._images)


def picture_problem(experiment: Experiment, train: Images, test: Images) -> Problem:
    """Draw the images and labels by the seed alone, so that methods can be paired by seed."""
    suite, variant = experiment.suite, experiment.variant
    if suite.negative:
        classes = suite.positive + suite.negative
        train, test = (side.subset(np.isin(side.classes, classes)) for side in (train, test))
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

    augment, mirror = METHODS[experiment.method].augment, suite.dataset == "cifar-10"
    return Problem(
        data=TrainingSet(picture_bags(train.pixels, augment, mirror), labelled),
        network=lambda: BACKBONES[variant.backbone or suite.backbone](train.pixels.shape[1:]),
        features=lambda: train.pixels.astype(np.float32),
        truth=truth,
        test=picture_bags(test.pixels, augment=False),
        test_truth=np.isin(test.classes, suite.positive),
    )


def at_most(limit: int | None, count: int, generator: np.random.Generator) -> np.ndarray:
    return np.sort(generator.permutation(count)[:limit])


def picture_bags(pixels: np.ndarray, augment: bool, mirror: bool = False) -> Bags:
    """A bag for each uint8 picture, served in [0, 1]. `mirror` suits photographs, not digits."""
    stored = torch.from_numpy(pixels)
    warps = _warps(pixels.shape[-1], mirror) if augment else None
    padding = "reflection" if mirror else "zeros"

    def fetch(items: np.ndarray, keys: np.ndarray | None) -> Tensor:
        pictures = stored.index_select(0, torch.from_numpy(items)).float().div_(255)
        if keys is None or warps is None:
            return pictures
        grids = warps.index_select(0, torch.from_numpy((keys % _WARPS).astype(np.int64)))
        return functional.grid_sample(pictures, grids, padding_mode=padding, align_corners=False)

    return Bags(fetch, np.arange(len(pixels)), np.ones(len(pixels), dtype=np.int64))


def _warps(side: int, mirror: bool) -> Tensor:
    """Small random warps, which keep a network from learning the labelled pictures by heart."""
    generator, pixel = torch.Generator().manual_seed(0), 2 / side
    strength = torch.rand(_WARPS, generator=generator)

    def draw(largest: float, *shape: int) -> Tensor:
        values = torch.rand(_WARPS, *shape, generator=generator) * 2 - 1
        return largest * values * strength.reshape(-1, *[1] * len(shape))

    linear, shift = torch.eye(2) + draw(_STRETCH, 2, 2), draw(_SHIFT_PIXELS * pixel, 2, 1)
    size = [_WARPS, 1, side, side]
    grids = functional.affine_grid(torch.cat([linear, shift], dim=2), size, align_corners=False)
    bends = draw(_BEND_PIXELS * pixel, 2, _BEND_POINTS, _BEND_POINTS)
    grids += functional.interpolate(bends, size=side, mode="bicubic").permute(0, 2, 3, 1)
    if mirror:
        grids[::2] = grids[::2].flip(2)
    return grids


def _mlp6(shape: tuple[int, ...]) -> nn.Module:
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs, outputs in itertools.pairwise([math.prod(shape), 300, 300, 300, 300]):
        layers += [nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(True)]
    return nn.Sequential(*layers, nn.Linear(300, 1))


def _cnn13(shape: tuple[int, ...]) -> nn.Module:
    channels, rows, columns = shape
    layers: list[nn.Module] = []
    for outputs, kernel, stride in _CONVOLUTIONS:
        convolution = nn.Conv2d(channels, outputs, kernel, stride, kernel // 2, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(True)]
        channels = outputs
    flat = channels * math.ceil(rows / 4) * math.ceil(columns / 4)
    dense = [nn.Linear(flat, 1000), nn.ReLU(True), nn.Linear(1000, 1000), nn.ReLU(True)]
    return nn.Sequential(*layers, nn.Flatten(), *dense, nn.Linear(1000, 1))


def _resnet18(shape: tuple[int, ...]) -> nn.Module:
    """An untrained ResNet-18, with a stem that doesn't shrink a 32-pixel picture to 8."""
    from torchvision.models import resnet18

    network = resnet18(num_classes=1)
    network.conv1 = nn.Conv2d(shape[0], 64, 3, padding=1, bias=False)
    network.maxpool = nn.Identity()
    return network


# Each takes one image's channels, rows and columns, and gives a network with one logit per image.
BACKBONES = {"mlp6": _mlp6, "cnn13": _cnn13, "resnet18": _resnet18}
