"""One person's 3D scan to a stack: the same slab of anatomy in everyone."""

import numpy as np
import SimpleITK as sitk
import torch
from monai.transforms import Resize
from scipy import ndimage
from scipy.spatial.transform import Rotation

from adpu.errors import UnusableScan
from adpu.preprocess import intensity
from adpu.preprocess.alignment import TemplateAligner
from adpu.preprocess.bias_field import BiasField
from adpu.preprocess.geometry import canonical, resample, shrink, slab_affine, spacing_mm, to_itk
from adpu.preprocess.masking import brain_mask, has_scalp
from adpu.preprocess.registration import rigid_part
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.stack import Stack
from adpu.preprocess.template import SPACING_MM, load_template
from adpu.scans.scan import Volume

_FIELD_OF_VIEW_MM = (50, 700)
_LEAST_COVERAGE = 0.95
_STEEPEST_TILT_DEGREES = 60
_THICKEST_SLICE_MM = 4.0
_FINEST_SAMPLING_MM = 0.6

ALREADY_ALIGNED = "already aligned to the template, so not moved"
ALREADY_STRIPPED = "already skull-stripped, so not masked"
DOUBTFUL_ORIENTATION = (
    "the head lay far from where its header says and was turned upright; "
    "if the header is wrong, left and right may be swapped"
)


def stack_volume(volume: Volume, settings: PreprocessSettings, fingerprint: str) -> Stack:
    """Raises UnusableScan unless the volume is a T1-weighted brain that covers the slab."""
    _check_field_of_view(volume)
    volume = canonical(volume)
    volume = Volume(intensity.above_background(volume.voxels), volume.affine)
    overview = shrink(volume, SPACING_MM)
    head = TemplateAligner(overview)
    template = load_template()
    notes = []

    # `pose` stretches the template onto the brain; `rigid` only turns and shifts the slab.
    if not settings.align:
        pose = rigid = np.eye(4)
    elif head.is_aligned():
        pose = rigid = np.eye(4)
        notes.append(ALREADY_ALIGNED)
    else:
        pose = head.find_brain()
        rigid = rigid_part(pose)
        if Rotation.from_matrix(rigid[:3, :3]).magnitude() > np.radians(_STEEPEST_TILT_DEGREES):
            notes.append(DOUBTFUL_ORIENTATION)
    fitted = resample(to_itk(overview), pose @ template.affine, template.t1.shape)
    coverage = _coverage(fitted, settings)
    bias_field = BiasField(fitted, flat=not settings.correct_bias)
    fitted /= bias_field.at(template.millimetres())

    shape = (settings.slices, settings.height, settings.width)
    to_source = rigid @ slab_affine(settings)
    to_template = np.linalg.inv(pose) @ to_source
    slices = _cut_slab(to_itk(shrink(volume, _FINEST_SAMPLING_MM)), to_source, shape)
    slices /= bias_field.at(_positions(to_template, shape))
    slices = intensity.scale_to_white_matter(slices, level=1.0)

    if has_scalp(fitted):
        brain = brain_mask(fitted)
        if settings.mask_brain:
            slices *= resample(to_itk(Volume(brain, template.affine)), to_template, shape)
    else:
        notes.append(ALREADY_STRIPPED)

    inside = _inner_brain(fitted, settings)
    return Stack(
        slices=slices.astype(np.float16),
        fingerprint=fingerprint,
        dark_share=intensity.dark_share(inside),
        to_source=to_source,
        quality={
            "alignment": head.similarity(pose),
            "coverage": coverage,
            "contrast": intensity.contrast(inside),
            "spacing_mm": float(spacing_mm(volume.affine).max()),
        },
        notes=tuple(notes),
    )


def _check_field_of_view(volume: Volume) -> None:
    extent = spacing_mm(volume.affine) * volume.voxels.shape
    if not (_FIELD_OF_VIEW_MM[0] <= extent.min() and extent.max() <= _FIELD_OF_VIEW_MM[1]):
        raise UnusableScan(
            f"its field of view is {' × '.join(f'{mm:.4g}' for mm in extent)} mm, so it is not a "
            "whole brain, or the voxel size in its header is wrong"
        )


def _slab_interior(settings: PreprocessSettings) -> np.ndarray:
    """The template's brain within the slab, short of the surface, whose place varies."""
    template = load_template()
    height_mm = template.affine[2, 3] + SPACING_MM * np.arange(template.t1.shape[2])
    middle = (settings.slab_top_mm + settings.slab_bottom_mm) / 2
    in_slab = np.abs(height_mm - middle) <= max(settings.slab_top_mm - middle, SPACING_MM)
    return (template.outside_mm < -4) & in_slab


def _coverage(fitted: np.ndarray, settings: PreprocessSettings) -> float:
    """Zeros count as missing, since resampling pads a short scan with them."""
    scanned = ndimage.maximum_filter(fitted > 0, size=(3, 3, 1))
    coverage = float(np.mean(scanned[_slab_interior(settings)]))
    if not coverage >= _LEAST_COVERAGE:
        remedy = "" if settings.align else "; with align off, it must be in MNI152 space already"
        raise UnusableScan(
            f"it covers {coverage:.0%} of the brain in the slab, and {_LEAST_COVERAGE:.0%} is "
            f"needed{remedy}"
        )
    return coverage


def _inner_brain(fitted: np.ndarray, settings: PreprocessSettings) -> np.ndarray:
    """Voxels of the slab, without those that blur into a stripped brain's background."""
    inside = _slab_interior(settings)
    clear = inside & ndimage.minimum_filter(fitted > 0, size=3)
    return fitted[clear if clear.any() else inside]


def _positions(affine: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    matrix = affine[:3].astype(np.float32)
    indices = np.indices(shape, np.float32)
    return np.tensordot(matrix[:, :3], indices, 1) + matrix[:, 3].reshape(3, 1, 1, 1)


def _cut_slab(image: sitk.Image, to_source: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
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
