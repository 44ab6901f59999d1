"""What the network is shown of a visit's slices, and how its maps go back onto them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy import ndimage
from scipy.signal.windows import tukey
from torch.nn.functional import interpolate

from adpu.anatomy.segmentation import BODY_Y
from adpu.errors import UserError
from adpu.preprocess.coronal import (
    BRAIN_SHAPE,
    LOBE,
    OVERVIEW_TO_MNI,
    ROWS_PER_LEVEL,
    SHAPE,
    TO_MNI,
    WHOLE_HIPPOCAMPUS,
)
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.stack import Stack

_ZOOM = 2  # ImageNet's networks begin by shrinking a picture fourfold
_DARKEST = 0.2  # below fluid, so that what stripping removed looks like the fluid around it
_BLUR_MM = 1.3  # an SD. Without it the network reads noise and sharpness, which are the scanner's
_SLICES_BLENDED = 1.5  # neighbouring slices show much the same anatomy, so their maps should agree
# An ellipse, as (row, column): the left hippocampus with its horn, fissure and subiculum.
_REGION_CENTRE, _REGION_RADII = (101.0, 51.5), (10.5, 14.0)
_BANDS = (np.s_[:8], np.s_[8:20], np.s_[20:36])  # columns of 2 mm, outwards from the midline
_SULCI_BLUR = 2.5  # an SD, in pixels of 4 mm. Everyone folds in their own way, which says nothing


class WholeSlices:
    """One item a slice."""

    in_place = False  # whether a place in an item is the same anatomy in everyone

    def __init__(self, settings: PreprocessSettings) -> None:
        self.size = (settings.height, settings.width)

    def of(self, stack: Stack) -> Any:
        """List the stack's (height, width) items."""
        return _Items(len(stack.slices), lambda number: stack.slices[number])

    def backdrop(self, stack: Stack) -> Stack:
        """Give the stack with the slices that maps are drawn on."""
        return stack

    def onto_slices(self, maps: np.ndarray) -> np.ndarray:
        return maps

    def medial_temporal(self) -> tuple[np.ndarray, np.ndarray] | None:
        """That region in a slice, and all of the slice that the network sees; None if unknown."""
        return None


class TemporalLobes(WholeSlices):
    """Two items a slice: the left medial temporal lobe, and the right one mirrored."""

    in_place = True

    def __init__(self, settings: PreprocessSettings) -> None:
        self.size = (80, 96)

    def of(self, stack: Stack) -> Any:
        return _Items(2 * len(stack.slices), lambda number: _lobe(stack, number))

    def onto_slices(self, maps: np.ndarray) -> np.ndarray:
        small = maps.reshape(-1, 2, 40, _ZOOM, 48, _ZOOM).mean(axis=(3, 5))
        whole = np.zeros((len(small), *SHAPE[1:]), np.float32)
        whole[LOBE], whole[..., ::-1][LOBE] = small[:, 0], small[:, 1]
        return ndimage.gaussian_filter1d(whole, _SLICES_BLENDED, axis=0, mode="nearest")

    def medial_temporal(self) -> tuple[np.ndarray, np.ndarray] | None:
        left = (
            np.linalg.norm((np.indices(SHAPE[1:]).T - _REGION_CENTRE) / _REGION_RADII, axis=-1).T
            <= 1
        )
        seen = self.onto_slices(np.ones((2, *self.size))) > 0
        return left | left[:, ::-1], seen[0]


class Hemispheres(TemporalLobes):
    """Two items a head, one for each side. Each has four tiles: the medial temporal lobe, and the
    sulcal fluid seen from the side, at three depths."""

    def of(self, stack: Stack) -> Any:
        if stack.to_source is None:
            raise UserError(
                "This run's network sees the whole brain, which pictures don't show. Give whole "
                'heads, or train with sees = "lobes" under [preprocess] in the config.'
            )
        return _Items(2, lambda side: _hemisphere(stack, side))

    def backdrop(self, stack: Stack) -> Stack:
        assert stack.overview is not None and stack.pose is not None
        return replace(stack, slices=stack.overview, to_source=stack.pose @ OVERVIEW_TO_MNI)

    def onto_slices(self, maps: np.ndarray) -> np.ndarray:
        level, row, column = np.indices((14, *BRAIN_SHAPE[1:]))
        x, y, z, _ = np.tensordot(OVERVIEW_TO_MNI, [level, row, column, level * 0 + 1], 1)
        side, whole = (x > 0).astype(int), np.zeros(x.shape, np.float32)
        lobes, *bands = maps.reshape(2, 2, 40, 2, 48).transpose(1, 3, 0, 2, 4).reshape(4, 2, 40, 48)
        for band, columns in zip(bands, _BANDS, strict=True):
            inside = np.isin(np.abs(x) // 2, np.arange(40)[columns])
            whole[inside] = band[side, 2 + row // 2, 4 + 3 * level][inside]
        # The other tiles' colour spills over a lobe's edges, so those are faded.
        lobes = lobes * np.outer(tukey(40, 0.4), tukey(48, 0.6))
        # A lobe's tile is the mean of slices that follow the hippocampus downwards.
        rows = TO_MNI[2, 3] - z - ROWS_PER_LEVEL * (y - BODY_Y) - LOBE[1].start
        places = [side, rows, -TO_MNI[0, 3] - np.abs(x) - LOBE[2].start]
        along = (y >= WHOLE_HIPPOCAMPUS[0] - 2) & (y <= WHOLE_HIPPOCAMPUS[1] + 2)
        return whole + along * ndimage.map_coordinates(lobes, places, order=1)

    def medial_temporal(self) -> None:
        return None


def network_items(settings: PreprocessSettings) -> WholeSlices:
    if settings.shows_tissue and settings.sees == "brain":
        return Hemispheres(settings)
    return TemporalLobes(settings) if settings.view == "coronal" else WholeSlices(settings)


class _Items(Sequence[np.ndarray]):
    """A visit's items, each made when it is asked for, so that a large cohort stays on disk."""

    def __init__(self, count: int, item: Callable[[Any], np.ndarray]) -> None:
        self._count, self._item = count, item

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, number: Any) -> Any:
        return self._item(number)


def _lobe(stack: Stack, number: int) -> np.ndarray:
    level, side = divmod(number, 2)
    if (tissue := stack.tissue) is not None:
        lobe = tissue[level, side].astype(np.float32)
    else:  # version 1 shows the pixels
        lobe = stack.slices[level, :, :: 1 - 2 * side][LOBE].astype(np.float32)
        lobe = ndimage.gaussian_filter(lobe.clip(_DARKEST, 1.2), _BLUR_MM)
    image = torch.from_numpy(lobe)[None, None]
    return interpolate(image, scale_factor=_ZOOM, mode="bilinear")[0, 0].numpy()


def _hemisphere(stack: Stack, side: int) -> np.ndarray:
    tissue, sulci = stack.tissue, stack.sulci
    assert tissue is not None and sulci is not None
    outwards = (sulci[..., 40:] if side else sulci[..., 39::-1]).astype(np.float32)
    views = (
        np.pad(outwards[..., band].mean(axis=2).T, [(2, 2), (3, 3)], "edge") for band in _BANDS
    )
    tiles = [
        ndimage.gaussian_filter(tissue[:, side].mean(axis=0, dtype=np.float32), _BLUR_MM),
        *(ndimage.gaussian_filter(view, _SULCI_BLUR) for view in views),
    ]
    return 0.15 + np.block([tiles[:2], tiles[2:]])
