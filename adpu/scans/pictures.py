"""Single slices saved as PNG, JPEG and the like."""

import os
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageMode, ImageOps

from adpu.errors import UnusableScan
from adpu.scans.faults import LONGEST_PICTURE_SIDE, check_voxel_count, reading
from adpu.scans.scan import Acquisition, Scan
from adpu.scans.settings import ScanSettings

SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff")
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF")
_TOO_LARGE = f"too large: a picture's side may be at most {LONGEST_PICTURE_SIDE:,} pixels"
_QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations that swap rows and columns
_LAST_BYTES = (b"\xff\xd9", b"IEND\xaeB`\x82")  # of a whole JPEG and a whole PNG


def describe_picture(path: Path, settings: ScanSettings) -> Acquisition:
    with reading("picture"), _open(path, settings) as picture:
        with path.open("rb") as file:
            file.seek(-8, os.SEEK_END)
            if not file.read().endswith(_LAST_BYTES):
                picture.load()  # fails if it is truncated, rather than only padded
        turned = Image.Image.getexif(picture).get(ExifTags.Base.Orientation) in _QUARTER_TURNS
        return Acquisition(
            shape=picture.size if turned else picture.size[::-1],
            file_format="JPEG" if picture.format == "MPO" else picture.format,
            bit_depth=8 * np.dtype(ImageMode.getmode(picture.mode).typestr).itemsize,
        )


def read_picture(scan: Scan, settings: ScanSettings) -> np.ndarray:
    """Read 2D float32 grey, with rows as a viewer shows them. Raises UnusableScan."""
    with reading("picture"), _open(scan.files[0], settings) as picture:
        upright = ImageOps.exif_transpose(picture)
        if upright.mode.startswith(("I", "F")):
            grey: np.ndarray = np.array(upright, dtype=np.float32)
        else:
            # Transparent pixels become black, as the air around a head is.
            grey_and_alpha = np.asarray(upright.convert("RGBA").convert("LA"), dtype=np.float32)
            grey = grey_and_alpha[..., 0] * (grey_and_alpha[..., 1] / 255)
    return np.nan_to_num(grey, nan=0, posinf=0, neginf=0)


def _open(path: Path, settings: ScanSettings) -> Image.Image:
    if path.stat().st_size == 0:
        raise UnusableScan("empty file")
    try:
        picture = Image.open(path, formats=_FORMATS)
    except Image.DecompressionBombError:
        raise UnusableScan(_TOO_LARGE) from None
    try:
        if max(picture.size) > LONGEST_PICTURE_SIDE:
            raise UnusableScan(_TOO_LARGE)
        check_voxel_count(picture.size, settings)
        if picture.format != "MPO" and getattr(picture, "is_animated", False):
            raise UnusableScan("several pictures in one file, with no geometry to stack them by")
    except Exception:
        picture.close()
        raise
    return picture
