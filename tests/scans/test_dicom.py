import copy
import random
import shutil

import nibabel
import numpy as np
import pytest
from pydicom import uid
from scipy.spatial.transform import Rotation

from adpu.errors import UnusableScan
from tests.scans.builders import (
    AFFINE,
    assert_same_image,
    enhanced,
    noise,
    only_scan,
    only_volume,
    save,
    save_volume,
    scans_in,
    series,
)


def test_sagittal_geometry_matches_a_hand_derived_affine(tmp_path):
    slices = series(ImageOrientationPatient=[0, 1, 0, 0, 0, -1], PixelSpacing=[0.5, 0.8])
    for k, one in enumerate(slices):
        one.ImagePositionPatient = [30 - 3 * k, -100, 90]
    save(tmp_path, slices)
    volume = only_volume(tmp_path)
    assert volume.affine.tolist() == [
        [0, 0, 3, -30],
        [-0.8, 0, 0, 100],
        [0, -0.5, 0, 90],
        [0, 0, 0, 1],
    ]
    assert volume.voxels.dtype == np.float32
    assert np.array_equal(volume.voxels, noise())


@pytest.mark.parametrize("multiframe", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_any_oblique_shuffled_rescaled_series_equals_its_nifti(tmp_path, seed, multiframe):
    rng = np.random.default_rng(seed)
    axes = Rotation.random(random_state=seed).as_matrix() * rng.uniform(0.5, 3, 3)
    affine = nibabel.affines.from_matvec(axes * rng.choice([-1, 1], 3), rng.uniform(-99, 99, 3))
    stored, slopes, intercepts = noise(seed=seed), rng.integers(1, 5, 7), rng.integers(-9, 9, 7)
    slices = series(stored, affine)
    for k, one in enumerate(slices):
        one.RescaleSlope, one.RescaleIntercept = int(slopes[k]), int(intercepts[k])
        one.InstanceNumber = int(rng.integers(99))
    random.Random(seed).shuffle(slices)
    save(tmp_path / "dicom", enhanced(slices) if multiframe else slices)
    nifti = save_volume(tmp_path / "nifti/a.nii", stored * slopes + intercepts, affine)
    assert_same_image(only_volume(tmp_path / "dicom"), nibabel.load(nifti))
    assert_same_image(only_volume(tmp_path / "nifti"), nibabel.load(nifti))


def test_patients_in_one_folder_stay_apart_even_with_the_same_uids(tmp_path):
    uids = {"SeriesInstanceUID": "1.2.3", "StudyInstanceUID": "1.2.4"}
    for patient in ("007", "008"):
        save(tmp_path, series(PatientID=patient, **uids))
    scans = scans_in(tmp_path)
    assert sorted((s.participant, len(s.files), s.exclusion) for s in scans) == [
        ("007", 7, None),
        ("008", 7, None),
    ]
    assert scans[0].name != scans[1].name


def test_a_series_spread_over_folders_is_one_scan(tmp_path):
    slices = series()
    save(tmp_path / "a", slices[::2])
    save(tmp_path / "b/c", slices[1::2])
    assert np.array_equal(only_volume(tmp_path).voxels, noise())


@pytest.mark.parametrize("lost", [[1], [3], [5], [2, 3], [1, 3, 5], [1, 3]])
def test_missing_slices_are_caught(tmp_path, lost):
    slices = series(SpacingBetweenSlices=2)
    save(tmp_path, [one for k, one in enumerate(slices) if k not in lost])
    assert only_scan(tmp_path).exclusion.startswith("missing slice")
    with pytest.raises(UnusableScan, match="missing slice"):
        only_volume(tmp_path)


def test_a_second_image_at_one_position_is_caught(tmp_path):
    slices = series()
    extra = copy.deepcopy(slices[2])
    extra.SOPInstanceUID = uid.generate_uid()
    save(tmp_path, [*slices, extra])
    assert only_scan(tmp_path).exclusion.startswith("doubled slice: 1 of 8")


def test_a_copied_file_is_noted_and_read_once_unless_it_differs(tmp_path):
    original = save(tmp_path, series())[2]
    duplicate = shutil.copyfile(original, tmp_path / "copy")
    assert only_scan(tmp_path).notes[0].startswith("doubled files: 1 ")
    assert np.array_equal(only_volume(tmp_path).voxels, noise())
    duplicate.write_bytes(original.read_bytes()[:-2] + b"\0\0")
    with pytest.raises(UnusableScan, match="doubled slice"):
        only_volume(tmp_path)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}, "mixed orientations"),
        ({"PixelSpacing": [1, 1]}, "mixed sizes"),
        ({"ImagePositionPatient": [-4, -6, -1.4]}, "uneven slices"),
        ({"ImagePositionPatient": [1, -6, -2]}, "uneven slices"),
        ({"ImagePositionPatient": None}, "no geometry"),
        ({"PixelSpacing": None}, "no geometry"),
        ({"PixelSpacing": [0, 0]}, "no geometry"),
        ({"PhotometricInterpretation": "PALETTE COLOR"}, "a colour image"),
    ],
)
def test_one_odd_slice_excludes_the_series(tmp_path, change, reason):
    slices = series()
    slices[3].update(change)
    save(tmp_path, slices)
    assert only_scan(tmp_path, series=["*"]).exclusion.startswith(reason)


