"""Training one model per fold. It is handed who is diagnosed, and never a stage."""

import copy
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn

from adpu.console import progress
from adpu.errors import TrainingError
from adpu.learn.bags import Bags, TrainingSet, bag_means
from adpu.learn.hardware import Hardware
from adpu.learn.networks import ImageClassifier
from adpu.learn.priors.features import prior_from_features
from adpu.learn.priors.mixture import Mixture
from adpu.learn.randomness import Randomness
from adpu.learn.scoring import item_outputs
from adpu.learn.settings import LearnerSettings
from adpu.learn.state import EpochRecord, TrainingState
from adpu.learn.trainer import Trainer
from adpu.runs import checkpoints
from adpu.runs.files import write_csv
from adpu.runs.models import save_weights
from adpu.settings import Settings

SECONDS_BETWEEN_CHECKPOINTS = 20.0


@dataclass(frozen=True)
class Job:
    """One model to train. Repeat 1 is the run itself; later ones only show the variation."""

    repeat: int
    fold: int
    rival: bool = False

    @property
    def name(self) -> str:
        return f"repeat-{self.repeat}-fold-{self.fold}{'-rival' if self.rival else ''}"

    @property
    def is_main(self) -> bool:
        return self.repeat == 1 and not self.rival


@dataclass(frozen=True)
class Outcome:
    """The last teacher's view of the whole cohort, its training people included."""

    slice_logits: np.ndarray
    logits: np.ndarray  # per person
    distances: np.ndarray  # per person, from the training people
    prior: float
    history: tuple[EpochRecord, ...]


def score_bags(
    classifier: ImageClassifier, bags: Bags, hardware: Hardware
) -> tuple[np.ndarray, torch.Tensor]:
    """A logit per slice, and features per person. `bags` holds the frozen layers' outputs."""
    items, owner = bags.spread()
    features = item_outputs(classifier.body, bags.fetch, items, hardware)
    with torch.no_grad():
        logits = classifier.head(hardware.send(torch.from_numpy(features))).cpu().numpy()
    if not np.isfinite(logits).all():
        raise TrainingError("The model's scores are not finite, so there is no result.")
    return logits, torch.from_numpy(bag_means(features, owner))


def person_features(classifier: ImageClassifier, bags: Bags, hardware: Hardware) -> np.ndarray:
    items, owner = bags.spread()
    return bag_means(item_outputs(classifier.body, bags.fetch, items, hardware), owner)


def fold_trainer(
    classifier: ImageClassifier,
    people: TrainingSet,
    features: np.ndarray | None,
    settings: Settings,
    randomness: Randomness,
    hardware: Hardware,
) -> Trainer:
    """Trains `classifier` in place. With the people's `features`, its head is standardised."""
    if features is not None:
        classifier.head.standardise_on(torch.from_numpy(features))
    data = people
    if settings.bags == "slice":
        alone, owner = people.bags.one_per_item()
        data = TrainingSet(alone, people.labelled[owner], people.negative[owner])
    return Trainer(classifier.learned, data, settings.learner, randomness, hardware)


