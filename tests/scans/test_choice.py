import pytest
from pydantic import ValidationError

from adpu.scans.discovery import find_scans
from adpu.scans.names import objections_to_name
from adpu.scans.settings import ScanSettings
from tests.scans.builders import AFFINE, only_scan, save, save_volume, scans_in, series


def timings(technique, dimensions, repetition, echo, inversion=None, flip=90):
    return {
        "ScanningSequence": technique.split(),
        "MRAcquisitionType": dimensions,
        "RepetitionTime": repetition,
        "EchoTime": echo,
        "InversionTime": inversion,
        "FlipAngle": flip,
    }


@pytest.mark.parametrize(
    "tags",
    [
        timings("GR IR", "3D", 2300, 2.98, 900, 9),  # MPRAGE
        timings("GR", "3D", 24, 5, None, 45),  # SPGR
        timings("RM", "3D", 7, 3, 400, 11),  # GE's research mode
        timings("SE", "2D", 550, 12),
        timings("SE IR", "2D", 2000, 9, 860, 150),  # T1 FLAIR
        timings("SE", "3D", 700, 11, None, 120),  # SPACE
        timings("", "", None, None, None, None) | {"SeriesDescription": "Sag 3DT1"},
        {"SeriesDescription": "MPRAGE visit2 pre-Gd", "ContrastBolusAgent": "NONE"},
        {"BodyPartExamined": "HEADNECK"},
        {"BodyPartExamined": "KOPF"},
        {"BodyPartExamined": "CSPINE", "SeriesDescription": "Brain T1 spin echo"},
        {"ImageType": ["DERIVED", "PRIMARY", "M"], "LossyImageCompression": "01"},
        {"ImageType": ["DERIVED", "SECONDARY"], "SeriesDescription": "t1_mpr_sag"},
        {"ImageType": ["DERIVED", "PRIMARY", "DIXON", "IN_PHASE"]},
        {"SeriesDescription": "ABCD_T1w_MPR_vNav"},
    ],
)
def test_t1_scans_are_accepted(tmp_path, tags):
    save(tmp_path, series(**tags))
    assert only_scan(tmp_path).exclusion is None


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        (timings("SE", "2D", 4000, 100), "echo time of 100"),
        (timings("SE", "2D", 3000, 12), "repetition time of 3000"),
        (timings("SE IR", "2D", 4000, 25, 160), "inversion time of 160"),
        (timings("GR", "3D", 28, 20, None, 15), "echo time of 20"),
        (timings("GR", "3D", 5.5, 2.4, None, 55), "steady-state"),
        (timings("GR IR", "3D", 5000, 3, 2500, 5), "inversion time of 2500"),
        (timings("EP", "2D", 2000, 30), "echo-planar"),
        (timings("", "", None, None, None, None), "not known to be T1"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "localiser"),
        ({"ImageType": ["DERIVED", "PRIMARY", "MPR"]}, "derived"),
        ({"ImageType": ["DERIVED", "SECONDARY", "REFORMATTED", "AVERAGE"]}, "reformat"),
        ({"ImageType": ["DERIVED", "SECONDARY", "PROJECTION IMAGE"]}, "projection"),
        ({"ImageType": ["DERIVED", "PRIMARY", "MIP_SAG"]}, "projection"),
        ({"ImageType": ["DERIVED", "PRIMARY", "M", "SUB"]}, "subtraction"),
        ({"ImageType": ["DERIVED", "PRIMARY", "T1 MAP"]}, "a map"),
        ({"ImageType": ["DERIVED", "PRIMARY", "DIXON", "FAT"]}, "fat"),
        ({"ImageType": ["DERIVED", "SECONDARY"], "SeriesDescription": "T1W Synthetic"}, "synth"),
        ({"SeriesDescription": "t1_mprage_sag_MPR_cor"}, "reformat"),
        ({"SeriesDescription": "T1w_MPR_vNav_setter"}, "localiser"),
        ({"SeriesDescription": "t1_tse_sag_spine", "BodyPartExamined": "BRAIN"}, "body part"),
        ({"SeriesDescription": "T1 sag HWS"}, "body part"),
        ({"SeriesDescription": "3DI_MC"}, "angiogram"),
        ({"AngioFlag": "Y"}, "angiogram"),
        ({"TimeOfFlightContrast": "YES"}, "angiogram"),
        ({"ScanOptions": ["FC", "VASCTOF_GEMS"]}, "angiogram"),
        (timings("GR IR", "3D", 5000, 3, 700, 4), "MP2RAGE"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "P"]}, "phase"),
        ({"SeriesDescription": "AAHead_Scout"}, "localiser"),
        ({"SeriesDescription": "TOF_3D_multi-slab"}, "angiogram"),
        ({"SeriesDescription": "Ax T1 +C"}, "contrast agent"),
        ({"ContrastBolusAgent": "Gadovist"}, "contrast agent"),
        ({"AcquisitionContrast": "T2"}, "another contrast"),
        ({"BodyPartExamined": "CSPINE"}, "body part"),
        ({"SeriesDescription": "t1 knee left"}, "body part"),
    ],
)
def test_other_series_are_left_out_until_asked_for(tmp_path, tags, reason):
    save(tmp_path, series(**tags))
    assert reason in only_scan(tmp_path).exclusion
    assert "--series" in only_scan(tmp_path).exclusion
    assert only_scan(tmp_path, series=["*"]).exclusion is None


