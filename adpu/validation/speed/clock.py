"""Elapsed time, and the part of it that is spent in networks' forward and backward passes."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_pre_hook


@dataclass
class Timing:
    seconds: float = 0.0
    network_seconds: float = 0.0


@contextmanager
def timed(device: torch.device, networks: Sequence[nn.Module] = ()) -> Iterator[Timing]:
    """The timing is filled in when the block ends.

    A backward pass counts from the network's output to the optimiser's step. On a GPU the marks
    are CUDA events, so that taking them doesn't make the host wait.
    """
    on_gpu = device.type == "cuda"
    starts: list[Any] = []
    ends: list[Any] = []

    def mark() -> Any:
        if not on_gpu:
            return time.perf_counter()
        return torch.cuda.current_stream(device).record_event(torch.cuda.Event(enable_timing=True))

    def start(*_: object) -> None:
        starts.append(mark())

    def end(*_: object) -> None:
        if len(ends) < len(starts):
            ends.append(mark())

    def end_forward(_network: nn.Module, _inputs: object, output: Tensor) -> None:
        end()
        if output.requires_grad:
            output.register_hook(start)

    def now() -> float:
        if on_gpu:
            torch.cuda.synchronize(device)
        return time.perf_counter()

    timing = Timing()
    with ExitStack() as hooks:
        hooks.enter_context(register_optimizer_step_pre_hook(end))
        for network in networks:
            hooks.enter_context(network.register_forward_pre_hook(start))
            hooks.enter_context(network.register_forward_hook(end_forward))
        began = now()
        yield timing
        timing.seconds = now() - began
    spans = zip(starts, ends, strict=True)
    timing.network_seconds = sum(a.elapsed_time(b) / 1000 if on_gpu else b - a for a, b in spans)
