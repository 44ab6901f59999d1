import tarfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from adpu.errors import UnusableScan
from adpu.preprocess.geometry import resample, to_itk
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.views import AxialSlicesd
from adpu.scans.discovery import find_scans
from adpu.scans.scan import Volume
from adpu.scans.settings import ScanSettings
from tests.preprocess.heads import (
    correlation,
    motion,
    moved,
    prepare,
    slab_distance_mm,
    stacked,
)

MRICRON = Path("/usr/share/mricron/templates")


def load(path):
    image = nib.load(path)
    return Volume(image.get_fdata(dtype=np.float32), image.affine)


@pytest.fixture
def unpack(real_data, tmp_path):
    def unpacked(name):
        with tarfile.open(real_data / "scans" / f"{name}.tar.xz") as archive:
            archive.extractall(tmp_path, filter="data")
        return tmp_path / name

    return unpacked


def test_dicom_and_nifti_of_one_head_give_the_same_input(unpack):
    scans = find_scans(unpack("philips-t1-3d-head"), ScanSettings()).scans
    assert sorted(scan.kind for scan in scans) == ["dicom", "volume"]
    first, second = prepare(*[[scan] for scan in scans])
    assert slab_distance_mm(first.to_source, second.to_source) < 0.1
    assert correlation(first.slices, second.slices) > 0.9995


def test_one_person_supine_and_on_their_side_gives_the_same_slab(unpack):
    names = ("siemens-t1-2d-head", "siemens-t1-2d-head-on-side")
    supine, on_side = (stacked(load(unpack(name) / "reference.nii")) for name in names)
    assert correlation(supine.slices, on_side.slices) > 0.98


@pytest.mark.parametrize("name", ["siemens-t1-phantom-jpeg-lossless", "noise-ge-sagittal"])
def test_phantoms_and_noise_are_refused(unpack, name):
    with pytest.raises(UnusableScan, match=r"not (a|look like a) whole"):
        stacked(load(unpack(name) / "reference.nii"))


@pytest.mark.skipif(not MRICRON.is_dir(), reason="needs Debian's mricron-data")
def test_a_moved_head_returns_to_its_published_place_with_its_published_brain():
    planted = motion((-22, 14, 17), (40, -25, 60))
    stack = stacked(moved(load(MRICRON / "ch2.nii.gz"), planted))
    assert (
        slab_distance_mm(stack.to_source, planted @ AxialSlicesd(PreprocessSettings()).grid()) < 2.5
    )

    def on_slab(volume):
        return resample(to_itk(moved(volume, planted)), stack.to_source, stack.slices.shape) > 0.5

    bare, atlas = load(MRICRON / "ch2bet.nii.gz"), load(MRICRON / "aal.nii.gz")
    brain = on_slab(Volume(bare.voxels > 0, bare.affine))
    hippocampus = on_slab(Volume(np.isin(atlas.voxels, (37, 38)), atlas.affine))
    assert np.mean(stack.slices[brain] > 0) > 0.995
    assert hippocampus.sum() * 4 * 1.75**2 > 0.95 * np.isin(atlas.voxels, (37, 38)).sum()
    far_outside = ndimage.distance_transform_edt(~brain, sampling=(4, 1.75, 1.75)) > 6
    assert np.mean(stack.slices[far_outside] > 0.4) < 0.005
