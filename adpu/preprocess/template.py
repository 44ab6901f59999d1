"""The MNI152 brain (ICBM 2009a, symmetric, without skull) that nilearn ships."""

import functools
from dataclasses import dataclass

import numpy as np
from nibabel.spatialimages import SpatialImage
from nilearn import datasets
from scipy import ndimage

SPACING_MM = 2.0
_FIRST_MM = (-82.0, -116.0, -72.0)
_SHAPE = (83, 100, 83)


@dataclass(frozen=True)
class Template:
    """Maps from 0 to 1 on one RAS+ grid. `brain` is the share of each voxel inside the brain."""

    t1: np.ndarray
    grey: np.ndarray
    white: np.ndarray
    brain: np.ndarray
    affine: np.ndarray

    def millimetres(self) -> np.ndarray:
        """The position of every voxel, as (3, i, j, k)."""
        origin = self.affine[:3, 3].reshape(3, 1, 1, 1)
        return (np.indices(self.t1.shape) * SPACING_MM + origin).astype(np.float32)


@functools.cache
def load_template() -> Template:
    affine = np.diag([SPACING_MM, SPACING_MM, SPACING_MM, 1.0])
    affine[:3, 3] = _FIRST_MM
    t1 = datasets.load_mni152_template(resolution=1)
    return Template(
        t1=_halve(t1),
        grey=_halve(datasets.load_mni152_gm_template(resolution=1)),
        white=_halve(datasets.load_mni152_wm_template(resolution=1)),
        brain=_halve(type(t1)((t1.get_fdata() > 0).astype(np.float32), t1.affine)),
        affine=affine,
    )


def _halve(image: SpatialImage) -> np.ndarray:
    voxels = image.get_fdata(dtype=np.float32)
    for axis in range(3):
        first = round(_FIRST_MM[axis] - image.affine[axis, 3])
        voxels = ndimage.convolve1d(voxels, [0.25, 0.5, 0.25], axis=axis)
        voxels = voxels.take(first + 2 * np.arange(_SHAPE[axis]), axis=axis)
    voxels.flags.writeable = False
    return voxels
