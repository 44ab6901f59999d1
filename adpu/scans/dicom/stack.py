"""Picks, from the files of one series, the images that make its volume."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import uid

from adpu.errors import UnusableScan
from adpu.scans.dicom.geometry import arrange
from adpu.scans.dicom.header import Frame, Header
from adpu.scans.limits import check_voxel_count
from adpu.scans.settings import ScanSettings
from adpu.scans.suitability import is_magnitude

# Named, so that the voxels don't depend on which other decoders happen to be installed.
DECODERS: dict[str, str] = {
    **dict.fromkeys(uid.UncompressedTransferSyntaxes, ""),
    uid.RLELossless: "pydicom",
    uid.JPEGBaseline8Bit: "pillow",
    uid.JPEGLossless: "gdcm",
    uid.JPEGLosslessSV1: "gdcm",
    uid.JPEGLSLossless: "pyjpegls",
    uid.JPEGLSNearLossless: "pyjpegls",
    **dict.fromkeys((uid.JPEG2000Lossless, uid.JPEG2000), "pillow"),
}
_MOST_LISTED = 10


@dataclass(frozen=True)
class Slice:
    frame: Frame
    index: int  # within its file
    copies: list[Path]  # files that claim to be this same image


@dataclass(frozen=True)
class Stack:
    slices: tuple[Slice, ...]  # in order along the third axis
    affine: np.ndarray
    notes: tuple[str, ...]

    @property
    def shape(self) -> tuple[int, int, int]:
        rows, columns = self.slices[0].frame.size
        return columns, rows, len(self.slices)


def is_localiser(frame: Frame) -> bool:
    return "LOCALIZER" in frame.image_type


def is_derived(frame: Frame) -> bool:
    return frame.image_type[:1] == ("DERIVED",)


def build_stack(headers: Mapping[Path, Header], settings: ScanSettings) -> Stack:
    """Raises UnusableScan unless the series holds one whole, regular volume."""
    found: dict[object, Slice] = {}
    for path, header in headers.items():
        for index, frame in enumerate(header.frames):
            image = (header.instance_uid or path, index, frame)
            found.setdefault(image, Slice(frame, index, [])).copies.append(path)
    slices = list(found.values())
    notes = []
    if copied := sum(len(image.copies) > 1 for image in slices):
        notes.append(f"doubled files: {copied} of the images are there twice, and are read once")

    def narrow(wanted: Callable[[Frame], bool], note: str) -> None:
        kept = [image for image in slices if wanted(image.frame)]
        if 0 < len(kept) < len(slices):
            slices[:] = kept
            notes.append(note)

    narrow(lambda f: not is_localiser(f), "a localiser image in the series is left out")
    narrow(lambda f: not is_derived(f), "derived images in the series are left out")
    narrow(lambda f: is_magnitude(f.image_type), "only the magnitude images are read")
    first_echo = min(image.frame.echo or 0 for image in slices)
    if len({image.frame.position for image in slices}) < len(slices):
        narrow(lambda f: (f.echo or 0) - first_echo < 0.2, "only the first echo is read")

    check_voxel_count((*slices[0].frame.size, len(slices)), settings)
    _check_whole(list(headers.values()))
    if any("MOSAIC" in image.frame.image_type for image in slices):
        raise UnusableScan("a mosaic of slices, which adpu does not unpack")
    for path in dict.fromkeys(path for image in slices for path in image.copies):
        _check_encoding(headers[path])
    order, affine = arrange([image.frame for image in slices])
    return Stack(tuple(slices[place] for place in order), affine, tuple(notes))


def _check_whole(headers: list[Header]) -> None:
    """File names can hold a patient's, so the files are pointed out by number."""
    cut = {place: header for place, header in enumerate(headers, 1) if header.truncated}
    if not cut:
        return
    where = f"places {_listed(list(cut))} in order of file name"
    if numbers := [h.instance_number for h in cut.values() if h.instance_number is not None]:
        where = f"instance numbers {_listed(numbers)}; {where}"
    raise UnusableScan(f"truncated: {len(cut)} of {len(headers)} files are cut short ({where})")


def _listed(numbers: list[int]) -> str:
    shown = ", ".join(map(str, sorted(numbers)[:_MOST_LISTED]))
    return f"{shown} and more" if len(numbers) > _MOST_LISTED else shown


def _check_encoding(header: Header) -> None:
    if header.photometric not in ("MONOCHROME1", "MONOCHROME2", ""):
        raise UnusableScan("a colour image, such as a screen capture")
    if header.transfer_syntax not in DECODERS:
        known = header.transfer_syntax in uid.AllTransferSyntaxes
        method = uid.UID(header.transfer_syntax).name if known else "a private method"
        raise UnusableScan(
            f"compressed with {method}, which adpu can't decode: export it uncompressed"
        )
