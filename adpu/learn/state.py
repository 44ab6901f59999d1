"""All of training between two epochs, as tensors and plain numbers."""

import json
from dataclasses import asdict, dataclass, fields
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from adpu.learn.priors.mixture import Mixture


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
    """The schedule and every random draw follow from `step` and the epoch, so none is stored."""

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
    """So that plain numbers are stored in the same file as the tensors, and never without them."""
    return torch.frombuffer(bytearray(json.dumps(value).encode()), dtype=torch.uint8)


def unpack_json(packed: Tensor) -> Any:
    return json.loads(packed.numpy().tobytes())
