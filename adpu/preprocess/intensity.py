"""One intensity scale for every scanner: background 0, white matter near 1."""

import numpy as np
from monai.transforms import ScaleIntensityRange
from scipy import ndimage

from adpu.errors import UnusableScan

_BRIGHTEST = 2.0  # fat and flow would otherwise dominate the first layer
_NOISE_ABOVE = 0.12  # of the whole range, from one voxel to the next; no tissue is as rough
_FLUID_BELOW = 0.5  # between fluid (about 0.25) and grey matter (about 0.65)


def above_background(values: np.ndarray) -> np.ndarray:
    """Set the darkest twentieth, and NaN, to 0. Raises UnusableScan if nothing is left."""
    finite = np.isfinite(values)
    if not finite.any():
        raise UnusableScan("it holds no numbers, only NaN or infinity")
    # A volume can be hundreds of megabytes, so there is one copy at a time, in memory's order.
    numbers = values.ravel("K")[finite.ravel("K")]
    numbers.partition(rank := (len(numbers) - 1) // 20)  # several times faster than a percentile
    background = numbers[rank]
    del numbers
    values = np.subtract(values, background, out=np.zeros_like(values, np.float32), where=finite)
    np.maximum(values, 0, out=values)
    if not values.any():
        raise UnusableScan("it is blank")
    return values


def clear_background(picture: np.ndarray) -> np.ndarray:
    """Set a picture's flat surround to 0, even one that is brighter than the fluid in the brain."""
    if not np.ptp(picture):
        raise UnusableScan("it is blank")
    edge = np.ones(picture.shape, bool)
    edge[1:-1, 1:-1] = False
    level = np.median(picture[edge])
    # JPEG leaves ripples along the brain's edge, which average out.
    departure = np.abs(ndimage.uniform_filter(picture - level, 3))
    flat = ndimage.binary_opening(departure <= 0.02 * np.ptp(picture), iterations=2, border_value=1)
    pieces, _ = ndimage.label(flat)
    surround = np.isin(pieces, pieces[flat & edge])
    if level > np.percentile(picture, 1):  # or a grey rim would pass for cortex
        surround = ndimage.binary_dilation(surround)
    if surround.all():
        raise UnusableScan("it is blank")
    cleared = (picture - min(level, np.percentile(picture[~surround], 0.2))).clip(0) * ~surround
    if not cleared.any():
        raise UnusableScan("it is blank")
    return cleared / np.percentile(cleared[cleared >= cleared.mean()], 85)


def without_salt_and_pepper(voxels: np.ndarray) -> np.ndarray:
    """Clear the bright noise that fills air and bone in an MP2RAGE's UNI image."""
    ends = [np.r_[:4, length - 4 : length].clip(0, length - 1) for length in voxels.shape]
    corners, span = voxels[np.ix_(*ends)], voxels.max()
    if np.median(corners) < 0.25 * span or corners.std() < _NOISE_ABOVE * span:
        return voxels
    roughness = ndimage.uniform_filter(np.abs(voxels - ndimage.uniform_filter(voxels, 3)), 5)
    return voxels * (roughness < _NOISE_ABOVE * span)


def scale_to_white_matter(slices: np.ndarray, level: float) -> np.ndarray:
    scale = ScaleIntensityRange(0, _BRIGHTEST * level, 0, _BRIGHTEST, clip=True)
    return np.asarray(scale(slices))


def dark_share(brain: np.ndarray) -> float:
    """The share of these scaled brain voxels that are as dark as fluid."""
    return float(np.mean(brain < _FLUID_BELOW))


def contrast(brain: np.ndarray) -> float:
    """The interquartile range of these scaled brain voxels."""
    return float(np.subtract(*np.percentile(brain, [75, 25])))
