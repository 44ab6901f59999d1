"""The faults that make any kind of file unusable, told in words that quote nothing of it."""

import contextlib
import logging
import math
import warnings
from collections.abc import Iterator, Sequence

from adpu.errors import UnusableScan
from adpu.scans.settings import ScanSettings

FEWEST_SLICES = 4
LONGEST_PICTURE_SIDE = 2048  # MR slices have at most 1,024 pixels a side, and screens twice that
THICK_SLICE_MM = 3.0

_LIBRARY_LOGGERS = (logging.getLogger("pydicom"), logging.getLogger("nibabel.global"))
_SILENT = logging.CRITICAL + 1


def check_voxel_count(shape: Sequence[int], settings: ScanSettings) -> None:
    count = math.prod(int(length) for length in shape)
    if count > settings.max_voxels:
        raise UnusableScan(
            f"too large: {count:,} voxels, over the limit of {settings.max_voxels:,} "
            "(the max_voxels setting)"
        )


def check_slice_count(count: int) -> None:
    if count < FEWEST_SLICES:
        raise UnusableScan(f"too few slices: {count}, where a volume needs {FEWEST_SLICES}")


def spacing_notes(spacing_mm: Sequence[float]) -> tuple[str, ...]:
    if max(spacing_mm) <= THICK_SLICE_MM:
        return ()
    return (f"thick slices: {max(spacing_mm):.1f} mm apart",)


@contextlib.contextmanager
def reading(what: str) -> Iterator[None]:
    """Turn any failure into UnusableScan, and silence the libraries.

    Their warnings and errors quote paths and header values, either of which can be a name.
    """
    for logger in _LIBRARY_LOGGERS:
        if logger.level != _SILENT:
            logger.setLevel(_SILENT)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except UnusableScan:
        raise
    except MemoryError:
        raise UnusableScan(f"unreadable: the {what} needs more memory than there is") from None
    except FileNotFoundError:
        raise UnusableScan("unreadable: a file is missing, or is a link to nothing") from None
    except PermissionError:
        raise UnusableScan("unreadable: no permission to open the file") from None
    except Exception:
        raise UnusableScan(f"unreadable: the {what} is truncated or damaged") from None
