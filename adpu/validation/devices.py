"""Checks that a device segments and trains as the CPU does, on images of no patient."""

import time
from dataclasses import dataclass

import numpy as np
import torch

from adpu.anatomy.measures import measure
from adpu.anatomy.networks import Networks
from adpu.anatomy.segmentation import segment_head
from adpu.anatomy.template import load_template
from adpu.errors import UserError
from adpu.learn.bags import TrainingSet, bag_logits
from adpu.learn.cross_fit import fold_trainer, person_features
from adpu.learn.data import training_bags
from adpu.learn.hardware import choose_hardware, running_on
from adpu.learn.sampler import Randomness
from adpu.runs.models import pretrained_classifier
from adpu.scans.scan import Volume
from adpu.settings import Settings

_PEOPLE, _SLICES = 32, 2
_LEAST_AGREEMENT = 0.98
LARGEST_MEASURE_ERROR = 0.001
_USE_THE_CPU = "Use --device cpu, and send us these lines."


@dataclass(frozen=True)
class Trial:
    hardware: str
    logits: np.ndarray
    seconds: float


def train_on(device: str, precision: str, settings: Settings) -> Trial:
    """Train on discs with a dark centre, which is larger in every second person."""
    short = {"epochs": 3, "warmup_epochs": 1, "prior_estimator": "fixed"}
    settings = settings.changed({"device": device, "precision": precision, "learner": short})
    size = settings.preprocess.height, settings.preprocess.width
    generator = np.random.default_rng(0)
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


def training_against_cpu(device: str, precision: str, settings: Settings, cpu: Trial) -> str:
    """Train twice and give the figures. Raises UserError unless both agree with the CPU's."""
    first, again = (train_on(device, precision, settings) for _ in range(2))
    agreement = float(np.corrcoef(first.logits, cpu.logits)[0, 1])
    repeats = np.array_equal(first.logits, again.logits)
    figures = (
        f"{first.hardware}; correlation with the CPU's scores {agreement:.4f}; "
        f"{'the same' if repeats else 'different'} when repeated; "
        f"{again.seconds:.1f} s against the CPU's {cpu.seconds:.1f} s"
    )
    if not (agreement >= _LEAST_AGREEMENT and repeats):
        raise UserError(f"{figures}. {_USE_THE_CPU}")
    return figures


def segmenter_against_cpu(device: str) -> str:
    """Measure the MNI152 template. Raises UserError unless it comes out right, as on the CPU."""
    template, place = load_template(), str(choose_hardware(device).device)
    scan = Volume(template.t1, template.affine)
    found = {one: measure(segment_head(scan, Networks(one))) for one in {"cpu", place}}
    if not 0.7 < found["cpu"]["medial_temporal"] < 1.3:
        raise UserError("It measures the template wrongly. Install adpu again.")
    worst = np.max([abs(found[place][name] / value - 1) for name, value in found["cpu"].items()])
    if not worst <= LARGEST_MEASURE_ERROR:
        raise UserError(f"Its measures differ from the CPU's by up to {worst:.2%}. {_USE_THE_CPU}")
    return f"the MNI152 template's hippocampi measure {found[place]['hippocampus_ml']:.2f} ml"
