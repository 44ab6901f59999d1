"""Reads the voxels of a scan that discovery found."""

import numpy as np

from adpu.errors import UnusableScan
from adpu.scans.dicom.volume import load_series
from adpu.scans.pictures import load_picture
from adpu.scans.scan import Scan, Volume
from adpu.scans.settings import ScanSettings
from adpu.scans.volume_files import load_volume


def read_volume(scan: Scan, settings: ScanSettings) -> Volume:
    """A DICOM series or a volume file, with its true affine. Raises UnusableScan."""
    if scan.kind == "dicom":
        volume = load_series(scan.files, settings)
    else:
        volume = load_volume(scan.files[0], settings)
    if volume.voxels.min() == volume.voxels.max():
        raise UnusableScan("blank: every voxel has the same value")
    return volume


def read_picture(scan: Scan, settings: ScanSettings) -> np.ndarray:
    """A picture as 2D float32 grey, rows from top to bottom. Raises UnusableScan."""
    return load_picture(scan.files[0], settings)
