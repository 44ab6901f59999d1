"""Cutting the same slab of pixels from every volume, with the coil's shading removed."""

import itertools

import numpy as np
import SimpleITK as sitk
import torch
from monai.transforms import Resize
from scipy import ndimage

from adpu.anatomy.geometry import resample, shrink, spacing_mm, to_itk
from adpu.anatomy.template import CENTRE_MM, SPACING_MM, load_template
from adpu.errors import UnusableScan
from adpu.preprocess import intensity
from adpu.preprocess.stack import Stack
from adpu.scans.scan import Volume

_LEAST_COVERAGE = 0.95
_THICKEST_SLICE_MM = 4.0
_FINEST_SAMPLING_MM = 0.6
_RADIUS_MM, _LARGEST_LOG_GAIN, _ROUNDS = 80.0, 1.0, 8  # of the bias field


class BiasField:
    """The white-matter level across a head on the template's grid; with `flat`, one level.

    It is a quadratic fitted to white matter alone, too stiff to follow a wide ventricle or a thin
    cortex, so dividing by it can't hide atrophy.
    """

    def __init__(self, fitted: np.ndarray, flat: bool) -> None:
        template = load_template()
        white = (template.white > 0.9) & template.beyond_ventricles() & (fitted > 0)
        if white.sum() < 100:
            raise UnusableScan("it is blank where the brain's white matter should be")
        # The template's own white matter is darker in the brain stem and near the cortex.
        usual = template.t1[white] / np.median(template.t1[white])
        logs = np.log(fitted[white] / usual)[::3].astype(np.float64)
        self._log_level = float(np.median(logs))
        terms = np.stack(_terms(template.millimetres()[:, white][:, ::3]), axis=1)
        self._weights = np.zeros(terms.shape[1])
        for _ in range(0 if flat else _ROUNDS):
            # Fluid, grey matter and lesions in the template's white matter are outliers.
            residuals = logs - self._log_level - terms @ self._weights
            spread = 3 * np.median(np.abs(residuals)) + 1e-6
            trust = 1 / (1 + (residuals / spread) ** 2)
            self._weights = np.linalg.lstsq(
                terms * trust[:, None], (logs - self._log_level) * trust, rcond=1e-3
            )[0]

    def at(self, template_mm: np.ndarray) -> np.ndarray:
        """White matter's intensity at positions (3, ...)."""
        weights = self._weights.tolist()
        log_gain = sum(w * term for w, term in zip(weights, _terms(template_mm), strict=True))
        return np.exp(self._log_level + np.clip(log_gain, -_LARGEST_LOG_GAIN, _LARGEST_LOG_GAIN))


def _terms(template_mm: np.ndarray) -> list[np.ndarray]:
    x, y, z = ((template_mm[axis] - float(CENTRE_MM[axis])) / _RADIUS_MM for axis in range(3))
    pairs = itertools.combinations_with_replacement((np.ones_like(x), x, y, z), 2)
    return [first * second for first, second in pairs]


class TemplateFit:
    """A volume on the template's grid, from which a slab gets its brightness and its mask.

    `pose` stretches the template onto the brain: it leads from its millimetres to the scan's.
    """

    def __init__(self, volume: Volume, pose: np.ndarray, correct_bias: bool) -> None:
        template, overview = load_template(), to_itk(shrink(volume, SPACING_MM))
        uneven = resample(overview, pose @ template.affine, template.t1.shape)
        self.pose, self.bias_field = pose, BiasField(uneven, flat=not correct_bias)
        self.fitted = (uneven / self.bias_field.at(template.millimetres())).astype(np.float32)
        self.brain: np.ndarray | None = None  # the mask, if there is to be one
        self.similarity = 0.0
        self.notes: tuple[str, ...] = ()


def cut_volume(
    volume: Volume, fit: TemplateFit, placing: np.ndarray, grid: np.ndarray, shape: tuple[int, ...]
) -> Stack:
    """Cut a slab. Raises UnusableScan unless the volume covers it.

    `grid` runs from (slice, row, column) to the template, and `placing` from there to the scan.
    """
    inside = _slab_interior(grid, shape[0])
    coverage = _coverage(fit.fitted, inside, moved=not np.array_equal(fit.pose, np.eye(4)))
    to_source = placing @ grid
    to_template = np.linalg.inv(fit.pose) @ to_source
    slices = _cut_slab(to_itk(shrink(volume, _FINEST_SAMPLING_MM)), to_source, shape)
    slices /= fit.bias_field.at(_positions(to_template, shape))
    slices = intensity.scale_to_white_matter(slices, level=1.0)
    if fit.brain is not None:
        slices *= resample(to_itk(Volume(fit.brain, load_template().affine)), to_template, shape)
    brain = _inner_brain(fit.fitted, inside)
    quality = {
        "alignment": fit.similarity,
        "coverage": coverage,
        "contrast": intensity.contrast(brain),
        "spacing_mm": float(spacing_mm(volume.affine).max()),
    }
    return Stack(slices, intensity.dark_share(brain), to_source, quality, fit.notes)


def _slab_interior(grid: np.ndarray, slices: int) -> np.ndarray:
    """The template's brain within the slab, short of the surface, whose place varies."""
    template, step = load_template(), spacing_mm(grid)[0]
    middle, normal = grid[:3] @ [(slices - 1) / 2, 0, 0, 1], grid[:3, 0] / step
    from_middle = np.abs(np.tensordot(normal, template.millimetres(), 1) - normal @ middle)
    return (template.outside_mm < -4) & (from_middle <= max(step * slices / 2, SPACING_MM) + 1e-6)


def _coverage(fitted: np.ndarray, inside: np.ndarray, moved: bool) -> float:
    """The share of the slab that was scanned. Resampling pads a short scan with zeros."""
    coverage = float(np.mean(ndimage.maximum_filter(fitted > 0, size=(3, 3, 1))[inside]))
    if not coverage >= _LEAST_COVERAGE:
        remedy = "" if moved else "; with align off, it must be in MNI152 space already"
        raise UnusableScan(
            f"it covers {coverage:.0%} of the brain in the slab, and {_LEAST_COVERAGE:.0%} is "
            f"needed{remedy}"
        )
    return coverage


def _inner_brain(fitted: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Voxels of the slab, without those that blur into a stripped brain's background."""
    clear = inside & ndimage.minimum_filter(fitted > 0, size=3)
    return fitted[clear if clear.any() else inside]


def _positions(affine: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    matrix = affine[:3].astype(np.float32)
    indices = np.indices(shape, np.float32)
    return np.tensordot(matrix[:, :3], indices, 1) + matrix[:, 3].reshape(3, 1, 1, 1)


def _cut_slab(image: sitk.Image, to_source: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Sample as finely as the scan allows, then average, so that nothing aliases."""
    step, pixel, _ = spacing_mm(to_source)
    finest = max(min(image.GetSpacing()), _FINEST_SAMPLING_MM)
    thickness = min(step, _THICKEST_SLICE_MM)
    layers, parts = (int(np.ceil(mm / finest - 0.01).clip(1)) for mm in (thickness, pixel))
    finer = np.diag([1, 1 / parts, 1 / parts, 1])
    finer[1:3, 3] = (1 / parts - 1) / 2
    total = np.zeros((shape[0], shape[1] * parts, shape[2] * parts), np.float32)
    for layer in range(layers):
        finer[0, 3] = ((layer + 0.5) / layers - 0.5) * thickness / step
        total += resample(image, to_source @ finer, total.shape)
    return np.asarray(Resize(shape[1:], mode="area")(torch.from_numpy(total / layers)))
