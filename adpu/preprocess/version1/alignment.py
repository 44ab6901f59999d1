"""Fitting the template's brain to a T1-weighted head, with SimpleITK.

The fit is affine, because a rigid fit of a brain to a larger one leans on one side of the skull.
Only its rigid part moves the slab, so sizes and atrophy stay as they were scanned.
"""

import functools
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
from nibabel import affines
from scipy import linalg, ndimage
from scipy.spatial.transform import Rotation

from adpu.anatomy.geometry import about, resample, shrink, spacing_mm, to_itk
from adpu.anatomy.networks import ON_CPU
from adpu.anatomy.placement import place_head
from adpu.anatomy.template import CENTRE_MM, load_template
from adpu.errors import UnusableScan
from adpu.scans.scan import Volume

_LEAST_SIMILARITY = 0.25
_SURE_SIMILARITY = 0.4  # no wrong pose comes near this
_PLAUSIBLE_SIZE = (0.6, 1.3)  # of the template, along any axis
_STRONG_EDGE = 0.1  # of the brightness of white matter
_PROBE = 6.0  # millimetres and degrees; a scan within half of this counts as aligned
_LEVER_MM = 40.0  # how far a unit change of the matrix moves a typical point
_ITERATIONS = 60

# A guess that slides out of the scan is expected, and would print a page of C++ warnings.
sitk.ProcessObject.SetGlobalWarningDisplay(False)


class _Level(NamedTuple):
    blur_mm: float
    depth_mm: float  # the surface is left out, or the scalp would attract it
    grid_mm: float


_COARSE = _Level(blur_mm=3.5, depth_mm=8, grid_mm=7)
_FINE = _Level(blur_mm=2.0, depth_mm=4, grid_mm=4)


class TemplateAligner:
    """Compares a scan of about 2 mm with the template, in poses that lead from the template."""

    def __init__(self, scan: Volume) -> None:
        voxels = scan.voxels
        # Fat and flow are far brighter than brain, and would rule a correlation.
        ceiling = np.percentile(voxels[voxels >= voxels.mean()], 90)
        self._scan = Volume(np.minimum(voxels / ceiling, 1, dtype=np.float32), scan.affine)
        self._detail = _detail(self._scan, _FINE)

    def similarity(self, pose: np.ndarray) -> float:
        """Correlation with the template's inner detail, which a smooth ball or noise lacks."""
        points_mm, expected = _landmarks()
        found = _sample(self._detail, affines.apply_affine(pose, points_mm))
        return float(np.corrcoef(found, expected)[0, 1]) if found.std() > 1e-6 else 0.0

    def is_aligned(self) -> bool:
        """Whether the scan, as it lies, is like the template, and no nudge makes it more so."""
        nudges = np.concatenate([np.eye(3), -np.eye(3)]) * _PROBE
        turns = Rotation.from_rotvec(nudges, degrees=True).as_matrix()
        poses = [affines.from_matvec(np.eye(3), shift) for shift in nudges]
        poses += [about(CENTRE_MM, turn) for turn in turns]
        here = self.similarity(np.eye(4))
        return here >= _SURE_SIMILARITY and all(self.similarity(pose) < here for pose in poses)

    def find_brain(self) -> np.ndarray:
        """Fit the template from the segmenter's pose. Raises UnusableScan if it fits poorly."""
        pose = _register(_detail(self._scan, _COARSE), place_head(self._scan, ON_CPU), _COARSE)
        pose = _register(self._detail, pose, _FINE)
        sizes = linalg.svdvals(pose[:3, :3])
        plausible = _PLAUSIBLE_SIZE[0] <= sizes.min() and sizes.max() <= _PLAUSIBLE_SIZE[1]
        if not plausible or linalg.det(pose) <= 0 or self.similarity(pose) < _LEAST_SIMILARITY:
            raise UnusableScan(
                "it does not look like a whole T1-weighted brain: the template fits it nowhere"
            )
        return pose


def _register(scan: Volume, pose: np.ndarray, level: _Level) -> np.ndarray:
    (target, window), step_mm = _target(level), level.grid_mm
    transform = sitk.AffineTransform(3)
    transform.SetMatrix(pose[:3, :3].ravel().tolist())
    transform.SetCenter(CENTRE_MM.tolist())
    transform.SetTranslation((affines.apply_affine(pose, CENTRE_MM) - CENTRE_MM).tolist())
    method = sitk.ImageRegistrationMethod()
    # Sums taken in one thread come out the same every time.
    method.SetNumberOfThreads(1)
    method.SetNumberOfWorkUnits(1)
    method.SetMetricAsCorrelation()
    method.SetMetricFixedMask(to_itk(window))
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(
        learningRate=step_mm / 3,
        minStep=step_mm / 100,
        numberOfIterations=_ITERATIONS,
        relaxationFactor=0.6,
        gradientMagnitudeTolerance=1e-8,
    )
    method.SetOptimizerScales([_LEVER_MM**2] * 9 + [1.0] * 3)
    method.SetInitialTransform(transform)
    try:
        method.Execute(to_itk(target), to_itk(scan))
    except RuntimeError:  # the template slid out of the scan; the pose is judged as it was
        return pose
    fitted = about(CENTRE_MM, np.reshape(transform.GetMatrix(), (3, 3)))
    fitted[:3, 3] += transform.GetTranslation()
    return fitted if np.isfinite(fitted).all() and linalg.det(fitted) > 0 else pose


def _detail(volume: Volume, level: _Level) -> Volume:
    """What lies between two blurs, squashed so that no one strong edge rules a correlation."""
    if level.blur_mm > 3:
        volume = shrink(volume, 4.0)
    fine, broad = (
        ndimage.gaussian_filter(volume.voxels, mm / spacing_mm(volume.affine), truncate=3)
        for mm in (level.blur_mm, 3 * level.blur_mm)
    )
    return Volume(np.tanh((fine - broad) / _STRONG_EDGE), volume.affine)


def _sample(volume: Volume, points_mm: np.ndarray) -> np.ndarray:
    indices = affines.apply_affine(np.linalg.inv(volume.affine), points_mm)
    return ndimage.map_coordinates(volume.voxels, indices.T, order=1)


def _interior(depth_mm: float) -> np.ndarray:
    template = load_template()
    return (template.outside_mm < -depth_mm) & template.beyond_ventricles()


@functools.cache
def _landmarks() -> tuple[np.ndarray, np.ndarray]:
    """Points well inside the template's brain, and its detail at each."""
    template = load_template()
    sparse = np.s_[..., ::3, ::3, ::3]
    points_mm = template.millimetres()[sparse][:, _interior(depth_mm=8)[sparse]].T
    return points_mm, _sample(_detail(Volume(template.t1, template.affine), _FINE), points_mm)


@functools.cache
def _target(level: _Level) -> tuple[Volume, Volume]:
    """The template's detail on the level's grid, and the window where a scan should match it."""
    template = load_template()
    grid = affines.from_matvec(np.eye(3) * level.grid_mm, template.affine[:3, 3])
    shape = tuple((spacing_mm(template.affine) * template.t1.shape // level.grid_mm).astype(int))
    detail = resample(to_itk(_detail(Volume(template.t1, template.affine), level)), grid, shape)
    window = resample(to_itk(Volume(_interior(level.depth_mm), template.affine)), grid, shape)
    return Volume(detail, grid), Volume(window > 0.5, grid)
