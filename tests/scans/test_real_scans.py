"""Real scanners' files, against dcm2niix and the references that come with them."""

import gzip
import shutil
import subprocess
import tarfile
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest

from adpu.errors import UnusableScan
from adpu.scans.discovery import find_scans
from adpu.scans.settings import ScanSettings
from adpu.scans.volume_files import read_volume
from tests.scans.builders import (
    assert_same_image,
    canonical,
    only_scan,
    only_volume,
    save,
    scans_in,
    series,
)

NIBABEL = Path(nibabel.__file__).parent
PYDICOM = Path(pydicom.__file__).parent / "data/test_files"
MRICRON_HEAD = Path("/usr/share/mricron/templates/ch2.nii.gz")
READABLE = {
    "philips-t1-3d-head": None,
    "uih-t1-3d-head": None,
    "siemens-t1-2d-head": None,
    "siemens-t1-2d-head-on-side": None,
    "philips-t1-phantom-enhanced": None,
    "siemens-t1-phantom-jpeg-lossless": None,
    "noise-ge-sagittal": None,
    "noise-siemens-enhanced": None,
    "noise-philips-coronal": "not T1",
    "noise-jpeg2000": "not T1",
    "noise-jpeg-ls": "not T1",
    "philips-fieldmap-head-enhanced": "not T1",
}
REFUSED = {
    "noise-bad-two-slices": "too few slices",
    "noise-bad-mixed-orientation": "mixed orientations",
    "noise-bad-uneven-spacing-ct": "not MR: the modality is CT; missing slice",
    "siemens-epi-mosaic-9-encodings": "not T1-weighted: an echo-planar sequence; a mosaic",
}
# dcm2niix extrapolates from the first two slices, whose rounding adds up to 0.01 mm.
MILLIMETRES = 0.02


@pytest.fixture(scope="module")
def unpacked(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    for archive in (real_data / "scans").glob("*.tar.xz"):
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter="data")
    yield folder
    shutil.rmtree(folder)


def convert(folder, out):
    if not shutil.which("dcm2niix"):
        pytest.skip("dcm2niix is not installed")
    out.mkdir()
    # "-p n" keeps Philips' standard rescale, and "-x i" the scanner's own axes.
    command = ["dcm2niix", "-g", "i", "-p", "n", "-x", "i", "-z", "n", "-f", "a", "-o", out, folder]
    subprocess.run(command, check=True, capture_output=True)
    return nibabel.load(min(out.glob("*.nii")))


@pytest.mark.parametrize("name", READABLE)
def test_verdict_and_agreement_with_the_reference(unpacked, name):
    scan = only_scan(unpacked / name / "dicom")
    assert (scan.exclusion and scan.exclusion[:6]) == READABLE[name]
    assert any("thick" in note for note in scan.notes) == ("2d" in name or "phantom-enh" in name)
    ours = canonical(read_volume(scan, ScanSettings()))
    theirs = nibabel.as_closest_canonical(nibabel.load(min((unpacked / name).glob("ref*.nii"))))
    assert np.abs(ours.affine - theirs.affine).max() < MILLIMETRES
    mine, reference = (image.get_fdata(dtype=np.float32) for image in (ours, theirs))
    scale = mine.max() / reference.max() if "philips" in name else 1  # a private scale factor
    assert np.abs(mine - reference * scale).max() < 0.01


@pytest.mark.parametrize(
    "name", [name for name in READABLE if not name.endswith(("-ls", "-lossless"))]
)
def test_agreement_with_dcm2niix(unpacked, name, tmp_path):
    """Debian's build can't read JPEG-LS, nor lossless JPEG in several fragments."""
    folder = unpacked / name / "dicom"
    assert_same_image(only_volume(folder), convert(folder, tmp_path / "out"), MILLIMETRES)


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(unpacked, name):
    for scan in scans_in(unpacked / name / "dicom"):
        assert REFUSED[name] in scan.exclusion
        with pytest.raises(UnusableScan):
            read_volume(scan, ScanSettings())


