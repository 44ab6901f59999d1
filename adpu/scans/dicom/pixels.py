"""Decodes a DICOM series into a volume."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.pixels import pixel_array

from adpu.errors import UnusableScan
from adpu.scans.dicom.header import read_header
from adpu.scans.dicom.stack import build_stack
from adpu.scans.failures import reading
from adpu.scans.scan import Volume
from adpu.scans.settings import ScanSettings

# Named, so that the voxels don't depend on which other decoders happen to be installed.
DECODERS = {
    **dict.fromkeys(uid.UncompressedTransferSyntaxes, ""),
    uid.RLELossless: "pydicom",
    uid.JPEGBaseline8Bit: "pillow",
    uid.JPEGLossless: "gdcm",
    uid.JPEGLosslessSV1: "gdcm",
    uid.JPEGLSLossless: "pyjpegls",
    uid.JPEGLSNearLossless: "pyjpegls",
    uid.JPEG2000Lossless: "pillow",
    uid.JPEG2000: "pillow",
}


def load_series(files: Sequence[Path], settings: ScanSettings) -> Volume:
    """Voxels as (column, row, slice), each slice under its own rescale."""
    headers = {path: header for path in files if (header := read_header(path))}
    if len(headers) < len(files):
        raise UnusableScan("unreadable: the DICOM file is empty, truncated or damaged")
    stack = build_stack(headers, settings)
    decode = functools.lru_cache(maxsize=2)(_decode)  # one multi-frame file serves every slice
    voxels = np.empty(stack.shape, dtype=np.float32, order="F")
    with reading("DICOM pixel data"):
        for place, image in enumerate(stack.slices):
            stored, *copies = (decode(path)[image.index] for path in image.copies)
            if not all(np.array_equal(stored, copy) for copy in copies):
                raise UnusableScan("doubled slice: two files claim to be one image, but differ")
            voxels[..., place] = stored.T * image.frame.slope + image.frame.intercept
    if headers[stack.slices[0].copies[0]].photometric == "MONOCHROME1":  # zero is white
        voxels = voxels.max() - voxels
    return Volume(voxels, stack.affine)


def _decode(path: Path) -> np.ndarray:
    """Stored values as (frame, row, column)."""
    dataset = pydicom.dcmread(path, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, _ = dataset.original_encoding
        dataset.file_meta.TransferSyntaxUID = (
            uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        )
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax not in DECODERS:
        name = syntax.name if syntax.keyword else "a private method"
        raise UnusableScan(
            f"compressed with {name}, which adpu can't decode; export it uncompressed"
        )
    stored = pixel_array(dataset, decoding_plugin=DECODERS[syntax])
    return stored.reshape(-1, dataset.Rows, dataset.Columns)
