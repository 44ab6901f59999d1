"""An experiment that is under way, stored after each epoch so that a long one can be resumed."""

import zlib
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from adpu.learn.state import pack_json, unpack_json
from adpu.learn.trainer import Trainer
from adpu.runs.checkpoints import UNFINISHED, RunCheckpoints
from adpu.runs.files import make_private_folder, remove_own
from adpu.validation.benchmarks.experiments import Experiment


@dataclass(frozen=True)
class Epoch:
    epoch: int
    prior: float
    accuracy: float  # of the teacher, which is what a user gets
    best_accuracy: float  # of any student or teacher


@dataclass(frozen=True)
class Record:
    """What an experiment has scored and spent, over all its sittings."""

    epochs: tuple[Epoch, ...] = ()
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    hardware: tuple[str, ...] = ()  # several, if it was resumed on another machine


class Checkpoint:
    """Named by the fingerprint too, so that other images or settings start afresh."""

    def __init__(self, out: Path, experiment: Experiment, fingerprint: str) -> None:
        code = f"{zlib.crc32(f'{experiment} {fingerprint}'.encode()):08x}"
        self._folder = out / f"{experiment.suite.name}-{experiment.method}-{experiment.seed}-{code}"
        self._store = RunCheckpoints(self._folder, writes=True)

    def restore(self, trainer: Trainer) -> Record:
        state = self._store.load("state")
        if state is None:
            return Record()
        trainer.restore(state)
        return TypeAdapter(Record).validate_python(unpack_json(state.tensors["record"])[0])

    def save(self, trainer: Trainer, record: Record) -> None:
        state, packed = trainer.state(), pack_json([asdict(record)])
        make_private_folder(self._folder / UNFINISHED)
        self._store.save("state", replace(state, tensors=state.tensors | {"record": packed}))

    def drop(self) -> None:
        remove_own(self._folder / UNFINISHED, "state.safetensors")
        remove_own(self._folder)
