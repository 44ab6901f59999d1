"""Whether a segmentation can be believed, and what kind of scan it was made from.

No check may fail a scan for atrophy: each limit lies well beyond what the disease does.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from nibabel import affines
from scipy import ndimage

from adpu.anatomy.measures import measure, millilitres
from adpu.anatomy.segmentation import Part, Segmentation
from adpu.anatomy.structures import BRAIN, Structure

Weighting = Literal["T1", "T2", "FLAIR"]

_LEAST_CONFIDENCE = 0.7
_PLAUSIBLE_HIPPOCAMPUS = (0.25, 1.8)  # times the usual one, on either side
_PLAUSIBLE_SKULL_ML = (700.0, 2700.0)
_LARGEST_LESION_SHARE = 0.01  # of the inside of the skull
_LARGEST_LESION_SHARE_OF_A_SLICE = 0.04
_LEAST_COVERAGE, _WHOLE_COVERAGE = 0.6, 0.975
# An ellipsoid that every brain fills: its centre and half its axes, in the template.
_CORE_CENTRE_MM, _CORE_RADII_MM = (0, -19, 17), (59, 77, 51)
_WIDE_VENTRICLES = 5.0  # times the usual ones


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
    shares = found.head.shares
    lesion = (shares[Structure.LESION] > 0.5).sum() / shares[Structure.FLUID :].sum()
    if lesion > (_LARGEST_LESION_SHARE if found.is_volume else _LARGEST_LESION_SHARE_OF_A_SLICE):
        return "it seems to show a large lesion or artefact"
    low, high = _PLAUSIBLE_SKULL_ML
    if found.is_volume and not low <= millilitres(found.head)[Structure.FLUID :].sum() <= high:
        return "no adult's skull has that size, so the voxel size in its header may be wrong"
    if confidence < _LEAST_CONFIDENCE:
        return "the segmenter can't make out a hippocampus"
    measures, (low, high) = measure(found), _PLAUSIBLE_HIPPOCAMPUS
    if not all(low <= measures[f"medial_temporal_{side}"] <= high for side in ("left", "right")):
        return "a hippocampus came out at a size that no disease gives"
    return None


def _confidence(lobe: Part) -> float:
    """The mean probability within the hippocampus, which its blurred edge hardly lowers."""
    share = lobe.shares[Structure.HIPPOCAMPUS]
    near = ndimage.maximum_filter(share, 5, axes=(1, 2))
    return float((share * near).sum() / (share.sum() + 5 * len(share)))


def _is_cut(lobe: Part) -> bool:
    """Whether the scan is blank over much of where a hippocampus lies, whatever its size."""
    blank = ndimage.binary_opening(lobe.scan <= 0, np.ones((1, 9, 9)))
    body = (lobe.levels > -38) & (lobe.levels < -8)
    rows = (30 + 0.7 * (lobe.levels[body] + 25)).round().astype(int)
    middles = [one[row - 4 : row + 4, 22:34] for one, row in zip(blank[body], rows, strict=True)]
    # Stripping may empty a wide horn too, but leaves the white matter above and beside it.
    beside = [one[row - 12 : row, 40:50] for one, row in zip(blank[body], rows, strict=True)]
    return any(a.mean() > 0.8 and b.mean() > 0.3 for a, b in zip(middles, beside, strict=True))


def _coverage(found: Segmentation) -> float:
    outside = found.head.shares[Structure.OUTSIDE]
    indices = np.indices(outside.shape).reshape(3, -1).T
    places = affines.apply_affine(np.linalg.inv(found.pose) @ found.head.to_source, indices)
    core = np.linalg.norm((places - _CORE_CENTRE_MM) / _CORE_RADII_MM, axis=1) < 1
    core &= places[:, 2] > 0.3 * places[:, 1] - 8  # above the eyes and the base of the skull
    return float(np.mean(outside.ravel()[core] < 0.5))


def weighting(found: Segmentation) -> Weighting:
    """Tell the weighting from the order in brightness of fluid, grey and white matter."""

    def brightness(structures: list[Structure], parts: tuple[Part, ...]) -> float:
        values = [part.scan[part.shares[structures].sum(axis=0) > 0.6] for part in parts]
        return float(np.median(np.concatenate([*values, [0]])))

    grey = brightness([Structure.HIPPOCAMPUS, Structure.TEMPORAL_CORTEX], found.lobes)
    if brightness([Structure.OTHER_BRAIN], found.lobes) > grey:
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
