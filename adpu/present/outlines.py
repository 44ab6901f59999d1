"""The page on which segmentations are checked by eye. It shows nothing outside the skull."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from nibabel import affines
from PIL import Image
from scipy import ndimage

from adpu.anatomy.geometry import resample, to_itk
from adpu.anatomy.label_map import FREESURFER, label_map
from adpu.anatomy.segmentation import Segmentation
from adpu.anatomy.structures import Structure
from adpu.present.pages import data_url, page_template
from adpu.scans.scan import Volume

PER_PAGE = 200
COLOURS = {
    Structure.HIPPOCAMPUS: "#f0e442",
    Structure.AMYGDALA: "#ff7a45",
    Structure.TEMPORAL_HORN: "#00e5e5",
    Structure.VENTRICLE: "#56a0ff",
}
_PIXEL_MM, _HEIGHT_MM = 0.5, 130
# A plane's first pixel, its steps down and across, and its width, all in the template.
_AXIAL = ((75, 40, -16), (0, -1, 0), (-1, 0, 0), 150)
_SAGITTALS = [((x, 30, 70), (0, 0, -1), (0, -1, 0), 110) for x in (27, -27)]


@dataclass(frozen=True)
class Card:
    title: str
    details: str
    remark: str
    picture: bytes | None


def outline_picture(scan: Volume, found: Segmentation) -> bytes:
    """Draw a head in three planes, or three pictures, as a JPEG with the right on the left."""
    if found.is_volume:
        levels, others = [-23, -7], [_AXIAL, *_SAGITTALS]
    else:
        first, count = found.head.to_source[0, 3], len(found.head.scan)
        levels, others = np.unique(first + np.linspace(0, count - 1, 3).round()).tolist(), []
    planes = [((80, y, 75), (0, 0, -1), (-1, 0, 0), 160) for y in levels] + others
    image, pixels, labels = to_itk(scan), [], []
    for corner, down, across, width_mm in planes:
        steps = np.column_stack([np.cross(down, across), down, across]) * _PIXEL_MM
        grid = found.pose @ affines.from_matvec(steps, corner)
        shape = (1, round(_HEIGHT_MM / _PIXEL_MM), round(width_mm / _PIXEL_MM))
        labels.append(label_map(found, grid, shape)[0])
        pixels.append(resample(image, grid, shape)[0] * (labels[-1] > 0))
    grey, numbers = np.hstack(pixels), np.hstack(labels)
    grey = (255 * grey / max(np.percentile(grey, 99.5), 1e-9)).clip(0, 255)
    picture = Image.fromarray(grey.astype(np.uint8)).convert("RGB")
    for structure, colour in COLOURS.items():
        inside = np.isin(numbers, FREESURFER[structure])
        picture.paste(colour, mask=Image.fromarray(inside & ~ndimage.binary_erosion(inside)))
    encoded = io.BytesIO()
    picture.save(encoded, format="JPEG", quality=85, subsampling=0)
    return encoded.getvalue()


def outline_pages(cards: Sequence[Card]) -> dict[str, str]:
    """Each page's file name and text."""
    starts = range(0, len(cards), PER_PAGE)
    names = [f"outlines-{n + 1}.html" if n else "outlines.html" for n in range(len(starts))]
    template = page_template("outlines.html", {"jpeg": lambda one: data_url(one, "jpeg")})
    key = {one.name.lower().replace("_", " "): colour for one, colour in COLOURS.items()}
    return {
        name: template.render(
            cards=cards[start : start + PER_PAGE], pages=names, page=name, key=key
        )
        for name, start in zip(names, starts, strict=True)
    }
