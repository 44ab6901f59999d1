"""The last step of preprocessing, which decides what the network sees."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import InvertibleTransform, MapTransform

from adpu.errors import UnusableScan
from adpu.preprocess import atlas, coronal
from adpu.preprocess.geometry import mirror, resample, to_itk
from adpu.preprocess.intensity import above_background
from adpu.preprocess.loading import IMAGE
from adpu.preprocess.pictures import crop_pictures
from adpu.preprocess.registration import rigid_part
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.slice_registration import find_placement, refine_placement
from adpu.preprocess.stack import Stack
from adpu.preprocess.transforms import TemplateFit, as_volume
from adpu.preprocess.volumes import cut_volume
from adpu.scans.scan import Volume

# The template's brain measures 181 by 145 mm, and is larger than most people's.
_AXIAL_BOX_MM = (196.0, 168.0)
_AXIAL_CENTRE_MM = (0.0, -17.0)
_SPARE_SLICES = 3  # at each end of a volume's coronal slab, since the finer fit may move it


class View(MapTransform, InvertibleTransform):
    """Gives an image of (1, slice, row, column), whose affine leads to the scan's millimetres or,
    for pictures, to their own (slice, row, column)."""

    # Of each picture, as it is read.
    clear_background: Callable[[np.ndarray], np.ndarray] = staticmethod(above_background)

    def __init__(self, settings: PreprocessSettings) -> None:
        super().__init__(IMAGE)
        self.settings = settings

    def from_volume(self, volume: Volume, fit: TemplateFit) -> Stack:
        raise NotImplementedError

    def from_pictures(self, pictures: np.ndarray) -> Stack:
        raise NotImplementedError

    def __call__(self, data: Any) -> dict[str, Any]:
        data = dict(data)
        scan, fit = as_volume(data[IMAGE]), data.pop("fit", None)
        stack = self.from_volume(scan, fit) if fit else self.from_pictures(scan.voxels)
        image = MetaTensor(stack.slices[None].astype(np.float32)).copy_meta_from(data[IMAGE])
        grid = {"affine": scan.affine, "shape": scan.voxels.shape}
        self.push_transform(image, extra_info=grid)
        image.affine = torch.as_tensor(np.eye(4) if stack.to_source is None else stack.to_source)
        facts = {
            "dark_share": stack.dark_share,
            "quality": stack.quality,
            "measures": stack.measures,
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


class AxialSlicesd(View):
    """From inferior to superior, with the front at the top and the patient's left on the left."""

    def grid(self) -> np.ndarray:
        """From (slice, row, column) to the template."""
        chosen, (x, y) = self.settings, _AXIAL_CENTRE_MM
        pixel = max(_AXIAL_BOX_MM[0] / chosen.height, _AXIAL_BOX_MM[1] / chosen.width)
        step = (chosen.slab_top_mm - chosen.slab_bottom_mm) / chosen.slices
        return np.array(
            [
                [0, 0, pixel, x - pixel * (chosen.width - 1) / 2],
                [0, -pixel, 0, y + pixel * (chosen.height - 1) / 2],
                [step, 0, 0, chosen.slab_bottom_mm + step / 2],
                [0, 0, 0, 1],
            ]
        )

    def from_volume(self, volume: Volume, fit: TemplateFit) -> Stack:
        shape = (self.settings.slices, self.settings.height, self.settings.width)
        stack = cut_volume(volume, fit, rigid_part(fit.pose), self.grid(), shape)
        with suppress(UnusableScan):  # a slab may be usable that misses the hippocampus
            measures = CoronalSlicesd(self.settings).from_volume(volume, fit).measures
            return replace(stack, measures=measures)
        return replace(stack, measures={"brain": np.nan})

    def from_pictures(self, pictures: np.ndarray) -> Stack:
        size = (self.settings.height, self.settings.width)
        stack = crop_pictures(pictures, size, self.settings.crop)
        return replace(stack, measures={"brain": 1 - stack.dark_share})


class CoronalSlicesd(View):
    """Through the hippocampus, from back to front, with the patient's left on the left.

    Volumes are first cut into pictures, so that both kinds take the same steps from there.
    """

    clear_background: Callable[[np.ndarray], np.ndarray] = staticmethod(coronal.clear_background)

    def from_volume(self, volume: Volume, fit: TemplateFit) -> Stack:
        count, in_atlas = coronal.SLICES + 2 * _SPARE_SLICES, np.eye(4)
        in_atlas[0, 3] = coronal.LEVEL - (count - 1) / 2
        cut = cut_volume(volume, fit, fit.pose, atlas.TO_MNI @ in_atlas, (count, *atlas.SHAPE[1:]))
        stack = coronal.standard_slices(cut.slices, *refine_placement(cut.slices, in_atlas[:3]))
        assert cut.to_source is not None and stack.to_source is not None
        to_source = cut.to_source @ stack.to_source
        return replace(
            stack, to_source=to_source, quality=cut.quality, notes=cut.notes, pictures=()
        )

    def from_pictures(self, pictures: np.ndarray) -> Stack:
        mirrored = pictures[..., ::-1]  # radiologists show the patient's left on the right
        stack = coronal.standard_slices(mirrored, *find_placement(mirrored))
        return replace(stack, to_source=mirror(pictures.shape[-1]) @ stack.to_source)


VIEWS: dict[str, type[View]] = {"axial": AxialSlicesd, "coronal": CoronalSlicesd}


class DefaultSlicesd(CoronalSlicesd):
    """With no view given: whole heads are cut coronally, and pictures are taken as axial."""

    clear_background = staticmethod(above_background)

    def from_pictures(self, pictures: np.ndarray) -> Stack:
        return AxialSlicesd(self.settings).from_pictures(pictures)


def choose_view(settings: PreprocessSettings) -> View:
    names = {settings.view_of(volumes) for volumes in (True, False)}
    return (VIEWS[names.pop()] if len(names) == 1 else DefaultSlicesd)(settings)
