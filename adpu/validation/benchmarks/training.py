"""Trains one experiment, scoring it on the test images and storing it after every epoch."""

import time
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.metrics import f1_score
from torch import nn

from adpu.learn.bags import TrainingSet, bag_logits
from adpu.learn.hardware import Hardware
from adpu.learn.priors.features import prior_from_features
from adpu.learn.priors.scores import best_bin_share
from adpu.learn.sampler import Purpose, Randomness
from adpu.learn.settings import LearnerSettings
from adpu.learn.state import pack_json, unpack_json
from adpu.learn.trainer import Trainer
from adpu.runs.checkpoints import UNFINISHED, RunCheckpoints
from adpu.runs.files import make_private_folder, remove_own
from adpu.validation.benchmarks.experiments import METHODS, Experiment, experiment_settings
from adpu.validation.benchmarks.problems import Problem
from adpu.validation.benchmarks.self_pu import SelfPU

_BBE_HELD_OUT_ONE_IN = 5
_BBE_SHARE_OF_EPOCHS = 0.25
_LARGEST_PRIOR = 0.999  # an estimator may say 1, with which no risk is defined


@dataclass
class TrainingLog:
    """What an experiment has scored and spent, over all its sittings."""

    epochs: list[dict[str, float]] = field(default_factory=list)  # the rows of history.csv
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    hardware: list[str] = field(default_factory=list)  # several, if resumed on another machine


class Checkpoint:
    """Stores an experiment that is under way. One with another fingerprint starts afresh."""

    def __init__(self, out: Path, experiment: Experiment, fingerprint: str) -> None:
        code = f"{zlib.crc32(f'{experiment} {fingerprint}'.encode()):08x}"
        self._folder = out / f"{experiment.suite.name}-{experiment.method}-{experiment.seed}-{code}"
        self._store = RunCheckpoints(self._folder, writes=True)

    def restore(self, trainer: Trainer) -> TrainingLog:
        state = self._store.load("state")
        if state is None:
            return TrainingLog()
        trainer.restore(state)
        return TrainingLog(**unpack_json(state.tensors["record"])[0])

    def save(self, trainer: Trainer, log: TrainingLog) -> None:
        state, packed = trainer.state(), pack_json([asdict(log)])
        make_private_folder(self._folder / UNFINISHED)
        self._store.save("state", replace(state, tensors=state.tensors | {"record": packed}))

    def drop(self) -> None:
        remove_own(self._folder / UNFINISHED, "state.safetensors")
        remove_own(self._folder)


def train_experiment(
    experiment: Experiment,
    problem: Problem,
    hardware: Hardware,
    progress: Callable[[int, int, str], None] = lambda done, total, status: None,
    checkpoint: Checkpoint | None = None,
) -> tuple[dict[str, Any], list[dict[str, float]]]:
    """Train, and return the figures for results.csv and history.csv. Test scores steer nothing."""
    began, began_cpu = time.perf_counter(), time.process_time()
    method, settings = METHODS[experiment.method], experiment_settings(experiment)
    with torch.random.fork_rng([]):
        torch.manual_seed(experiment.seed)
        if method.prior not in ("own", "none"):
            prior = min(_LARGEST_PRIOR, _given_prior(experiment, problem, settings, hardware))
            settings = settings.model_copy(update={"initial_prior": prior})
        learner, networks = _learner(experiment, problem, settings, hardware)
        log = TrainingLog()
        if checkpoint and isinstance(learner, Trainer):
            log = checkpoint.restore(learner)
        began, began_cpu = began - log.seconds, began_cpu - log.cpu_seconds
        log.hardware = list(dict.fromkeys([*log.hardware, hardware.describe()]))
        for epoch in range(len(log.epochs) + 1, settings.epochs + 1):
            learner.train_epoch()
            flags = [bag_logits(net.eval(), problem.test, hardware) > 0 for net in networks]
            accuracies = [float((flagged == problem.test_truth).mean()) for flagged in flags]
            accuracy, best = accuracies[0], max(accuracies)
            prior = np.nan if method.prior == "none" else learner.prior
            log.epochs.append(
                {"epoch": epoch, "prior": prior, "accuracy": accuracy, "best_accuracy": best}
            )
            log.seconds = time.perf_counter() - began
            log.cpu_seconds = time.process_time() - began_cpu
            if checkpoint and isinstance(learner, Trainer) and epoch < settings.epochs:
                checkpoint.save(learner, log)
            progress(epoch, settings.epochs, f"accuracy {accuracy:.4f}, prior {prior:.3f}")

    notes = [experiment.suite.caveat]
    if method.prior == "own" and all(row["prior"] == settings.initial_prior for row in log.epochs):
        notes.append("the prior is the starting value, not an estimate")
    result = {
        "accuracy": accuracy,
        "f1": float(f1_score(problem.test_truth, flags[0], zero_division=0)),
        "prior": prior,
        "true_prior": float(problem.truth.mean()),
        "paper_protocol_accuracy": max(row["best_accuracy"] for row in log.epochs),
        "seconds": round(log.seconds, 1),
        "cpu_seconds": round(log.cpu_seconds, 1),
        "epochs": settings.epochs,
        "note": "; ".join(filter(None, notes)),
        "hardware": "; then ".join(log.hardware),
    }
    return result, log.epochs


def _learner(
    experiment: Experiment, problem: Problem, settings: LearnerSettings, hardware: Hardware
) -> tuple[Trainer | SelfPU, list[nn.Module]]:
    """The learner, and its networks with the one that a user would get first."""
    method, data, randomness = METHODS[experiment.method], problem.data, Randomness(experiment.seed)
    if method.kind == "self-pu":
        pair = SelfPU(problem.network, data, settings, randomness, hardware)
        return pair, [teacher.network for teacher in pair.teachers] + pair.students
    if method.every_label:
        # With every positive in L, the nnPU risk is the ordinary one. Half a batch goes to each.
        data = replace(data, labelled=problem.truth)
        half = (settings.labelled_per_batch + settings.unlabelled_per_batch) // 2
        sizes = {"labelled_per_batch": half, "unlabelled_per_batch": half}
        settings = settings.model_copy(update=sizes)
    trainer = Trainer(problem.network(), data, settings, randomness, hardware)
    students = [trainer.student] if settings.teacher_decay > 0 else []
    return trainer, [trainer.teacher.network, *students]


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
    bags, labelled = problem.data.bags, problem.data.labelled
    randomness = Randomness(experiment.seed)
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
