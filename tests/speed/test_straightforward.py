"""The yardstick must do the same work as adpu, or the timings compare nothing."""

import numpy as np
import pytest
import timm
import torch

from adpu.learn.networks import NetworkSettings, build_classifier
from adpu.learn.risks import Weights, pu_risk, risk_sums
from adpu.learn.settings import LearnerSettings
from adpu.speed.straightforward import Straightforward, nnpu_loss
from tests.cohorts import BACKBONE


@pytest.mark.parametrize("prior", [0.1, 0.5, 0.95])
def test_its_loss_is_adpus(prior):
    logits = torch.randn(20, generator=torch.Generator().manual_seed(0))
    labelled = (logits > 0.8).float()
    weights = Weights(labelled / labelled.sum(), torch.full((20,), 1 / 20), torch.zeros(20))
    settings = LearnerSettings()
    ours = pu_risk(risk_sums(logits, logits, weights, settings), prior, 0.2, settings)
    assert float(nnpu_loss(logits, labelled, prior)) == pytest.approx(float(ours), abs=1e-6)


def test_it_learns_a_planted_effect_with_as_large_a_network():
    torch.manual_seed(0)
    pretrained = timm.create_model(BACKBONE).state_dict()
    diseased = np.arange(60) % 2 == 0
    people = np.random.default_rng(0).random((60, 2, 32, 32))
    people[diseased, :, 8:24, 8:24] = 0
    settings = LearnerSettings(epochs=8, warmup_epochs=5, learning_rate=3e-3, weight_decay=0)
    model = Straightforward(BACKBONE, pretrained, settings, torch.device("cpu"))
    model.load(people[:40], np.arange(40) % 4 == 0)
    for _ in range(settings.epochs):
        model.train_epoch()
    logits = model.person_logits(people[40:])
    assert logits[diseased[40:]].min() > logits[~diseased[40:]].max()

    ours = build_classifier(NetworkSettings(backbone=BACKBONE, trained_blocks=99), (32, 32), None)
    assert len(list(ours.learned.parameters())) == len(list(model.student.parameters()))
