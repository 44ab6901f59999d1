"""A coarse, exhaustive search for the brain, from which registration can converge.

For each rotation, the template is correlated with the scan at every position at once, by FFT.
A long neck, shoulders or a head at the edge of the field therefore can't mislead the start, as
they mislead a centre of mass.
"""

import functools
import itertools
from collections.abc import Iterator

import numpy as np
import SimpleITK as sitk
from nibabel import affines
from scipy import fft, ndimage
from scipy.spatial.transform import Rotation

from adpu.preprocess.geometry import about, blur, resample, shrink, to_itk
from adpu.preprocess.registration import Target, fit_similarity
from adpu.preprocess.template import CENTRE_MM, SPACING_MM, load_template
from adpu.scans.scan import Volume

_STEP_MM = 10.0
_BLUR_MM = 4.0
_KERNEL = 23  # steps across, which holds the head at any angle
_USUAL_SIZE = 0.9  # of the template, which is larger than most brains

# The template has no head around it, so it is given one: distances from the brain, and intensities.
_SKULL_MM, _SCALP_MM, _AIR_MM = 7.0, 18.0, 28.0
_SKULL, _SCALP = 0.2, 0.6


def upright_rotations() -> Rotation:
    """Pitch, roll and yaw as people lie in a head coil."""
    angles = itertools.product((-40, -20, 0, 20, 40), (-20, 0, 20), (-20, 0, 20))
    return Rotation.from_euler("xyz", list(angles), degrees=True)


def all_rotations() -> Rotation:
    """Every rotation is within about 35° of one of these."""
    quarter_turns = Rotation.create_group("O")
    corners = np.array(list(itertools.product((-1, 1), repeat=3))) * 33 / np.sqrt(3)
    tilts = Rotation.from_rotvec([(0, 0, 0), *corners], degrees=True)
    return Rotation.concatenate([turn * tilts for turn in quarter_turns])


def likely_poses(
    scan: Volume, rotations: Rotation, count: int, *, scalp: bool
) -> Iterator[np.ndarray]:
    """Poses whose outline fits the scan, likeliest first, for a head with or without its scalp."""
    blurred = to_itk(blur(shrink(scan, 4.0), _BLUR_MM))
    corners = list(itertools.product(*[(0, length - 1) for length in scan.voxels.shape]))
    corners_mm = affines.apply_affine(scan.affine, corners)
    grid = affines.from_matvec(np.eye(3) * _STEP_MM, corners_mm.min(axis=0))
    shape = tuple(np.ceil(np.ptp(corners_mm, axis=0) / _STEP_MM).astype(int) + 1)
    coarse = resample(blurred, grid, shape)
    coarse /= max(coarse.max(), np.finfo(np.float32).tiny)
    size = [fft.next_fast_len(max(n + _KERNEL // 4, _KERNEL), real=True) for n in shape]
    values, squares = fft.rfftn(coarse, size), fft.rfftn(coarse**2, size)

    outline = _outline(scalp, _BLUR_MM)
    upright = to_itk(outline.image), to_itk(outline.window)
    found = []
    for rotation in rotations:
        matrix = rotation.as_matrix() * _USUAL_SIZE
        pattern, window = _kernels(matrix, *upright)
        window_spectrum = fft.rfftn(window, size).conj()
        mean = fft.irfftn(values * window_spectrum, size)
        variance = fft.irfftn(squares * window_spectrum, size) - mean**2
        covariance = fft.irfftn(values * fft.rfftn(pattern, size).conj(), size)
        correlation = covariance / np.sqrt(variance.clip(1e-3))  # the floor silences empty air
        corner = np.unravel_index(correlation.argmax(), size)
        centre_mm = affines.apply_affine(grid, (np.array(corner) + _KERNEL // 2) % size)
        pose = about(CENTRE_MM, matrix)
        pose[:3, 3] += centre_mm - CENTRE_MM
        found.append((float(correlation.max()), pose))
    for _, pose in sorted(found, key=lambda entry: -entry[0])[:count]:
        yield fit_similarity(_outline(scalp, _STEP_MM), blurred, pose)


def _kernels(matrix: np.ndarray, *outline: sitk.Image) -> tuple[np.ndarray, np.ndarray]:
    """The turned template, standardised under its window, and the window, which sums to 1."""
    steps = np.linalg.inv(matrix) * _STEP_MM
    grid = affines.from_matvec(steps, CENTRE_MM - steps @ np.full(3, _KERNEL // 2))
    t1, window = (resample(part, grid, (_KERNEL,) * 3) for part in outline)
    window /= window.sum()
    t1 -= np.sum(t1 * window)
    return t1 * window / np.sqrt(np.sum(t1**2 * window)), window


@functools.cache
def _outline(scalp: bool, step_mm: float) -> Target:
    template = load_template()
    margin = round(_AIR_MM / SPACING_MM)
    affine = template.affine @ affines.from_matvec(np.eye(3), np.full(3, -margin))
    picture = np.pad(template.t1, margin)
    from_brain_mm = ndimage.distance_transform_edt(np.pad(template.brain, margin) < 0.5, SPACING_MM)
    _, y, z = (affine[i, 3] + SPACING_MM * at for i, at in enumerate(np.indices(picture.shape)))
    # Below a plane from the brow to the nape lie face and neck, of which scans show more or less.
    crown = z > 0.25 * y - 25
    window = (from_brain_mm < _BLUR_MM) | ((from_brain_mm < _AIR_MM) & crown)
    if scalp:
        picture = picture + _SKULL * (1 - np.pad(template.brain, margin))
        picture[from_brain_mm > _SKULL_MM] = _SCALP
        picture[from_brain_mm > _SCALP_MM] = 0
    window &= np.pad(template.beyond_ventricles(), margin, constant_values=True)
    return Target.on_grid(blur(Volume(picture, affine), _BLUR_MM), Volume(window, affine), step_mm)
