import datetime
from pathlib import Path

import nibabel
import pytest
from PIL import Image

from adpu.scans.discovery import find_scans
from adpu.scans.layouts import participant_in_path
from adpu.scans.settings import ScanSettings
from tests.scans.builders import save, save_volume, scans_in, series


def make(root, *names, kind=nibabel.Nifti1Image):
    for name in names:
        if name.endswith((".gif", ".jpg", ".png")):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (8, 8)).save(root / name)
        else:
            save_volume(root / name, kind=kind)


def used(root, **settings):
    scans = scans_in(root, **settings)
    return [(s.participant, s.session, s.relative_path.name) for s in scans if not s.exclusion]


@pytest.mark.parametrize(
    ("path", "participant"),
    [
        ("sub-007/ses-2/anat/sub-007_ses-2_T1w.nii.gz", "sub-007"),
        ("diagnosed/sub-007_T1w.nii", "sub-007"),
        ("sub-007.nii.gz", "sub-007"),
        ("sub-007_slice12.png", "sub-007"),
        ("sub-AD_01/t1.nii", "sub-AD_01"),
        ("sub-AD_P01.nii", None),
        ("sub-group/p01.nii", None),
        ("sub-01/sub-02_T1w.nii", "sub-02"),
        ("ADNI_002_S_0295_MR_MPR_S1_I2.nii", "002_S_0295"),
        ("Mild Dementia/OAS1_0028_MR1_mpr-1_100.jpg", "OAS1_0028"),
        ("OAS2_RAW_PART1/OAS2_0001_MR2/RAW/mpr-1.nifti.hdr", "OAS2_0001"),
        ("Roe Ann/t1.nii", None),
        ("train/NonDemented/nonDem12.jpg", None),
    ],
)
def test_participants_come_from_known_layouts_only(path, participant):
    assert participant_in_path(Path(path)) == participant


def test_bids(tmp_path):
    make(
        tmp_path,
        "sub-01/ses-1/anat/sub-01_ses-1_run-2_T1w.nii.gz",
        "sub-01/ses-1/anat/sub-01_ses-1_run-10_T1w.nii.gz",
        "sub-01/ses-1/anat/sub-01_ses-1_T1map.nii.gz",
        "sub-01/ses-2/anat/sub-01_ses-2_T1w.nii.gz",
        "sub-01/ses-2/anat/sub-01_ses-2_T1w.png",
        "sub-02/anat/sub-02_ce-gad_T1w.nii",
        "sub-02/anat/sub-02_part-phase_T1w.nii",
        "sub-02/anat/sub-02_FLAIR.nii",
        "sub-PET03/anat/sub-PET03_T1w.nii",
        "derivatives/prep/sub-01/anat/sub-01_desc-preproc_T1w.nii",
        "derivatives/prep/sub-01/anat/sub-01_desc-brain_mask.nii",
        "derivatives/prep/sub-01/anat/sub-01_acq-x_space-MNI_T1w.nii",
    )
    save(tmp_path / "sourcedata", series())
    assert used(tmp_path) == [
        ("sub-01", "ses-1", "sub-01_ses-1_run-10_T1w.nii.gz"),
        ("sub-01", "ses-2", "sub-01_ses-2_T1w.nii.gz"),
        ("sub-PET03", None, "sub-PET03_T1w.nii"),
    ]
    inventory = find_scans(tmp_path, ScanSettings())
    assert (len(inventory.scans), inventory.warnings[0][:3]) == (9, "10 ")
    assert used(tmp_path / "derivatives") == [("sub-01", None, "sub-01_desc-preproc_T1w.nii")]


def test_bids_folders_without_bids_file_names_keep_one_scan_each(tmp_path):
    make(tmp_path, "sub-01/anat/t1.nii", "sub-01/anat/t2.nii", "sub-02/anat/t1.nii")
    assert used(tmp_path) == [("sub-01", None, "t1.nii"), ("sub-02", None, "t1.nii")]


def test_adni_keeps_the_most_corrected_copy_of_each_visit(tmp_path):
    full = "MPR__GradWarp__B1_Correction__N3__Scaled"
    copies = ["MPR__GradWarp", f"{full}_2", full.replace("MPR", "MPR-R"), f"{full}__Mask", full]
    visits = [(copy, "2006-04-18") for copy in copies] + [("MPR__GradWarp", "2007-05-25")]
    for copy, day in visits:
        make(tmp_path, f"ADNI/002_S_0295/{copy}/{day}_08_20_30.0/I1/ADNI_002_S_0295_{copy}.nii")
    kept = [scan for scan in scans_in(tmp_path) if not scan.exclusion]
    assert {(s.participant, s.acquisition.date, s.relative_path.parts[2]) for s in kept} == {
        ("002_S_0295", datetime.date(2006, 4, 18), full),
        ("002_S_0295", datetime.date(2007, 5, 25), "MPR__GradWarp"),
    }


