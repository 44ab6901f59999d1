"""Which of a visit's series is used, and what --series changes about that."""

import pytest

from tests.scans.builders import AFFINE, noise, save, scans_in, series
from tests.scans.test_choice import timings

ORIGINAL, DERIVED = ["ORIGINAL", "PRIMARY", "M"], ["DERIVED", "PRIMARY", "M"]
WHOLE_HEAD = {"voxels": noise((40, 40, 36)), "affine": AFFINE * [3, 2, 1.5, 1]}
FINER = {"affine": AFFINE * [0.5, 0.5, 1, 1]}


def visit(root, *members, patient="1"):
    """Each series is saved in a folder named after its patient and its number, from 1."""
    for number, tags in enumerate(members, 1):
        tags = {"SeriesDescription": tags} if isinstance(tags, str) else tags
        own = {"StudyInstanceUID": f"1.2.{patient}", "PatientID": patient, "SeriesNumber": number}
        save(root / f"{patient}-{number}", series(**own | tags))


def used(root, **settings):
    return {s.relative_path.parts[0]: s for s in scans_in(root, **settings) if not s.exclusion}


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        ({"ImageType": [*ORIGINAL, "DIS3D"]}, {"ImageType": [*ORIGINAL, "ND"]}),
        ("MPRAGE", "MPRAGE_ND"),
        ("Sag BRAVO", "ORIG Sag BRAVO"),
        ({"ImageType": [*ORIGINAL, "ND", "NORM"]}, {"ImageType": [*ORIGINAL, "ND"]}),
        ({"SeriesDescription": "MEMPRAGE RMS", "ImageType": DERIVED}, "MEMPRAGE"),
        ({"EchoTime": 1.7}, {"EchoTime": 7.3}),
        ({}, {"ImageType": DERIVED, **FINER}),
        ({"ImageType": DERIVED}, timings("SE", "2D", 550, 12) | {"SeriesDescription": "T1"}),
        ({}, timings("GR", "3D", 21, 3.4, None, 18) | FINER),  # an angiogram with no mark
        ({}, {"affine": AFFINE * [0.3, 0.3, 2.5, 1]}),  # smaller voxels, but thick slices
        (WHOLE_HEAD, FINER),
        ("MPRAGE", {"SeriesDescription": "MPRAGE", "ProtocolName": "post gad"}),
        ("MPRAGE", "mp2rage_UNI_Images"),
        ("mp2rage_UNI-DEN", "mp2rage_UNI_Images"),
        ({"PatientAge": "070Y"}, {"ImageType": DERIVED}),  # one visit, though an age is missing
    ],
)
def test_the_better_copy_wins_whichever_came_last(tmp_path, better, worse):
    visit(tmp_path, better, worse, patient="1")
    visit(tmp_path, worse, better, patient="2")
    assert list(used(tmp_path)) == ["1-1", "2-2"]
    assert [scan.fallback_rank for scan in scans_in(tmp_path)] == [0, 1, 1, 0]


@pytest.mark.parametrize("named", [False, True])
def test_mp2rage_gives_its_uniform_image_and_nothing_to_fall_back_on(tmp_path, named):
    parts = {
        "INV1": timings("GR IR", "3D", 5000, 3, 700, 4),
        "UNI_Images": timings("GR IR", "3D", 5000, 3, 2500, 5) | {"ImageType": [*DERIVED, "UNI"]},
        "T1_Images": timings("GR IR", "3D", 5000, 3, 0, 0) | {"ImageType": ["DERIVED", "T1 MAP"]},
        "INV2": timings("GR IR", "3D", 5000, 3, 2500, 5),
    }
    visit(
        tmp_path, *(t | {"SeriesDescription": f"t1_mp2rage_{n}" * named} for n, t in parts.items())
    )
    assert "MP2RAGE" in used(tmp_path)["1-2"].notes[0]
    assert [bool(scan.visit_key) for scan in scans_in(tmp_path)] == [False, True, False, False]


def test_an_unmarked_series_after_the_injection_is_doubted(tmp_path):
    visit(tmp_path, "MPRAGE", "T1 SE +C", "MPRAGE", patient="1")
    visit(tmp_path, "T1 SE +C", "MPRAGE", patient="2")
    found = used(tmp_path)
    assert (list(found), found["1-1"].notes) == (["1-1", "2-2"], ())
    assert found["2-2"].notes[0].startswith("may have a contrast agent")


def test_standing_in_for_a_faulty_series_is_noted(tmp_path):
    visit(tmp_path, "MPRAGE", "MPRAGE")
    victim = min((tmp_path / "1-2").iterdir())
    victim.write_bytes(victim.read_bytes()[:-9])
    assert "faulty" in used(tmp_path)["1-1"].notes[0]


def test_one_study_uid_on_two_days_is_two_visits(tmp_path):
    visit(tmp_path, {"StudyDate": "20200315"}, {"StudyDate": "20220315"})
    assert len(used(tmp_path)) == 2


@pytest.mark.parametrize(
    ("patterns", "admitted"),
    [
        (["mprage"], {"1-1": False}),
        (["sag"], {"1-1": False, "3-2": False, "4-1": False}),
        (["post"], {"1-2": True, "2-1": True}),
        (["flair"], {"3-1": True, "3-2": False}),
        (["t2 flair"], {"3-1": True}),
        (["mprage", "odd"], {"1-1": False, "5-1": True}),
        (["*"], {"1-1": False, "2-1": True, "3-2": False, "4-1": False, "5-1": True}),
    ],
)
def test_a_pattern_waives_only_what_it_must_mean_and_says_so(tmp_path, patterns, admitted):
    phase = {"SeriesDescription": "sag MPRAGE", "ImageType": ["ORIGINAL", "PRIMARY", "P"]}
    visit(tmp_path, "sag MPRAGE", "sag MPRAGE post", phase, patient="1")
    visit(tmp_path, "sag MPRAGE post", "sag T2 FLAIR post", patient="2")
    visit(tmp_path, "sag T2 FLAIR", {"SeriesDescription": "sag T1 FLAIR"}, patient="3")
    visit(tmp_path, {"SeriesDescription": "sag", "EchoTime": None}, patient="4")
    visit(tmp_path, {"SeriesDescription": "odd", "EchoTime": 14}, patient="5")
    scans = scans_in(tmp_path, series=patterns)
    assert {
        scan.relative_path.parts[0]: "admitted by --series" in str(scan.notes)
        for scan in scans
        if not scan.exclusion or (patterns == ["flair"] and scan.fallback_rank)
    } == admitted
