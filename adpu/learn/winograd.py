"""3×3 convolutions with a third of the multiplications (Lavin and Gray 2016), for CPUs.

Training is mostly such convolutions over small maps with many channels, which PyTorch's CPU kernels
compute directly. Here a tile and the filter are multiplied as polynomials, at a few points.
"""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

_POINTS = (0, 1, -1, 2, -0.5)  # and infinity; more would lose precision
_LONGEST_TILE = 4
# Below these, transforming the tiles, or the filters, costs what is saved.
_FEWEST_CHANNELS, _FEWEST_PIXELS = 256, 300


class WinogradConv2d(nn.Conv2d):
    """Gives what nn.Conv2d gives, to about five digits."""

    def forward(self, input: Tensor) -> Tensor:
        count, channels, height, width = input.shape
        is_small = count * height * width < _FEWEST_PIXELS
        if is_small or not input.is_cpu or torch.is_autocast_enabled("cpu"):
            return super().forward(input)
        down, across = math.ceil(height / _LONGEST_TILE), math.ceil(width / _LONGEST_TILE)
        rows, columns = math.ceil(height / down), math.ceil(width / across)
        of_tile, of_filter, to_output = _transforms(rows, columns)

        edges = (0, 0, 0, 0, 1, across * columns - width + 1, 1, down * rows - height + 1)
        padded = pad(input.permute(2, 3, 0, 1), edges)
        tiles = padded.unfold(0, rows + 2, rows).unfold(1, columns + 2, columns)
        tiles = of_tile @ tiles.permute(4, 5, 0, 1, 2, 3).reshape(len(of_tile), -1)
        filters = of_filter @ self.weight.permute(2, 3, 0, 1).reshape(9, -1)
        products = tiles.view(len(tiles), -1, channels) @ filters.view(len(tiles), -1, channels).mT
        output = (to_output @ products.flatten(1)).view(rows, columns, down, across, count, -1)
        output = output.permute(4, 2, 0, 3, 1, 5).reshape(count, down * rows, across * columns, -1)
        return output[:, :height, :width].permute(0, 3, 1, 2)


def use_winograd(network: nn.Module) -> None:
    if torch.backends.cpu.get_cpu_capability() == "AVX512":  # there the direct way is as fast
        return
    for one in network.modules():
        if type(one) is nn.Conv2d and one.in_channels >= _FEWEST_CHANNELS and one.bias is None:
            form = (one.kernel_size, one.stride, one.padding, one.dilation, one.groups)
            if form == ((3, 3), (1, 1), (1, 1), (1, 1), 1):
                one.__class__ = WinogradConv2d


@cache
def _transforms(rows: int, columns: int) -> list[Tensor]:
    pairs = zip(_along_an_axis(rows), _along_an_axis(columns), strict=True)
    return [torch.from_numpy(np.kron(*pair)).float() for pair in pairs]


def _along_an_axis(length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    def at_points(terms: int) -> np.ndarray:
        finite = np.vander(_POINTS[: length + 1], terms, increasing=True)
        return np.vstack([finite, np.eye(terms)[-1]])

    return np.linalg.inv(at_points(length + 2)).T, at_points(3), at_points(length).T
