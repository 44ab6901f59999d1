"""Grids and resampling. Every matrix is 4×4, and every position is in RAS+ millimetres."""

import numpy as np
import SimpleITK as sitk
from nibabel import affines
from scipy import linalg, ndimage

from adpu.scans.scan import Volume


def spacing_mm(affine: np.ndarray) -> np.ndarray:
    return np.linalg.norm(affine[:3, :3], axis=0)


def to_itk(volume: Volume) -> sitk.Image:
    """ITK treats positions as plain numbers, so they stay RAS+ throughout."""
    image = sitk.GetImageFromArray(np.asarray(volume.voxels, dtype=np.float32).T)
    spacing = spacing_mm(volume.affine)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((volume.affine[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(volume.affine[:3, 3].tolist())
    return image


def blur(volume: Volume, sigma_mm: float) -> Volume:
    sigma = sigma_mm / spacing_mm(volume.affine)
    return Volume(ndimage.gaussian_filter(volume.voxels, sigma, truncate=3), volume.affine)


def shrink(volume: Volume, finest_mm: float) -> Volume:
    """Average whole blocks of voxels, up to about this size."""
    factors = np.floor(finest_mm / spacing_mm(volume.affine) + 0.35).astype(int)
    factors = factors.clip(1, volume.voxels.shape)
    if (factors == 1).all():
        return volume
    shrinker = sitk.BinShrinkImageFilter()
    shrinker.SetNumberOfThreads(1)
    shrinker.SetShrinkFactors(factors.tolist())
    voxels = sitk.GetArrayFromImage(shrinker.Execute(sitk.GetImageFromArray(volume.voxels.T))).T
    return Volume(
        voxels, volume.affine @ affines.from_matvec(np.diag(factors * 1.0), (factors - 1) / 2)
    )


def sample(volume: Volume, points_mm: np.ndarray) -> np.ndarray:
    """Interpolate linearly at points (count, 3); 0 outside the volume."""
    indices = affines.apply_affine(np.linalg.inv(volume.affine), points_mm)
    return ndimage.map_coordinates(volume.voxels, indices.T, order=1)


def about(centre_mm: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The 3×3 matrix, applied with this centre fixed."""
    return affines.from_matvec(matrix, centre_mm - matrix @ centre_mm)


def rigid_part(pose: np.ndarray, centre_mm: np.ndarray) -> np.ndarray:
    """The nearest rotation, and the shift that keeps this centre where the pose puts it."""
    rigid = about(centre_mm, linalg.polar(pose[:3, :3])[0])
    rigid[:3, 3] += affines.apply_affine(pose, centre_mm) - centre_mm
    return rigid


def mirror(columns: int) -> np.ndarray:
    """Between (slice, row, column) and the same with the columns reversed."""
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
