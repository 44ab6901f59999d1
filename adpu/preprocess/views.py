"""The last steps of preprocessing: segmenting, and cutting the coronal or the axial view.

Slices are cut from the scan's own voxels, so that nothing is interpolated twice.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import InvertibleTransform, MapTransform
from scipy.spatial.transform import Rotation

from adpu.anatomy import quality
from adpu.anatomy.geometry import regrid, rigid_part, spacing_mm
from adpu.anatomy.measures import measure
from adpu.anatomy.networks import Networks
from adpu.anatomy.segmentation import Segmentation, segment_head, segment_pictures
from adpu.anatomy.structures import Structure
from adpu.anatomy.template import CENTRE_MM, load_template
from adpu.errors import UnusableScan
from adpu.preprocess import notes
from adpu.preprocess.coronal import coronal_slices
from adpu.preprocess.loading import IMAGE, as_volume
from adpu.preprocess.pictures import crop_pictures
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.stack import Stack
from adpu.preprocess.volumes import TemplateFit, cut_volume
from adpu.scans.scan import Volume

# The template's brain measures 181 by 145 mm, and is larger than most people's.
_AXIAL_BOX_MM = (196.0, 168.0)
_AXIAL_CENTRE_MM = (0.0, -17.0)
_PLAIN_FACTS = (
    "dark_share",
    "quality",
    "measures",
    "tissue",
    "sulci",
    "overview",
    "pose",
    "slab",
    "weighting",
)
_STEEPEST_TILT_DEGREES = 60
_ALIGNED_WITHIN = 3.5  # degrees, and millimetres


class Segmentd(MapTransform):
    """Segments a volume, or coronal pictures. Raises UnusableScan if it finds no brain."""

    def __init__(self, networks: Networks) -> None:
        super().__init__(IMAGE)
        self.networks = networks

    def __call__(self, data: Any) -> dict[str, Any]:
        scan = as_volume(data[IMAGE])
        if data[IMAGE].meta["is_volume"]:
            return {**data, "segmentation": segment_head(scan, self.networks)}
        if data["view"] == "coronal":
            return {**data, "segmentation": segment_pictures(scan.voxels, self.networks)}
        return data


class Slicesd(MapTransform, InvertibleTransform):
    """Cuts the view, as (1, slice, row, column). Raises UnusableScan if the segmentation failed.

    The image's affine leads to the scan's millimetres or to the pictures' own (slice, row, column).
    """

    def __init__(self, settings: PreprocessSettings) -> None:
        super().__init__(IMAGE)
        self.settings = settings

    def cut(self, scan: Volume, view: str, data: dict[str, Any]) -> Stack:
        """Check, measure and cut the scan, taking the segmentation out of `data`."""
        if (found := data.pop("segmentation", None)) is None:
            return self.axial(scan, None)
        checked, slab = quality.check(found), self.settings.slab_mm
        if checked.failure:
            raise UnusableScan(f"{notes.FAILED}: {checked.failure}")
        measures = measure(found, slab)
        if not checked.is_whole:
            lost = ["brain_ml", "intracranial_ml", *["brain"] * (slab is None)]
            measures |= dict.fromkeys(lost, np.nan)
        if view == "coronal":
            stack = coronal_slices(scan, found, slab, self.settings.mask_brain)
        else:
            stack = self.axial(scan, self._fit(scan, found))
        facts = {"contrast": stack.quality["contrast"]}
        facts |= {"confidence": checked.confidence, "coverage": checked.coverage}
        remarks: tuple[str, ...] = ()
        if found.is_volume:
            facts["spacing_mm"] = float(spacing_mm(scan.affine).max())
            remarks = _head_notes(found, checked)
        if quality.ventricles_out_of_proportion(measures):
            remarks += (notes.WIDE_VENTRICLES,)
        stack = replace(stack, measures=measures, notes=remarks, quality=facts)
        return replace(stack, pose=found.pose, weighting=quality.weighting(found))

    def _fit(self, scan: Volume, found: Segmentation) -> TemplateFit:
        pose, template = found.pose if self.settings.align else np.eye(4), load_template()
        fit = TemplateFit(scan, pose, self.settings.correct_bias)
        if self.settings.mask_brain:
            inside = 1 - found.head.shares[Structure.OUTSIDE]
            inside = found.head.on_grid(inside, pose @ template.affine, template.t1.shape)
            fit.brain = (3 * inside).clip(0, 1)
        return fit

    def axial(self, scan: Volume, fit: TemplateFit | None) -> Stack:
        """Cut slices from below upwards, with the front at the top and the left on the left."""
        chosen = self.settings
        if fit is None:
            stack = crop_pictures(scan.voxels, (chosen.height, chosen.width), chosen.crop)
            return replace(stack, measures={"brain": 1 - stack.dark_share})
        shape = (chosen.slices, chosen.height, chosen.width)
        return cut_volume(scan, fit, rigid_part(fit.pose, CENTRE_MM), axial_grid(chosen), shape)

    def __call__(self, data: Any) -> dict[str, Any]:
        data = dict(data)
        scan = as_volume(data[IMAGE])
        stack = self.cut(scan, data["view"], data)
        image = MetaTensor(stack.slices[None].astype(np.float32)).copy_meta_from(data[IMAGE])
        grid = {"affine": scan.affine, "shape": scan.voxels.shape}
        self.push_transform(image, extra_info=grid)
        image.affine = torch.as_tensor(np.eye(4) if stack.to_source is None else stack.to_source)
        facts = {
            name: value for name in _PLAIN_FACTS if (value := getattr(stack, name)) is not None
        }
        # As text, since lists of unequal length can't be batched.
        lists = {"notes": "\n".join(stack.notes), "pictures": " ".join(map(str, stack.pictures))}
        return data | facts | lists | {IMAGE: image}

    def inverse(self, data: Any) -> dict[str, Any]:
        """Put a map on the grid of the volume that the slices came from; 0 outside the slab."""
        maps = data[IMAGE]
        if not maps.meta["is_volume"]:
            raise ValueError("pictures have no position in space, so there is no way back")
        grid = self.pop_transform(maps)["extra_info"]
        affine = np.asarray(grid["affine"])
        voxels = regrid(as_volume(maps), affine, tuple(grid["shape"]))
        image = MetaTensor(np.ascontiguousarray(voxels)[None]).copy_meta_from(maps)
        image.affine = torch.as_tensor(affine)
        return {**data, IMAGE: image}


def as_stack(result: dict[str, Any]) -> Stack:
    """Convert what the pipeline gave to the form that is cached."""
    image = as_volume(result[IMAGE])
    return Stack(
        slices=image.voxels,
        to_source=image.affine if result[IMAGE].meta["is_volume"] else None,
        notes=tuple(result["notes"].splitlines()),
        pictures=tuple(map(int, result["pictures"].split())),
        **{name: result[name] for name in _PLAIN_FACTS if name in result},
    )


def axial_grid(settings: PreprocessSettings) -> np.ndarray:
    """Make the affine from the axial view's (slice, row, column) to the template."""
    x, y = _AXIAL_CENTRE_MM
    pixel = max(_AXIAL_BOX_MM[0] / settings.height, _AXIAL_BOX_MM[1] / settings.width)
    step = (settings.slab_top_mm - settings.slab_bottom_mm) / settings.slices
    return np.array(
        [
            [0, 0, pixel, x - pixel * (settings.width - 1) / 2],
            [0, -pixel, 0, y + pixel * (settings.height - 1) / 2],
            [step, 0, 0, settings.slab_bottom_mm + step / 2],
            [0, 0, 0, 1],
        ]
    )


def orientation_notes(pose: np.ndarray) -> tuple[str, ...]:
    return (notes.DOUBTFUL_ORIENTATION,) * (_tilt_degrees(pose) > _STEEPEST_TILT_DEGREES)


def _head_notes(found: Segmentation, checked: quality.Quality) -> tuple[str, ...]:
    shift_mm = float(np.linalg.norm(found.pose[:3] @ [*CENTRE_MM, 1] - CENTRE_MM))
    applies = {
        notes.ALREADY_ALIGNED: max(shift_mm, _tilt_degrees(found.pose)) < _ALIGNED_WITHIN,
        notes.ALREADY_STRIPPED: not quality.has_scalp(found),
        notes.BRAIN_CUT_OFF: not checked.is_whole,
    }
    return orientation_notes(found.pose) + tuple(note for note in applies if applies[note])


def _tilt_degrees(pose: np.ndarray) -> float:
    return float(np.degrees(Rotation.from_matrix(rigid_part(pose, CENTRE_MM)[:3, :3]).magnitude()))
