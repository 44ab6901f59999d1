"""Drawing a map over a scan. Every picture uses the same scale, so none is stretched to glow."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from textwrap import fill

import numpy as np
from matplotlib import colormaps, font_manager
from PIL import Image, ImageDraw, ImageFont

from adpu.errors import UserError
from adpu.runs.folder import RunFolder, settings_of

METHOD_TITLES = {"hirescam": "HiResCAM", "gradcam": "Grad-CAM", "gradcam++": "Grad-CAM++"}
LAYER_TITLES = {1: "1 (finest)", 2: "2", 3: "3", 4: "4 (coarsest)"}
DEFAULT_OPACITY = 0.7
FEWEST_IN_A_MEAN = 5

MAP_MEANING = (
    "Colour marks where a scan differs from those of low-scoring people in a way that raises "
    "its score. The scale is the same for every slice and person: low-scoring people pass 1 in "
    "only 1% of the head, so a spot or two is usual."
)
MAP_LIMITS = (
    "A map shows what the network reacted to, not where disease is. It is blurred, it can miss "
    "what mattered, and it lights up for age, other illness or the scanner if the network "
    "learned those. A plausible map does not make a score right."
)

_CLEAR_BELOW, _SOLID_FROM, _TOP = 0.5, 1.5, 3.0
_WHITE = 1.25  # white matter is near 1
_TILE_HEIGHT, _TILES_ACROSS, _MARGIN, _LINE = 280, 4, 12, 26


@dataclass(frozen=True)
class MapChoice:
    method: str = "hirescam"
    layer: int = 1

    def __post_init__(self) -> None:
        if self.method not in METHOD_TITLES or self.layer not in LAYER_TITLES:
            raise UserError(
                f"A map's method is {' or '.join(METHOD_TITLES)}, and its layer 1 to 4."
            )

    @classmethod
    def for_run(
        cls, run: RunFolder, method: str | None = None, layer: int | None = None
    ) -> "MapChoice":
        """By default, the layer whose cells are 7 or 8 mm wide in the run's view."""
        usual = 3 if settings_of(run).preprocess.view == "coronal" else 1
        return cls(method or cls.method, usual if layer is None else layer)

    def __str__(self) -> str:
        return f"{METHOD_TITLES[self.method]}, layer {self.layer}"


@dataclass(frozen=True)
class ScanMap:
    """One person's slices and their map, or the means of a group's. Both are (count, h, w)."""

    slices: np.ndarray
    heat: np.ndarray | None  # never negative; None for the scan alone
    oriented: bool  # the patient's left is on the left

    @property
    def strongest_slice(self) -> int:
        if self.heat is None or not self.heat.any():
            return len(self.slices) // 2
        return int(np.square(self.heat).sum(axis=(1, 2)).argmax())