def test_no_pattern_admits_ct(tmp_path):
    save(tmp_path, series(Modality="CT"))
    assert only_scan(tmp_path, series=["*"]).exclusion == "not MR: the modality is CT"


@pytest.mark.parametrize(
    ("settings", "chosen"),
    [
        ({}, "repeat"),
        ({"exclude_series": ["REPEAT"]}, "first"),
        ({"exclude_series": ["mprage"]}, "coarse"),
        ({"series": ["t1*[2d]"]}, "flat"),
        ({"series": ["/coarse/"]}, "coarse"),
        ({"series": ["mprage"], "exclude_series": ["repeat"]}, "first"),
    ],
)
def test_one_series_per_study_is_chosen(tmp_path, settings, chosen):
    def add(folder, number, name, scale=1, **tags):
        study = {"StudyInstanceUID": "1.2.4", "SeriesNumber": number, "SeriesDescription": name}
        save(tmp_path / folder, series(affine=AFFINE * [scale, scale, 1, 1], **study, **tags))

    add("first", 2, "MPRAGE")
    add("repeat", 3, "MPRAGE repeat")
    add("coarse", 4, "fast t1", scale=2)
    add("flat", 5, "T1 SE [2D]", scale=0.5, MRAcquisitionType="2D")
    used = [scan for scan in scans_in(tmp_path, **settings) if not scan.exclusion]
    assert [scan.relative_path.parts[0] for scan in used] == [chosen]


def test_a_pattern_that_matches_nothing_is_reported(tmp_path):
    save_volume(tmp_path / "patient1/a.nii")
    inventory = find_scans(tmp_path, ScanSettings(exclude_series=("t1",)))
    assert inventory.scans[0].exclusion is None
    assert inventory.warnings == (
        "Pattern 1 of --exclude-series matches no series name or file name.",
    )


@pytest.mark.parametrize(
    "name", ["subject2.nii", "PD_001.nii", "peter_3.nii", "p1_masked.nii", "T1_FLAIR", "hippo.nii"]
)
def test_ordinary_names_raise_no_objection(name):
    assert objections_to_name(name) == []


@pytest.mark.parametrize(
    "name",
    [
        *("p1_T2.nii", "sT2W_3D", "AxT2FLAIR", "p1_T1_mask.nii", "rsfMRI", "p1_t1ce.nii"),
        *("T2_SPACE_MPR_cor", "flair_to_T1.nii", "t1_mprage_5_ph.nii.gz", "T1rho", "Double_TSE"),
    ],
)
def test_telling_names_do(name):
    assert objections_to_name(name)


@pytest.mark.parametrize(
    "settings",
    [{"series": [" "]}, {"max_voxels": 0}]
    + [{"analyze_orientation": letters} for letters in ("LRS", "LA", "LASX", "axial")],
)
def test_meaningless_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        ScanSettings(**settings)


def test_the_acceptable_losers_of_a_visit_are_ranked_as_fallbacks(tmp_path):
    for number, name in enumerate(["mprage", "mprage", "mprage", "scout"]):
        tags = {"StudyInstanceUID": "1.2.4", "SeriesNumber": number, "SeriesDescription": name}
        save(tmp_path / str(number), series(**tags))
    save(tmp_path / "other visit", series(StudyDate="20210315"))
    *rivals, scout, other = scans_in(tmp_path)
    assert [(s.fallback_rank, bool(s.exclusion)) for s in rivals] == [(2, 1), (1, 1), (0, 0)]
    assert len({scan.visit_key for scan in rivals}) == 1
    assert (scout.fallback_rank, scout.visit_key) == (0, "")
    assert other.visit_key not in ("", rivals[0].visit_key)
