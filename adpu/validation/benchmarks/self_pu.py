"""Self-PU (Chen et al. 2020): nnPU with self-pacing, reweighting and distillation.

Its schedule is written for 200 epochs, and is scaled here to the run's. Its reweighting looks at
a held-out part of the training images, where the authors' code looks at test images.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from adpu.errors import TrainingError
from adpu.learn.bags import TrainingSet, item_outputs
from adpu.learn.hardware import Hardware
from adpu.learn.risks import Weights, pu_risk, risk_sums
from adpu.learn.sampler import Batch, Purpose, Randomness, epoch_batches
from adpu.learn.settings import LearnerSettings
from adpu.learn.state import MeanTeacher, teacher_decay

_CLOCK = 200  # the epochs below are on this clock
_SELECTIONS = (10, 20, 30, 40)
_DISTIL_FROM = 50
_PACES = (0.4, 0.6)
_MOST_REWEIGHTED = 1 / 16  # of a batch
_MUTUAL_LIMIT = 0.1  # of the nnPU loss
_HELD_OUT_SHARE = 0.02


def entropy(logits: Tensor) -> Tensor:
    return functional.softplus(logits) - logits * logits.sigmoid()


def most_confident(logits: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` lowest and the `count` highest."""
    order = np.argsort(logits)
    return np.concatenate([order[:count], order[len(order) - count :]])


def helpfulness(network: nn.Module, losses: Tensor, held_out_loss: Tensor) -> Tensor:
    """How fast `held_out_loss` falls per unit of a gradient step on each of `losses`."""
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    wanted = torch.autograd.grad(held_out_loss, weights)
    shares = torch.zeros_like(losses, requires_grad=True)
    step = torch.autograd.grad((shares * losses).sum(), weights, create_graph=True)
    agreement = torch.stack([(a * b).sum() for a, b in zip(step, wanted, strict=True)]).sum()
    return torch.autograd.grad(agreement, shares, retain_graph=True)[0]


def entropy_shares(benefit: Tensor, eligible: Tensor) -> Tensor:
    """From each row's benefit of its nnPU and its entropy term (2, rows), the latter's share."""
    benefit = benefit.clamp(min=0)
    shares = eligible * benefit[1] / benefit.sum(dim=0).clamp(min=1e-30)
    return shares * (shares.cumsum(0) <= _MOST_REWEIGHTED * len(shares))


class SelfPU:
    """Two students, each with a mean teacher. Every bag must be a single item."""

    def __init__(
        self,
        build: Callable[[], nn.Module],
        data: TrainingSet,
        settings: LearnerSettings,
        randomness: Randomness,
        hardware: Hardware,
    ) -> None:
        unknown = randomness.generator(Purpose.ANCHORS).permutation(np.flatnonzero(data.unknown))
        held = unknown[: max(2, round(_HELD_OUT_SHARE * len(unknown)))]
        kept = np.setdiff1d(np.arange(len(data.bags)), held)
        self._held_out = data.bags.starts[held]
        self._data = replace(data, bags=data.bags.subset(kept), labelled=data.labelled[kept])
        self._settings, self._randomness, self._hardware = settings, randomness, hardware
        self.students = [hardware.place(build()) for _ in _PACES]
        self.teachers = [MeanTeacher(student) for student in self.students]
        self.prior = settings.initial_prior
        self._trusted = np.zeros((len(_PACES), data.bags.starts.max() + 1), dtype=bool)
        self._selections = list(_SELECTIONS)
        self._epoch = self._step = 0
        self._optimiser = torch.optim.Adam(
            [weight for s in self.students for weight in s.parameters() if weight.requires_grad],
            weight_decay=settings.weight_decay,
            fused=True,
        )

    def train_epoch(self) -> None:
        data, settings = self._data, self._settings
        batches = epoch_batches(data, data.labelled, settings, self._randomness, self._epoch)
        generator = self._randomness.generator(Purpose.ITEMS, self._epoch)
        for index, batch in enumerate(batches):
            progress = (self._epoch + index / len(batches)) / settings.epochs
            while self._selections and progress * _CLOCK >= self._selections[0]:
                self._select_trusted(self._selections.pop(0))
            held_out = generator.permutation(self._held_out)[: len(batch.items)]
            loss = self._loss(batch, held_out, progress * _CLOCK)
            rate = settings.learning_rate * (1 + math.cos(math.pi * progress)) / 2
            self._optimiser.param_groups[0]["lr"] = rate
            self._optimiser.zero_grad()
            loss.backward()
            self._optimiser.step()
            for teacher in self.teachers:
                teacher.update(teacher_decay(self._step, settings.teacher_decay, ramp=True))
            self._step += 1
        self._epoch += 1
        if not loss.isfinite():
            raise TrainingError(f"Self-PU's loss is not finite in epoch {self._epoch}.")

    def _select_trusted(self, clock: int) -> None:
        bags = self._data.bags
        items = bags.starts[self._data.unknown]
        self._trusted[:] = False
        for trusted, student, pace in zip(self._trusted, self.students, _PACES, strict=True):
            logits = item_outputs(student.eval(), bags.fetch, items, self._hardware).reshape(-1)
            trusted[items[most_confident(logits, int(len(items) * pace * clock / _CLOCK))]] = True

    def _loss(self, batch: Batch, held_out: np.ndarray, clock: float) -> Tensor:
        send, fetch = self._hardware.send, self._data.bags.fetch
        inputs = send(fetch(batch.items, batch.keys))
        weights = Weights(*send(torch.from_numpy(batch.weights)))
        scores, risks, total = [], [], send(torch.zeros(()))
        for student, chosen in zip(self.students, self._trusted, strict=True):
            logits = self._logits(student.train(not self._settings.freeze_batch_norm), inputs)
            trusted = send(torch.from_numpy(chosen[batch.items]))
            share = trusted.float()
            if _SELECTIONS[0] <= clock < _DISTIL_FROM:
                held_loss = entropy(self._logits(student, send(fetch(held_out, None)))).mean()
                terms = torch.stack([logits.sigmoid(), entropy(logits)])
                eligible = ~trusted & (weights.labelled == 0)
                share = share + entropy_shares(helpfulness(student, terms, held_loss), eligible)
            everyone = weights.everyone * (1 - share)
            remaining = weights._replace(everyone=everyone / everyone.sum())
            sums = risk_sums(logits, logits, remaining, self._settings)
            risks.append(pu_risk(sums, self.prior, 0.0, self._settings))
            scores.append(logits.sigmoid())
            total = total + risks[-1] + (weights.everyone * share * entropy(logits)).sum()
        if clock >= _DISTIL_FROM:
            total = total + self._distillation(inputs, scores, risks, clock)
        return total

    def _distillation(
        self, inputs: Tensor, scores: list[Tensor], risks: list[Tensor], clock: float
    ) -> Tensor:
        weight, terms = 0.3 * math.exp(-5 * (1 - (clock - 30) / 400) ** 2), []
        for own, other, risk, teacher in zip(
            scores, scores[::-1], risks, self.teachers, strict=True
        ):
            mutual = functional.mse_loss(own, other.detach())
            taught = functional.mse_loss(own, self._logits(teacher.network, inputs).sigmoid())
            terms.append(mutual * (mutual < _MUTUAL_LIMIT * risk) + weight * taught)
        return torch.stack(terms).sum()

    def _logits(self, network: nn.Module, inputs: Tensor) -> Tensor:
        with self._hardware.autocast():
            return network(inputs).float().reshape(-1)
