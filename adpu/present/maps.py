"""Drawing maps over scans, with the patient's right on the left."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import fill
from typing import Self

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from adpu.errors import UserError
from adpu.runs.folder import RunFolder, settings_of

METHOD_TITLES = {"hirescam": "HiResCAM", "gradcam": "Grad-CAM", "gradcam++": "Grad-CAM++"}
LAYER_TITLES = {1: "1 (finest)", 2: "2", 3: "3", 4: "4 (coarsest)"}
# The marks at a picture's left and right edges, and what must be said of them.
SIDES = {
    "known": (("R", "L"), ""),
    "assumed": (("R?", "L?"), "Left and right may be swapped: the files leave them in doubt."),
    "unknown": (("?", "?"), "Pictures don't record which side is left."),
}
MAP_MEANING = (
    "Colour marks where a scan differs from those of low-scoring people in a way that raises its "
    "score. It shows what the network reacted to, not where disease is, and a plausible map does "
    "not make a score right."
)
FEWEST_IN_A_MEAN = 5
CLEAR_BELOW, _SOLID_FROM, FULL_COLOUR = 0.5, 1.5, 3.0
COLOURS = colormaps["inferno"](np.linspace(0.35, 0.95, 256))  # RGBA, from 0 to FULL_COLOUR
COLOURS[:, 3] = np.interp(np.linspace(0, FULL_COLOUR, 256), (CLEAR_BELOW, _SOLID_FROM), (0, 1))

_OPACITY = 0.7
_WHITE = 1.25  # white matter is near 1
_TILE_INCHES = 3.2
_PERSONS_SCALE = "Low-scoring people pass 1 in 1% of the map"
_MEANS_SCALE = "One scale for these means; not that of a person's map"


@dataclass(frozen=True)
class MapChoice:
    method: str = "hirescam"
    layer: int = 1

    def __post_init__(self) -> None:
        if self.method not in METHOD_TITLES or self.layer not in LAYER_TITLES:
            raise UserError(f"A map's method is {' or '.join(METHOD_TITLES)}; its layer, 1 to 4.")

    @classmethod
    def for_run(cls, run: RunFolder, method: str | None = None, layer: int | None = None) -> Self:
        """Choose, by default, the layer whose cells are 7 or 8 mm wide in the run's view."""
        usual = 3 if settings_of(run).preprocess.view == "coronal" else 1
        chosen = cls(method or cls.method, usual if layer is None else layer)
        return cls(chosen.method, min(chosen.layer, settings_of(run).network.stages))

    def __str__(self) -> str:
        return f"{METHOD_TITLES[self.method]}, layer {self.layer}"


@dataclass(frozen=True)
class ScanMap:
    """One person's slices and their map, or the means of a group's. Both are (count, h, w)."""

    slices: np.ndarray  # with the patient's left on the left, unless `sides` is "unknown"
    heat: np.ndarray  # never negative
    sides: str = "unknown"  # a key of SIDES
    seen: np.ndarray | None = None  # (h, w): where the network looks, if not everywhere

    @property
    def strongest_slice(self) -> int:
        strengths = np.square(self.heat).sum(axis=(1, 2))
        return int(strengths.argmax()) if strengths.any() else len(strengths) // 2


@dataclass(frozen=True)
class GroupMeans:
    maps: dict[str, ScanMap]  # on one scale, which is not that of a person's map
    measures: dict[str, list[str]]  # each group's, as lines of text
    notes: list[str]

    @property
    def strongest_slice(self) -> int:
        return max(self.maps.values(), key=lambda one: one.heat.max()).strongest_slice


def slice_picture(scan: ScanMap, index: int) -> bytes:
    """Draw one slice and its map as a PNG."""
    rows, columns = scan.slices.shape[1:]
    figure = Figure((_TILE_INCHES, _TILE_INCHES * rows / columns), facecolor="black")
    _draw(figure.add_axes((0, 0, 1, 1)), scan, index)
    return _png(figure)


def person_sheet(scan: ScanMap, lines: Sequence[str]) -> bytes:
    """Draw every slice of a person's map as a PNG."""
    count = len(scan.slices)
    across = max(min(5, count), math.isqrt(count))
    figure, grid = _sheet(scan, math.ceil(count / across), across, lines, _PERSONS_SCALE)
    for index, axes in enumerate(grid.flat[:count]):
        _draw(axes, scan, index)
        axes.text(0.5, 0, f"slice {index + 1}", c="white", ha="center", transform=axes.transAxes)
    return _png(figure)


def groups_sheet(means: GroupMeans, heading: str, index: int) -> bytes:
    """Draw a column for each group as a PNG: its mean slice and map, above its measures."""
    first = next(iter(means.maps.values()))
    lines = [f"{heading}. Slice {index + 1} of {len(first.slices)}.", " ".join(means.notes)]
    below = 0.16 * (max(map(len, means.measures.values())) + 1)
    figure, [row] = _sheet(first, 1, len(means.maps), lines, _MEANS_SCALE, below)
    for axes, (name, mean) in zip(row, means.maps.items(), strict=True):
        _draw(axes, mean, index)
        axes.set_title(fill(name, 30), c="white", parse_math=False)
        measures = "\n".join(means.measures[name])
        axes.text(0.04, -0.02, measures, c="white", size=9, va="top", transform=axes.transAxes)
    return _png(figure)


def _draw(axes: Axes, scan: ScanMap, index: int) -> None:
    axes.imshow(scan.slices[index], "gray", vmin=0, vmax=_WHITE, interpolation="bicubic")
    colours = ListedColormap(COLOURS * (1, 1, 1, _OPACITY))
    axes.imshow(scan.heat[index], colours, vmin=0, vmax=FULL_COLOUR, interpolation="bilinear")
    if scan.seen is not None:
        axes.contour(scan.seen, [0.5], colors="white", linewidths=0.7, linestyles="dashed")
    axes.xaxis.set_inverted(scan.sides != "unknown")
    for x, side, mark in zip((0.02, 0.98), ("left", "right"), SIDES[scan.sides][0], strict=True):
        axes.text(x, 0.9, mark, c="white", ha=side, transform=axes.transAxes)
    axes.set_axis_off()


def _sheet(
    like: ScanMap, down: int, across: int, lines: Sequence[str], scale: str, below: float = 0
) -> tuple[Figure, np.ndarray]:
    """Make a black page with a grid of empty tiles, between text and the colour bar."""
    rows, columns = like.slices.shape[1:]
    width = max(_TILE_INCHES * across, 6.4)
    text = "\n".join(fill(line, int(13 * width)) for line in lines if line)
    top, bottom = 0.17 * (text.count("\n") + 4), 0.6 + below
    height = top + down * _TILE_INCHES * rows / columns + bottom
    figure = Figure((width, height), facecolor="black")
    figure.text(0.01, 1 - 0.1 / height, text, c="white", size=9.5, va="top", parse_math=False)
    figure.subplots_adjust(0, bottom / height, 1, 1 - top / height, wspace=0.02, hspace=0.02)
    bar = figure.add_axes((0.15 / width, 0.3 / height, 2 / width, 0.14 / height), facecolor="0.4")
    bar.imshow([COLOURS * (1, 1, 1, _OPACITY)], aspect="auto", extent=(0, FULL_COLOUR, 0, 1))
    bar.tick_params(colors="white", labelsize=9, left=False, labelleft=False)
    bar.text(1.06, 0, scale, c="white", size=9, transform=bar.transAxes)
    return figure, figure.subplots(down, across, squeeze=False, subplot_kw={"facecolor": "black"})


def _png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=120, pil_kwargs={"compress_level": 1})
    return content.getvalue()
