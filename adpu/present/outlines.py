"""Drawing a segmentation's outlines on its scan. Nothing outside the skull is shown."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel import affines
from PIL import Image
from scipy import ndimage

from adpu.anatomy.geometry import regrid
from adpu.anatomy.segmentation import Segmentation
from adpu.anatomy.structures import Structure
from adpu.preprocess.viewing import probability_of
from adpu.present.pages import data_url, page_template
from adpu.scans.scan import Volume

PER_PAGE = 200
COLOURS = {
    Structure.HIPPOCAMPUS: "#f0e442",
    Structure.TEMPORAL_HORN: "#00e5e5",
    Structure.AMYGDALA: "#ff7a45",
    Structure.VENTRICLE: "#56a0ff",
}
FOR_READING = (Structure.HIPPOCAMPUS, Structure.TEMPORAL_HORN)  # in the viewer and a patient's page
_HEIGHT_MM, _WIDTH_MM, _LINE_MM = 112, 150, 0.6
# A plane's first pixel, and its steps down and across, all in the template.
_AXIAL = ((75, 36, -16), (0, -1, 0), (-1, 0, 0))
_RIGHT, _LEFT = (((x, 52, 60), (0, 0, -1), (0, -1, 0)) for x in (27, -27))


@dataclass(frozen=True)
class Card:
    title: str
    details: str
    remark: str
    picture: Path  # a JPEG, which a scan with no segmentation lacks


def outline_planes(
    scan: Volume, found: Segmentation, structures: Iterable[Structure], pixel_mm: float
) -> dict[str, np.ndarray]:
    """Draw a head in three planes, or up to three pictures, as RGB with the right on the left."""
    levels = {"Coronal, head": -13.0, "Coronal, body": -23.0}
    if not found.is_volume:
        numbers = found.head.to_source[0, 3] + np.linspace(0, len(found.head.scan) - 1, 3).round()
        levels = {f"Picture {number + 1:.0f}": number for number in numbers}
    planes = {title: ((75, y, 60), (0, 0, -1), (-1, 0, 0)) for title, y in levels.items()}
    if found.is_volume:
        planes |= {"Axial": _AXIAL, "Sagittal, right": _RIGHT, "Sagittal, left": _LEFT}
    pictures, line = {}, round(_LINE_MM / pixel_mm)
    shape = (1, round(_HEIGHT_MM / pixel_mm), round(_WIDTH_MM / pixel_mm))
    for title, (corner, down, across) in planes.items():
        steps = np.column_stack([np.cross(down, across), down, across]) * pixel_mm
        grid = found.pose @ affines.from_matvec(steps, corner)
        in_skull = found.head.on_grid(1 - found.head.shares[Structure.OUTSIDE], grid, shape) > 0.5
        [grey] = regrid(scan, grid, shape) * in_skull
        grey = (235 * grey / max(np.percentile(grey, 99.5), 1e-9)).clip(0, 255)
        picture = Image.fromarray(grey.astype(np.uint8)).convert("RGB")
        for structure in structures:
            [inside] = probability_of(structure, found, grid, shape) > 0.5
            edge = Image.fromarray(inside & ~ndimage.binary_erosion(inside, iterations=line))
            picture.paste(COLOURS[structure], mask=edge)
        pictures[title] = np.asarray(picture)
    return pictures


def jpeg(picture: np.ndarray) -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(picture).save(encoded, format="JPEG", quality=88, subsampling=0)
    return encoded.getvalue()


def colour_key(structures: Iterable[Structure]) -> dict[str, str]:
    return {one.name.lower().replace("_", " "): COLOURS[one] for one in structures}


def outline_pages(cards: Sequence[Card]) -> Iterator[tuple[str, str]]:
    """Give each page's file name and text. Only one page's pictures are in memory at a time."""
    pages = [cards[start : start + PER_PAGE] for start in range(0, len(cards), PER_PAGE)]
    names = [f"outlines-{n + 1}.html" if n else "outlines.html" for n in range(len(pages))]
    template = page_template(
        "outlines.html", {"jpeg": lambda at: data_url(at.read_bytes(), "jpeg")}
    )
    for name, own in zip(names, pages, strict=True):
        yield name, template.render(cards=own, pages=names, page=name, key=colour_key(COLOURS))
