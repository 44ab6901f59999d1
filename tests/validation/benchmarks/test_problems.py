from dataclasses import replace

import numpy as np
import pytest
import torch

from adpu.learn.hardware import choose_hardware
from adpu.validation.benchmarks.datasets import Images
from adpu.validation.benchmarks.experiments import SUITES, Experiment, Variant
from adpu.validation.benchmarks.problems import BACKBONES, picture_bags, picture_problem
from adpu.validation.benchmarks.training import train_experiment
from tests.validation.benchmarks.pictures import striped


def problem(suite, method="framework", seed=0, **variant):
    pixels, classes = striped(350)
    images = Images(pixels[:, None], classes)
    experiment = Experiment(SUITES[suite], method, seed, Variant(**variant))
    sides = images.subset(np.arange(300)), images.subset(np.arange(300, 350))
    return experiment, picture_problem(experiment, *sides)


def pictures(bags):
    return {picture.numpy().tobytes() for picture in bags.fetch(bags.starts, None)}


@pytest.mark.parametrize(
    ("suite", "images", "prior"),
    [("mnist", 300, 0.5), ("fashion", 300, 0.4), ("fashion-2", 300, 0.3), ("cifar-2", 60, 0.5)],
)
def test_only_positives_are_labelled(suite, images, prior):
    _, made = problem(suite, labelled=12)
    assert (len(made.truth), made.truth.mean()) == (images, prior)
    assert made.data.labelled.sum() == made.truth[made.data.labelled].sum() == 12


def test_labels_follow_the_seed_and_not_the_method():
    ours, rival, other = (
        problem("fashion", method, seed)[1].data.labelled
        for method, seed in (("framework", 0), ("nnpu", 0), ("framework", 1))
    )
    assert np.array_equal(ours, rival)
    assert not np.array_equal(ours, other)


def test_validation_images_are_training_images_that_are_not_trained_on():
    (_, usual), (_, tuning) = problem("fashion"), problem("fashion", validation=True)
    assert pictures(tuning.test).isdisjoint(pictures(tuning.data.bags))
    assert pictures(tuning.test) | pictures(tuning.data.bags) == pictures(usual.data.bags)


@pytest.mark.parametrize("method", ["framework", "paper", "supervised", "nnpu-bbe"])
def test_neither_hidden_nor_test_labels_steer_training(method):
    experiment, made = problem("fashion", method, epochs=3)
    lied_to = replace(made, truth=~made.truth, test_truth=~made.test_truth)
    first, second = (
        train_experiment(experiment, one, choose_hardware("cpu"))[1] for one in (made, lied_to)
    )
    np.testing.assert_equal([e["prior"] for e in first], [e["prior"] for e in second])
    assert first[-1]["accuracy"] == pytest.approx(1 - second[-1]["accuracy"])


@pytest.mark.parametrize("mirror", [False, True])
def test_warps_follow_the_key_and_move_a_dot_a_few_pixels_or_mirror_it(mirror):
    pixels = np.zeros((1, 1, 28, 28), np.uint8)
    pixels[..., 12:15, 7:10] = 255
    fetch, items = picture_bags(pixels, True, mirror).fetch, np.zeros(200, np.int64)
    warped = fetch(items, np.arange(200, dtype=np.uint64))
    assert torch.equal(warped[7], fetch(items[:1], np.uint64([7]))[0])
    assert torch.equal(fetch(items[:1], None), torch.from_numpy(pixels) / 255)
    columns = (warped.sum(dim=(1, 2)) * torch.arange(28)).sum(dim=1) / warped.sum(dim=(1, 2, 3))
    flipped = columns > 13.5
    assert flipped.sum() == (100 if mirror else 0)
    assert 0.5 < (torch.where(flipped, 27 - columns, columns) - 8).std() < 2


def test_the_networks_have_the_published_sizes():
    def sizes(name, shape, kind):
        layers = [m for m in BACKBONES[name](shape).modules() if isinstance(m, kind)]
        return [tuple(layer.weight.shape[:2]) for layer in layers]

    assert sizes("mlp6", (1, 28, 28), torch.nn.Linear) == [(300, 784), *[(300, 300)] * 3, (1, 300)]
    assert sizes("cnn13", (3, 32, 32), torch.nn.Linear) == [(1000, 640), (1000, 1000), (1, 1000)]
    assert [out for out, _ in sizes("cnn13", (3, 32, 32), torch.nn.Conv2d)] == (
        [96] * 3 + [192] * 5 + [10]
    )
