import json

import nibabel
import numpy as np
import pytest

from adpu.errors import UnusableScan
from tests.scans.builders import AFFINE, noise, only_scan, only_volume, save_volume

FORMATS = {
    "a.nii": nibabel.Nifti1Image,
    "a.nii.gz": nibabel.Nifti1Image,
    "A.NII.GZ": nibabel.Nifti2Image,
    "a.mgz": nibabel.MGHImage,
    "a.mgh": nibabel.MGHImage,
    "a.img": nibabel.Nifti1Pair,
    "a.img.gz": nibabel.Nifti1Pair,
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_keeps_voxels_and_affine(tmp_path, name):
    path = save_volume(tmp_path / name, kind=FORMATS[name])
    volume, scan = only_volume(tmp_path), only_scan(tmp_path)
    assert np.array_equal(volume.voxels, noise())
    assert np.allclose(volume.affine, AFFINE)
    assert (scan.exclusion, scan.acquisition.spacing_mm) == (None, (1, 1.5, 2))
    assert path in scan.files  # the cache is keyed by these, so they must hold the voxels


@pytest.mark.parametrize("name", ["a.Nii", "a.nii.GZ", "a.Nii.Gz", "a.MGZ", "a.Mgz"])
def test_any_letter_case_of_extension(tmp_path, name):
    save_volume(tmp_path / name.lower(), kind=FORMATS[name.lower()]).rename(tmp_path / name)
    assert np.array_equal(only_volume(tmp_path).voxels, noise())


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("share", [0, 0.1, 0.9])
def test_truncated_and_empty_files_are_excluded(tmp_path, name, share):
    path = save_volume(tmp_path / name, noise((20, 20, 20)), kind=FORMATS[name])
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert any(word in only_scan(tmp_path).exclusion for word in ("truncated", "empty"))
    with pytest.raises(UnusableScan):
        only_volume(tmp_path)


@pytest.mark.parametrize("name", FORMATS)
def test_the_voxel_limit(tmp_path, name):
    save_volume(tmp_path / name, kind=FORMATS[name])
    assert only_scan(tmp_path, max_voxels=335).exclusion.startswith("too large: 336 ")


def test_a_fourth_axis_of_length_one_is_dropped(tmp_path):
    save_volume(tmp_path / "a.nii", noise()[..., None])
    assert np.array_equal(only_volume(tmp_path).voxels, noise())


@pytest.mark.parametrize(
    ("shape", "reason"),
    [((6, 8, 7, 3), "a series of 3"), ((6, 1, 7), "too few slices"), ((6, 8), "too few slices")],
)
def test_other_shapes_are_excluded(tmp_path, shape, reason):
    save_volume(tmp_path / "a.nii", noise(shape))
    assert only_scan(tmp_path).exclusion.startswith(reason)


def test_nan_is_background_and_a_blank_volume_is_refused(tmp_path):
    voxels = np.full((5, 5, 5), np.nan, np.float32)
    nibabel.Nifti1Image(voxels, AFFINE).to_filename(tmp_path / "a.nii")
    with pytest.raises(UnusableScan, match="blank"):
        only_volume(tmp_path)
    voxels[2, 2, 2] = 7
    nibabel.Nifti1Image(voxels, AFFINE).to_filename(tmp_path / "a.nii")
    assert only_volume(tmp_path).voxels.sum() == 7


def test_metres_become_millimetres(tmp_path):
    image = nibabel.Nifti1Image(noise(), np.diag([1e-3, 1e-3, 1e-3, 1]) @ AFFINE)
    image.header.set_xyzt_units("meter", "sec")
    image.to_filename(tmp_path / "a.nii")
    assert np.allclose(only_volume(tmp_path).affine, AFFINE)


def test_contradictory_handedness_is_noted(tmp_path):
    image = nibabel.Nifti1Image(noise(), AFFINE)
    image.set_qform(AFFINE * [-1, 1, 1, 1], code=1, update_affine=False)
    image.to_filename(tmp_path / "a.nii")
    assert "left and right" in only_scan(tmp_path).notes[0]
    assert np.allclose(only_volume(tmp_path).affine, AFFINE)


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


@pytest.mark.parametrize("name", ["a.hdr", "a.nii", "a.mgh"])
def test_an_orientation_that_is_not_stored_must_be_stated(tmp_path, name):
    path = save_volume(tmp_path / name, kind=FORMATS.get(name, nibabel.AnalyzeImage))
    if name == "a.nii":
        overwrite(path, 252, bytes(4))  # qform_code and sform_code
    if name == "a.mgh":
        overwrite(path, 28, bytes(2))  # goodRASFlag
    assert "--analyze-orientation" in only_scan(tmp_path).exclusion
    with pytest.raises(UnusableScan, match="no stored orientation"):
        only_volume(tmp_path)
    volume = only_volume(tmp_path, analyze_orientation="asl")
    assert volume.affine[:3, :3].tolist() == [[0, 0, -2], [1, 0, 0], [0, 1.5, 0]]
    assert np.array_equal(volume.voxels, noise())


def test_a_stated_orientation_never_replaces_a_stored_one(tmp_path):
    save_volume(tmp_path / "a.nii")
    assert np.allclose(only_volume(tmp_path, analyze_orientation="ASL").affine, AFFINE)


def test_a_voxel_size_of_zero_is_not_taken_for_one(tmp_path):
    overwrite(save_volume(tmp_path / "a.hdr", kind=nibabel.AnalyzeImage), 80, bytes(4))
    assert only_scan(tmp_path, analyze_orientation="LAS").exclusion.startswith("no geometry")


@pytest.mark.parametrize(("lost", "reason"), [("a.hdr", "no header"), ("a.img", "no .img")])
def test_half_a_pair(tmp_path, lost, reason):
    save_volume(tmp_path / "a.hdr", kind=nibabel.Nifti1Pair)
    (tmp_path / lost).unlink()
    assert reason in only_scan(tmp_path).exclusion


def test_a_sidecar_gives_scanner_and_protocol_and_a_broken_one_costs_nothing(tmp_path):
    save_volume(tmp_path / "a.nii.gz")
    facts = {"Manufacturer": "GE", "MagneticFieldStrength": 1.5, "EchoTime": 0.00298}
    (tmp_path / "a.json").write_text(json.dumps(facts | {"ScanningSequence": "GR\\IR"}))
    acquisition = only_scan(tmp_path).acquisition
    assert (acquisition.scanner, acquisition.protocol) == ("GE 1.5 T", "GR/IR TE 3")
    (tmp_path / "a.json").write_text("[")
    assert only_scan(tmp_path).exclusion is None


@pytest.mark.parametrize(
    ("name", "stored"), [("a.nii.gz", "NIfTI"), ("a.mgz", "MGH"), ("a.hdr", "Analyze")]
)
def test_format_depth_and_field_strength(tmp_path, name, stored):
    save_volume(tmp_path / name, kind=FORMATS.get(name, nibabel.AnalyzeImage))
    (tmp_path / "a.json").write_text('{"MagneticFieldStrength": 2.89}')
    found = only_scan(tmp_path, analyze_orientation="LAS").acquisition
    assert (found.file_format, found.bit_depth, found.field_strength) == (stored, 16, 3)
