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
from adpu.scans.dicom.lossless_jpeg import decode_apart
from adpu.scans.dicom.stack import DECODERS, build_stack
from adpu.scans.failures import reading
from adpu.scans.scan import Volume
from adpu.scans.settings import ScanSettings


def load_series(files: Sequence[Path], settings: ScanSettings) -> Volume:
    """Voxels as (column, row, slice), each slice under its own rescale."""
    headers = {path: header for path in files if (header := read_header(path))}
    if len(headers) < len(files):
        raise UnusableScan("unreadable: the DICOM file is empty, truncated or damaged")
    stack = build_stack(headers, settings)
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
