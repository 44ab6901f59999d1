"""What a header must promise before any voxel is decoded."""

import math
from collections.abc import Sequence

from adpu.errors import UnusableScan
from adpu.scans.settings import ScanSettings

FEWEST_SLICES = 4
LONGEST_PICTURE_SIDE = 2048  # MR slices have at most 1,024 pixels a side, and screens twice that
THICK_SLICE_MM = 3.0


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
