"""One person's 2D pictures to a stack: one crop box and one intensity scale for them all."""

import numpy as np
import torch
from monai.transforms import CropForeground, Resize, SpatialPad
from nibabel import affines
from scipy import ndimage

from adpu.preprocess import intensity
from adpu.preprocess.stack import Stack

_HEAD_ABOVE = 0.15  # of the bright end of the pictures
_WHITE_MATTER_PERCENTILE = 85
_MARGIN = 0.02  # of the picture's longer side
_SMALLEST_PART = 0.1  # of the largest part; anything smaller is a caption or a speck


def crop_pictures(slices: np.ndarray, size: tuple[int, int], crop: bool) -> Stack:
    """Crop, scale and resize (count, rows, columns) pictures whose background is at 0."""
    head = head_mask(slices)
    tissue = slices[head]
    level = float(np.percentile(tissue[tissue > 0], _WHITE_MATTER_PERCENTILE))
    slices = intensity.scale_to_white_matter(slices, level)
    inside = slices[head]
    corner = np.zeros(3)
    if crop:
        cropper = CropForeground(
            select_fn=lambda _: head,
            margin=round(_MARGIN * max(head.shape[1:])),
            allow_smaller=False,
        )
        corner[1:] = cropper.compute_bounding_box(torch.as_tensor(slices))[0]
        slices = np.asarray(cropper(torch.as_tensor(slices)))
    scaled = _scaled_shape(slices, size)
    steps, padding = np.r_[1, slices.shape[1:] / scaled], np.r_[0, (size - scaled) // 2]
    to_source = affines.from_matvec(np.diag(steps), corner + (0.5 - padding) * steps - 0.5)
    slices = fit_into(slices, size)
    return Stack(
        slices=slices,
        dark_share=intensity.dark_share(inside),
        to_source=to_source,
        quality={
            "alignment": _symmetry(slices),
            "coverage": float(np.mean(slices > _HEAD_ABOVE)),
            "contrast": intensity.contrast(inside),
        },
    )


def head_mask(slices: np.ndarray) -> np.ndarray:
    """Mask the head in each slice, with the fluid that it encloses."""
    bright = slices > _HEAD_ABOVE * np.percentile(slices[slices > 0], 98)
    parts, _ = ndimage.label(bright.any(axis=0))
    sizes = np.bincount(parts.ravel())
    sizes[0] = 0
    bright &= (sizes >= _SMALLEST_PART * sizes.max())[parts]
    # Sulci open onto the background, so close their mouths before filling.
    reach = 1 + 2 * round(_MARGIN * max(slices.shape[1:]))
    padded = np.pad(bright, [(0, 0), (reach, reach), (reach, reach)])
    closed = ndimage.grey_closing(padded, size=(1, reach, reach))[:, reach:-reach, reach:-reach]
    return np.stack([ndimage.binary_fill_holes(outline) for outline in closed])


def fit_into(slices: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Scale (count, rows, columns) to fit `size`, keeping the aspect, and pad the rest."""
    if slices.shape[1:] == size:
        return slices
    resize = Resize(_scaled_shape(slices, size).tolist(), mode="bilinear", anti_aliasing=True)
    return np.asarray(SpatialPad(size)(resize(torch.as_tensor(slices))))


def _scaled_shape(slices: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    shape = np.array(slices.shape[1:])
    return np.maximum(np.round(shape * min(size / shape)), 1).astype(int)


def _symmetry(slices: np.ndarray) -> float:
    """Correlation with the mirror image, which falls when the head is tilted or off centre."""
    centred = slices - slices.mean()
    spread = float(np.sum(centred**2))
    return float(np.sum(centred * centred[:, :, ::-1])) / spread if spread else 0.0
