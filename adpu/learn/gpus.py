"""Which GPUs this torch can use, and why not the others."""

import functools
import re
import shutil
import warnings
from contextlib import suppress
from pathlib import Path

import pynvml
import torch

DRIVER_FILE = Path("/proc/driver/nvidia/version")
_OLDEST_DRIVER = {"11": 450, "12": 525, "13": 580}  # by CUDA's major version
_ENOUGH_SHARED_MEMORY = 2**30
_OLDER_BUILD = "use a torch built for CUDA 12.6, as the Docker image's default is"
_NEWER_BUILD = "use a torch built for CUDA 13, as the Docker image is with --build-arg CUDA=cu130"


def driver_version() -> str | None:
    with suppress(OSError):
        if found := re.search(r"\b\d{3}\.\d+(\.\d+)?", DRIVER_FILE.read_text()):
            return found[0]
    return None


def usable_gpus() -> tuple[list[int], str]:
    """List the usable GPUs' numbers, and say what is wrong with any others."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")  # torch gives its reason only as a warning
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
        usable = [number for number in range(count) if _has_code_for(number)]
    reasons = [str(one.message) for one in said]
    if others := [number for number in range(count) if number not in usable]:
        return usable, " ".join([_why_not(others[0]), *reasons])
    return usable, "" if count else _why_none(reasons)


def _built_for() -> list[tuple[int, int]]:
    """The compute capabilities that this torch has code for, as (major, minor)."""
    found = (re.match(r"sm_(\d+)", one) for one in torch.cuda.get_arch_list())
    return [divmod(int(one[1]), 10) for one in found if one]


def _has_code_for(number: int) -> bool:
    """Whether torch runs on this card: code suits later cards only of its own major version."""
    card, built = torch.cuda.get_device_capability(number), _built_for()
    return not built or any(code[0] == card[0] and code <= card for code in built)


def _why_not(number: int) -> str:
    cuda = torch.version.cuda or ""
    if torch.cuda.get_device_capability(number) < min(_built_for()):
        remedy = _OLDER_BUILD
    else:
        remedy = _NEWER_BUILD if cuda.startswith(("11.", "12.")) else "use a later torch"
    return (
        f"This torch, built for CUDA {cuda}, has no code for the "
        f"{torch.cuda.get_device_name(number)}. Instead, {remedy}."
    )


def _why_none(reasons: list[str]) -> str:
    driver, cuda = driver_version(), torch.version.cuda
    if not driver and not reasons:
        return ""
    found = f"This machine has NVIDIA driver {driver}" if driver else "There is an NVIDIA driver"
    if not cuda:
        return f"{found}, but this torch is built for CPUs only. Instead, {_OLDER_BUILD}."
    needed = _OLDEST_DRIVER.get(cuda.split(".")[0], 0)
    if int(driver.split(".")[0]) < needed if driver else any("too old" in one for one in reasons):
        return (
            f"{found}, but this torch, built for CUDA {cuda}, needs {needed} or later. Update the "
            f"driver{f', or {_OLDER_BUILD}' if needed > _OLDEST_DRIVER['12'] else ''}."
        )
    return (
        f"{found}, but no GPU is visible. Check CUDA_VISIBLE_DEVICES, and Docker's --gpus or "
        f"Apptainer's --nv. {' '.join(reasons)}"
    ).strip()


@functools.cache
def freest(*numbers: int) -> int:
    """Choose a card once. Using it makes another the freest, so each step would take a new one."""
    return max(numbers, key=_free_memory)


def _free_memory(number: int) -> int:
    """Ask NVML for a card's free bytes. CUDA would leave a context of hundreds of MB on it."""
    try:
        pynvml.nvmlInit()
        # By UUID, since NVML numbers the cards in its own order, and ignores CUDA_VISIBLE_DEVICES.
        uuid = torch.cuda.get_device_properties(number).uuid
        return pynvml.nvmlDeviceGetMemoryInfo(pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}")).free
    except pynvml.NVMLError:  # as for a MIG slice
        return 0


def has_shared_memory() -> bool:
    """Whether there is enough shared memory for NCCL. Docker gives 64 MB unless told."""
    return (
        not Path("/dev/shm").is_dir() or shutil.disk_usage("/dev/shm").free >= _ENOUGH_SHARED_MEMORY
    )
