"""The logistic loss, the teacher's sharpening and the warm-up."""

import math

import numpy as np
import pytest
import torch

from adpu.learn.bags import Bags, TrainingSet
from adpu.learn.hardware import Hardware
from adpu.learn.risks import Weights, pu_risk, risk_sums
from adpu.learn.sampler import Randomness
from adpu.learn.settings import LearnerSettings
from adpu.learn.trainer import Trainer

FIRST_LABELLED = Weights(torch.tensor([1.0, 0, 0]), torch.full((3,), 1 / 3), torch.zeros(3))
SCORES = torch.tensor([0.8, 0.5, 0.1])


@pytest.mark.parametrize(
    ("risk", "prior", "expected"),
    [
        ("nnpu", 0.4, -0.4 * math.log(0.8) - math.log(0.2 * 0.5 * 0.9) / 3 + 0.4 * math.log(0.2)),
        ("nnpu", 0.9, -0.9 * math.log(0.8)),
        ("unlabelled_as_negative", 0.4, -math.log(0.8) / 2 - math.log(0.5 * 0.9) / 4),
    ],
)
def test_the_logistic_risks_by_hand(risk, prior, expected):
    settings = LearnerSettings(surrogate="logistic", risk=risk)
    sums = risk_sums(SCORES.logit(), SCORES.logit(), FIRST_LABELLED, settings)
    assert float(pu_risk(sums, prior, 1 / 3, settings)) == pytest.approx(expected, abs=1e-6)


def test_sharpening_towards_the_teacher_counts_only_where_the_teacher_is_sure():
    teacher = torch.tensor([0.01, 0.99, 0.6]).logit()
    settings = LearnerSettings(sharpening_target="teacher")
    term = risk_sums(SCORES.logit(), teacher, FIRST_LABELLED, settings).sharpening
    assert float(term) == pytest.approx(-math.log(0.2 * 0.5) / 3, abs=1e-6)


def trained(**changes):
    torch.manual_seed(0)
    points = torch.randn(1000, 2) + 3 * (torch.arange(1000) < 300)[:, None]

    def fetch(items, keys):
        return points[items] if keys is None else points[items] + 0.1

    data = TrainingSet(Bags(fetch, np.arange(1000), np.ones(1000, int)), np.arange(1000) < 120)
    settings = LearnerSettings(
        epochs=4, warmup_epochs=2, learning_rate=0.1, unlabelled_per_batch=100, **changes
    )
    cpu = Hardware(torch.device("cpu"))
    trainer = Trainer(torch.nn.Linear(2, 1), data, settings, Randomness(0), cpu)
    seen = []
    trainer.teacher.network.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    trainer.fit()
    return trainer, bool(torch.isin(torch.cat(seen), points).all())


def test_after_a_prior_free_warmup_the_start_leaves_no_trace():
    chosen = {"prior_free_warmup": True, "prior_estimator": "rank_mixture", "anchor_share": 0.5}
    (low, _), (high, _) = (trained(initial_prior=start, **chosen) for start in (0.1, 0.8))
    assert torch.equal(low.teacher.network.weight, high.teacher.network.weight)
    assert low.prior == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize(("target", "unaugmented"), [("teacher", True), ("soft", False)])
def test_what_the_teacher_is_shown(target, unaugmented):
    assert trained(sharpening_target=target, consistency_weight=0.3)[1] == unaugmented
