"""Finding the template's brain in a T1-weighted head.

The fit is affine, because a rigid fit of a brain to a larger one leans on one side of the skull.
Only its rigid part moves the slab, so sizes and atrophy stay as they were scanned.
"""

import functools
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from nibabel import affines
from scipy import linalg
from scipy.spatial.transform import Rotation

from adpu.anatomy.geometry import about, blur, sample, shrink, to_itk
from adpu.anatomy.placement import place_head
from adpu.anatomy.template import CENTRE_MM, load_template
from adpu.errors import UnusableScan
from adpu.preprocess.version1.registration import Target, fit_affine
from adpu.scans.scan import Volume

_LEAST_SIMILARITY = 0.25
_SURE_SIMILARITY = 0.4  # no wrong pose comes near this
_PLAUSIBLE_SIZE = (0.6, 1.3)  # of the template, along any axis
_STRONG_EDGE = 0.1  # of the brightness of white matter
_PROBE = 6.0  # millimetres and degrees; a scan within half of this counts as aligned


@dataclass(frozen=True)
class _Level:
    blur_mm: float
    depth_mm: float  # the surface is left out, or the scalp would attract it
    grid_mm: float


_COARSE = _Level(blur_mm=3.5, depth_mm=8, grid_mm=7)
_FINE = _Level(blur_mm=2.0, depth_mm=4, grid_mm=4)


class TemplateAligner:
    """A scan of about 2 mm, made ready to be compared with the template in many poses.

    A pose is an affine from template millimetres to the scan's.
    """

    def __init__(self, scan: Volume) -> None:
        voxels = scan.voxels
        # Fat and flow are far brighter than brain, and would rule a correlation.
        ceiling = np.percentile(voxels[voxels >= voxels.mean()], 90)
        self._scan = Volume(np.minimum(voxels / ceiling, 1, dtype=np.float32), scan.affine)
        self._detail = _detail(self._scan, _FINE)

    def similarity(self, pose: np.ndarray) -> float:
        """Correlation with the template's inner detail, which a smooth ball or noise lacks."""
        points_mm, expected = _landmarks()
        found = sample(self._detail, affines.apply_affine(pose, points_mm))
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
        pose = self._register(self._register(place_head(self._scan, "cpu"), _COARSE), _FINE)
        if self._merit(pose) < _LEAST_SIMILARITY:
            raise UnusableScan(
                "it does not look like a whole T1-weighted brain: the template fits it nowhere"
            )
        return pose

    def _merit(self, pose: np.ndarray) -> float:
        sizes = linalg.svdvals(pose[:3, :3])
        plausible = _PLAUSIBLE_SIZE[0] <= sizes.min() and sizes.max() <= _PLAUSIBLE_SIZE[1]
        return self.similarity(pose) if plausible and linalg.det(pose) > 0 else 0.0

    @functools.cached_property
    def _images(self) -> dict[_Level, sitk.Image]:
        return {_COARSE: to_itk(_detail(self._scan, _COARSE)), _FINE: to_itk(self._detail)}

    def _register(self, pose: np.ndarray, level: _Level) -> np.ndarray:
        return fit_affine(_target(level), self._images[level], pose)


def _detail(volume: Volume, level: _Level) -> Volume:
    """What lies between two blurs, squashed so that no one strong edge rules a correlation."""
    if level.blur_mm > 3:
        volume = shrink(volume, 4.0)
    band = blur(volume, level.blur_mm).voxels - blur(volume, 3 * level.blur_mm).voxels
    return Volume(np.tanh(band / _STRONG_EDGE), volume.affine)


def _interior(depth_mm: float) -> np.ndarray:
    template = load_template()
    return (template.outside_mm < -depth_mm) & template.beyond_ventricles()


@functools.cache
def _landmarks() -> tuple[np.ndarray, np.ndarray]:
    """Points well inside the template's brain, and its detail at each."""
    template = load_template()
    sparse = np.s_[..., ::3, ::3, ::3]
    points_mm = template.millimetres()[sparse][:, _interior(depth_mm=8)[sparse]].T
    return points_mm, sample(_detail(Volume(template.t1, template.affine), _FINE), points_mm)


@functools.cache
def _target(level: _Level) -> Target:
    template = load_template()
    picture = _detail(Volume(template.t1, template.affine), level)
    return Target.on_grid(
        picture, Volume(_interior(level.depth_mm), template.affine), level.grid_mm
    )
