"""Small random warps, which keep a network from learning the labelled pictures by heart."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from adpu.learn.bags import Bags

_WARPS = 1024  # drawn once; an item's key picks one
# The largest of each distortion. A warp's strength is uniform between none and this.
_SHIFT_PIXELS = 2.0
_STRETCH = 0.15
_BEND_PIXELS = 1.5
_BEND_POINTS = 5


def picture_bags(pixels: np.ndarray, augment: bool, mirror: bool = False) -> Bags:
    """A bag for each uint8 picture, served in [0, 1]. `mirror` suits photographs, not digits."""
    stored = torch.from_numpy(pixels)
    warps = _warps(pixels.shape[-1], mirror) if augment else None
    padding = "reflection" if mirror else "zeros"

    def fetch(items: np.ndarray, keys: np.ndarray | None) -> Tensor:
        pictures = stored.index_select(0, torch.from_numpy(items)).float().div_(255)
        if keys is None or warps is None:
            return pictures
        grids = warps.index_select(0, torch.from_numpy((keys % _WARPS).astype(np.int64)))
        return functional.grid_sample(pictures, grids, padding_mode=padding, align_corners=False)

    return Bags(fetch, np.arange(len(pixels)), np.ones(len(pixels), dtype=np.int64))


def _warps(side: int, mirror: bool) -> Tensor:
    generator, pixel = torch.Generator().manual_seed(0), 2 / side
    strength = torch.rand(_WARPS, generator=generator)

    def draw(largest: float, *shape: int) -> Tensor:
        values = torch.rand(_WARPS, *shape, generator=generator) * 2 - 1
        return largest * values * strength.reshape(-1, *[1] * len(shape))

    linear, shift = torch.eye(2) + draw(_STRETCH, 2, 2), draw(_SHIFT_PIXELS * pixel, 2, 1)
    size = [_WARPS, 1, side, side]
    grids = functional.affine_grid(torch.cat([linear, shift], dim=2), size, align_corners=False)
    bends = draw(_BEND_PIXELS * pixel, 2, _BEND_POINTS, _BEND_POINTS)
    grids += functional.interpolate(bends, size=side, mode="bicubic").permute(0, 2, 3, 1)
    if mirror:
        grids[::2] = grids[::2].flip(2)
    return grids
