"""Training one model per fold. It is handed who is diagnosed, and never a stage."""

import copy
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import nn

from adpu.errors import TrainingError
from adpu.learn.age_matching import Demographics, Matching, match_people
from adpu.learn.bags import Bags, TrainingSet, bag_means, item_outputs
from adpu.learn.hardware import Hardware
from adpu.learn.networks import ImageClassifier
from adpu.learn.priors.features import prior_from_features
from adpu.learn.priors.iterative import unweighted_rows
from adpu.learn.sampler import Randomness
from adpu.learn.settings import CrossFitSettings, LearnerSettings
from adpu.learn.state import EpochRecord, TrainingState
from adpu.learn.threads import side_by_side
from adpu.learn.trainer import Trainer

SECONDS_BETWEEN_CHECKPOINTS = 20.0
_HIGHEST_PRIOR = 0.9
_FEWEST_INNER = 2  # labelled, and unlabelled
_BAGS_AT_ONCE = 128
_PEOPLE_FOR_SPREAD = 512
_MOST_MODELS_AT_ONCE = 16
_LARGE_NETWORK = 10_000_000  # trained weights: ResNet-18 has 11 million, and its last block 5


@dataclass(frozen=True)
class Job:
    """One model to train. Repeat 1 is the run itself; later ones only show the variation."""

    repeat: int
    fold: int
    rival: bool = False
    inner: int = 0  # from 1: it leaves out that part of the fold's training people too

    @property
    def name(self) -> str:
        kind = "-rival" * self.rival + f"-inner-{self.inner}" * bool(self.inner)
        return f"repeat-{self.repeat}-fold-{self.fold}{kind}"

    @property
    def is_main(self) -> bool:
        return self.repeat == 1 and not self.rival and not self.inner


@dataclass(frozen=True)
class Outcome:
    """The last teacher's view of every sample, its training people's included."""

    item_logits: np.ndarray
    distances: np.ndarray  # per sample, from the training people
    matching: Matching | None
    prior: float
    history: tuple[EpochRecord, ...]
    trained_on: np.ndarray  # per person


def jobs_of(splits: Sequence[np.ndarray], settings: CrossFitSettings) -> list[Job]:
    inner = [(False, part + 1) for part in range(settings.inner_folds) if settings.inner_folds > 1]
    return [
        Job(repeat, fold, *kind)
        for repeat, folds in enumerate(splits, start=1)
        for fold in range(1, folds.max() + 1)
        for kind in [(False, 0), *[(True, 0)] * (settings.train_rival and repeat == 1), *inner]
    ]


def inner_parts(
    labelled: np.ndarray, groups: np.ndarray, training: np.ndarray, parts: int, seed: int
) -> np.ndarray:
    """Deal a fold's training people into parts, from 1, the labelled first and groups together."""
    _, group = np.unique(groups[training], return_inverse=True)
    order = np.random.default_rng(seed).permutation(group.max() + 1)
    has_case = np.bincount(group, labelled[training])[order] > 0
    dealt = np.zeros(len(labelled), int)
    dealt[training] = np.argsort(order[np.argsort(~has_case, kind="stable")])[group] % parts + 1
    return dealt


def train_apart(classifier: ImageClassifier, jobs: int, processes: int) -> bool:
    """Whether each process takes whole models. A small network's step is not worth splitting."""
    return 1 < processes <= jobs and _is_small(classifier)


def _is_small(classifier: ImageClassifier) -> bool:
    trained = sum(weight.numel() for weight in classifier.parameters() if weight.requires_grad)
    return trained < _LARGE_NETWORK


@torch.no_grad()
def score_bags(
    classifier: ImageClassifier, bags: Bags, hardware: Hardware
) -> tuple[np.ndarray, np.ndarray]:
    """Give a logit per slice, and each bag's distance from the training people."""
    logits, distances, novelty = [], [], classifier.novelty.cpu()
    for features, owner in _slice_features(classifier, bags, hardware):
        logits.append(classifier.head(hardware.send(torch.from_numpy(features))).cpu().numpy())
        if not np.isfinite(logits[-1]).all():
            raise TrainingError("The model's scores are not finite, so there is no result.")
        distances.append(novelty(torch.from_numpy(bag_means(features, owner))).numpy())
    return np.concatenate(logits), np.concatenate(distances)


