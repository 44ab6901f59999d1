"""The template as coronal slices of 1 mm, with adpu's own regions drawn on it.

An atlas position is (level, row, column): levels run from back to front, the top of the head is at
the top, and the patient's left is on the left.
"""

import functools
from dataclasses import dataclass

import numpy as np
import torch
from nilearn import datasets
from torch.nn.functional import grid_sample

from adpu.anatomy.geometry import resample, to_itk
from adpu.anatomy.template import load_template
from adpu.preprocess.coronal import SHAPE, TO_MNI
from adpu.scans.scan import Volume

FLUID, GREY = 0.25, 0.65  # intensities on the standard scale, where white matter is 1

# The middle of the right hippocampus, as MNI (x, z) at each y; at the front, the amygdala's.
_AXIS_Y = (-40, -36, -32, -28, -24, -20, -16, -12, -8, -4)
_AXIS_X = (25, 27, 27.5, 28, 28, 28, 27, 26, 24, 23)
_AXIS_Z = (1, -3, -7, -11, -14, -17, -19.5, -21, -22, -22)
_HALF_WIDTH_MM, _HALF_HEIGHT_MM = 10.0, 6.5


@dataclass(frozen=True)
class Atlas:
    t1: np.ndarray  # on the standard scale
    grey: np.ndarray
    white: np.ndarray
    outside_mm: np.ndarray  # distance from the brain's surface; negative inside
    from_ventricles_mm: np.ndarray
    medial_temporal: np.ndarray  # from 0 to 1: the hippocampus and its margins


@functools.cache
def load_atlas() -> Atlas:
    def on_grid(voxels: np.ndarray, affine: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(resample(to_itk(Volume(voxels, affine)), TO_MNI, SHAPE))

    t1, grey, white = (
        on_grid(image.get_fdata(dtype=np.float32), image.affine)
        for image in (
            datasets.load_mni152_template(resolution=1),
            datasets.load_mni152_gm_template(resolution=1),
            datasets.load_mni152_wm_template(resolution=1),
        )
    )
    coarse = load_template()
    level, row, column = np.indices(SHAPE, sparse=True)
    x, y, z = np.abs(column + TO_MNI[0, 3]), level + TO_MNI[1, 3], TO_MNI[2, 3] - row
    across = (x - np.interp(y, _AXIS_Y, _AXIS_X)) / _HALF_WIDTH_MM
    up = (z - np.interp(y, _AXIS_Y, _AXIS_Z)) / _HALF_HEIGHT_MM
    return Atlas(
        t1=white + GREY * grey + FLUID * ((t1 > 0) - grey - white).clip(0),
        grey=grey,
        white=white,
        outside_mm=on_grid(coarse.outside_mm, coarse.affine),
        from_ventricles_mm=on_grid(coarse.from_ventricles_mm, coarse.affine),
        medial_temporal=(5.5 - 5 * np.hypot(across, up)).clip(0, 1).astype(np.float32),
    )


def look_up(maps: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Interpolate `maps`, (count, *SHAPE), at atlas positions (3, ...). The edges continue."""
    grid = positions.reshape(3, -1).T * (2 / (np.array(SHAPE) - 1)) - 1
    found = grid_sample(
        torch.from_numpy(maps)[None],
        torch.from_numpy(grid[:, ::-1].astype(np.float32))[None, None, None],
        padding_mode="border",
        align_corners=True,
    )
    return found.numpy().reshape(len(maps), *positions.shape[1:])
