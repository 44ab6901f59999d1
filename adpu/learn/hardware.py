"""The device, what is fastest on it, and the other processes under torchrun."""

import datetime
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import torch
import torch.distributed as distributed
from torch import Tensor, nn

from adpu.errors import TrainingError, UserError
from adpu.learn.distributed import DistributedContext
from adpu.learn.settings import CrossFitSettings


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool = False
    processes: DistributedContext = field(default_factory=DistributedContext)

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def place(self, network: nn.Module) -> nn.Module:
        network.to(self.device)
        for weight in network.parameters():
            weight.data = _channels_last(weight.data)
        return network

    def send(self, values: Tensor) -> Tensor:
        values = values.to(self.device, non_blocking=True)
        return _channels_last(values.float()) if values.is_floating_point() else values

    def describe(self) -> str:
        if self.device.type == "cuda":
            name = torch.cuda.get_device_name(self.device)
        else:
            name = f"{torch.backends.cpu.get_cpu_capability()} CPU, "
            name += f"{torch.get_num_threads()} threads"
        return f"{name}, {'bf16' if self.bf16 else 'fp32'}"


def choose_hardware(device: str = "auto", precision: str = "auto") -> Hardware:
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    present = ["cpu"] + [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if {"cuda": "cuda:0"}.get(device, device) not in present:
        raise UserError(
            f"The device '{device}' is not on this machine. "
            f"Give --device one of: auto, {', '.join(present)}."
        )
    chosen = torch.device(device)
    if chosen.type == "cuda":
        # The same seed must give the same result.
        torch.backends.cudnn.deterministic = True
        torch.backends.cudnn.benchmark = False
    return Hardware(chosen, _has_bf16(chosen) if precision == "auto" else precision == "bf16")


def _has_bf16(device: torch.device) -> bool:
    """Emulated bf16 works everywhere, but is many times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return torch.cpu._is_avx512_bf16_supported()


def _channels_last(values: Tensor) -> Tensor:
    return values.to(memory_format=torch.channels_last) if values.ndim == 4 else values


# The others wait while the first process preprocesses, which can take hours for a large cohort.
_LONGEST_WAIT = datetime.timedelta(hours=48)


@contextmanager
def running_on(settings: CrossFitSettings) -> Iterator[Hardware]:
    hardware = choose_hardware(settings.device, settings.precision)
    joins = int(os.environ.get("WORLD_SIZE", "1")) > 1 and not distributed.is_initialized()
    if joins:
        hardware = _join_process_group(hardware, settings)
    try:
        yield hardware
    except (MemoryError, RuntimeError) as error:
        on_cpu = isinstance(error, MemoryError) or "can't allocate memory" in str(error)
        if not on_cpu and not isinstance(error, torch.OutOfMemoryError):
            raise
        raise TrainingError(
            f"Out of memory on {'the host' if on_cpu else hardware.device}. Checkpoints are "
            "intact: free some memory or choose another --device, and use --resume. Or start a "
            "new run with a smaller unlabelled_per_batch, items_per_bag or image size."
        ) from error
    if joins:
        distributed.destroy_process_group()


def _join_process_group(hardware: Hardware, settings: CrossFitSettings) -> Hardware:
    if not settings.learner.freeze_batch_norm:
        raise UserError(
            "With several processes, each would see other batch statistics. "
            "Set freeze_batch_norm = true in the config, or use one process."
        )
    if hardware.device.type == "cuda":
        hardware = choose_hardware(f"cuda:{os.environ['LOCAL_RANK']}", settings.precision)
        torch.cuda.set_device(hardware.device)
    backend = "nccl" if hardware.device.type == "cuda" else "gloo"
    distributed.init_process_group(backend, timeout=_LONGEST_WAIT)
    return replace(
        hardware, processes=DistributedContext(distributed.get_rank(), distributed.get_world_size())
    )
