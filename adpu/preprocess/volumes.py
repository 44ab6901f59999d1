"""One person's 3D scan to a stack: the same slab of anatomy in everyone."""

import numpy as np
import SimpleITK as sitk
from monai.transforms import Resize
from scipy import ndimage

from adpu.errors import UnusableScan
from adpu.preprocess import intensity
from adpu.preprocess.geometry import resample, slab_affine, spacing_mm, to_itk
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.stack import Stack
from adpu.preprocess.template import load_template
from adpu.scans.scan import Volume

_THICKEST_SLICE_MM = 4.0
_FINEST_SAMPLING_MM = 0.6


def stack_volume(volume: Volume, settings: PreprocessSettings, fingerprint: str) -> Stack:
    volume = Volume(intensity.above_background(volume.voxels), volume.affine)
    template = load_template()
    to_source = slab_affine(settings)
    shape = (settings.slices, settings.height, settings.width)
    slices = _cut_slab(to_itk(volume), to_source, shape)
    brain = resample(to_itk(Volume(template.brain, template.affine)), to_source, shape) > 0.5
    white = resample(to_itk(Volume(template.white, template.affine)), to_source, shape) > 0.9
    level = float(np.median(slices[white]))
    if not level:
        raise UnusableScan("it does not cover the slab")
    slices = intensity.scale_to_white_matter(slices, level)
    brain &= ndimage.minimum_filter(slices, size=3) > 0.05
    return Stack(
        slices=slices.astype(np.float16),
        fingerprint=fingerprint,
        dark_share=intensity.dark_share(slices[brain]),
        to_source=to_source,
        quality={"contrast": intensity.contrast(slices[brain])},
    )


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
    return np.asarray(Resize(shape[1:], mode="area")(total / layers))