def overlay(
    scan: ScanMap, index: int, opacity: float = DEFAULT_OPACITY, height: int = _TILE_HEIGHT
) -> Image.Image:
    rows, columns = scan.slices.shape[1:]
    size = (round(height * columns / rows), height)

    def enlarged(values: np.ndarray) -> np.ndarray:
        picture = Image.fromarray(values.astype(np.float32))
        return np.asarray(picture.resize(size, Image.Resampling.BICUBIC))

    grey = enlarged(scan.slices[index]) / _WHITE
    heat = np.zeros_like(grey) if scan.heat is None else enlarged(scan.heat[index])
    picture = _painted(grey, heat, opacity)
    if scan.oriented:
        draw, font = ImageDraw.Draw(picture), _font(max(12, height // 24))
        draw.text((4, height / 5), "L", "white", font, anchor="lm")
        draw.text((size[0] - 4, height / 5), "R", "white", font, anchor="rm")
    return picture


def colour_bar(width: int, opacity: float = DEFAULT_OPACITY) -> Image.Image:
    """As the colours look over grey matter."""
    heat = np.tile(np.linspace(0, _TOP, width - 2 * _MARGIN), (16, 1))
    bar = Image.new("RGB", (width, 52))
    bar.paste(_painted(np.full_like(heat, 0.5), heat, opacity), (_MARGIN, 8))
    for value, text, anchor in ((0, "0", "l"), (1, "1", "m"), (2, "2", "m"), (_TOP, "3+", "r")):
        across = _MARGIN + value / _TOP * heat.shape[1]
        ImageDraw.Draw(bar).text((across, 28), text, "white", _font(15), anchor=f"{anchor}a")
    return bar


def sheet(tiles: Sequence[Image.Image], across: int, lines: Sequence[str]) -> Image.Image:
    """Tiles in rows, under some lines of text and above the colour bar."""
    width, height = tiles[0].size
    text_width = max(_font(16).getlength(line) for line in lines) + 2 * _MARGIN
    top = _LINE * len(lines) + 2 * _MARGIN
    bottom = top + height * math.ceil(len(tiles) / across)
    bar = colour_bar(360)
    page = Image.new(
        "RGB", (max(width * across, math.ceil(text_width), bar.width), bottom + bar.height)
    )
    for number, line in enumerate(lines):
        ImageDraw.Draw(page).text((_MARGIN, _MARGIN + _LINE * number), line, "white", _font(16))
    for number, tile in enumerate(tiles):
        page.paste(tile, (width * (number % across), top + height * (number // across)))
    page.paste(bar, (0, bottom))
    return page


def person_sheet(scan: ScanMap, lines: Sequence[str]) -> Image.Image:
    tiles = _titled([(f"slice {n + 1}", overlay(scan, n)) for n in range(len(scan.slices))])
    across = max(min(_TILES_ACROSS, len(tiles)), math.isqrt(len(tiles)))
    return sheet(tiles, across, lines)


def groups_sheet(
    groups: dict[str, ScanMap], lines: Sequence[str], index: int | None = None
) -> Image.Image:
    """A column for each group, and a row for this slice or for each of a few."""
    count = len(next(iter(groups.values())).slices)
    spread = np.unique(((np.arange(4) + 0.5) * count / 4).astype(int))
    rows = spread if index is None else [index]
    tiles = _titled([(name, overlay(mean, n)) for n in rows for name, mean in groups.items()])
    sizes = f"Groups are equally large; any with fewer than {FEWEST_IN_A_MEAN} people is left out."
    return sheet(tiles, len(groups), [*lines, sizes])


def png(picture: Image.Image) -> bytes:
    content = io.BytesIO()
    picture.save(content, "png", compress_level=1)
    return content.getvalue()


def colours(heat: np.ndarray) -> np.ndarray:
    """As RGBA bytes on a new last axis, and clear where the map is weak."""
    found = colormaps["inferno"](0.35 + 0.6 * np.clip(heat / _TOP, 0, 1), bytes=True)
    found[..., 3] = np.interp(heat, (_CLEAR_BELOW, _SOLID_FROM), (0, 255))
    return found


def _painted(grey: np.ndarray, heat: np.ndarray, opacity: float) -> Image.Image:
    colour, cover = np.split(colours(heat) * (1, 1, 1, opacity) / 255, [3], axis=-1)
    mixed = (1 - cover) * grey.clip(0, 1)[..., None] + cover * colour
    return Image.fromarray((255 * mixed).round().astype(np.uint8))


def _titled(pictures: Sequence[tuple[str, Image.Image]]) -> list[Image.Image]:
    width, height = pictures[0][1].size
    letters = int((width - 8) / _font(13).getlength("n"))
    titles = [fill(title, letters) for title, _ in pictures]
    band = 4 + 17 * max(1 + title.count("\n") for title in titles)
    tiles = [Image.new("RGB", (width, band + height)) for _ in pictures]
    for tile, title, (_, picture) in zip(tiles, titles, pictures, strict=True):
        tile.paste(picture, (0, band))
        draw = ImageDraw.Draw(tile)
        draw.rectangle((0, 0, *tile.size), outline="grey")  # keeps an R from the next tile's L
        draw.text((4, 2), title, "white", _font(13))
    return tiles


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(str(font_manager.findfont("DejaVu Sans")), size)
