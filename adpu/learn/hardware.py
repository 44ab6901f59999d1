"""The device, and the number format and memory layout that are fastest on it."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from adpu.errors import UserError
from adpu.learn.team import Team


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool = False
    team: Team = field(default_factory=Team)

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
