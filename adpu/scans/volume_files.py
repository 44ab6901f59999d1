"""NIfTI, MGZ and Analyze files."""

from pathlib import Path

import nibabel
import numpy as np

from adpu.scans.failures import reading
from adpu.scans.limits import check_voxel_count
from adpu.scans.scan import Acquisition, Volume
from adpu.scans.settings import ScanSettings

SUFFIXES = (".nii", ".nii.gz", ".mgz", ".mgh", ".hdr", ".hdr.gz")


def describe_volume(path: Path, settings: ScanSettings) -> Acquisition:
    with reading("file"):
        image = nibabel.load(path)
        check_voxel_count(image.shape, settings)
        return Acquisition(
            shape=image.shape[:3],
            spacing_mm=tuple(map(float, nibabel.affines.voxel_sizes(image.affine))),
        )


def load_volume(path: Path, settings: ScanSettings) -> Volume:
    with reading("file"):
        image = nibabel.load(path)
        return Volume(image.get_fdata(dtype=np.float32).reshape(image.shape[:3]), image.affine)
