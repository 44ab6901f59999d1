"""What the network is shown of a visit's slices, and how its maps go back onto them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from scipy import ndimage
from torch.nn.functional import interpolate

from adpu.preprocess.coronal import LOBE, SHAPE
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.stack import Stack

_ZOOM = 2  # ImageNet's networks begin by shrinking a picture fourfold
_DARKEST = 0.2  # below fluid, so that what stripping removed looks like the fluid around it
_BLUR_MM = 1.3  # an SD. Without it the network reads noise and sharpness, which are the scanner's
_SLICES_BLENDED = 1.5  # neighbouring slices show much the same anatomy, so their maps should agree
# An ellipse, as (row, column): the left hippocampus with its horn, fissure and subiculum.
_REGION_CENTRE, _REGION_RADII = (101.0, 51.5), (10.5, 14.0)


class WholeSlices:
    """One item a slice."""

    in_place = False  # whether a place in an item is the same anatomy in everyone

    def __init__(self, settings: PreprocessSettings) -> None:
        self.size = (settings.height, settings.width)

    def of(self, stack: Stack) -> Any:
        """List the stack's (height, width) items."""
        return _Items(len(stack.slices), lambda number: stack.slices[number])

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

    def medial_temporal(self) -> tuple[np.ndarray, np.ndarray]:
        left = (
            np.linalg.norm((np.indices(SHAPE[1:]).T - _REGION_CENTRE) / _REGION_RADII, axis=-1).T
            <= 1
        )
        seen = self.onto_slices(np.ones((2, *self.size))) > 0
        return left | left[:, ::-1], seen[0]


def network_items(settings: PreprocessSettings) -> WholeSlices:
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
