"""Does each device train as the CPU does? The images are synthetic, so the result can be shared."""

import time
from dataclasses import dataclass

import numpy as np
import torch

from adpu.learn.bags import TrainingSet
from adpu.learn.cross_fit import fold_trainer, person_features
from adpu.learn.data import training_bags
from adpu.learn.hardware import running_on
from adpu.learn.randomness import Randomness
from adpu.learn.scoring import bag_logits
from adpu.runs.models import pretrained_classifier
from adpu.settings import Settings

_PEOPLE, _SLICES = 32, 2
_LEAST_AGREEMENT = 0.98


@dataclass(frozen=True)
class Trial:
    hardware: str
    logits: np.ndarray
    seconds: float


def train_on(device: str, precision: str, settings: Settings) -> Trial:
    """Discs with a dark centre, which is larger in every second person."""
    short = {"epochs": 3, "warmup_epochs": 1, "prior_estimator": "fixed"}
    settings = settings.changed({"device": device, "precision": precision, "learner": short})
    size, generator = (
        (settings.preprocess.height, settings.preprocess.width),
        np.random.default_rng(0),
    )
    radius = np.hypot(*np.mgrid[-1 : 1 : size[0] * 1j, -1 : 1 : size[1] * 1j])
    stacks = [
        ((radius < 0.9) & (radius > hole))
        * generator.normal(1, 0.05, (_SLICES, *size)).astype("f4")
        for hole in generator.normal(0.2 + 0.15 * (np.arange(_PEOPLE) % 2), 0.03)
    ]
    classifier = pretrained_classifier(settings, download=False)
    with running_on(settings) as hardware, torch.random.fork_rng([]):
        began = time.perf_counter()
        hardware.place(classifier)
        bags = training_bags(stacks, classifier.frozen, settings.augmentation, hardware, 0)
        people = TrainingSet(bags, np.arange(_PEOPLE) % 4 == 1, np.zeros(_PEOPLE, bool))
        features = person_features(classifier, bags, hardware)
        trainer = fold_trainer(classifier, people, features, settings, Randomness(0), hardware)
        trainer.fit()
        logits = bag_logits(trainer.teacher.network, bags, hardware)
        return Trial(hardware.describe(), logits, time.perf_counter() - began)


def against_cpu(device: str, precision: str, settings: Settings, cpu: Trial) -> tuple[bool, str]:
    """Whether it agrees with the CPU and with itself, and the figures."""
    first, again = (train_on(device, precision, settings) for _ in range(2))
    agreement = float(np.corrcoef(first.logits, cpu.logits)[0, 1])
    repeats = np.array_equal(first.logits, again.logits)
    return agreement >= _LEAST_AGREEMENT and repeats, (
        f"{first.hardware}; correlation with the CPU's scores {agreement:.4f}; "
        f"{'the same' if repeats else 'different'} when repeated; "
        f"{again.seconds:.1f} s against the CPU's {cpu.seconds:.1f} s"
    )
