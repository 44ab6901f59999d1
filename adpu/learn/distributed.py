"""Several processes under torchrun, which wait for each other or take each step together."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch.distributed as distributed
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel


def is_main_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


@dataclass(frozen=True)
class DistributedContext:
    """This process among the others. They wait in torch's default group, and step in `steps`."""

    rank: int = 0
    size: int = 1
    steps: "distributed.ProcessGroup | None" = None

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def share(self, network: nn.Module) -> nn.Module:
        if self.size == 1:
            return network
        return DistributedDataParallel(network, process_group=self.steps)

    def add_up(self, local: Tensor) -> Tensor:
        """The sum over all processes, with the gradient that one process alone would get."""
        if self.size == 1:
            return local
        total = local.detach().clone()
        distributed.all_reduce(total, group=self.steps)
        # DDP averages the processes' gradients, so each is scaled up to make that their sum.
        return total + self.size * (local - local.detach())

    def wait(self) -> None:
        if self.size > 1:
            distributed.barrier()

    @contextmanager
    def main_first(self) -> Iterator[None]:
        if not self.is_main:
            self.wait()
        yield
        if self.is_main:
            self.wait()
