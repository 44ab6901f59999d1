"""The steps between loading and slicing, as MONAI dictionary transforms.

They leave a scan on its own grid, and add what they learn of it under "segmentation" and "fit".
The slices are then cut from the scan's own voxels, so that nothing is interpolated twice.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from monai.data import MetaTensor
from monai.transforms import MapTransform
from scipy.spatial.transform import Rotation

from adpu.anatomy.geometry import resample, rigid_part, shrink, to_itk
from adpu.anatomy.quality import Quality, has_scalp
from adpu.anatomy.segmentation import Segmentation, segment_head, segment_pictures
from adpu.anatomy.structures import Structure
from adpu.anatomy.template import CENTRE_MM, SPACING_MM, load_template
from adpu.preprocess import notes
from adpu.preprocess.bias_field import BiasField
from adpu.preprocess.intensity import above_background, without_salt_and_pepper
from adpu.preprocess.loading import IMAGE
from adpu.preprocess.settings import PreprocessSettings
from adpu.scans.scan import Volume

_STEEPEST_TILT_DEGREES = 60
_ALIGNED_WITHIN = 3.5  # degrees, and millimetres


@dataclass(frozen=True)
class TemplateFit:
    """A volume on the template's grid, from which axial slices get their brightness and mask."""

    pose: np.ndarray  # stretches the template onto the brain: its millimetres to the scan's
    fitted: np.ndarray
    similarity: float
    notes: tuple[str, ...] = ()
    bias_field: BiasField | None = None
    brain: np.ndarray | None = None  # on the template's grid; None if nothing is to be masked

    @classmethod
    def of(
        cls, volume: Volume, pose: np.ndarray, similarity: float, notes: tuple[str, ...] = ()
    ) -> "TemplateFit":
        template, overview = load_template(), to_itk(shrink(volume, SPACING_MM))
        fitted = resample(overview, pose @ template.affine, template.t1.shape)
        return cls(pose, fitted, similarity, notes)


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
        voxels = without_salt_and_pepper(above_background(as_volume(data[IMAGE]).voxels))
        return {IMAGE: MetaTensor(voxels[None]).copy_meta_from(data[IMAGE])}


class Segmentd(MapTransform):
    """Segments a volume, or coronal pictures. Raises UnusableScan if it finds no brain."""

    def __init__(self, settings: PreprocessSettings, device: str) -> None:
        super().__init__(IMAGE)
        self.settings, self.device = settings, device

    def __call__(self, data: Any) -> dict[str, Any]:
        scan, is_axial = as_volume(data[IMAGE]), data["view"] == "axial"
        if data[IMAGE].meta["is_volume"]:
            found = segment_head(scan, self.device)
            return {**data, "segmentation": found} | (
                {"fit": self._fit(scan, found)} if is_axial else {}
            )
        return (
            data
            if is_axial
            else {**data, "segmentation": segment_pictures(scan.voxels, self.device)}
        )

    def _fit(self, scan: Volume, found: Segmentation) -> TemplateFit:
        pose, template = found.pose if self.settings.align else np.eye(4), load_template()
        inside = found.head.on_grid(
            1 - found.head.shares[Structure.OUTSIDE], pose @ template.affine, template.t1.shape
        )
        brain = (3 * inside).clip(0, 1) if self.settings.mask_brain else None
        return replace(TemplateFit.of(scan, pose, found.fit.coronal), brain=brain)


class EstimateBiasFieldd(VolumeTransform):
    def changes(self, data: dict[str, Any]) -> dict[str, Any]:
        if (fit := data.get("fit")) is None:
            return {}
        field = BiasField(fit.fitted, flat=not self.settings.correct_bias)
        even = (fit.fitted / field.at(load_template().millimetres())).astype(np.float32)
        return {"fit": replace(fit, fitted=even, bias_field=field)}


def orientation_notes(pose: np.ndarray) -> tuple[str, ...]:
    return (notes.DOUBTFUL_ORIENTATION,) * (_tilt_degrees(pose) > _STEEPEST_TILT_DEGREES)


def head_notes(found: Segmentation, quality: Quality) -> tuple[str, ...]:
    shift_mm = float(np.linalg.norm(found.pose[:3] @ [*CENTRE_MM, 1] - CENTRE_MM))
    applies = {
        notes.ALREADY_ALIGNED: max(shift_mm, _tilt_degrees(found.pose)) < _ALIGNED_WITHIN,
        notes.ALREADY_STRIPPED: not has_scalp(found),
        notes.BRAIN_CUT_OFF: not quality.is_whole,
    }
    return orientation_notes(found.pose) + tuple(note for note in applies if applies[note])


def _tilt_degrees(pose: np.ndarray) -> float:
    return float(np.degrees(Rotation.from_matrix(rigid_part(pose, CENTRE_MM)[:3, :3]).magnitude()))
