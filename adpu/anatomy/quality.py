"""Whether a segmentation can be believed, and what kind of scan it was made from.

No check may fail a scan for atrophy: each limit lies well beyond what the disease does.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from adpu.anatomy.geometry import opened
from adpu.anatomy.measures import measure, millilitres
from adpu.anatomy.placement import HEAD_STEP_MM, coronal_grid
from adpu.anatomy.segmentation import HEAD_FIRST_Y, Part, Segmentation
from adpu.anatomy.structures import BRAIN, Structure
from adpu.anatomy.template import load_template

Weighting = Literal["T1", "T2", "FLAIR"]

# With the severest atrophy, a sound scan has 0.98, and a single picture 0.96.
_LEAST_CONFIDENCE, _LEAST_IN_A_FEW_PICTURES = 0.94, 0.9
_PLAUSIBLE_HIPPOCAMPUS = (0.12, 1.8)  # times the usual one, on either side
_PLAUSIBLE_SKULL_ML = (700.0, 2700.0)
_LESION_CONTRAST = 0.35  # of the brain's brightness
_LARGEST_LESION_SHARE = {True: 0.005, False: 0.03}  # in a whole head, and in pictures
_LEAST_COVERAGE, _WHOLE_COVERAGE = 0.6, 0.992
_WIDE_VENTRICLES = 4.0  # times the usual ones


@dataclass(frozen=True)
class Quality:
    coverage: float  # the share of a brain that was scanned; 1 for pictures
    confidence: float  # of the less certain hippocampus, from 0 to 1
    failure: str | None  # why no measure of this scan may be used

    @property
    def is_whole(self) -> bool:
        return self.coverage >= _WHOLE_COVERAGE


def check(found: Segmentation) -> Quality:
    coverage = _coverage(found) if found.is_volume else 1.0
    confidence = min(_confidence(lobe) for lobe in found.lobes)
    return Quality(coverage, confidence, _failure(found, coverage, confidence))


def _failure(found: Segmentation, coverage: float, confidence: float) -> str | None:
    if coverage < _LEAST_COVERAGE or any(_is_cut(lobe) for lobe in found.lobes):
        return "it covers too little of the brain, or of a hippocampus"
    if _lesion_share(found) > _LARGEST_LESION_SHARE[found.is_volume]:
        return "it seems to show a large lesion or artefact"
    low, high = _PLAUSIBLE_SKULL_ML
    if found.is_volume and not low <= millilitres(found.head)[Structure.FLUID :].sum() <= high:
        return "no adult's skull has that size, so the voxel size in its header may be wrong"
    if confidence < (_LEAST_CONFIDENCE if len(found.head.scan) > 3 else _LEAST_IN_A_FEW_PICTURES):
        return "the segmenter can't make out a hippocampus"
    measures, (low, high) = measure(found), _PLAUSIBLE_HIPPOCAMPUS
    if not all(low <= measures[f"medial_temporal_{side}"] <= high for side in ("left", "right")):
        return "a hippocampus came out at a size that no disease gives"
    return None


def _confidence(lobe: Part) -> float:
    """The mean probability within the hippocampus, which its blurred edge hardly lowers."""
    share = lobe.shares[Structure.HIPPOCAMPUS]
    near = ndimage.maximum_filter(share, 5, axes=(1, 2))
    return float((share * near).sum() / (share.sum() + 1e-6))


def _is_cut(lobe: Part) -> bool:
    """Whether the scan is blank over much of where a hippocampus lies, whatever its size."""
    blank = opened(lobe.scan <= 0, (1, 9, 9))
    body = (lobe.levels > -38) & (lobe.levels < -8)
    rows = (30 + 0.7 * (lobe.levels[body] + 25)).round().astype(int)
    middles = [one[row - 4 : row + 4, 22:34] for one, row in zip(blank[body], rows, strict=True)]
    # Stripping may empty a wide horn too, but leaves the white matter above and beside it.
    beside = [one[row - 12 : row, 40:50] for one, row in zip(blank[body], rows, strict=True)]
    return any(a.mean() > 0.8 and b.mean() > 0.3 for a, b in zip(middles, beside, strict=True))


def _coverage(found: Segmentation) -> float:
    """The share of the template's cerebrum, short of its surface, that was scanned."""
    template = load_template()
    _, y, z = template.millimetres()
    cerebrum = (template.outside_mm < -4) & ((z > -25) | (y > -20))
    inside, scan = (
        found.head.on_grid(one, found.pose @ template.affine, cerebrum.shape)
        for one in (1 - found.head.shares[Structure.OUTSIDE], found.head.scan)
    )
    blank = opened(scan < 0.03, (5, 5, 5))  # thicker than any bone
    return float(1 - np.mean((blank & (inside < 0.5))[cerebrum]))


