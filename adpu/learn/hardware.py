"""The device, what is fastest on it, and the other processes under torchrun."""

import datetime
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import torch
import torch.distributed as distributed
from torch import Tensor, nn

from adpu.errors import TrainingError, UserError
from adpu.learn import gpus
from adpu.learn.distributed import DistributedContext
from adpu.learn.settings import CrossFitSettings


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool = False
    processes: DistributedContext = field(default_factory=DistributedContext)
    warnings: tuple[str, ...] = ()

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
    usable, problem = ([], "") if device == "cpu" else gpus.usable_gpus()
    if device in ("auto", "cuda") and usable:
        device = f"cuda:{gpus.freest(*usable)}"
    elif device == "auto":
        told = (f"The GPU is not used, and the CPU is far slower. {problem}",) if problem else ()
        return replace(choose_hardware("cpu", precision), warnings=told)
    present = ["cpu", *(f"cuda:{number}" for number in usable)]
    if device not in present:
        raise UserError(
            f"The device '{device}' can't be used on this machine. {problem and problem + ' '}"
            f"Give --device one of: auto, {', '.join(present)}."
        )
    chosen = torch.device(device)
    if chosen.type == "cuda":
        _make_repeatable()
    return Hardware(chosen, _has_bf16(chosen) if precision == "auto" else precision == "bf16")


def own_device(asked: str) -> str:
    """The device asked for or, among several processes, the GPU of this one's rank."""
    if int(os.environ.get("WORLD_SIZE", "1")) > 1 and asked != "cpu" and gpus.usable_gpus()[0]:
        return f"cuda:{os.environ['LOCAL_RANK']}"
    return asked


def _make_repeatable() -> None:
    """Make the same seed give the same result on a GPU, and keep fp32 from being TF32."""
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.benchmark = False
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    # The fused kinds of attention add up their gradients in no fixed order.
    torch.backends.cuda.enable_flash_sdp(False)
    torch.backends.cuda.enable_mem_efficient_sdp(False)
    torch.backends.cuda.enable_cudnn_sdp(False)


def _has_bf16(device: torch.device) -> bool:
    """Whether bf16 is native. Emulated, it is many times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return torch.cpu._is_avx512_bf16_supported()


def _channels_last(values: Tensor) -> Tensor:
    return values.to(memory_format=torch.channels_last) if values.ndim == 4 else values


# The others wait while the first process preprocesses, which can take hours for a large cohort.
_LONGEST_WAIT = datetime.timedelta(hours=48)
_LONGEST_STEP = datetime.timedelta(minutes=10)
_FULL = re.compile("out of memory|_STATUS_(ALLOC_FAILED|NOT_INITIALIZED)|busy or unavailable")


@contextmanager
def running_on(settings: CrossFitSettings) -> Iterator[Hardware]:
    """Choose the hardware, join any other processes, and explain a full or failing device."""
    joins = int(os.environ.get("WORLD_SIZE", "1")) > 1 and not distributed.is_initialized()
    hardware = choose_hardware(own_device(settings.device), settings.precision)
    smaller = "Or start a new run with a smaller unlabelled_per_batch, items_per_bag or image size."
    with _in_use(hardware.device, "Checkpoints are intact, so use --resume.", smaller):
        yield replace(hardware, processes=_join(hardware, settings)) if joins else hardware
    if joins:
        distributed.destroy_process_group()


@contextmanager
def segmenting_on(asked: str) -> Iterator[str]:
    """Choose the segmenter's device, and explain a full or failing one."""
    device = choose_hardware(own_device(asked)).device
    with _in_use(device, "The scans that were done are in the cache, so repeat the command."):
        yield str(device)


@contextmanager
def _in_use(device: torch.device, then: str, if_full: str = "") -> Iterator[None]:
    try:
        if device.type == "cuda":
            torch.cuda.set_device(device)  # or GPU 0 would be used too
        yield
    except (MemoryError, RuntimeError) as error:
        on_cpu = isinstance(error, MemoryError) or "can't allocate memory" in str(error)
        if on_cpu or isinstance(error, torch.OutOfMemoryError) or _FULL.search(str(error)):
            raise TrainingError(
                f"Out of memory on {'the host' if on_cpu else device}, perhaps because another job "
                f"has filled it. Free some, or choose another --device. {then} {if_full}".strip()
            ) from error
        if re.search("CUDA error|CUBLAS_|CUDNN_|NCCL", str(error)):
            raise TrainingError(
                f"The GPU failed: {str(error).splitlines()[0]}. Check it with "
                f"`adpu doctor --gpu`. {then}"
            ) from error
        raise


def _join(hardware: Hardware, settings: CrossFitSettings) -> DistributedContext:
    if not settings.learner.freeze_batch_norm:
        raise UserError(
            "With several processes, each would see other batch statistics. "
            "Set freeze_batch_norm = true in the config, or use one process."
        )
    if not gpus.has_shared_memory():
        os.environ.setdefault("NCCL_SHM_DISABLE", "1")
    distributed.init_process_group("gloo", timeout=_LONGEST_WAIT)
    backend = "nccl" if hardware.device.type == "cuda" else "gloo"
    steps = distributed.new_group(backend=backend, timeout=_LONGEST_STEP)  # connects on first use
    assert isinstance(steps, distributed.ProcessGroup)
    return DistributedContext(distributed.get_rank(), distributed.get_world_size(), steps)
