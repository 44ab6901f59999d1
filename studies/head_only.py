"""Hundreds of cross-fitted trials on two cores: release 0.1's recipe with the backbone frozen.

Each slice goes through ResNet-18 once, and only the head is trained, by adpu's own learner.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from monai.data import MetaTensor

from adpu.cohort.splits import SplitMember, assign_folds
from adpu.learn.bags import Bags, TrainingSet
from adpu.learn.data import fresh_bags
from adpu.learn.hardware import choose_hardware
from adpu.learn.networks import StandardisedHead, build_classifier
from adpu.learn.randomness import Randomness
from adpu.learn.scoring import bag_logits, item_outputs
from adpu.learn.trainer import Trainer
from adpu.preprocess.pipeline import as_stack, build_pipeline
from adpu.runs.models import pretrained_weights
from adpu.score.scale import ScoreScale
from adpu.settings import read_settings
from adpu.synthetic.brain import make_brain
from adpu.synthetic.people import draw_people

SETTINGS = read_settings({"format_version": 1})  # axial slices, with no allowance for age
CPU = choose_hardware("cpu", "fp32")
POOL = draw_people(360, prevalence=160 / 360, seed=2024)


def features_of(stacks, keep_position=False):
    """(people, slices, features)."""
    weights = pretrained_weights(SETTINGS.network)
    network = build_classifier(SETTINGS.network, stacks[0].shape[1:], weights, keep_position)
    CPU.place(network)
    bags = fresh_bags(stacks, network.frozen, SETTINGS.augmentation, CPU)
    features = item_outputs(network.body, bags.fetch, bags.spread()[0], CPU)
    return features.reshape(len(stacks), -1, features.shape[1])


def kept(path: Path, compute):
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        np.save(path, compute())
    return np.load(path)


def synthetic_pool(scratch: Path, effect: float):
    """Features and planted severity of 200 healthy and 160 diseased synthetic people."""

    def group(name, people):
        volumes = (make_brain(person, effect) for person in people)
        steps = build_pipeline(SETTINGS.scans, SETTINGS.preprocess)
        images = (MetaTensor(one.voxels[None], one.affine, {"is_volume": True}) for one in volumes)
        stacks = (
            as_stack(steps({"image": one, "view": "axial"}, start=1)).slices for one in images
        )
        return kept(scratch / f"{name}.npy", lambda: features_of(list(stacks)))

    healthy = [person for person in POOL if not person.diseased]
    diseased = [person for person in POOL if person.diseased]
    features = np.concatenate([group("healthy", healthy), group(f"effect-{effect:g}", diseased)])
    return features, np.array([person.severity for person in healthy + diseased])


def cross_fit(features, diagnosed, seed, **changes):
    """Held-out standardised scores, and each fold's prior used in training."""
    people, slices, width = features.shape
    bags = Bags.singletons(torch.from_numpy(features.reshape(-1, width)))
    bags = replace(bags, starts=np.arange(people) * slices, sizes=np.full(people, slices))
    members = [SplitMember(str(number), bool(flag)) for number, flag in enumerate(diagnosed)]
    folds = assign_folds(members, "participant", SETTINGS.folds, seed)
    learner = SETTINGS.changed({"learner": changes}).learner
    standard, priors = np.empty(people), []
    for fold in range(1, SETTINGS.folds + 1):
        training = folds != fold
        head = StandardisedHead(width, SETTINGS.network.head_gain * (512 / width) ** 0.5)
        head.standardise_on(torch.from_numpy(features[training].mean(axis=1)))
        data = TrainingSet(bags.subset(training), diagnosed[training])
        trainer = Trainer(head, data, learner, Randomness(seed, fold), CPU)
        trainer.fit()
        logits = bag_logits(trainer.teacher.network, bags, CPU)
        scale = ScoreScale.from_undiagnosed(logits[training & ~diagnosed])
        standard[~training] = scale.standardise(logits[~training])
        priors.append(trainer.prior)
    return standard, np.array(priors)
