"""Scans that are not quite what they seem."""

import gzip
import json

import nibabel
import numpy as np
import pytest

from tests.scans.builders import AFFINE, noise, only_scan, save, save_volume, scans_in, series


def used(folder):
    return [scan.relative_path.parts[0] for scan in scans_in(folder) if not scan.exclusion]


def test_one_days_two_studies_are_one_visit(tmp_path):
    thick = series(noise((40, 40, 24)), np.diag([3, 3, 6, 1]), MRAcquisitionType="2D")
    save(tmp_path / "a", thick)
    save(tmp_path / "b", series(noise((40, 40, 44)), np.diag([3, 3, 2.5, 1])))
    assert used(tmp_path) == ["b"]


@pytest.mark.parametrize(
    "tags",
    [
        {"StudyDescription": "MRI BRAIN WITH CONTRAST"},
        {"StudyDescription": "RM CEREBRAL C/C"},
        *({"SeriesDescription": name} for name in ("T1 CM", "t1_mprage_ENH", "T1 3D C/C")),
    ],
)
def test_a_hint_of_an_agent_is_noted_and_not_preferred(tmp_path, tags):
    save(tmp_path / "a", series(SeriesNumber=9, **tags))
    assert "contrast agent" in only_scan(tmp_path).notes[0]
    save(tmp_path / "b", series(SeriesNumber=2))
    assert used(tmp_path) == ["b"]


@pytest.mark.parametrize(
    "tags",
    [
        *(
            {"SeriesDescription": name}
            for name in ("T1 24 cm", "T1 non-enh", "T1 pre CM", "T1 S/C")
        ),
        {"StudyDescription": "MRI BRAIN WO CONTRAST"},
        {"StudyDescription": "MRI BRAIN W WO CONTRAST", "SeriesDescription": "T1 PRE"},
    ],
)
def test_a_plain_scan_gets_no_such_note(tmp_path, tags):
    save(tmp_path, series(**tags))
    assert only_scan(tmp_path).notes == ()


def test_of_two_alike_in_a_study_with_and_without_an_agent_the_first_is_used(tmp_path):
    study = {"StudyInstanceUID": "1.2.4", "StudyDescription": "MRI BRAIN W WO CONTRAST"}
    save(tmp_path / "a", series(SeriesNumber=9, **study))
    save(tmp_path / "b", series(SeriesNumber=2, **study))
    assert used(tmp_path) == ["b"]


@pytest.mark.parametrize("name", ["t1", "sub-01_T1w"])
def test_a_volume_beside_its_evened_copy_has_lost_slices(tmp_path, name):
    save_volume(tmp_path / f"{name}.nii.gz")
    save_volume(tmp_path / f"{name}_Eq_1.nii.gz")
    uneven, evened = scans_in(tmp_path)
    assert "uneven slices" in uneven.exclusion and "may be missing" in evened.notes[0]
    assert (evened.exclusion, evened.participant) == (None, uneven.participant)


@pytest.mark.parametrize("witness", ["sidecar", "pixdim", "identity", None])
def test_voxels_that_were_reset_are_remarked_on(tmp_path, witness):
    affine = nibabel.affines.from_matvec(np.eye(3), AFFINE[:3, 3] * (witness != "identity"))
    image = nibabel.Nifti1Image(noise(), affine)
    image.header["pixdim"][3] = 1.2 if witness == "pixdim" else 1
    image.to_filename(tmp_path / "t1.nii")
    thickness = 1.2 if witness == "sidecar" else 2  # an interpolated 2 mm slice is stored as 1 mm
    (tmp_path / "t1.json").write_text(json.dumps({"SliceThickness": thickness}))
    assert ["sizes may be wrong" in note for note in only_scan(tmp_path).notes] == [True] * bool(
        witness
    )


@pytest.mark.parametrize(("name", "pack"), [("t1.nii.gz", bytes), ("t1.nii", gzip.compress)])
def test_a_misnamed_file_is_not_called_damaged(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack(nibabel.Nifti1Image(noise(), AFFINE).to_bytes()))
    assert "rename it" in only_scan(tmp_path).exclusion
