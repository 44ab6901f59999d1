"""Setting this process up to compute: its device, its team under torchrun, its memory errors."""

import datetime
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch
import torch.distributed as distributed

from adpu.errors import TrainingError, UserError
from adpu.learn.hardware import Hardware, choose_hardware
from adpu.learn.team import Team
from adpu.settings import Settings

# The others wait while the first process preprocesses, which can take hours for a large cohort.
_LONGEST_WAIT = datetime.timedelta(hours=48)


@contextmanager
def running_on(settings: Settings) -> Iterator[Hardware]:
    hardware = choose_hardware(settings.device, settings.precision)
    joins = int(os.environ.get("WORLD_SIZE", "1")) > 1 and not distributed.is_initialized()
    if joins:
        hardware = _join_team(hardware, settings)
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


def _join_team(hardware: Hardware, settings: Settings) -> Hardware:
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
    return replace(hardware, team=Team(distributed.get_rank(), distributed.get_world_size()))
