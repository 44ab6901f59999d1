"""Regional measures of standard coronal slices.

Each is relative to the template's in the same slices, which corrects for head size and for level.
None is a segmentation, so none is a volume.
"""

import functools

import numpy as np
from scipy import ndimage

from adpu.preprocess.version1.atlas import FLUID, SHAPE, load_atlas, look_up

_TEMPORAL_ROWS = slice(76, 132)
_TEMPORAL_COLUMNS = {"left": slice(24, 80), "right": slice(80, SHAPE[2] - 24)}
# Stiff enough to follow the temporal lobe as a whole, and not the shrinking of the hippocampus.
_WARP_SMOOTHNESS = (3, 12, 12)  # slices and millimetres
_WARP_STEPS = 5


def regional_measures(slices: np.ndarray, positions: np.ndarray) -> dict[str, float]:
    """`positions`, (3, *slices.shape), has each pixel's place in the atlas."""
    sides = {
        f"medial_temporal_{side}": _medial_temporal(
            slices[:, _TEMPORAL_ROWS, columns], positions[:, :, _TEMPORAL_ROWS, columns]
        )
        for side, columns in _TEMPORAL_COLUMNS.items()
    }
    usual, ventricles, brain = look_up(_whole_maps(), positions[..., ::2, ::2])
    fluid, usual = _fluid(slices[:, ::2, ::2]), _fluid(usual)
    return {
        "medial_temporal": float(np.mean(list(sides.values()))),
        **sides,
        "ventricles": _ratio(ventricles * fluid, ventricles * usual),
        "brain": _ratio(brain * (1 - fluid), brain * (1 - usual)),
    }


def _medial_temporal(patch: np.ndarray, positions: np.ndarray) -> float:
    """The tissue left where the template, warped onto this lobe, has hippocampal grey matter."""
    ours = ndimage.gaussian_filter(patch.clip(0.2, 1.05), 0.8, axes=(1, 2))
    blurs = [
        ndimage.gaussian_filter1d(np.eye(length, dtype=np.float32), sigma, mode="constant")
        for length, sigma in zip(patch.shape, _WARP_SMOOTHNESS, strict=True)
    ]
    along, down, across = (blur / blur.sum(axis=1, keepdims=True) for blur in blurs)

    def smoothed(field: np.ndarray) -> np.ndarray:
        return np.einsum("ab,cbhw->cahw", along, down @ field @ across.T)

    warped = positions.copy()
    for _ in range(_WARP_STEPS):
        found = look_up(_temporal_maps()[:3], warped)
        difference, slopes = (ours - found[0]).clip(-0.3, 0.3), found[1:]
        warped[1:] += smoothed(difference * slopes) / (smoothed(slopes**2) + 2e-3)
    [region] = look_up(_temporal_maps()[3:], warped)
    usual, *_, unwarped = look_up(_temporal_maps(), positions)
    return _ratio(region * (1 - _fluid(patch)), unwarped * (1 - _fluid(usual)))


def _fluid(intensities: np.ndarray) -> np.ndarray:
    """The share of each pixel that is fluid."""
    return np.interp(intensities, [0.3, 0.6], [1, 0])


def _ratio(own: np.ndarray, usual: np.ndarray) -> float:
    return float(own.sum() / max(usual.sum(), 1.0))


@functools.cache
def _temporal_maps() -> np.ndarray:
    atlas = load_atlas()
    t1 = ndimage.gaussian_filter(atlas.t1.clip(FLUID), 0.5)
    return np.stack([t1, *np.gradient(t1, axis=(1, 2)), atlas.medial_temporal * atlas.grey])


@functools.cache
def _whole_maps() -> np.ndarray:
    atlas = load_atlas()
    ventricles = (atlas.from_ventricles_mm < 14) & (atlas.outside_mm < -15)
    return np.stack([atlas.t1, ventricles, atlas.t1 > 0]).astype(np.float32)
