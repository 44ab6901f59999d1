"""Label maps that synthetic brains are painted from, and the one that ships: the MNI template's."""

import enum
import functools
from dataclasses import dataclass

import numpy as np
import torch
from nibabel import affines
from nilearn import datasets
from scipy import ndimage

from adpu.anatomy.label_map import FREESURFER, label_map
from adpu.anatomy.segmentation import segment_head
from adpu.anatomy.structures import Structure
from adpu.scans.scan import Volume


class Tissue(enum.IntEnum):
    """What is painted alike. The first seven are numbered as the segmenter's structures."""

    OUTSIDE = 0
    FLUID = 1
    VENTRICLE = 2
    HORN = 3
    HIPPOCAMPUS = 4
    AMYGDALA = 5
    TEMPORAL_CORTEX = 6
    CORTEX = 7
    WHITE = 8
    STRIATUM = 9
    THALAMUS = 10
    CEREBELLUM = 11


@dataclass(frozen=True)
class Anatomy:
    tissues: torch.Tensor  # at 1 mm, with a margin of OUTSIDE
    swellings: torch.Tensor  # three smooth maps at 2 mm, along whose slopes atrophy moves tissue
    from_template: torch.Tensor  # MNI millimetres to -1..1 across the two above, last axis first
    hippocampi: torch.Tensor  # the MNI position of the left's and the right's centre

    @classmethod
    def of(cls, tissues: np.ndarray, pose: np.ndarray) -> "Anatomy":
        """Prepare a map of `Tissue` at 1 mm. `pose` leads from MNI millimetres to its voxels."""
        swellings = []
        for members, sigma_mm in (((2,), 11), ((4, 5), 4), ((1, 3), 2.5)):
            mask = np.isin(tissues[::2, ::2, ::2], members).astype("f4")
            smooth = ndimage.gaussian_filter(mask, sigma_mm / 2)
            swellings.append(smooth / np.abs(np.gradient(smooth, 2)).max())
        body = affines.apply_affine(np.linalg.inv(pose), np.argwhere(tissues == Tissue.HIPPOCAMPUS))
        centres = [body[side * body[:, 0] > 0].mean(axis=0) for side in (-1, 1)]
        return cls(
            torch.from_numpy(tissues),
            torch.from_numpy(np.stack(swellings)),
            to_unit_cube(tissues.shape, pose),
            torch.tensor(np.array(centres), dtype=torch.float32),
        )


def to_unit_cube(shape: tuple[int, ...], pose: np.ndarray) -> torch.Tensor:
    """Turn an affine that leads to voxels into one that `grid_sample` takes."""
    size = np.array(shape)
    scaling = np.column_stack([np.diag(2 / size), 1 / size - 1])
    return torch.tensor((scaling @ pose)[::-1].copy(), dtype=torch.float32)


@functools.cache
def template_anatomy() -> Anatomy:
    """Label the template from nilearn's tissue maps, and its temporal lobes by the segmenter."""
    t1 = datasets.load_mni152_template(resolution=1)
    grey = datasets.load_mni152_gm_template(resolution=1).get_fdata(dtype=np.float32)
    white = datasets.load_mni152_wm_template(resolution=1).get_fdata(dtype=np.float32)
    volume = Volume(t1.get_fdata(dtype=np.float32), t1.affine)
    found = label_map(segment_head(volume), t1.affine, t1.shape)
    tissues = np.where(white > grey, Tissue.WHITE, Tissue.CORTEX).astype(np.uint8)
    x, y, z = np.ix_(*(np.arange(n) + t1.affine[axis, 3] for axis, n in enumerate(t1.shape)))
    deep = (x / 36) ** 2 + ((y + 5) / 36) ** 2 + ((z - 2) / 20) ** 2 < 1
    tissues[deep & (grey > white)] = Tissue.STRIATUM
    tissues[(y < -32) & (z < -2 - np.hypot(x / 2.2, (y + 50) / 2.5)) & (grey > white)] = (
        Tissue.CEREBELLUM
    )
    tissues[grey + white < 0.6] = Tissue.FLUID
    tissues[~ndimage.binary_dilation(volume.voxels > 0, iterations=2)] = Tissue.OUTSIDE
    for structure in list(Structure)[Structure.VENTRICLE : Structure.TEMPORAL_CORTEX]:
        tissues[np.isin(found, FREESURFER[structure])] = structure
    pose = affines.from_matvec(np.eye(3), [0, 0, 2]) @ np.linalg.inv(t1.affine)
    return Anatomy.of(np.pad(tissues, [(0, 0), (0, 0), (2, 0)]), pose)  # its stem meets the edge
