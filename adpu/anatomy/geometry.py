"""Grids and resampling. Every matrix is 4×4, and every position is in RAS+ millimetres."""

import functools
import itertools

import numpy as np
import SimpleITK as sitk
from nibabel import affines
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg

from adpu.scans.scan import Volume

_REVERSED = np.eye(4)[[2, 1, 0, 3]]


def spacing_mm(affine: np.ndarray) -> np.ndarray:
    return np.linalg.norm(affine[:3, :3], axis=0)


def to_itk(volume: Volume) -> sitk.Image:
    """Convert to an ITK image, whose positions are plain numbers and so stay RAS+."""
    image = sitk.GetImageFromArray(np.ascontiguousarray(volume.voxels.T, np.float32))
    spacing = spacing_mm(volume.affine)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((volume.affine[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(volume.affine[:3, 3].tolist())
    return image


def shrink(volume: Volume, finest_mm: float) -> Volume:
    """Average whole blocks of voxels, up to about this size."""
    factors = np.floor(finest_mm / spacing_mm(volume.affine) + 0.35).astype(int)
    factors = factors.clip(1, volume.voxels.shape)
    if (factors == 1).all():
        return volume
    sums = volume.voxels
    for axis in np.argsort(-np.abs(sums.strides)):  # the axis that is slowest in memory first
        rows, size = np.moveaxis(sums, axis, 0), factors[axis]
        parts = (rows[first::size][: len(rows) // size] for first in range(size))
        sums = np.moveaxis(functools.reduce(functools.partial(np.add, dtype=float), parts), 0, axis)
    voxels = np.asfortranarray(sums * (1 / factors.prod()), np.float32)
    return Volume(
        voxels, volume.affine @ affines.from_matvec(np.diag(factors * 1.0), (factors - 1) / 2)
    )


def about(centre_mm: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Make the affine that applies a 3×3 matrix about this centre."""
    return affines.from_matvec(matrix, centre_mm - matrix @ centre_mm)


def rigid_part(pose: np.ndarray, centre_mm: np.ndarray) -> np.ndarray:
    """Find the rigid motion nearest to a pose that puts this centre in the same place."""
    rigid = about(centre_mm, linalg.polar(pose[:3, :3])[0])
    rigid[:3, 3] += affines.apply_affine(pose, centre_mm) - centre_mm
    return rigid


def mirror(columns: int) -> np.ndarray:
    """Make the affine that reverses the columns of (slice, row, column)."""
    return affines.from_matvec(np.diag([1.0, 1, -1]), [0, 0, columns - 1])


def resample(image: sitk.Image, affine: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Interpolate linearly on the grid of this affine and shape; 0 outside the image."""
    resampler = sitk.ResampleImageFilter()
    resampler.SetNumberOfThreads(1)
    resampler.SetSize([int(length) for length in shape])
    resampler.SetTransform(
        sitk.AffineTransform(affine[:3, :3].ravel().tolist(), affine[:3, 3].tolist())
    )
    return sitk.GetArrayFromImage(resampler.Execute(image)).T


def regrid(volume: Volume, affine: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resample a volume as `resample` does, copying only the block of voxels under the grid."""
    to_indices = np.linalg.inv(volume.affine) @ affine
    block = enclosing_block(to_indices, shape, volume.voxels.shape, margin=1)
    if not (voxels := volume.voxels[block]).size:
        return np.zeros(shape, np.float32)
    to_indices[:3, 3] -= [part.start for part in block]
    # ITK's first axis is the fastest in memory. Reversing the axes spares two transpositions.
    if voxels.strides[0] > voxels.strides[2]:
        voxels, to_indices = voxels.T, _REVERSED @ to_indices
    return resample(to_itk(Volume(voxels, np.eye(4))), to_indices @ _REVERSED, shape[::-1]).T


def enclosing_block(
    to_indices: np.ndarray, shape: tuple[int, ...], within: tuple[int, ...], margin: int = 0
) -> tuple[slice, ...]:
    """Find the block of an array of shape `within` that holds a grid of this affine and shape."""
    corners = list(itertools.product(*((0, length - 1) for length in shape)))
    ends = affines.apply_affine(to_indices, corners).round()
    first, last = ends.min(axis=0) - margin, ends.max(axis=0) + margin + 1
    return tuple(map(slice, *(end.clip(0, within).astype(int).tolist() for end in (first, last))))


def opened(mask: np.ndarray, box: tuple[int, ...]) -> np.ndarray:
    """Keep the parts of a mask in which this box fits: SciPy's opening, but axis by axis."""

    def swept(values: np.ndarray, join: np.ufunc) -> np.ndarray:
        for axis, length in enumerate(box):
            shifted = np.moveaxis(sliding_window_view(values, length, axis), -1, 0)
            values = functools.reduce(join, shifted)
        return values

    fits = np.pad(swept(mask, np.logical_and), [(length - 1,) * 2 for length in box])
    return swept(fits, np.logical_or)
