"""Which GPUs this torch can use, and why not the others."""

import re
import shutil
import warnings
from contextlib import suppress
from pathlib import Path

import torch

DRIVER_FILE = Path("/proc/driver/nvidia/version")
_OLDEST_DRIVER = {"11": 450, "12": 525, "13": 580}  # by CUDA's major version
_ENOUGH_SHARED_MEMORY = 2**30
_OTHER_BUILD = "use a torch built for CUDA 12.6, as the Docker image's default is"


def driver_version() -> str | None:
    with suppress(OSError):
        if found := re.search(r"\b\d{3}\.\d+(\.\d+)?", DRIVER_FILE.read_text()):
            return found[0]
    return None


def usable_gpus() -> tuple[list[int], str]:
    """Their numbers, and what is wrong with any others; empty if the machine has no others."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")  # torch gives its reason only as a warning
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
        old = [number for number in range(count) if _is_too_old(number)]
    if old:
        return [number for number in range(count) if number not in old], (
            f"This torch, built for CUDA {torch.version.cuda}, has no code for the "
            f"{torch.cuda.get_device_name(old[0])}. Instead, {_OTHER_BUILD}."
        )
    return list(range(count)), "" if count else _why_none([str(one.message) for one in said])


def _is_too_old(number: int) -> bool:
    built = [
        int(found[0]) for one in torch.cuda.get_arch_list() if (found := re.search(r"\d+", one))
    ]
    major, minor = torch.cuda.get_device_capability(number)
    return 10 * major + minor < min(built, default=0)


def _why_none(reasons: list[str]) -> str:
    driver, cuda = driver_version(), torch.version.cuda
    if not driver and not reasons:
        return ""
    found = f"This machine has NVIDIA driver {driver}" if driver else "There is an NVIDIA driver"
    if not cuda:
        return f"{found}, but this torch is built for CPUs only. Instead, {_OTHER_BUILD}."
    needed = _OLDEST_DRIVER.get(cuda.split(".")[0], 0)
    if int(driver.split(".")[0]) < needed if driver else any("too old" in one for one in reasons):
        return (
            f"{found}, but this torch, built for CUDA {cuda}, needs {needed} or later. Update the "
            f"driver{f', or {_OTHER_BUILD}' if needed > _OLDEST_DRIVER['12'] else ''}."
        )
    return (
        f"{found}, but no GPU is visible. Check CUDA_VISIBLE_DEVICES, and Docker's --gpus or "
        f"Apptainer's --nv. {' '.join(reasons)}"
    ).strip()


def free_memory(number: int) -> int:
    try:
        return torch.cuda.mem_get_info(number)[0]
    except RuntimeError:  # too full even to be asked
        return 0


def has_shared_memory() -> bool:
    """Enough for NCCL and for loaders' workers. Docker gives 64 MB unless told otherwise."""
    return (
        not Path("/dev/shm").is_dir() or shutil.disk_usage("/dev/shm").free >= _ENOUGH_SHARED_MEMORY
    )
