"""The teacher's logits as an epoch's steps saw them, which can spare the mixture a second pass."""

import numpy as np
import torch
from torch import Tensor

from adpu.learn.hardware import Hardware
from adpu.learn.sampler import Batch


class SeenLogits:
    def __init__(self) -> None:
        self.latest: np.ndarray | None = None  # per bag; a full pass must fill it first
        self._steps: list[tuple[Batch, Tensor]] = []

    def note(self, batch: Batch, logits: Tensor) -> None:
        """`logits` has one value per item, and stays on its device until the epoch ends."""
        self._steps.append((batch, logits))

    def end_epoch(self, hardware: Hardware) -> None:
        """Each bag gets the mean over its items' visits. One that had none keeps its logit."""
        steps, self._steps = self._steps, []
        if self.latest is None or not steps:
            self.latest = None
            return
        bags = np.concatenate([batch.bags[batch.owner] for batch, _ in steps])
        # A process with no bag of its own repeats one at weight 0.
        counted = np.concatenate([batch.weights[1, batch.owner] > 0 for batch, _ in steps])
        logits = torch.cat([logits for _, logits in steps]).cpu().numpy()
        local = [np.bincount(bags, w, len(self.latest)) for w in (logits * counted, counted)]
        shared = hardware.team.add_up(torch.from_numpy(np.stack(local)).to(hardware.device))
        sums, counts = shared.cpu().numpy()
        self.latest = np.divide(sums, counts, out=self.latest.copy(), where=counts > 0)
