"""Training one experiment, and scoring it on the test images after every epoch."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from sklearn.metrics import f1_score
from torch import nn

from adpu.learn.bags import TrainingSet
from adpu.learn.hardware import Hardware
from adpu.learn.priors.bbe import best_bin_share
from adpu.learn.priors.features import prior_from_features
from adpu.learn.randomness import Purpose, Randomness
from adpu.learn.scoring import bag_logits
from adpu.learn.settings import LearnerSettings
from adpu.learn.trainer import Trainer
from adpu.validation.benchmarks.experiments import Experiment
from adpu.validation.benchmarks.methods import METHODS
from adpu.validation.benchmarks.problems import Problem
from adpu.validation.benchmarks.recipes import experiment_settings
from adpu.validation.benchmarks.self_pu import SelfPU
from adpu.validation.benchmarks.unfinished import Checkpoint, Epoch, Record

_BBE_HELD_OUT_ONE_IN = 5
_BBE_SHARE_OF_EPOCHS = 0.25
_LARGEST_PRIOR = 0.999  # an estimator may say 1, with which no risk is defined


@dataclass(frozen=True)
class Outcome:
    record: Record
    f1: float
    true_prior: float
    note: str


def train_experiment(
    experiment: Experiment,
    problem: Problem,
    hardware: Hardware,
    progress: Callable[[int, int, str], None] = lambda done, total, status: None,
    checkpoint: Checkpoint | None = None,
) -> Outcome:
    """Test scores are recorded, and steer nothing."""
    began, began_cpu = time.perf_counter(), time.process_time()
    method = METHODS[experiment.method]
    with torch.random.fork_rng([]):
        torch.manual_seed(experiment.seed)
        settings = experiment_settings(experiment)
        if method.prior not in ("own", "none"):
            prior = min(_LARGEST_PRIOR, _given_prior(experiment, problem, settings, hardware))
            settings = settings.model_copy(update={"initial_prior": prior})
        learner, networks = _learner(experiment, problem, settings, hardware)
        record = earlier = Record()
        save: Callable[[Record], None] | None = None
        if checkpoint and isinstance(learner, Trainer):
            record = earlier = checkpoint.restore(learner)
            save = partial(checkpoint.save, learner)
        for epoch in range(len(earlier.epochs) + 1, settings.epochs + 1):
            learner.train_epoch()
            flags = [bag_logits(net.eval(), problem.test, hardware) > 0 for net in networks]
            accuracies = [float((flagged == problem.test_truth).mean()) for flagged in flags]
            prior = np.nan if method.prior == "none" else learner.prior
            record = Record(
                epochs=(*record.epochs, Epoch(epoch, prior, accuracies[0], max(accuracies))),
                seconds=earlier.seconds + time.perf_counter() - began,
                cpu_seconds=earlier.cpu_seconds + time.process_time() - began_cpu,
                hardware=tuple(dict.fromkeys([*earlier.hardware, hardware.describe()])),
            )
            if save and epoch < settings.epochs:
                save(record)
            progress(epoch, settings.epochs, f"accuracy {accuracies[0]:.4f}, prior {prior:.3f}")

    notes = [experiment.suite.caveat]
    if method.prior == "own" and all(row.prior == settings.initial_prior for row in record.epochs):
        notes.append("the prior is the starting value, not an estimate")
    return Outcome(
        record=record,
        f1=float(f1_score(problem.test_truth, flags[0], zero_division=0)),
        true_prior=float(problem.truth.mean()),
        note="; ".join(filter(None, notes)),
    )


def _learner(
    experiment: Experiment, problem: Problem, settings: LearnerSettings, hardware: Hardware
) -> tuple[Trainer | SelfPU, list[nn.Module]]:
    """The learner, and its networks with the one that a user would get first."""
    kind, data, randomness = (
        METHODS[experiment.method].kind,
        problem.data,
        Randomness(experiment.seed),
    )
    if kind == "self-pu":
        pair = SelfPU(problem.network, data, settings, randomness, hardware)
        return pair, [teacher.network for teacher in pair.teachers] + pair.students
    if METHODS[experiment.method].every_label:
        # With every positive in L, the nnPU risk is the ordinary one. Half a batch goes to each.
        data, half = replace(data, labelled=problem.truth), _batch_size(settings) // 2
        sizes = {"labelled_per_batch": half, "unlabelled_per_batch": half}
        settings = settings.model_copy(update=sizes)
    trainer = Trainer(problem.network(), data, settings, randomness, hardware)
    students = [trainer.student] if settings.teacher_decay > 0 else []
    return trainer, [trainer.teacher.network, *students]


def _batch_size(settings: LearnerSettings) -> int:
    return settings.labelled_per_batch + settings.unlabelled_per_batch


def _given_prior(
    experiment: Experiment, problem: Problem, settings: LearnerSettings, hardware: Hardware
) -> float:
    source = METHODS[experiment.method].prior
    if source == "true":
        return experiment.variant.given_prior or float(problem.truth.mean())
    if source == "bbe":
        return _best_bin_prior(experiment, problem, settings, hardware)
    return prior_from_features(source, problem.features(), problem.data.labelled, experiment.seed)


def _best_bin_prior(
    experiment: Experiment, problem: Problem, settings: LearnerSettings, hardware: Hardware
) -> float:
    """BBE on the held-out scores of a network trained to tell L from the unlabelled."""
    bags, labelled, randomness = (
        problem.data.bags,
        problem.data.labelled,
        Randomness(experiment.seed),
    )
    held, generator = np.zeros_like(labelled), randomness.generator(Purpose.ANCHORS)
    for side in (labelled, ~labelled):
        held[generator.permutation(np.flatnonzero(side))[::_BBE_HELD_OUT_ONE_IN]] = True
    epochs = max(1, round(_BBE_SHARE_OF_EPOCHS * settings.epochs))
    changes = {**METHODS["supervised"].changes, "surrogate": "logistic", "epochs": epochs}
    data = TrainingSet(bags.subset(~held), labelled[~held])
    with torch.random.fork_rng([]):  # so that the classifier starts as every other method's does
        network = problem.network()
    trainer = Trainer(network, data, settings.model_copy(update=changes), randomness, hardware)
    trainer.fit()
    logits = bag_logits(trainer.teacher.network, bags.subset(held), hardware)
    share = best_bin_share(logits[labelled[held]], logits[~labelled[held]])
    return float(labelled.mean() + (1 - labelled.mean()) * share)
