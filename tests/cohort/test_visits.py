"""Every visit of a person, in order of time."""

import json
from dataclasses import replace

import pytest

from tests.cohort.builders import diagnosed, scan
from tests.scans.builders import save_volume, scans_in


def timeline(cohort):
    (one,) = cohort.participants
    return [(v.scans[0].files[0].stem, v.session, v.days, v.covariates.age) for v in one.visits]


def test_dated_visits_age_with_their_days_and_a_failed_one_is_left_out(join):
    scans = [
        scan("a.nii", "1", date="2022-01-10"),
        scan("b.nii", "1", date="2020-01-10"),
        scan("c.nii", "1", date="2020-01-10"),
        scan("d.nii", "1", date="2023-01-10", age=74),
        scan("truncated.nii", "1", date="2019-01-10"),
    ]
    cohort = join(scans, "ID,age\n1,70\n")
    assert timeline(cohort) == [
        ("b", "visit-1", 0, 70),
        ("a", "visit-2", 731, 72),
        ("d", "visit-3", 1096, 74),
    ]
    rows = cohort.table.set_index("scan").loc[[one.name for one in scans]]
    assert list(rows.status) == ["excluded", "included", *["excluded"] * 3]
    assert list(rows.session) == ["visit-2", "visit-1", "", "visit-3", ""]
    assert cohort.samples == [cohort.participants[0].visits[0]]


@pytest.mark.parametrize(
    ("sessions", "days"),
    [
        (["ses-preop", "ses-postop"], None),
        (["ses-test", "ses-retest"], None),
        (["ses-2", "ses-10"], None),
        (["ses-d0129", "ses-d1000"], 871),
        (["bl", "m12"], 365),
    ],
)
def test_sessions_are_ordered_by_what_they_say(join, sessions, days):
    scans = [scan(f"{name}.nii", "1", session=s) for name, s in zip("ba", sessions, strict=True)]
    expected = [("b", sessions[0], 0, None), ("a", sessions[1], days, None)]
    assert timeline(join(scans[::-1])) == expected


@pytest.mark.parametrize("session", ["ses-20200110", "ses-2020", "Roe", "10 Jan", "ses-li1"])
def test_a_session_that_could_hold_a_date_or_a_name_is_numbered(join, session):
    assert timeline(join([scan("a.nii", "1", session=session)]))[0][1] == "visit-1"


@pytest.mark.parametrize(
    "table",
    [
        "ID,session,scan_date\n1,1,2021-01-01\n1,2,2020-01-01\n",
        "path,Scan date\na.nii,2021-01-01\nb.nii,2020-01-01\n",
        "ID,visit,MR Delay\n1,1,400\n1,2,34\n",
    ],
)
def test_a_table_times_scans_that_have_no_date(join, table):
    scans = [scan("a.nii", "1", session="ses-1"), scan("b.nii", "1", session="ses-2")]
    assert timeline(join(scans, table)) == [("b", "ses-2", 0, None), ("a", "ses-1", 366, None)]


def test_oasis_tables_give_each_visit_its_days_and_age(join, real_data):
    tables = real_data / "cohort-tables"
    scans = [scan(f"{i}.img", "OAS2_0001", session=f"MR{i}") for i in (2, 1)]
    assert timeline(join(scans, tables / "oasis_longitudinal.csv")) == [
        ("1", "MR1", 0, 87),
        ("2", "MR2", 457, 88),
    ]
    scans = [scan(f"{i}.png", "OAS1_0080", session=f"MR{i}") for i in (2, 1)]
    assert timeline(join(scans, tables / "oasis_cross-sectional.csv")) == [
        ("1", "MR1", 0, 25),
        ("2", "MR2", 20, 25.05),
    ]


def test_the_next_best_series_stands_in_for_one_that_fails(join):
    names = ["truncated-1.nii", "truncated-2.nii", "z.nii", "a.nii"]
    scans = [
        replace(scan(name, "1", exclusion=rank and "spare"), visit_key="k", fallback_rank=rank)
        for rank, name in enumerate(names)
    ]
    table = join(scans).table.set_index("scan")
    assert [table.reason[one.name] for one in scans] == ["truncated", "truncated", "", "spare"]


def test_loose_copies_of_one_t1_are_ranked_and_sidecars_tell_visits_apart(join, tmp_path):
    sidecars = {
        "a": {"ImageType": ["DERIVED"], "AcquisitionDateTime": "2020-01-10T09:00:00"},
        "b": {"ImageType": ["ORIGINAL", "ND"], "AcquisitionDateTime": "2020-01-10T09:00:00"},
        "c": {"ImageType": ["ORIGINAL", "NORM"], "AcquisitionDateTime": "2020-01-10T09:00:00"},
        "d": {"ImageType": ["DERIVED"], "AcquisitionDateTime": "2019-01-10T09:00:00"},
    }
    for name, facts in sidecars.items():
        path = save_volume(tmp_path / "scans/P1" / f"t1_{name}.nii")
        path.with_suffix(".json").write_text(json.dumps(facts))
    visits = timeline(join(scans_in(tmp_path / "scans"), "P1\n"))
    assert [(name, days) for name, _, days, _ in visits] == [("t1_d", 0), ("t1_c", 365)]


def test_a_shifted_date_orders_visits_and_is_compared_with_no_other(join):
    scans = [scan("a.nii", "1", date="1921-01-10"), scan("b.nii", "1", date="1920-01-10")]
    codes = "ID,icd,date\n1,G30,2020-01-01\n"
    cohort = join(scans, codes, "ID,DOB\n1,1890-01-01\n")
    assert timeline(cohort) == [("b", "visit-1", 0, None), ("a", "visit-2", 366, None)]
    assert (diagnosed(cohort), cohort.samples[0].covariates.year) == (["1"], None)
    assert cohort.mismatches["scan_has_no_date"] == ("1",)
    assert not join(scans, codes, as_of="2021-01-01").participants
    half_dated = timeline(join(scans, "path,scan_date\na.nii,2020-01-01\n"))
    assert [days for _, _, days, _ in half_dated] == [0, None]
