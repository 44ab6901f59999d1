"""The steps between loading and slicing, as MONAI dictionary transforms.

They leave a volume on its own grid, and add what they learn of it under "fit". The view then cuts
its slices from the scan's own voxels, so that nothing is interpolated twice.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from monai.data import MetaTensor
from monai.transforms import MapTransform
from scipy.spatial.transform import Rotation

from adpu.errors import UnusableScan
from adpu.preprocess.alignment import TemplateAligner
from adpu.preprocess.bias_field import BiasField
from adpu.preprocess.geometry import resample, shrink, spacing_mm, to_itk
from adpu.preprocess.intensity import above_background, without_salt_and_pepper
from adpu.preprocess.loading import IMAGE
from adpu.preprocess.masking import blank_brain_ml, brain_mask, has_scalp
from adpu.preprocess.notes import (
    ALREADY_ALIGNED,
    ALREADY_STRIPPED,
    BRAIN_CUT_OFF,
    DOUBTFUL_ORIENTATION,
)
from adpu.preprocess.registration import rigid_part
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.template import SPACING_MM, load_template
from adpu.scans.scan import Volume

_FIELD_OF_VIEW_MM = (50, 700)
_STEEPEST_TILT_DEGREES = 60
_MOST_BLANK_ML = 3  # sound heads show under 0.5; the fit shrinks to hide most of a cut


@dataclass(frozen=True)
class TemplateFit:
    pose: np.ndarray  # stretches the template onto the brain: its millimetres to the scan's
    fitted: np.ndarray  # the scan on the template's grid
    similarity: float
    notes: tuple[str, ...] = ()
    bias_field: BiasField | None = None
    brain: np.ndarray | None = None  # on the template's grid; None if nothing is to be masked


def as_volume(image: MetaTensor) -> Volume:
    return Volume(image.as_tensor().numpy()[0], image.affine.numpy())


class VolumeTransform(MapTransform):
    """Pictures pass through, since they have no place in space."""

    def __init__(self, settings: PreprocessSettings) -> None:
        super().__init__(IMAGE)
        self.settings = settings

    def __call__(self, data: Any) -> dict[str, Any]:
        return {**data, **(self.changes(data) if data[IMAGE].meta["is_volume"] else {})}

    def changes(self, data: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError


class RemoveBackgroundd(VolumeTransform):
    def changes(self, data: dict[str, Any]) -> dict[str, Any]:
        volume = as_volume(data[IMAGE])
        _check_field_of_view(volume)
        voxels = without_salt_and_pepper(above_background(volume.voxels))
        return {IMAGE: MetaTensor(voxels[None]).copy_meta_from(data[IMAGE])}


class AlignToTemplated(VolumeTransform):
    """Raises UnusableScan unless the volume is a T1-weighted brain."""

    def changes(self, data: dict[str, Any]) -> dict[str, Any]:
        overview, template = shrink(as_volume(data[IMAGE]), SPACING_MM), load_template()
        aligner, pose, notes = TemplateAligner(overview), np.eye(4), []
        if self.settings.align and aligner.is_aligned():
            notes.append(ALREADY_ALIGNED)
        elif self.settings.align:
            pose = aligner.find_brain()
            tilt = Rotation.from_matrix(rigid_part(pose)[:3, :3]).magnitude()
            if np.degrees(tilt) > _STEEPEST_TILT_DEGREES:
                notes.append(DOUBTFUL_ORIENTATION)
        fitted = resample(to_itk(overview), pose @ template.affine, template.t1.shape)
        return {"fit": TemplateFit(pose, fitted, aligner.similarity(pose), tuple(notes))}


class EstimateBiasFieldd(VolumeTransform):
    def changes(self, data: dict[str, Any]) -> dict[str, Any]:
        fit = data["fit"]
        field = BiasField(fit.fitted, flat=not self.settings.correct_bias)
        even = (fit.fitted / field.at(load_template().millimetres())).astype(np.float32)
        return {"fit": replace(fit, fitted=even, bias_field=field)}


class MaskBraind(VolumeTransform):
    def changes(self, data: dict[str, Any]) -> dict[str, Any]:
        fit = data["fit"]
        stripped = not has_scalp(fit.fitted)
        # A brain that was not fitted keeps its own size, and a small one leaves a blank rim.
        unfitted = ALREADY_ALIGNED in fit.notes or not self.settings.align
        if blank_brain_ml(fit.fitted, 14 if stripped and unfitted else 3) > _MOST_BLANK_ML:
            fit = replace(fit, notes=(*fit.notes, BRAIN_CUT_OFF))
        if stripped:
            return {"fit": replace(fit, notes=(*fit.notes, ALREADY_STRIPPED))}
        return {
            "fit": replace(fit, brain=brain_mask(fit.fitted) if self.settings.mask_brain else None)
        }


def _check_field_of_view(volume: Volume) -> None:
    extent = spacing_mm(volume.affine) * volume.voxels.shape
    if not (_FIELD_OF_VIEW_MM[0] <= extent.min() and extent.max() <= _FIELD_OF_VIEW_MM[1]):
        raise UnusableScan(
            f"its field of view is {' × '.join(f'{mm:.4g}' for mm in extent)} mm, so it is not a "
            "whole brain, or the voxel size in its header is wrong"
        )