def test_a_file_cut_at_any_length_never_passes_nor_harms_its_neighbour(tmp_path):
    save(tmp_path / "whole", series(PatientID="1"))
    victim = save(tmp_path / "cut", series(PatientID="2"))[3]
    data = victim.read_bytes()
    for length in [*range(0, len(data), 23), len(data) - 1]:
        victim.write_bytes(data[:length])
        assert [s.participant for s in scans_in(tmp_path) if not s.exclusion] == ["1"], length


def test_the_voxel_limit_is_checked_from_the_header(tmp_path):
    save(tmp_path / "small", series())
    assert only_scan(tmp_path / "small", max_voxels=336).exclusion is None
    assert only_scan(tmp_path / "small", max_voxels=335).exclusion.startswith("too large: 336 ")
    save(tmp_path / "claimed", series(Rows=60000, Columns=60000))
    with pytest.raises(UnusableScan, match="too large"):
        only_volume(tmp_path / "claimed")


@pytest.mark.parametrize(
    "other",
    [
        {"EchoTime": 6},
        {"ImageType": ["ORIGINAL", "PRIMARY", "P"]},
        {"ImageType": ["DERIVED", "SECONDARY"]},
        {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]},
    ],
)
def test_other_images_in_the_series_are_not_stacked_with_it(tmp_path, other):
    uids = {"SeriesInstanceUID": "1.2.3", "StudyInstanceUID": "1.2.4"}
    save(tmp_path, series(**uids) + series(noise(seed=1), **uids, **other))
    scan = only_scan(tmp_path)
    assert (scan.exclusion, len(scan.notes)) == (None, 1)
    assert np.array_equal(only_volume(tmp_path).voxels, noise())


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLSLossless])
def test_compressed_series_decode_and_truncation_shows_in_the_inventory(tmp_path, syntax):
    voxels = noise((32, 32, 5)) // 100
    slices = series(voxels)
    for one in slices:
        one.compress(syntax)
    path = save(tmp_path, slices)[0]
    assert np.array_equal(only_volume(tmp_path).voxels, voxels)
    path.write_bytes(path.read_bytes()[:-50])
    assert only_scan(tmp_path).exclusion.startswith("truncated: 1 of 5")


def test_an_unsupported_compression_is_named(tmp_path):
    slices = series()
    for one in slices:
        one.compress(uid.RLELossless)
        one.file_meta.TransferSyntaxUID = uid.HTJ2KLossless
    save(tmp_path, slices)
    assert "High-Throughput JPEG 2000" in only_scan(tmp_path).exclusion


def test_deflated_padded_and_preamble_free_files_are_read(tmp_path):
    slices = series()
    slices[0].file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    slices[1].DataSetTrailingPadding = bytes(40)
    save(tmp_path, slices[:-1])
    del slices[-1].file_meta
    slices[-1].save_as(tmp_path / "bare", implicit_vr=True, little_endian=True)
    volume = only_volume(tmp_path)
    assert np.array_equal(volume.voxels, noise())
    assert np.array_equal(volume.affine, AFFINE)


def test_white_is_zero_images_are_inverted(tmp_path):
    save(tmp_path, series(PhotometricInterpretation="MONOCHROME1"))
    assert np.array_equal(only_volume(tmp_path).voxels, noise().max() - noise())


@pytest.mark.parametrize(("lossy", "stored"), [("00", "DICOM"), ("01", "lossy DICOM")])
def test_format_depth_and_field_strength(tmp_path, lossy, stored):
    save(tmp_path, series(BitsStored=12, MagneticFieldStrength=15000, LossyImageCompression=lossy))
    found = only_scan(tmp_path).acquisition
    assert (found.file_format, found.bit_depth, found.field_strength) == (stored, 12, 1.5)


def test_files_cut_short_are_pointed_out_by_number(tmp_path):
    for place, one in enumerate(reversed(series()), 1):
        path = tmp_path / f"Roe{place}"
        one.save_as(path, enforce_file_format=True)
        if place in (1, 2, 5):
            path.write_bytes(path.read_bytes()[:-9])
    assert only_scan(tmp_path).exclusion == (
        "truncated: 3 of 7 files are cut short "
        "(instance numbers 3, 6, 7; places 1, 2, 5 in order of file name)"
    )
