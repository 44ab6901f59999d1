"""The mean teacher: an exponential moving average of the student."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from adpu.learn.hardware import Hardware
from adpu.learn.sampler import Batch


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


class TeacherLogitCache:
    def __init__(self) -> None:
        self.latest: np.ndarray | None = None  # per bag; a full pass must fill it first
        self._steps: list[tuple[Batch, Tensor]] = []

    def note(self, batch: Batch, logits: Tensor) -> None:
        """`logits` has one value per item, and stays on its device until the epoch ends."""
        self._steps.append((batch, logits))

    def end_epoch(self, hardware: Hardware) -> None:
        """Each bag gets the mean over its items' appearances. One that had none keeps its logit."""
        steps, self._steps = self._steps, []
        if self.latest is None or not steps:
            self.latest = None
            return
        bags = np.concatenate([batch.bags[batch.owner] for batch, _ in steps])
        # A process with no bag of its own repeats one at weight 0.
        counted = np.concatenate([batch.weights[1, batch.owner] > 0 for batch, _ in steps])
        logits = torch.cat([logits for _, logits in steps]).cpu().numpy()
        local = [np.bincount(bags, w, len(self.latest)) for w in (logits * counted, counted)]
        shared = hardware.processes.add_up(torch.from_numpy(np.stack(local)).to(hardware.device))
        sums, counts = shared.cpu().numpy()
        self.latest = np.divide(sums, counts, out=self.latest.copy(), where=counts > 0)