def test_all_series_mixed_in_one_folder(unpacked, tmp_path):
    for number, path in enumerate(sorted(unpacked.glob("*/dicom/*"), key=lambda p: p.name)):
        (tmp_path / f"IM{number}").symlink_to(path)
    apart = [scan for folder in unpacked.glob("*/dicom") for scan in scans_in(folder)]
    inventory = find_scans(tmp_path, ScanSettings())
    assert inventory.stray_files == 1
    assert {(s.name, s.acquisition) for s in inventory.scans} == {
        (s.name, s.acquisition) for s in apart
    }
    assert sum(len(s.files) for s in inventory.scans) == sum(len(s.files) for s in apart)


def test_nine_encodings_decode_to_their_references(unpacked, tmp_path):
    """Each mosaic is relabelled as a plain slice, and repeated, to get it past the refusal."""
    folder = unpacked / "siemens-epi-mosaic-9-encodings"
    for number in range(1, 10):
        dataset = pydicom.dcmread(folder / f"dicom/{number}.dcm")
        dataset.ImageType = ["ORIGINAL", "PRIMARY"]
        for k in range(4):
            dataset.ImagePositionPatient = [0, 0, 3 * k]
            dataset.save_as(tmp_path / f"{k}.dcm")
        decoded = only_volume(tmp_path).voxels[..., 0]
        reference = nibabel.load(folder / f"reference-{number}.nii").get_fdata()
        assert np.array_equal(np.sort(decoded[decoded > 0]), np.sort(reference[reference > 0]))


@pytest.mark.parametrize("offset", [8, 5000])
def test_damage_inside_lossless_jpeg_costs_only_that_scan(unpacked, tmp_path, offset, capfd):
    for path in sorted((unpacked / "siemens-t1-phantom-jpeg-lossless/dicom").iterdir())[46:50]:
        victim = shutil.copyfile(path, tmp_path / path.name)
    data = bytearray(victim.read_bytes())
    start = data.index(b"\xff\xd8\xff") + offset
    data[start : start + 512] = bytes(512)
    victim.write_bytes(data)
    with pytest.raises(UnusableScan, match="damaged"):
        only_volume(tmp_path)
    assert capfd.readouterr().err == ""


def test_a_real_head_is_the_same_as_coronal_dicom_and_as_nifti(tmp_path):
    if not MRICRON_HEAD.exists():
        pytest.skip("mricron-data is not installed")
    head = nibabel.load(MRICRON_HEAD)
    coronal = head.as_reoriented([[0, -1], [2, 1], [1, -1]])
    save(tmp_path / "dicom", series(np.asarray(coronal.dataobj, np.uint16), coronal.affine))
    (tmp_path / "nifti").mkdir()
    shutil.copy(MRICRON_HEAD, tmp_path / "nifti")
    assert_same_image(only_volume(tmp_path / "dicom"), head)
    assert_same_image(only_volume(tmp_path / "nifti"), head)
    assert_same_image(only_volume(tmp_path / "dicom"), convert(tmp_path / "dicom", tmp_path / "o"))


def test_nibabels_enhanced_mprage(tmp_path):
    packed = NIBABEL / "nicom/tests/data/philips_mprage.dcm.gz"
    (tmp_path / "dicom").mkdir()
    (tmp_path / "dicom/a").write_bytes(gzip.decompress(packed.read_bytes()))
    scan = only_scan(tmp_path / "dicom")
    reference = convert(tmp_path / "dicom", tmp_path / "out")
    assert (scan.exclusion, scan.acquisition.shape) == (None, reference.shape)
    assert scan.acquisition.spacing_mm == pytest.approx(reference.header.get_zooms(), abs=1e-3)


def test_nibabels_volumes():
    found = {s.relative_path.name: s for s in scans_in(NIBABEL / "tests/data")}
    for name in ("anatomical.nii", "reoriented_anat_moved.nii"):
        volume = read_volume(found[name], ScanSettings())
        assert_same_image(volume, nibabel.load(found[name].files[0]))
    for name in ("functional.nii", "example4d.nii.gz", "example_nifti2.nii.gz", "test.mgz"):
        assert found[name].exclusion.startswith("a series of")


def test_pydicoms_oddities_each_get_a_reason_and_dicomdir_is_no_scan():
    scans = scans_in(PYDICOM)
    assert len(scans) > 30
    assert all(scan.exclusion for scan in scans)
    assert not [path for scan in scans for path in scan.files if path.name.startswith("DICOMDIR")]
