import tarfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from adpu.anatomy.geometry import resample, to_itk
from adpu.errors import UnusableScan
from adpu.preprocess.notes import BRAIN_CUT_OFF
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.views import axial_grid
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
@pytest.mark.parametrize(("version", "within_mm"), [(1, 2.5), (2, 4)])
def test_a_moved_head_returns_to_its_published_place_with_its_published_brain(version, within_mm):
    planted = motion((-22, 14, 17), (40, -25, 60))
    stack = stacked(moved(load(MRICRON / "ch2.nii.gz"), planted), version=version)
    assert slab_distance_mm(stack.to_source, planted @ axial_grid(PreprocessSettings())) < within_mm

    def on_slab(volume):
        return resample(to_itk(moved(volume, planted)), stack.to_source, stack.slices.shape) > 0.5

    bare, atlas = load(MRICRON / "ch2bet.nii.gz"), load(MRICRON / "aal.nii.gz")
    brain = on_slab(Volume(bare.voxels > 0, bare.affine))
    hippocampus = on_slab(Volume(np.isin(atlas.voxels, (37, 38)), atlas.affine))
    assert np.mean(stack.slices[brain] > 0) > 0.995
    assert hippocampus.sum() * 4 * 1.75**2 > 0.95 * np.isin(atlas.voxels, (37, 38)).sum()
    far_outside = ndimage.distance_transform_edt(~brain, sampling=(4, 1.75, 1.75)) > 6
    assert np.mean(stack.slices[far_outside] > 0.4) < 0.005


@pytest.mark.skipif(not MRICRON.is_dir(), reason="needs Debian's mricron-data")
def test_defacing_is_noted_only_where_it_cuts_the_brain():
    head, bare = load(MRICRON / "ch2.nii.gz"), load(MRICRON / "ch2bet.nii.gz")
    _, y, z = nib.affines.apply_affine(head.affine, np.indices(head.voxels.shape).T).T
    forwards = 0.85 * y - 0.5 * z
    for depth_mm in (0, 20):
        kept = forwards < forwards[bare.voxels > 0].max() - depth_mm
        notes = stacked(Volume(head.voxels * kept, head.affine)).notes
        assert (BRAIN_CUT_OFF in notes) == (depth_mm > 0)


@pytest.mark.skipif(not MRICRON.is_dir(), reason="needs Debian's mricron-data")
def test_the_bright_noise_around_an_mp2rage_changes_nothing():
    head = load(MRICRON / "ch2.nii.gz")
    noise = np.random.default_rng(0).uniform(0, 4095, head.voxels.shape)
    uniform = np.where(head.voxels > 15, (head.voxels * 28).clip(0, 4095), noise).astype("f4")
    plain, noisy = (stacked(one, "coronal") for one in (head, Volume(uniform, head.affine)))
    assert correlation(plain.slices[:, 60:120, 40:120], noisy.slices[:, 60:120, 40:120]) > 0.93
    assert noisy.measures["medial_temporal"] == pytest.approx(
        plain.measures["medial_temporal"], abs=0.04
    )


def test_a_whole_head_has_the_measures_of_its_pictures(real_data):
    head = stacked(load(real_data / "oasis1-heads" / "OAS1_0037_MR1.nii.gz"), "coronal")
    pictures = find_scans(real_data / "oasis1-coronal" / "OAS1_0037_MR1", ScanSettings()).scans
    [slab] = prepare(sorted(pictures, key=lambda scan: scan.name), view="coronal")
    assert head.measures["medial_temporal"] == pytest.approx(
        slab.measures["medial_temporal"], abs=0.05
    )
    assert head.measures["ventricles"] == pytest.approx(slab.measures["ventricles"], rel=0.15)
