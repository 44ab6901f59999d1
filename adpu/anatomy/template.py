"""The MNI152 brain (ICBM 2009a, symmetric, without skull) that nilearn ships."""

import functools
from dataclasses import dataclass

import numpy as np
from nibabel.nifti1 import Nifti1Image
from nilearn import datasets
from scipy import ndimage

SPACING_MM = 2.0
CENTRE_MM = np.array([0.0, -18.0, 4.0])  # between the thalami, in the middle of the default slab
_FIRST_MM = (-82.0, -116.0, -72.0)
_SHAPE = (83, 100, 83)
_IN_LATERAL_VENTRICLE_MM = ((8, 14, 12), (10, -8, 22), (20, -34, 20))
_WIDEST_VENTRICLES_MM = 14.0


@dataclass(frozen=True)
class Template:
    """Maps from 0 to 1 on one RAS+ grid. `brain` is the share of each voxel inside the brain."""

    t1: np.ndarray
    grey: np.ndarray
    white: np.ndarray
    brain: np.ndarray
    outside_mm: np.ndarray  # distance from the brain's surface; negative inside
    from_ventricles_mm: np.ndarray  # distance from the lateral ventricles
    affine: np.ndarray

    def millimetres(self) -> np.ndarray:
        """The position of every voxel, as (3, i, j, k)."""
        return _millimetres()

    def beyond_ventricles(self) -> np.ndarray:
        """Where even greatly widened ventricles don't reach, so that all brains look alike."""
        return self.from_ventricles_mm > _WIDEST_VENTRICLES_MM


@functools.cache
def load_template() -> Template:
    affine = np.diag([SPACING_MM, SPACING_MM, SPACING_MM, 1.0])
    affine[:3, 3] = _FIRST_MM
    t1 = datasets.load_mni152_template(resolution=1)
    brain = _halve(Nifti1Image((t1.get_fdata() > 0).astype(np.float32), t1.affine))
    inside = ndimage.binary_fill_holes(brain > 0.5)
    grey = _halve(datasets.load_mni152_gm_template(resolution=1))
    white = _halve(datasets.load_mni152_wm_template(resolution=1))
    ventricles = _lateral_ventricles(fluid=(grey + white < 0.5) & (brain > 0.5))
    from_ventricles_mm = ndimage.distance_transform_edt(~ventricles, sampling=SPACING_MM)
    return Template(
        t1=_halve(t1),
        grey=grey,
        white=white,
        brain=brain,
        outside_mm=(_depth_mm(~inside) - _depth_mm(inside)).astype(np.float32),
        from_ventricles_mm=from_ventricles_mm.astype(np.float32),
        affine=affine,
    )


def _halve(image: Nifti1Image) -> np.ndarray:
    voxels = image.get_fdata(dtype=np.float32)
    for axis in range(3):
        first = round(_FIRST_MM[axis] - image.affine[axis, 3])
        voxels = ndimage.convolve1d(voxels, [0.25, 0.5, 0.25], axis=axis)
        voxels = voxels.take(first + 2 * np.arange(_SHAPE[axis]), axis=axis)
    voxels.flags.writeable = False
    return voxels


@functools.cache
def _millimetres() -> np.ndarray:
    positions = np.indices(_SHAPE) * SPACING_MM + np.reshape(_FIRST_MM, (3, 1, 1, 1))
    positions = positions.astype(np.float32)
    positions.flags.writeable = False
    return positions


def _lateral_ventricles(fluid: np.ndarray) -> np.ndarray:
    x, y, z = _millimetres()
    # The third ventricle and the cisterns beneath would join them to the fluid outside.
    beneath = (np.abs(x) < 14) & (y < 0) & (z < 16)
    parts, _ = ndimage.label(fluid & ~beneath & (z > 0))
    seeds = (np.subtract(_IN_LATERAL_VENTRICLE_MM, _FIRST_MM) / SPACING_MM).astype(int)
    right = np.isin(parts, parts[tuple(seeds.T)]) & (parts > 0)
    return right | right[::-1]


def _depth_mm(mask: np.ndarray) -> np.ndarray:
    return (ndimage.distance_transform_edt(mask) - 0.5).clip(0) * SPACING_MM
