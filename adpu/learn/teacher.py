"""The mean teacher: an exponential moving average of the student."""

import copy

import torch
from torch import nn


def teacher_decay(step: int, ceiling: float, ramp: bool) -> float:
    """The share of the teacher that is kept at `step`, counted from 0.

    A constant 0.999 has a half-life of 693 steps, so in a short run the teacher would stay at its
    starting weights. With the ramp it averages over roughly the last tenth of the steps so far.
    """
    return min(ceiling, (1 + step) / (10 + step)) if ramp else ceiling


class MeanTeacher:
    """Averages the trainable weights and the batch-norm statistics."""

    def __init__(self, student: nn.Module) -> None:
        self.network = copy.deepcopy(student).eval().requires_grad_(False)
        weights = zip(student.parameters(), self.network.parameters(), strict=True)
        buffers = zip(student.buffers(), self.network.buffers(), strict=True)
        pairs = [(new, old) for new, old in weights if new.requires_grad]
        averaged = pairs + [(new, old) for new, old in buffers if new.is_floating_point()]
        self._student = [new for new, _ in averaged]
        self._teacher = [old for _, old in averaged]

    @torch.no_grad()
    def update(self, decay: float) -> None:
        torch._foreach_lerp_(self._teacher, self._student, 1 - decay)
