"""Several processes that take each step together."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch.distributed as distributed
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel


@dataclass(frozen=True)
class DistributedContext:
    """More than one process needs torch's default process group."""

    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def share(self, network: nn.Module) -> nn.Module:
        return network if self.size == 1 else DistributedDataParallel(network)

    def add_up(self, local: Tensor) -> Tensor:
        """The sum over all processes, with the gradient that one process alone would get."""
        if self.size == 1:
            return local
        total = local.detach().clone()
        distributed.all_reduce(total)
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
