"""Which ways to run the networks pay on this CPU? Prints the gains in docs/validation/speed.md.

python studies/speed_options.py
"""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import torch
from torch.fx.experimental.optimization import fuse

from adpu.learn.hardware import choose_hardware
from adpu.learn.scoring import batch_outputs
from adpu.runs.models import pretrained_classifier
from adpu.settings import Settings, read_settings

ROUNDS = 9


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def compare(name: str, plain: Callable[[], object], option: Callable[[], object]) -> None:
    """They alternate, after a first call that builds their kernels."""
    plain()
    option()
    gains = [seconds(plain) / seconds(option) for _ in range(ROUNDS)]
    spread = f"{min(gains):.2f} to {max(gains):.2f}"
    print(f"| {name} | {median(gains):.2f}× ({spread}) |")


if __name__ == "__main__":
    cpu = choose_hardware("cpu", "fp32")
    default = pretrained_classifier(Settings())
    cpu.place(default)
    teacher = cpu.place(pretrained_classifier(read_settings(Path("paper"))))
    slices, large = cpu.send(torch.rand(256, 1, 112, 96)), cpu.send(torch.rand(32, 1, 224, 224))
    frozen, folded = default.frozen, cpu.place(fuse(default.frozen))
    with torch.no_grad():
        compare(
            "Frozen layers in parts", lambda: frozen(slices), lambda: batch_outputs(frozen, slices)
        )
        compare("Teacher in parts", lambda: teacher(large), lambda: batch_outputs(teacher, large))
        compare(
            "Folded batch norm",
            lambda: batch_outputs(frozen, slices),
            lambda: batch_outputs(folded, slices),
        )
        step = frozen(slices[:88])
    direct = default.learned
    compiled = torch.compile(direct)
    compare(
        "torch.compile",
        lambda: direct(step).sum().backward(),
        lambda: compiled(step).sum().backward(),
    )
