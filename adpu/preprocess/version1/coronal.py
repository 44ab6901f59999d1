"""Coronal slices through the hippocampus at 1 mm, on one intensity scale, and their measures.

A measure is relative to the template's in the same slices, which corrects for head size and level.
"""

import functools
from dataclasses import replace

import numpy as np
from scipy import ndimage

from adpu.errors import UnusableScan
from adpu.preprocess import intensity
from adpu.preprocess.coronal import ROWS_PER_LEVEL
from adpu.preprocess.notes import MISSES_HIPPOCAMPUS, POOR_FIT
from adpu.preprocess.stack import Stack
from adpu.preprocess.version1.atlas import FLUID, GREY, SHAPE, TO_MNI, load_atlas, look_up
from adpu.preprocess.version1.slice_registration import pixel_mm

SLICES = 10
LEVEL = -25 - TO_MNI[1, 3]  # the body of the hippocampus, where atrophy is rated
_FURTHER_THAN_NEAREST_MM = 6
_HIPPOCAMPUS_MM = (-14, 19)  # from LEVEL
_LEAST_SIMILARITY = 0.33  # noise and most axial slices reach 0.3, and coronal ones over 0.4
_DARKEST_FLUID = (0.1, 0.28)  # where a scanner puts it, unless the pictures were shifted
_TEMPORAL_ROWS = slice(76, 132)
_TEMPORAL_COLUMNS = {"left": slice(24, 80), "right": slice(80, SHAPE[2] - 24)}
# Stiff enough to follow the temporal lobe as a whole, and not the shrinking of the hippocampus.
_WARP_SMOOTHNESS = (3, 12, 12)  # slices and millimetres
_WARP_STEPS = 5


def standard_slices(slices: np.ndarray, placement: np.ndarray, similarity: float) -> Stack:
    """Cut and measure the standard slices. `to_source` leads to the indices of `slices`."""
    # From (slice, atlas row, atlas column) back to `slices`, and on to the atlas.
    back = np.linalg.inv(np.vstack([[1, 0, 0, 0], placement[1:], [0, 0, 0, 1]]))
    step, offset = placement[0] @ back @ np.array([[1, 0, 0, 0], [0, 102, 79.5, 1]]).T - [0, LEVEL]
    distances = np.abs(offset + step * np.arange(len(slices)))
    nearest = np.sort(np.argsort(distances, kind="stable")[:SLICES])
    direction = -1 if step < 0 else 1
    used = nearest[distances[nearest] <= distances.min() + _FURTHER_THAN_NEAREST_MM][::direction]
    levels = offset + step * used
    raised = np.diag([direction, 1.0, 1, 1])
    raised[0, 3] = used[0]
    raised[1, [0, 3]] = (
        ROWS_PER_LEVEL * abs(step),
        ROWS_PER_LEVEL * levels[0].clip(*_HIPPOCAMPUS_MM),
    )
    to_source = back @ raised

    indices = np.indices((len(used), *SHAPE[1:]), np.float32)
    sources = np.tensordot(to_source[:3, :3], indices, 1) + to_source[:3, 3].reshape(3, 1, 1, 1)
    positions = np.tensordot(placement[:, :3], sources, 1) + placement[:, 3].reshape(3, 1, 1, 1)
    blur = (0.5 / pixel_mm(placement) - 0.5).clip(0)  # fine pictures would alias
    cut = np.stack(
        [
            ndimage.map_coordinates(ndimage.gaussian_filter(slices[number], blur), sources[1:, n])
            for n, number in enumerate(used)
        ]
    ).clip(0)
    grey, white, outside_mm = look_up(_tissue_maps(), positions)
    inner = outside_mm < -4
    standard = _standard_scale(cut, grey, white, inner) * (1.5 - outside_mm / 4).clip(0, 1)
    stack = Stack(
        slices=standard,
        dark_share=intensity.dark_share(standard[inner]),
        to_source=to_source,
        quality={
            "alignment": similarity,
            "coverage": float(np.mean(cut[inner] > 0.01)),
            "contrast": intensity.contrast(standard[inner]),
        },
        measures=_regional_measures(standard, positions),
        pictures=tuple(used.tolist()),
    )
    if similarity < _LEAST_SIMILARITY:
        return replace(stack, notes=(POOR_FIT,))
    crosses = (levels >= _HIPPOCAMPUS_MM[0]) & (levels <= _HIPPOCAMPUS_MM[1])
    return stack if crosses.any() else replace(stack, notes=(MISSES_HIPPOCAMPUS,))


def _standard_scale(
    slices: np.ndarray, grey: np.ndarray, white: np.ndarray, inner: np.ndarray
) -> np.ndarray:
    """White matter at 1 everywhere and grey matter at GREY, whatever the scanner's contrast."""
    smooth = ndimage.gaussian_filter(slices, 0.7, axes=(1, 2))
    surely_white = (white > 0.8) & (smooth > 0.7 * np.percentile(smooth[inner], 85))
    if surely_white.sum() < 100:
        raise UnusableScan("it is blank where the brain's white matter should be")
    # A quadratic across the picture, and a gain for each, since many tools scale slices singly.
    row, column = np.indices(SHAPE[1:]) / 75 - 1
    shading = np.stack([row, column, row**2, row * column, column**2], axis=-1)
    number, *place = (index[::5] for index in np.nonzero(surely_white))
    terms = np.hstack([shading[tuple(place)], np.eye(len(slices))[number]])
    logs, trust = np.log(smooth[surely_white][::5]), np.ones(len(number))
    for _ in range(6):  # whatever is darker than its neighbours is probably not white matter
        fitted = np.linalg.lstsq(terms * trust[:, None], logs * trust, rcond=1e-4)[0]
        residuals = logs - terms @ fitted
        trust = 1 / (1 + (residuals / np.where(residuals < 0, 0.04, 0.08)) ** 2)
    gain = np.exp((shading @ fitted[:5]).clip(-1, 1) + fitted[5:, None, None])
    smooth = smooth / gain
    darkest = np.percentile(smooth[inner & (smooth > 0)], 0.5).clip(0.01, 0.6)
    cortex = smooth[
        (grey > 0.7) & (smooth > 0.36 + 0.64 * darkest) & (smooth < 0.86 + 0.14 * darkest)
    ]
    level = np.median(cortex) if len(cortex) else (1 + darkest) / 2
    dark = np.clip(darkest * GREY / level, *_DARKEST_FLUID)
    return np.interp(slices / gain, [0, darkest, level, 1, 2], [0, dark, GREY, 1, 2]).astype("f4")


@functools.cache
def _tissue_maps() -> np.ndarray:
    atlas = load_atlas()
    return np.stack([atlas.grey, atlas.white, atlas.outside_mm])


def _regional_measures(slices: np.ndarray, positions: np.ndarray) -> dict[str, float]:
    """Measure slices whose pixels lie at these atlas `positions`, (3, *slices.shape)."""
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