def test_oasis_1_uses_one_kind_of_file_throughout(tmp_path):
    for visit in ("OAS1_0001_MR1", "OAS1_0002_MR1"):
        names = [
            f"RAW/{visit}_mpr-1_anon.hdr",
            f"RAW/{visit}_mpr-2_anon.hdr",
            f"RAW/{visit}_mpr-1_anon_sag_66.gif",
            f"PROCESSED/MPRAGE/SUBJ_111/{visit}_mpr_n4_anon_sbj_111.hdr",
            f"PROCESSED/MPRAGE/T88_111/{visit}_mpr_n4_anon_111_t88_gfc.hdr",
            f"FSL_SEG/{visit}_mpr_n4_anon_111_t88_masked_gfc_fseg.hdr",
        ]
        make(tmp_path / "disc1" / visit, *names, kind=nibabel.AnalyzeImage)
    assert used(tmp_path) == []
    assert sum("(ASL for" in scan.exclusion for scan in scans_in(tmp_path)) == 4
    (tmp_path / "disc1/OAS1_0002_MR1/RAW/OAS1_0002_MR1_mpr-1_anon.img").write_bytes(b"")
    assert used(tmp_path, analyze_orientation="ASL") == [
        ("OAS1_0001", "MR1", "OAS1_0001_MR1_mpr-1_anon.hdr"),
        ("OAS1_0002", "MR1", "OAS1_0002_MR1_mpr-2_anon.hdr"),
    ]
    processed = used(tmp_path, analyze_orientation="LAS", series=["t88_gfc"])
    assert [name[-11:] for _, _, name in processed] == ["t88_gfc.hdr"] * 2


def test_oasis_2(tmp_path):
    names = ["MR1/OLD/mpr-1", "MR1/RAW/mpr-1", "MR1/RAW/mpr-2", "MR2/RAW/mpr-1"]
    make(tmp_path, *(f"OAS2_0001_{name}.nifti.hdr" for name in names), kind=nibabel.Nifti1Pair)
    kept = [s.relative_path.parts for s in scans_in(tmp_path) if not s.exclusion]
    assert kept == [(f"OAS2_0001_MR{visit}", "RAW", "mpr-1.nifti.hdr") for visit in (1, 2)]


def test_oasis_slices_without_volumes_are_all_kept(tmp_path):
    make(tmp_path, "OAS1_0028_MR1_mpr-1_100.jpg", "OAS1_0028_MR1_mpr-1_101.jpg")
    assert [found[:2] for found in used(tmp_path)] == [("OAS1_0028", "MR1")] * 2


def test_freesurfer_products_are_not_taken_for_more_people(tmp_path):
    names = ("orig.mgz", "T1.mgz", "wm.mgz", "orig/001.mgz")
    make(tmp_path, *(f"{p}/mri/{name}" for p in "ab" for name in names), kind=nibabel.MGHImage)
    assert used(tmp_path) == [(None, None, "orig.mgz")] * 2


def test_pictures_in_a_pacs_export_are_previews(tmp_path):
    save(tmp_path / "DICOM", series())
    make(tmp_path, "IHE_PDI/1.jpg")
    assert [scan.kind for scan in scans_in(tmp_path) if not scan.exclusion] == ["dicom"]


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        ("acq-pregad_run-1_T1w", "acq-postgad_run-2_T1w"),
        ("ce-none_T1w", "ce-x_T1w"),
        ("rec-norm_T1w", "T1w"),
        ("run-1_T1w", "rec-ND_run-2_T1w"),
        ("echo-2_T1w", "echo-10_T1w"),
        ("rec-rms_T1w", "echo-1_T1w"),
        ("UNIT1", "inv-1_MP2RAGE"),
        ("UNIT1", "inv-1_T1w"),
        ("run-1_T1w", "run-2_UNIT1"),
        ("acq-flair_T1w", "acq-cspine_T1w"),
    ],
)
def test_bids_entities(tmp_path, better, worse):
    make(tmp_path, *(f"sub-1/ses-post/anat/sub-1_ses-post_{end}.nii" for end in (better, worse)))
    assert used(tmp_path) == [("sub-1", "ses-post", f"sub-1_ses-post_{better}.nii")]


@pytest.mark.parametrize(
    ("other", "alone"),
    [
        ("MR_Double_TSE", "not T1"),
        ("MR_Axial_PD_T2_FSE", "not T1"),
        ("MR_B1-Calibration_Body", "a localiser"),
        ("MR_HighResHippocampus", "not known"),
        ("PT_Coreg,_Avg,_Standardized_Image_and_Voxel_Size", "not T1"),
        ("MR_Spatially_Normalized,_Masked_and_N3_corrected_T1_image", None),
        ("MR_HHP_6_DOF_AC-PC_registered_MPRAGE", None),
        ("MR_MP-RAGE_REPEAT", None),
    ],
)
def test_adni_names(tmp_path, other, alone):
    def path(person, series):
        name = f"ADNI_{person}_{series}_Br_20070319_S1_I2.nii"
        return f"{person}/{series[3:]}/2006-04-18_08_20_30.0/I2/{name}"

    make(tmp_path, path("002_S_0001", other))
    make(tmp_path, path("002_S_0002", other), path("002_S_0002", "MR_MPRAGE"))
    lone, *rest = scans_in(tmp_path)
    assert lone.exclusion.startswith(alone) if alone else lone.exclusion is None
    assert [s.relative_path.parts[1] for s in rest if not s.exclusion] == ["MPRAGE"]


def test_adni_copies_in_one_folder_compete_by_their_series_number(tmp_path):
    copies = ["MT1__GradWarp", "MT1__GradWarp__N3m"]
    names = [f"ADNI_002_S_0295_MR_{copy}_Br_2011_S110476_I{n}.nii" for n, copy in enumerate(copies)]
    make(tmp_path, *names)
    assert used(tmp_path) == [("002_S_0295", None, names[1])]


@pytest.mark.parametrize(
    ("folder", "is_used"), [("T1_post", False), ("FLAIR", False), ("T1", True), ("Ann Post", True)]
)
def test_a_folder_named_after_a_series_speaks_for_nameless_scans(tmp_path, folder, is_used):
    make(tmp_path, f"a/{folder}/image.nii", f"b/{folder}/t1.nii")
    save(tmp_path / "c" / folder, series())
    assert [not scan.exclusion for scan in scans_in(tmp_path)] == [is_used, True, is_used]
