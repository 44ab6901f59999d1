"""The yardstick must do the same work as adpu, or the timings compare nothing."""

import numpy as np
import pytest
import timm
import torch

from adpu.learn.bags import TrainingSet, bag_logits
from adpu.learn.hardware import choose_hardware
from adpu.learn.priors.scores import fit_mixture
from adpu.learn.risks import Weights, pu_risk, risk_sums
from adpu.learn.sampler import Randomness
from adpu.learn.settings import LearnerSettings
from adpu.learn.trainer import Trainer
from adpu.validation import baseline
from adpu.validation.baseline import nnpu_loss, person_logits, train_baseline
from tests.cohorts import BACKBONE
from tests.learn.bags import singletons


@pytest.mark.parametrize("prior", [0.1, 0.5, 0.95])
def test_its_loss_is_adpus(prior):
    logits = torch.randn(20, generator=torch.Generator().manual_seed(0))
    labelled = (logits > 0.8).float()
    weights = Weights(labelled / labelled.sum(), torch.full((20,), 1 / 20), torch.zeros(20))
    settings = LearnerSettings()
    ours = pu_risk(risk_sums(logits, logits, weights, settings), prior, 0.2, settings)
    assert float(nnpu_loss(logits, labelled, prior)) == pytest.approx(float(ours), abs=1e-6)


def test_its_prior_is_the_share_of_the_upper_group():
    scores = np.random.default_rng(0).normal(np.repeat([0.2, 0.8], [70, 30]), 0.05)
    assert baseline.mixture_prior(scores) == pytest.approx(0.3, abs=0.01)


def network():
    torch.manual_seed(0)
    student = timm.create_model(BACKBONE, num_classes=1)
    for weight in student.get_classifier().parameters():
        torch.nn.init.zeros_(weight)
    return student


def test_it_learns_a_planted_effect():
    diseased = np.arange(60) % 2 == 0
    people = np.random.default_rng(0).random((60, 2, 32, 32))
    people[diseased, :, 8:24, 8:24] = 0
    settings = LearnerSettings(epochs=8, warmup_epochs=5, learning_rate=3e-3, weight_decay=0)
    teacher = train_baseline(network(), people[:40], np.arange(40) % 4 == 0, settings)
    logits = person_logits(teacher, people[40:])
    assert logits[diseased[40:]].min() > logits[~diseased[40:]].max()


def test_on_the_same_batches_it_ends_with_adpus_teacher(monkeypatch):
    """One batch holds everyone, and EM starts alike, so only the two loops differ."""
    monkeypatch.setattr(baseline, "mixture_prior", lambda scores: fit_mixture(scores).upper_weight)
    diseased, labelled = np.arange(24) % 3 == 0, np.arange(24) % 6 == 0
    pictures = np.random.default_rng(0).random((24, 1, 32, 32), dtype=np.float32)
    pictures[diseased, :, 8:24, 8:24] = 0
    settings = LearnerSettings(
        epochs=9,
        warmup_epochs=3,
        learning_rate=3e-3,
        confidence=0.55,
        consistency_weight=0.3,
        sharpening_target="soft",
        below_zero="clamp",
        prior_free_warmup=False,
        weight_decay=5e-3,
        prior_estimator="mixture",
        freeze_batch_norm=False,
        labelled_per_batch=4,
        unlabelled_per_batch=20,
    )
    hardware = choose_hardware("cpu", "fp32")
    plain = train_baseline(network(), pictures, labelled, settings)
    mean, sd = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    bags = singletons((torch.from_numpy(pictures) - mean) / sd)
    trainer = Trainer(network(), TrainingSet(bags, labelled), settings, Randomness(0), hardware)
    for _ in range(settings.epochs):
        last = trainer.train_epoch()
    ours = bag_logits(trainer.teacher.network, bags, hardware)
    assert min(last.consistency, last.sharpening) > 1e-3  # every term takes part
    assert ours == pytest.approx(person_logits(plain, pictures), abs=0.003 * np.ptp(ours))
