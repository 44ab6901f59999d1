"""What `adpu speed` times. Each yields a lap for its set-up, then one for each epoch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from adpu.learn.bags import TrainingSet
from adpu.learn.cross_fit import fold_trainer, person_features
from adpu.learn.data import training_bags
from adpu.learn.hardware import Hardware
from adpu.learn.networks import ImageClassifier
from adpu.learn.randomness import Randomness
from adpu.learn.scoring import bag_logits
from adpu.runs.models import pretrained_classifier, pretrained_weights
from adpu.settings import Settings
from adpu.validation.speed.clock import Timing, timed
from adpu.validation.speed.straightforward import Straightforward

BATCH = 32  # the paper's 128 would leave a short schedule only a few steps
_BARE_STEPS = 3


@dataclass(frozen=True)
class Task:
    stacks: Sequence[np.ndarray]
    labelled: np.ndarray
    folds: np.ndarray
    settings: Settings
    holdout: int = 1  # the fold that is held out

    @property
    def training(self) -> np.ndarray:
        return self.folds != self.holdout

    @property
    def training_slices(self) -> int:
        return sum(len(self.stacks[i]) for i in np.flatnonzero(self.training).tolist())


@dataclass(frozen=True)
class Lap:
    timing: Timing
    logits: np.ndarray | None = None  # of the held-out people; scoring them is not timed
    past_warmup: bool = False


def straightforward_laps(task: Task, hardware: Hardware) -> Iterator[Lap]:
    network, learner, device = task.settings.network, task.settings.learner, hardware.device
    model = Straightforward(network.backbone, pretrained_weights(network), learner, device)
    train, held_out = (
        [task.stacks[i] for i in np.flatnonzero(side).tolist()]
        for side in (task.training, ~task.training)
    )
    with timed(device) as timing:
        model.load(train, task.labelled[task.training].tolist())
    yield Lap(timing)
    for epoch in range(learner.epochs):
        with timed(device, (model.student, model.teacher)) as timing:
            model.train_epoch()
        yield Lap(timing, model.person_logits(held_out), epoch >= learner.warmup_epochs)


def adpu_laps(task: Task, hardware: Hardware) -> Iterator[Lap]:
    """The steps of `adpu train` for one fold."""
    settings, classifier, features = task.settings, _classifier(task, hardware), None
    with timed(hardware.device, (classifier.frozen, classifier.body)) as timing:
        bags = training_bags(
            task.stacks, classifier.frozen, settings.augmentation, hardware, settings.seed
        )
        people = TrainingSet(bags.subset(task.training), task.labelled[task.training])
        if settings.network.standardise_head:
            features = person_features(classifier, people.bags, hardware)
    yield Lap(timing)
    randomness = Randomness(settings.seed, task.holdout)
    trainer = fold_trainer(classifier, people, features, settings, randomness, hardware)
    teacher = trainer.teacher.network
    for epoch in range(settings.learner.epochs):
        with timed(hardware.device, (classifier.frozen, trainer.student, teacher)) as timing:
            trainer.train_epoch()
        logits = bag_logits(teacher, bags.subset(~task.training), hardware)
        yield Lap(timing, logits, epoch >= settings.learner.warmup_epochs)


def bare_laps(task: Task, hardware: Hardware) -> Iterator[Lap]:
    """A few steps on one resident batch, scaled to an epoch's slices."""
    network = _classifier(task, hardware).learned.train()
    images = hardware.send(torch.rand(BATCH, 1, *task.stacks[0].shape[1:]))
    network(images).sum().backward()  # the first call builds kernels
    yield Lap(Timing())
    for _ in range(task.settings.learner.epochs):
        with timed(hardware.device) as timing:
            for _ in range(_BARE_STEPS):
                network(images).sum().backward()
        seconds = timing.seconds * task.training_slices / (_BARE_STEPS * BATCH)
        yield Lap(Timing(seconds, seconds), past_warmup=True)


def _classifier(task: Task, hardware: Hardware) -> ImageClassifier:
    classifier = pretrained_classifier(task.settings)
    hardware.place(classifier)
    return classifier
