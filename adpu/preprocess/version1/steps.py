"""Aligning, masking and cutting coronal slices, as MONAI dictionary transforms."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import SimpleITK as sitk
from monai.transforms import MapTransform
from scipy import ndimage

from adpu.anatomy.geometry import mirror, shrink
from adpu.anatomy.segmentation import require_field_of_view
from adpu.anatomy.template import SPACING_MM, load_template
from adpu.errors import UnusableScan
from adpu.preprocess.coronal import SHAPE, TO_MNI
from adpu.preprocess.loading import IMAGE, as_volume
from adpu.preprocess.notes import ALREADY_ALIGNED, ALREADY_STRIPPED, BRAIN_CUT_OFF
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.stack import Stack
from adpu.preprocess.version1 import coronal
from adpu.preprocess.version1.alignment import TemplateAligner
from adpu.preprocess.version1.slice_registration import find_placement, refine_placement
from adpu.preprocess.views import Slicesd, orientation_notes
from adpu.preprocess.volumes import TemplateFit, cut_volume
from adpu.scans.scan import Volume

_MOST_BLANK_ML = 3  # sound heads show under 0.5; the fit shrinks to hide most of a cut
_SPARE_SLICES = 3  # at each end of a volume's coronal slab, since the finer fit may move it
# The person's own surface lies between these distances from the fitted template's.
_SURELY_BRAIN_MM = -5.0
_SURELY_NOT_MM = 9.0
_FAT_ABOVE = 1.3
_BLANK_BELOW = 0.04
_BRAIN, _ELSE = 1, 2


class FitTemplated(MapTransform):
    """Fits the template to a volume, and masks it. Raises UnusableScan unless it is a T1 brain."""

    def __init__(self, settings: PreprocessSettings) -> None:
        super().__init__(IMAGE)
        self.settings = settings

    def __call__(self, data: Any) -> dict[str, Any]:
        if not data[IMAGE].meta["is_volume"]:
            return data
        volume, settings = as_volume(data[IMAGE]), self.settings
        require_field_of_view(volume)
        aligner = TemplateAligner(shrink(volume, SPACING_MM))
        aligned = settings.align and aligner.is_aligned()
        as_it_lies = aligned or not settings.align
        pose = np.eye(4) if as_it_lies else aligner.find_brain()
        fit = TemplateFit(volume, pose, settings.correct_bias)
        fit.similarity = aligner.similarity(pose)
        fit.notes = (ALREADY_ALIGNED,) if aligned else orientation_notes(pose)
        stripped = not _has_scalp(fit.fitted)
        # A brain that was not fitted keeps its own size, and a small one leaves a blank rim.
        if _blank_brain_ml(fit.fitted, 14 if stripped and as_it_lies else 3) > _MOST_BLANK_ML:
            fit.notes += (BRAIN_CUT_OFF,)
        if stripped:
            fit.notes += (ALREADY_STRIPPED,)
        elif settings.mask_brain:
            fit.brain = _brain_mask(fit.fitted)
        return {**data, "fit": fit}


class FittedSlicesd(Slicesd):
    def cut(self, scan: Volume, view: str, data: dict[str, Any]) -> Stack:
        fit = data.pop("fit", None)
        if view == "coronal":
            return _coronal_of_volume(scan, fit) if fit else _coronal_of_pictures(scan.voxels)
        stack = self.axial(scan, fit)
        if fit is None:
            return stack
        with suppress(UnusableScan):  # a slab may be usable that misses the hippocampus
            return replace(stack, measures=_coronal_of_volume(scan, fit).measures)
        return replace(stack, measures={"brain": np.nan})


def _coronal_of_volume(volume: Volume, fit: TemplateFit) -> Stack:
    """Cut a volume into pictures, and take the same steps from there as pictures do."""
    count, in_atlas = coronal.SLICES + 2 * _SPARE_SLICES, np.eye(4)
    in_atlas[0, 3] = coronal.LEVEL - (count - 1) / 2
    cut = cut_volume(volume, fit, fit.pose, TO_MNI @ in_atlas, (count, *SHAPE[1:]))
    stack = coronal.standard_slices(cut.slices, *refine_placement(cut.slices, in_atlas[:3]))
    assert cut.to_source is not None and stack.to_source is not None
    to_source = cut.to_source @ stack.to_source
    return replace(stack, to_source=to_source, quality=cut.quality, notes=cut.notes, pictures=())


def _coronal_of_pictures(pictures: np.ndarray) -> Stack:
    mirrored = pictures[..., ::-1]  # radiologists show the patient's left on the right
    stack = coronal.standard_slices(mirrored, *find_placement(mirrored))
    return replace(stack, to_source=mirror(pictures.shape[-1]) @ stack.to_source)


def _has_scalp(fitted: np.ndarray) -> bool:
    outside_mm = load_template().outside_mm
    return bool(np.mean(fitted[(outside_mm > 8) & (outside_mm < 16)] > 0.15) > 0.1)


def _blank_brain_ml(fitted: np.ndarray, depth_mm: float) -> float:
    """How much of the cerebrum is blank, in pieces too thick to be sulci that stripping emptied."""
    template = load_template()
    blank = ndimage.binary_opening(fitted < _BLANK_BELOW, np.ones((5, 5, 5)), border_value=1)
    _, y, z = template.millimetres()
    cerebrum = (z > -25) | (y > -20)  # scans often end within the cerebellum
    inside = (template.outside_mm < -depth_mm) & template.beyond_ventricles() & cerebrum
    return float((blank & inside).sum() * SPACING_MM**3 / 1000)


def _brain_mask(fitted: np.ndarray) -> np.ndarray:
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
