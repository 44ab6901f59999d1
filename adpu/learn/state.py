"""What training carries from step to step: the mean teacher, and all that resuming needs."""

import copy
import json
from dataclasses import asdict, dataclass, fields
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from adpu.learn.priors.scores import Mixture


def teacher_decay(step: int, ceiling: float, ramp: bool) -> float:
    """The share of the teacher that is kept at `step`, counted from 0.

    A constant 0.999 has a half-life of 693 steps, so in a short run the teacher would stay at its
    starting weights. With the ramp it averages over roughly the last tenth of the steps so far.
    """
    return min(ceiling, (1 + step) / (10 + step)) if ramp else ceiling


class MeanTeacher:
    """A moving average of the student's trainable weights and batch-norm statistics."""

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


@dataclass(frozen=True)
class EpochRecord:
    epoch: int  # from 1
    loss: float
    pu_risk: float
    consistency: float
    sharpening: float
    prior: float  # the one that this epoch trained with
    mixture: Mixture | None  # fitted just before this epoch
    prior_failure: str  # why `prior` is the last valid one and not a new estimate
    learning_rate: float
    seconds: float

    def as_row(self) -> dict[str, object]:
        row = asdict(self)
        mixture = row.pop("mixture") or dict.fromkeys(field.name for field in fields(Mixture))
        return row | {f"mixture_{name}": value for name, value in mixture.items()}


@dataclass(frozen=True)
class TrainingState:
    """Training between two epochs. The schedule and random draws follow from `step` and epoch."""

    tensors: dict[str, Tensor]  # student, teacher and optimiser
    step: int
    prior: float
    history: tuple[EpochRecord, ...]

    def to_bytes(self) -> bytes:
        numbers = {"step": self.step, "prior": self.prior, "history": [*map(asdict, self.history)]}
        return safetensors.torch.save({**self.tensors, "numbers": pack_json(numbers)})

    @classmethod
    def from_bytes(cls, content: bytes) -> "TrainingState":
        tensors = safetensors.torch.load(content)
        numbers = unpack_json(tensors.pop("numbers"))
        history = tuple(
            EpochRecord(**row | {"mixture": row["mixture"] and Mixture(**row["mixture"])})
            for row in numbers["history"]
        )
        return cls(tensors, numbers["step"], numbers["prior"], history)


def pack_json(value: object) -> Tensor:
    """Pack plain numbers as a tensor, so that they are stored in one file with the weights."""
    return torch.frombuffer(bytearray(json.dumps(value).encode()), dtype=torch.uint8)


def unpack_json(packed: Tensor) -> Any:
    return json.loads(packed.numpy().tobytes())