def person_features(classifier: ImageClassifier, bags: Bags, hardware: Hardware) -> np.ndarray:
    means = np.empty((len(bags), len(classifier.head.weight)), np.float32)
    for number, one in enumerate(_slice_features(classifier, bags, hardware)):
        means[number * _BAGS_AT_ONCE :][:_BAGS_AT_ONCE] = bag_means(*one)
    return means


def _thinned(rows: np.ndarray) -> np.ndarray:
    """Keep enough people, evenly spaced, to show how features vary. All would fill the memory."""
    return rows[:: math.ceil(len(rows) / _PEOPLE_FOR_SPREAD)]


def _slice_features(
    classifier: ImageClassifier, bags: Bags, hardware: Hardware
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """With each slice's bag. A whole archive's would not fit in memory."""
    for start in range(0, len(bags.sizes), _BAGS_AT_ONCE):
        items, owner = bags.subset(np.arange(len(bags.sizes))[start:][:_BAGS_AT_ONCE]).spread()
        yield item_outputs(classifier.body, bags.fetch, items, hardware), owner


def fold_trainer(
    classifier: ImageClassifier,
    people: TrainingSet,
    features: np.ndarray | None,
    settings: CrossFitSettings,
    randomness: Randomness,
    hardware: Hardware,
) -> Trainer:
    """Trains `classifier` in place. With the people's `features`, its head is standardised."""
    if features is not None:
        classifier.head.standardise_on(torch.from_numpy(features))
    data = people
    if settings.bags == "slice":
        alone, owner = people.bags.one_per_item()
        data = replace(people.subset(owner), bags=alone)
    return Trainer(classifier.learned, data, settings.learner, randomness, hardware)


class CheckpointStore(Protocol):
    def load(self, name: str) -> TrainingState | None: ...
    def save(self, name: str, state: TrainingState) -> None: ...
    def drop(self, name: str) -> None: ...
    def save_model(self, fold: int, classifier: ImageClassifier) -> None: ...
    def save_history(self, fold: int, history: Sequence[EpochRecord]) -> None: ...


class CrossFitter:
    """`scored` holds the bags of `everyone`, followed by any that are only to be scored."""

    def __init__(
        self,
        store: CheckpointStore,
        classifier: ImageClassifier,
        everyone: TrainingSet,
        demographics: Demographics,
        groups: np.ndarray,
        scored: Bags,
        settings: CrossFitSettings,
        hardware: Hardware,
    ) -> None:
        self._store, self._classifier, self._everyone = store, classifier, everyone
        self._demographics, self._groups, self._scored = demographics, groups, scored
        self._settings, self._hardware = settings, hardware

    def fit_all(
        self,
        splits: Sequence[np.ndarray],
        advance: Callable[[int, int, str], None],
        part: slice = slice(None),
    ) -> dict[Job, Outcome]:
        """`splits` gives everyone's test fold, once for each repeat."""
        jobs, epochs = jobs_of(splits, self._settings)[part], self._settings.learner.epochs
        outcomes: dict[Job, Outcome] = {}
        epochs_done: dict[Job, int] = {}

        def report(step: tuple[Job, Sequence[EpochRecord]]) -> None:
            job, history = step
            if job.is_main:
                self._store.save_history(job.fold, history)
            if epochs_done.get(job) != len(history):
                epochs_done[job] = len(history)
                status = f"fold {job.fold}/{splits[0].max()}, epoch {len(history)}, "
                status += "rival" if job.rival else f"prior {history[-1].prior:.2f}"
                advance(sum(epochs_done.values()), len(jobs) * epochs, status)

        tasks = [self._fit(job, splits[job.repeat - 1] != job.fold, outcomes) for job in jobs]
        side_by_side(tasks, report, self._hardware, self._most_at_once())
        return {job: outcomes[job] for job in jobs if job in outcomes}

    def _most_at_once(self) -> int:
        # Only a ResNet is cut in two, and it draws no random numbers, as dropout would.
        if len(self._classifier.frozen) < 2 or not _is_small(self._classifier):
            return 1
        return _MOST_MODELS_AT_ONCE

    def _fit(
        self, job: Job, training: np.ndarray, outcomes: dict[Job, Outcome]
    ) -> Iterator[tuple[Job, Sequence[EpochRecord]]]:
        """Gives the history after each epoch, and at last enters the job in `outcomes`."""
        if job.inner:
            deal = self._groups, training, self._settings.inner_folds, self._settings.seed
            training = training & (inner_parts(self._everyone.labelled, *deal) != job.inner)
            sides = self._everyone.labelled[training], self._everyone.unknown[training]
            if min(side.sum() for side in sides) < _FEWEST_INNER:
                return
        matching = None
        if self._settings.match_age:
            matching = match_people(self._demographics, self._everyone.labelled, training)
        finished = self._store.load(f"{job.name}-done")
        if not finished or len(finished.tensors["logits"]) != self._scored.sizes.sum():
            trainer, classifier = self._start(job, training, matching)
            saved_at = time.monotonic()
            while len(trainer.history) < self._settings.learner.epochs:
                trainer.train_epoch()
                if time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
                    self._store.save(job.name, trainer.state())
                    saved_at = time.monotonic()
                yield job, tuple(trainer.history)
            finished = self._finish(job, trainer, classifier, training)
        logits, distances = (
            finished.tensors[key].double().numpy() for key in ("logits", "distances")
        )
        outcomes[job] = Outcome(
            logits, distances, matching, finished.prior, finished.history, training
        )
        yield job, finished.history

    @cached_property
    def _starting_features(self) -> np.ndarray:
        """Per person, from the pretrained weights, which all folds start from."""
        return person_features(self._classifier, self._everyone.bags, self._hardware)

    def _start(
        self, job: Job, training: np.ndarray, matching: Matching | None
    ) -> tuple[Trainer, ImageClassifier]:
        settings, classifier = self._settings, copy.deepcopy(self._classifier)
        people = replace(self._everyone, weights=matching.weights if matching else None).subset(
            training
        )
        rows = np.flatnonzero(training)[unweighted_rows(people)]
        trainer = fold_trainer(
            classifier,
            people,
            self._starting_features[_thinned(rows)] if settings.network.standardise_head else None,
            settings.model_copy(update={"learner": self._learner_settings(job, people, rows)}),
            Randomness(settings.seed + job.repeat - 1, job.fold),
            self._hardware,
        )
        if state := self._store.load(job.name):
            trainer.restore(state)
        return trainer, classifier

    def _learner_settings(self, job: Job, people: TrainingSet, rows: np.ndarray) -> LearnerSettings:
        settings, prior = self._settings, self._settings.prior
        if job.rival:
            plain = {"consistency_weight": 0.0, "sharpening_weight": 0.0}
            return settings.learner.model_copy(
                update=plain | {"risk": "unlabelled_as_negative", "prior_estimator": "fixed"}
            )
        if prior is not None and people.weights is not None:
            # The given prevalence is the whole cohort's, and its cases have the labelled's ages.
            enrichment = people.weights[people.labelled].mean() / people.weights.mean()
            prior = min(float(prior * enrichment), max(prior, _HIGHEST_PRIOR))
        if prior is None and settings.prior_from != "teacher" and not job.inner:
            features, labelled = self._starting_features[rows], self._everyone.labelled[rows]
            prior = prior_from_features(settings.prior_from, features, labelled, settings.seed)
            if prior > 0.99:
                raise TrainingError(
                    f"The prior from '{settings.prior_from}' ran to 1 in fold {job.fold}, so "
                    "there is no result. Choose another --prior-from, or give --prior."
                )
        if prior is None:
            return settings.learner
        return settings.learner.model_copy(
            update={"prior_estimator": "fixed", "initial_prior": prior}
        )

    def _finish(
        self, job: Job, trainer: Trainer, classifier: ImageClassifier, training: np.ndarray
    ) -> TrainingState:
        teacher: nn.Module = trainer.teacher.network
        classifier.learned.load_state_dict(teacher.state_dict())
        if job.is_main:
            some = self._everyone.bags.subset(_thinned(np.flatnonzero(training)))
            features = person_features(classifier.eval(), some, self._hardware)
            if np.isfinite(features).all():  # or scoring says why not
                classifier.novelty.cpu().fit(torch.from_numpy(features))
            logits, distances = score_bags(classifier, self._scored, self._hardware)
        else:
            items, distances = self._scored.spread()[0], np.zeros(len(self._scored))
            logits = item_outputs(teacher, self._scored.fetch, items, self._hardware)
        scores = {"logits": torch.from_numpy(logits), "distances": torch.from_numpy(distances)}
        finished = TrainingState(scores, 0, trainer.prior, tuple(trainer.history))
        if job.is_main:
            self._store.save_model(job.fold, classifier)
        self._store.save(f"{job.name}-done", finished)
        self._store.drop(job.name)
        return finished
