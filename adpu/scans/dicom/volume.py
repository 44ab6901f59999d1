"""Picks the images of a series that make its volume, orders them in space, and decodes them."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.pixels import pixel_array

from adpu.errors import UnusableScan
from adpu.scans.dicom.header import Frame, Header, read_header
from adpu.scans.dicom.lossless_jpeg import decode_apart
from adpu.scans.faults import check_slice_count, check_voxel_count, reading
from adpu.scans.scan import Volume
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

COSINE_TOLERANCE = 2e-3  # about 0.1°; headers round direction cosines to as few as three places
PIXEL_SPACING_TOLERANCE = 1e-3  # relative
SAME_POSITION_MM = 0.01
POSITION_TOLERANCE = 0.15  # of the step between slices
_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


@dataclass(frozen=True)
class Slice:
    frame: Frame
    index: int  # within its file
    copies: list[Path]  # files that claim to be this same image


@dataclass(frozen=True)
class SliceGrid:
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


def build_grid(headers: Mapping[Path, Header], settings: ScanSettings) -> SliceGrid:
    """Find the one whole, regular volume in a series, or raise UnusableScan."""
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
    return SliceGrid(tuple(slices[place] for place in order), affine, tuple(notes))


def _check_whole(headers: list[Header]) -> None:
    """Point out any truncated files by number, since their names can hold a patient's."""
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


def arrange(frames: Sequence[Frame]) -> tuple[list[int], np.ndarray]:
    """The frames' order along their normal, and the affine from (column, row, slice) to RAS+ mm.

    Only positions count: file names and instance numbers are often out of order.
    """
    along_row, down_column = _common_plane(frames)
    check_slice_count(len(frames))
    positions = np.array([frame.position for frame in frames])
    heights = positions @ np.cross(along_row, down_column)
    order = np.argsort(heights, kind="stable")
    _check_gaps(np.diff(heights[order]), frames[0].stated_step)

    first, last = positions[order[0]], positions[order[-1]]
    step = (last - first) / (len(frames) - 1)
    strays = np.linalg.norm(positions[order] - np.linspace(first, last, len(frames)), axis=1)
    if strays.max() > POSITION_TOLERANCE * np.linalg.norm(step):
        raise UnusableScan(f"uneven slices: one lies {strays.max():.1f} mm off a regular grid")

    between_rows, between_columns = frames[0].pixel_spacing
    affine = np.eye(4)
    affine[:3] = np.column_stack(
        [along_row * between_columns, down_column * between_rows, step, first]
    )
    return order.tolist(), _LPS_TO_RAS @ affine


def _common_plane(frames: Sequence[Frame]) -> tuple[np.ndarray, np.ndarray]:
    if any(
        (len(frame.position), len(frame.orientation), len(frame.pixel_spacing)) != (3, 6, 2)
        for frame in frames
    ):
        raise UnusableScan("no geometry: slice position, orientation or pixel spacing is missing")
    orientations = np.array([frame.orientation for frame in frames])
    if np.ptp(orientations, axis=0).max() > COSINE_TOLERANCE:
        raise UnusableScan("mixed orientations: the slices are not parallel")
    spacings = np.array([frame.pixel_spacing for frame in frames])
    axes = orientations[0].reshape(2, 3)
    if spacings.min() <= 0 or np.abs(axes @ axes.T - np.eye(2)).max() > 5 * COSINE_TOLERANCE:
        raise UnusableScan("no geometry: the orientation or pixel spacing is impossible")
    same_spacing = np.allclose(spacings, spacings[0], rtol=PIXEL_SPACING_TOLERANCE, atol=0)
    if not same_spacing or len({frame.size for frame in frames}) > 1:
        raise UnusableScan("mixed sizes: the slices differ in matrix or pixel spacing")
    along_row, down_column = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    return along_row, down_column


def _check_gaps(gaps: np.ndarray, stated_step: float | None) -> None:
    if doubled := int(np.sum(gaps < SAME_POSITION_MM)):
        raise UnusableScan(
            f"doubled slice: {doubled} of {len(gaps) + 1} images repeat another's position"
        )
    usual = np.quantile(gaps, 0.25, method="lower")
    if stated_step and usual > 1.9 * stated_step:  # every other slice is gone
        usual = stated_step
    if gaps.max() > 1.5 * usual:
        raise UnusableScan(
            f"missing slice: a gap of {gaps.max():.1f} mm where slices are {usual:.1f} mm apart, "
            f"after slice {gaps.argmax() + 1} of the {len(gaps) + 1} found"
        )


def load_series(files: Sequence[Path], settings: ScanSettings) -> Volume:
    """Voxels as (column, row, slice), each slice under its own rescale."""
    headers = {path: header for path in files if (header := read_header(path))}
    if len(headers) < len(files):
        raise UnusableScan("unreadable: the DICOM file is empty, truncated or damaged")
    stack = build_grid(headers, settings)
    syntaxes = {path: headers[path].transfer_syntax for s in stack.slices for path in s.copies}
    columns, rows, _ = stack.shape

    with reading("DICOM pixel data"):
        apart = decode_apart([path for path in syntaxes if DECODERS[syntaxes[path]] == "gdcm"])

        @functools.lru_cache(maxsize=2)  # one multi-frame file serves every slice
        def frames(path: Path) -> np.ndarray:
            stored = apart[path] if path in apart else _decode(path, syntaxes[path])
            return stored.reshape(-1, rows, columns)

        voxels = np.empty(stack.shape, dtype=np.float32, order="F")
        for place, image in enumerate(stack.slices):
            stored, *copies = (frames(path)[image.index] for path in image.copies)
            if not all(np.array_equal(stored, copy) for copy in copies):
                raise UnusableScan("doubled slice: two files claim to be one image, but differ")
            voxels[..., place] = stored.T * image.frame.slope + image.frame.intercept
    if headers[stack.slices[0].copies[0]].photometric == "MONOCHROME1":  # zero is white
        voxels = voxels.max() - voxels
    return Volume(voxels, stack.affine)


def _decode(path: Path, syntax: str) -> np.ndarray:
    dataset = pydicom.dcmread(path, force=True)
    dataset.file_meta.TransferSyntaxUID = uid.UID(syntax)  # old files have no meta information
    return pixel_array(dataset, decoding_plugin=DECODERS[syntax])
