"""Leaving out scalp, eyes and neck. Scans here are on the template's grid, white matter at 1."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from adpu.anatomy.template import SPACING_MM, load_template

# The person's own surface lies between these distances from the fitted template's.
_SURELY_BRAIN_MM = -5.0
_SURELY_NOT_MM = 9.0
_FAT_ABOVE = 1.3
_BLANK_BELOW = 0.04
_BRAIN, _ELSE = 1, 2


def has_scalp(fitted: np.ndarray) -> bool:
    outside_mm = load_template().outside_mm
    return bool(np.mean(fitted[(outside_mm > 8) & (outside_mm < 16)] > 0.15) > 0.1)


def blank_brain_ml(fitted: np.ndarray, depth_mm: float) -> float:
    """How much of the cerebrum is blank, in pieces too thick to be sulci that stripping emptied."""
    template = load_template()
    blank = ndimage.binary_opening(fitted < _BLANK_BELOW, np.ones((5, 5, 5)), border_value=1)
    _, y, z = template.millimetres()
    cerebrum = (z > -25) | (y > -20)  # scans often end within the cerebellum
    inside = (template.outside_mm < -depth_mm) & template.beyond_ventricles() & cerebrum
    return float((blank & inside).sum() * SPACING_MM**3 / 1000)


def brain_mask(fitted: np.ndarray) -> np.ndarray:
    """The share of each voxel inside the skull.

    A watershed puts the edge in the darkest valley between brain and scalp. That is bone, beyond
    the fluid, so the space that a shrunken cortex has left stays in view.
    """
    outside_mm = load_template().outside_mm
    smooth = ndimage.gaussian_filter(fitted, 0.6)
    markers = np.zeros(fitted.shape, np.uint8)
    markers[(outside_mm > _SURELY_NOT_MM) | ((outside_mm > 0) & (smooth > _FAT_ABOVE))] = _ELSE
    markers[outside_mm < _SURELY_BRAIN_MM] = _BRAIN
    watershed = sitk.MorphologicalWatershedFromMarkersImageFilter()
    watershed.SetNumberOfThreads(1)
    watershed.MarkWatershedLineOff()
    basins = watershed.Execute(sitk.GetImageFromArray(-smooth), sitk.GetImageFromArray(markers))
    brain = (sitk.GetArrayFromImage(basins) == _BRAIN) | (outside_mm < -1)
    return (ndimage.gaussian_filter(brain.astype(np.float32), 1.0) * 4 - 1).clip(0, 1)
