import copy

import numpy as np
import pytest
import torch

from adpu.learn.bags import TrainingSet
from adpu.learn.hardware import choose_hardware
from adpu.learn.sampler import Randomness
from adpu.validation.benchmarks.experiments import SUITES, Experiment, Variant, experiment_settings
from adpu.validation.benchmarks.self_pu import (
    SelfPU,
    entropy,
    entropy_shares,
    helpfulness,
    most_confident,
)
from tests.learn.bags import singletons


def test_entropy_agrees_with_torch():
    logits = torch.linspace(-8, 8, 9)
    expected = torch.distributions.Bernoulli(logits=logits).entropy()
    assert torch.allclose(entropy(logits), expected, atol=1e-6)


def test_the_trusted_are_both_extremes():
    logits = np.array([0.0, 5, -3, 1, -9])
    assert set(most_confident(logits, 1)) == {1, 4}
    assert len(most_confident(logits, 0)) == 0


def test_helpfulness_agrees_with_really_taking_each_step():
    torch.manual_seed(0)
    network, rows, held = torch.nn.Linear(3, 1).double(), *torch.randn(2, 4, 3).double()
    before = entropy(network(held)).mean()
    found = helpfulness(network, network(rows).sigmoid().reshape(-1), before)
    for row, value in zip(rows, found, strict=True):
        stepped = copy.deepcopy(network)
        stepped(row).sigmoid().backward()
        torch.optim.SGD(stepped.parameters(), lr=1e-6).step()
        fall = (before - entropy(stepped(held)).mean()).item() / 1e-6
        assert value.item() == pytest.approx(fall, rel=1e-3)


def test_entropy_gets_at_most_a_sixteenth_of_a_batch():
    benefit = torch.tensor([[1.0, 3, -1, -1] + [1] * 28, [1.0, 1, 2, -1] + [1] * 28])
    shares = entropy_shares(benefit, eligible=torch.arange(32) > 0)
    assert shares.tolist() == [0, 0.25, 1, 0, 0.5] + [0] * 27


def test_both_teachers_find_the_hidden_positives():
    torch.manual_seed(0)
    positive = torch.arange(1000) < 400
    points = torch.randn(1000, 2) + 4 * positive[:, None] - 2
    changes = {"epochs": 5, "learning_rate": 0.1, "initial_prior": 0.4, "surrogate": "sigmoid"}
    pair = SelfPU(
        lambda: torch.nn.Linear(2, 1),
        TrainingSet(singletons(points), np.arange(1000) < 60),
        experiment_settings(Experiment(SUITES["mnist"], "self-pu", 0, Variant())).model_copy(
            update=changes | {"unlabelled_per_batch": 64}
        ),
        Randomness(0),
        choose_hardware("cpu", "fp32"),
    )
    for _ in range(5):
        pair.train_epoch()
    for teacher in pair.teachers:
        assert ((teacher.network(points)[:, 0] > 0) == positive).float().mean() > 0.97