def _lesion_share(found: Segmentation) -> float:
    """The share of the skull in thick patches far brighter or darker than the other side's.

    Sulci are too thin to count, and the ventricles are left out, so uneven atrophy makes none.
    """
    head = found.head
    size = head.scan.shape
    # The head's own grid, but centred on the midline as it was finally fitted.
    first_y = HEAD_FIRST_Y if found.is_volume else head.to_source[0, 3]
    grid = found.pose @ coronal_grid(first_y, HEAD_STEP_MM if found.is_volume else 1)
    wet = head.shares[Structure.VENTRICLE] + head.shares[Structure.TEMPORAL_HORN]
    scan, inside, wet = (
        head.on_grid(one, grid, size)
        for one in (head.scan, 1 - head.shares[Structure.OUTSIDE], wet)
    )
    judged = (inside > 0.5) & (wet < 0.2)
    judged &= judged[..., ::-1]
    level = np.median(scan[judged])
    smooth = ndimage.gaussian_filter(scan, 1, axes=(1, 2))
    difference = (smooth - smooth[..., ::-1]) / level
    x = np.broadcast_to(np.arange(size[2]) - (size[2] - 1) / 2, size)
    difference -= x * np.median(difference[judged] / x[judged])  # a coil's drift from side to side
    differs = judged & (np.abs(difference) > _LESION_CONTRAST)
    patches = opened(differs, (min(3, size[0]), 7, 7))
    return float(patches.sum() / 2 / (inside > 0.5).sum())


def weighting(found: Segmentation) -> Weighting:
    """Tell the weighting from the order in brightness of fluid, grey and white matter."""

    def brightness(structures: list[Structure], parts: tuple[Part, ...]) -> float:
        values = [part.scan[part.shares[structures].sum(axis=0) > 0.6] for part in parts]
        return float(np.median(np.concatenate([*values, [0]])))

    grey = brightness([Structure.HIPPOCAMPUS, Structure.TEMPORAL_CORTEX], found.lobes)
    # Some T1 scans, such as a spin echo at 3 T, hardly tell white from grey.
    if brightness([Structure.OTHER_BRAIN], found.lobes) > 0.96 * grey:
        return "T1"
    fluid = brightness([Structure.VENTRICLE], (found.head,))
    return "T2" if fluid > brightness(BRAIN, (found.head,)) else "FLAIR"


def has_scalp(found: Segmentation) -> bool:
    """Whether anything shows from 6 to 14 mm outside the skull."""
    middle = np.abs(found.head.levels + 25).argmin()
    away = ndimage.distance_transform_edt(found.head.shares[Structure.OUTSIDE, middle] > 0.5, 2)
    return bool(np.mean(found.head.scan[middle][(away > 6) & (away <= 14)] > 0.1) > 0.15)


def ventricles_out_of_proportion(measures: dict[str, float]) -> bool:
    """Whether the ventricles are far wider than atrophy of the temporal lobes accounts for."""
    return measures["ventricles"] * measures["occupancy"] > _WIDE_VENTRICLES
