"""The one training loop: warm up, then estimate the prior and train with it, in turn."""

import math
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from adpu.errors import TrainingError, UserError
from adpu.learn.bags import TrainingSet, bag_logits, batch_outputs
from adpu.learn.hardware import Hardware
from adpu.learn.priors.iterative import PriorUpdate, choose_anchors, estimate_prior, unweighted_rows
from adpu.learn.risks import RiskSums, Weights, pu_risk, risk_sums, sharpening_ramp
from adpu.learn.sampler import Batch, Randomness, epoch_batches
from adpu.learn.settings import LearnerSettings
from adpu.learn.state import EpochRecord, MeanTeacher, TrainingState, teacher_decay

_PRIOR_FREE = {"risk": "unlabelled_as_negative", "surrogate": "logistic"}


class Trainer:
    """Trains any module that maps a batch of items to one logit each.

    >>> trainer = Trainer(network, TrainingSet(bags, labelled), settings, Randomness(0), hardware)
    >>> trainer.fit()
    >>> bag_logits(trainer.teacher.network, new_bags, hardware)
    """

    def __init__(
        self,
        network: nn.Module,
        data: TrainingSet,
        settings: LearnerSettings,
        randomness: Randomness,
        hardware: Hardware,
    ) -> None:
        if not data.labelled.any() or not data.unknown.any():
            raise UserError("Training needs at least one labelled and one unlabelled example.")
        self.student = hardware.place(network)
        self.teacher = MeanTeacher(self.student)
        self._shared_student = hardware.processes.share(self.student)
        self.prior = settings.initial_prior
        self.history: list[EpochRecord] = []
        self._data, self._settings = data, settings
        self._randomness, self._hardware = randomness, hardware
        self._anchors = choose_anchors(data.labelled, settings, randomness)
        self._step = 0
        self._optimiser = torch.optim.Adam(
            [weight for weight in self.student.parameters() if weight.requires_grad],
            lr=settings.learning_rate,
            weight_decay=settings.weight_decay,
            fused=True,
        )

    def fit(self, after_epoch: Callable[[EpochRecord], None] = lambda record: None) -> None:
        while len(self.history) < self._settings.epochs:
            after_epoch(self.train_epoch())

    def train_epoch(self) -> EpochRecord:
        began, settings, epoch = time.perf_counter(), self._settings, len(self.history)
        update = self._estimate_prior(epoch)
        self.prior = update.prior or self.prior

        labelled = self._data.labelled
        if epoch < self._last_estimate():
            labelled = labelled & ~self._anchors
        batches = epoch_batches(self._data, labelled, settings, self._randomness, epoch)
        self._start_training_mode()
        device, share = self._hardware.device, self._data.share(labelled)
        totals = torch.zeros(4, device=device)
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            torch.manual_seed(self._randomness.torch_seed(epoch))
            for index, batch in enumerate(batches):
                totals += self._train_step(batch, epoch + index / len(batches), share)

        # The only point in an epoch's steps at which the host waits for the device.
        loss, risk, consistency, sharpening = (totals / len(batches)).tolist()
        if not math.isfinite(loss):
            raise TrainingError(
                f"The loss is not finite in epoch {epoch + 1}, so there is no result. "
                "Try a lower learning_rate, or fp32 precision."
            )
        record = EpochRecord(
            epoch=epoch + 1,
            loss=loss,
            pu_risk=risk,
            consistency=consistency,
            sharpening=sharpening,
            prior=self.prior,
            mixture=update.mixture,
            prior_failure=update.failure,
            learning_rate=self._learning_rate(epoch),
            seconds=time.perf_counter() - began,
        )
        self.history.append(record)
        return record

    def state(self) -> TrainingState:
        tensors = {
            f"{role}.{name}": value
            for role, network in self._networks().items()
            for name, value in network.state_dict().items()
        }
        for index, moments in self._optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser.{index}.{name}": value for name, value in moments.items()}
        copies = {
            name: value.to("cpu", memory_format=torch.contiguous_format, copy=True)
            for name, value in tensors.items()
        }
        return TrainingState(copies, self._step, self.prior, tuple(self.history))

    def restore(self, state: TrainingState) -> None:
        for role, network in self._networks().items():
            network.load_state_dict(_below(state.tensors, role))
        moments = {}
        for index, weight in enumerate(self._optimiser.param_groups[0]["params"]):
            # The fused step walks raw memory, so a moment must be laid out like its weight.
            moments[index] = {
                name: value.clone() if name == "step" else torch.empty_like(weight).copy_(value)
                for name, value in _below(state.tensors, f"optimiser.{index}").items()
            }
        stored = {index: values for index, values in moments.items() if values}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": stored})
        self._step, self.prior, self.history = state.step, state.prior, list(state.history)

    def _train_step(self, batch: Batch, epochs_done: float, labelled_share: float) -> Tensor:
        settings, send, processes = self._settings, self._hardware.send, self._hardware.processes
        batch = batch.share(processes.rank, processes.size)
        inputs = send(self._data.bags.fetch(batch.items, batch.keys))
        weights = send(torch.from_numpy(batch.weights))
        past_warmup = epochs_done >= settings.warmup_epochs
        if settings.prior_free_warmup and not past_warmup:
            settings = settings.model_copy(update=_PRIOR_FREE)
        with self._hardware.autocast():
            student = self._shared_student(inputs).float().reshape(-1)
            teacher = student
            if past_warmup and settings.sharpening_target == "teacher":
                if settings.sharpening_weight > 0 or settings.consistency_weight > 0:
                    plain = send(self._data.bags.fetch(batch.items, None))
                    teacher = batch_outputs(self.teacher.network, plain)
            elif past_warmup and settings.consistency_weight > 0:
                teacher = batch_outputs(self.teacher.network, inputs)
        teacher = teacher.detach().float().reshape(-1)

        if len(batch.items) > weights.shape[1]:
            # A matrix product, because scattered sums are not repeatable on a GPU.
            members = batch.owner == np.arange(weights.shape[1])[:, None]
            pooling = send(torch.from_numpy(members / members.sum(axis=1, keepdims=True)))
            weights = weights @ pooling

        sums = risk_sums(student, teacher, Weights(*weights), settings)
        sums = RiskSums(*processes.add_up(torch.stack(sums)))
        loss = risk = pu_risk(sums, self.prior, labelled_share, settings)
        if past_warmup:
            after_warmup = settings.epochs - settings.warmup_epochs
            ramp = sharpening_ramp((epochs_done - settings.warmup_epochs) / after_warmup)
            loss = loss + settings.consistency_weight * sums.consistency
            loss = loss + settings.sharpening_weight * ramp * sums.sharpening

        self._optimiser.param_groups[0]["lr"] = self._learning_rate(epochs_done)
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
        self.teacher.update(
            teacher_decay(self._step, settings.teacher_decay, settings.teacher_ramp)
        )
        self._step += 1
        return torch.stack([loss, risk, sums.consistency, sums.sharpening]).detach()

    def _estimate_prior(self, epoch: int) -> PriorUpdate:
        settings = self._settings
        due = max(1, settings.warmup_epochs) <= epoch <= self._last_estimate()
        if settings.prior_estimator == "fixed" or not due:
            return PriorUpdate(None)
        logits = bag_logits(
            self.teacher.network, self._data.bags, self._hardware, settings.items_per_bag
        )
        if not np.isfinite(logits).all():
            raise TrainingError(f"The teacher's scores are not finite after epoch {epoch}.")
        rows = unweighted_rows(self._data)
        data, anchors = self._data.subset(rows), self._anchors[rows]
        return estimate_prior(
            logits[rows], data, anchors, settings.prior_estimator, settings.least_rank_slope
        )

    def _last_estimate(self) -> int:
        """From this epoch the prior stays put, and the anchors train as the positives they are."""
        return self._settings.last_estimate if self._anchors.any() else self._settings.epochs

    def _learning_rate(self, epochs_done: float) -> float:
        settings = self._settings
        cosine = (1 + math.cos(math.pi * epochs_done / settings.epochs)) / 2
        return settings.learning_rate * (cosine if settings.cosine_decay else 1)

    def _start_training_mode(self) -> None:
        self.student.train()
        for module in self.student.modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm):
                frozen = module.affine and not module.weight.requires_grad
                module.train(not (frozen or self._settings.freeze_batch_norm))

    def _networks(self) -> dict[str, nn.Module]:
        return {"student": self.student, "teacher": self.teacher.network}


def _below(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {
        name.removeprefix(prefix + "."): value
        for name, value in tensors.items()
        if name.startswith(prefix + ".")
    }
