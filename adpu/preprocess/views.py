"""The last step of preprocessing, which cuts the slices of the coronal or the axial view."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import InvertibleTransform, MapTransform

from adpu.anatomy import quality
from adpu.anatomy.geometry import resample, rigid_part, spacing_mm, to_itk
from adpu.anatomy.measures import measure
from adpu.anatomy.template import CENTRE_MM
from adpu.errors import UnusableScan
from adpu.preprocess import notes
from adpu.preprocess.coronal import coronal_slices
from adpu.preprocess.loading import IMAGE
from adpu.preprocess.pictures import crop_pictures
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.stack import Stack
from adpu.preprocess.transforms import TemplateFit, as_volume, head_notes
from adpu.preprocess.volumes import cut_volume
from adpu.scans.scan import Volume

# The template's brain measures 181 by 145 mm, and is larger than most people's.
_AXIAL_BOX_MM = (196.0, 168.0)
_AXIAL_CENTRE_MM = (0.0, -17.0)
_PLAIN_FACTS = ("dark_share", "quality", "measures", "tissue", "pose", "slab", "weighting")


class Slicesd(MapTransform, InvertibleTransform):
    """Gives an image of (1, slice, row, column), whose affine leads to the scan's millimetres or,
    for pictures, to their own (slice, row, column). Raises UnusableScan if the segmentation failed.
    """

    def __init__(self, settings: PreprocessSettings) -> None:
        super().__init__(IMAGE)
        self.settings = settings

    def cut(self, scan: Volume, view: str, data: dict[str, Any]) -> Stack:
        """Takes what the earlier steps left in `data` out of it."""
        fit, found = data.pop("fit", None), data.pop("segmentation", None)
        if found is None:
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
            stack = self.axial(scan, fit)
        remarks = head_notes(found, checked) if found.is_volume else ()
        sizes = {"spacing_mm": float(spacing_mm(scan.affine).max())} if found.is_volume else {}
        return replace(
            stack,
            measures=measures,
            notes=remarks
            + (notes.WIDE_VENTRICLES,) * quality.ventricles_out_of_proportion(measures),
            quality={"contrast": stack.quality["contrast"]}
            | {"confidence": checked.confidence, "coverage": checked.coverage}
            | sizes,
            pose=found.pose,
            weighting=quality.weighting(found),
        )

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
        voxels = resample(to_itk(as_volume(maps)), affine, tuple(grid["shape"]))
        image = MetaTensor(np.ascontiguousarray(voxels)[None]).copy_meta_from(maps)
        image.affine = torch.as_tensor(affine)
        return {**data, IMAGE: image}


def as_stack(result: dict[str, Any]) -> Stack:
    """What the pipeline gave, in the form that is cached."""
    image = as_volume(result[IMAGE])
    return Stack(
        slices=image.voxels,
        to_source=image.affine if result[IMAGE].meta["is_volume"] else None,
        notes=tuple(result["notes"].splitlines()),
        pictures=tuple(map(int, result["pictures"].split())),
        **{name: result[name] for name in _PLAIN_FACTS if name in result},
    )


def axial_grid(settings: PreprocessSettings) -> np.ndarray:
    """From (slice, row, column) to the template."""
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