class CrossFitter:
    def __init__(
        self,
        run: Path,
        classifier: ImageClassifier,
        everyone: TrainingSet,
        settings: Settings,
        hardware: Hardware,
    ) -> None:
        self._run, self._classifier, self._everyone = run, classifier, everyone
        self._settings, self._hardware = settings, hardware
        self._histories: dict[int, Sequence[EpochRecord]] = {}

    def fit_all(self, splits: Sequence[np.ndarray]) -> dict[Job, Outcome]:
        """`splits` gives everyone's test fold, once for each repeat."""
        settings = self._settings
        jobs = [
            Job(repeat, fold, rival)
            for repeat, folds in enumerate(splits, start=1)
            for fold in range(1, folds.max() + 1)
            for rival in ((False, True) if settings.train_rival and repeat == 1 else (False,))
        ]
        outcomes, epochs = {}, settings.learner.epochs
        with progress("Training") as advance:
            for number, job in enumerate(jobs):
                folds = splits[job.repeat - 1]
                finished = checkpoints.load_state(self._run, f"{job.name}-done")
                if finished is None:
                    trainer, classifier = self._start(job, folds != job.fold)
                    saved_at = time.monotonic()
                    while len(trainer.history) < epochs:
                        record = trainer.train_epoch()
                        self._write_history(job, trainer.history)
                        if time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
                            self._save(job.name, trainer.state())
                            saved_at = time.monotonic()
                        status = "rival" if job.rival else f"prior {record.prior:.2f}"
                        advance(
                            number * epochs + record.epoch,
                            len(jobs) * epochs,
                            f"fold {job.fold}/{folds.max()}, epoch {record.epoch}, {status}",
                        )
                    finished = self._finish(job, trainer, classifier, folds != job.fold)
                self._write_history(job, finished.history)
                outcomes[job] = self._outcome(finished)
        return outcomes

    @cached_property
    def _starting_features(self) -> np.ndarray:
        """Per person, from the pretrained weights, which all folds start from."""
        return person_features(self._classifier, self._everyone.bags, self._hardware)

    def _start(self, job: Job, training: np.ndarray) -> tuple[Trainer, ImageClassifier]:
        settings, everyone = self._settings, self._everyone
        classifier = copy.deepcopy(self._classifier)
        people = TrainingSet(
            everyone.bags.subset(training), everyone.labelled[training], everyone.negative[training]
        )
        trainer = fold_trainer(
            classifier,
            people,
            self._starting_features[training] if settings.network.standardise_head else None,
            settings.model_copy(update={"learner": self._learner_settings(job, training)}),
            Randomness(settings.seed + job.repeat - 1, job.fold),
            self._hardware,
        )
        if state := checkpoints.load_state(self._run, job.name):
            trainer.restore(state)
        return trainer, classifier

    def _learner_settings(self, job: Job, training: np.ndarray) -> LearnerSettings:
        settings, prior = self._settings, self._settings.prior
        if job.rival:
            plain = {"consistency_weight": 0.0, "sharpening_weight": 0.0}
            return settings.learner.model_copy(
                update=plain | {"risk": "unlabelled_as_negative", "prior_estimator": "fixed"}
            )
        if prior is None and settings.prior_from != "teacher":
            features, labelled = (
                self._starting_features[training],
                self._everyone.labelled[training],
            )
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
        logits, features = score_bags(classifier.eval(), self._everyone.bags, self._hardware)
        classifier.novelty.cpu().fit(features[torch.from_numpy(training)])
        scores = {"logits": torch.from_numpy(logits), "distances": classifier.novelty(features)}
        finished = TrainingState(scores, 0, trainer.prior, tuple(trainer.history))
        if self._hardware.processes.is_main:
            if job.is_main:
                save_weights(self._run, job.fold, classifier)
            self._save(f"{job.name}-done", finished)
            checkpoints.drop_state(self._run, job.name)
        return finished

    def _outcome(self, finished: TrainingState) -> Outcome:
        logits = finished.tensors["logits"].double().numpy()
        pooled = bag_means(logits, self._everyone.bags.spread()[1])
        distances = finished.tensors["distances"].numpy()
        return Outcome(logits, pooled, distances, finished.prior, finished.history)

    def _save(self, name: str, state: TrainingState) -> None:
        if self._hardware.processes.is_main:
            checkpoints.save_state(self._run, name, state)

    def _write_history(self, job: Job, history: Sequence[EpochRecord]) -> None:
        if job.is_main and self._hardware.processes.is_main:
            self._histories[job.fold] = history
            rows = [_row(fold, one) for fold, all_ in self._histories.items() for one in all_]
            write_csv(self._run / "history.csv", pd.DataFrame(rows))


def _row(fold: int, record: EpochRecord) -> dict[str, object]:
    row = {"fold": fold} | asdict(record)
    mixture = row.pop("mixture") or dict.fromkeys(field.name for field in fields(Mixture))
    assert isinstance(mixture, dict)
    return row | {f"mixture_{name}": value for name, value in mixture.items()}
