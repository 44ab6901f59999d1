"""Tables and headers are compared, and neither wins in silence."""

import datetime

import pytest

from adpu.errors import UserError
from tests.cohort.builders import diagnosed, people, scan, write
from tests.scans.builders import save, save_volume, scans_in, series


def man(name="P1", **more):
    born = datetime.date(1941, 3, 14)
    facts = {"date": "2015-06-01", "age": 74, "sex": "M", "birth_date": born} | more
    return scan(f"{name}.nii", name, **facts)


def ages(cohort):
    return [one.covariates.age for one in cohort.samples]


@pytest.mark.parametrize(
    ("table", "kind"),
    [
        ("ID,sex\nP1,F", "sex_disagrees"),
        ("ID,sex\nP1,M\nP1,F", "sex_disagrees"),
        ("ID,birth_year\nP1,1929", "age_disagrees"),
        ("ID,DOB\nP1,1941-08-20", "age_disagrees"),
        ("ID,age_at_scan\nP1,79", "age_disagrees"),
        ("ID,age\nP1,40", "age_disagrees"),
        ("ID,scan_date\nP1,2017-06-01", "scan_date_disagrees"),
        ("path,scan_date\nP1.nii,2015-01-06", "scan_date_disagrees"),
        ("ID,death_date\nP1,2012-01-01", "implausible_dates"),
    ],
)
def test_someone_on_whom_the_sources_disagree_is_left_out_and_listed(join, table, kind):
    cohort = join([man(), *people("P2", "P3")], "P1\nP2\n", table, purpose="train")
    assert ([one.id for one in cohort.participants], cohort.mismatches[kind]) == (
        ["P2", "P3"],
        ("P1",),
    )
    assert sum(cohort.left_out.values()) == 1


@pytest.mark.parametrize(
    "table",
    [
        "ID,DOB,sex\nP1,1941-03-14,male",
        "ID,birth_year\nP1,1941",
        "ID,scan_date\nP1,2015-06-02\nP1,2018-01-01",
        "ID,age\nP1,85",
        "ID,age,DOB\nP1,85,1941-03-14",
        "ID,Exam Date,age\nP1,2015-06-01,85",
    ],
)
def test_sources_that_can_agree_give_the_age_at_the_scan(join, table):
    assert ages(join([man()], table)) == [74]


def test_a_birth_date_beats_todays_age_and_shows_that_others_ages_are_todays_too(join):
    table = "ID,age,DOB\n" + "".join(f"P{n},85,1941-03-14\n" for n in range(3)) + "P3,85,\n"
    cohort = join([scan(f"{n}.nii", f"P{n}", date="2015-06-01") for n in range(4)], table)
    assert ages(cohort) == [74, 74, 74, None]
    assert cohort.mismatches["age_not_known"] == ("P3",)


def test_many_who_disagree_are_a_question(join, tmp_path):
    scans, table = [man(f"P{n}") for n in range(4)], "ID,sex\nP0,F\nP1,F\nP2,F\nP3,M\n"
    with pytest.raises(UserError, match="sex of 3 of the 4 people"):
        join(scans, table, purpose="predict")
    for answer, sexes in (("tables", "FFFM"), ("headers", "MMMM"), ("leave out", "M")):
        text = join(scans, table).mapping.as_toml().replace('sex = "?"', f'sex = "{answer}"')
        cohort = join(scans, table, purpose="predict", mapping=write(tmp_path / "m.toml", text))
        assert "".join(one.covariates.sex for one in cohort.samples) == sexes


@pytest.mark.parametrize(
    ("table", "date"),
    [
        ("ID,Exam Date,DOB\nP1,2015-06-01,1941-03-14", None),
        ("ID,Exam Date,DOB,diagnosed\nP1,2015-06-01,1941-03-14,yes", None),
        ("ID,Exam Date,Age\nP1,2015-06-01,74", None),
        ("ID,Exam Date,Age,CDR\nP1,2013-06-01,72,0", "2015-06-01"),
    ],
)
def test_an_exam_date_loses_no_age(join, table, date):
    assert ages(join([scan("a.nii", "P1", date=date)], table)) == [74]


def test_the_oldest_keep_their_ages(join):
    scans = [*people("P1", "P2", "P3", "P4"), man("P5", age=90, birth_date=None)]
    table = "ID,age,birth_year\nP1,89+,\nP2,> 89,\nP3,90 or older,\nP4,65+,\nP5,,1919\n"
    assert ages(join(scans, table)) == [89, 90, 90, None, 95]


def test_ages_are_read_from_bids_sessions(join, tmp_path):
    for session in ("1", "2"):
        save_volume(tmp_path / f"b/sub-01/ses-{session}/anat/sub-01_ses-{session}_T1w.nii")
    write(tmp_path / "b/sub-01/sub-01_sessions.tsv", "session_id\tage\nses-1\t88.5\nses-2\t89+\n")
    (one,) = join(scans_in(tmp_path / "b")).participants
    assert [visit.covariates.age for visit in one.visits] == [88.5, 89]


@pytest.mark.parametrize(
    "tags",
    [
        {"StudyDate": "20030405", "LongitudinalTemporalInformationModified": "MODIFIED"},
        {"StudyDate": "20000101"},
        {"StudyDate": "19000101"},
        {"StudyDate": "20100707"},  # a dummy, since everyone has it
    ],
)
def test_a_true_scan_date_beats_an_anonymisers(join, tmp_path, tags):
    for n in range(3):
        save(tmp_path / "d" / str(n), series(PatientID=f"P{n}", **tags))
    table = "ID,scan_date\nP0,2019-01-01\nP1,2018-01-01\nP2,2017-01-01\n"
    cohort = join(
        scans_in(tmp_path / "d"), table, "ID,code,date\nP0,G30,2019-01-01", purpose="train"
    )
    assert [one.covariates.year for one in cohort.samples] == [2019, 2018, 2017]
    assert diagnosed(cohort) == ["P0"]


@pytest.mark.parametrize(
    ("name", "born", "expected"),
    [
        ("Roe^Ann", "19410314", [("P1", True, 2)]),
        ("Roe^Bea", "19410314", [("P1", False, 1), ("P2", True, 1)]),
        ("Roe^Ann", "19410315", [("P1", False, 1), ("P2", True, 1)]),
    ],
)
def test_a_patient_with_two_hospital_numbers_is_one_person(join, tmp_path, name, born, expected):
    first = series(PatientID="P1", PatientName="Roe^Ann", PatientBirthDate="19410314")
    second = series(PatientID="P2", PatientName=name, PatientBirthDate=born, StudyDate="20210315")
    save(tmp_path / "d", first + second)
    cohort = join(scans_in(tmp_path / "d"), "P2\n")
    assert [(p.id, p.is_diagnosed, len(p.visits)) for p in cohort.participants] == expected


def test_moved_dates_keep_the_order_in_which_true_ones_are_given_out(join, tmp_path):
    for year in range(2001, 2006):
        tags = {"StudyDate": f"{year}0405", "LongitudinalTemporalInformationModified": "MODIFIED"}
        save(tmp_path / "d" / str(year), series(PatientID="P1", **tags))
    table = "ID,scan_date\n" + "".join(f"P1,{year}-06-01\n" for year in range(2011, 2016))
    (one,) = join(scans_in(tmp_path / "d"), table).participants
    gaps = [
        visit.covariates.year - int(visit.scans[0].relative_path.parts[0]) for visit in one.visits
    ]
    assert gaps == [10] * 5


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ("{person}/{visit}/t1.nii", 4),
        ("{person}/{turn}/t1.nii", 4),
        ("{turn}/{visit}/t1.nii", 12),  # sites, each with its people
        ("201{turn}/{visit}/t1.nii", 12),
    ],
)
def test_visit_numbers_among_a_hospitals_ids_are_not_people(join, layout, expected):
    scans = [
        scan(layout.format(person=1001 + n // 3, visit=2501 + n, turn=1 + n % 3)) for n in range(12)
    ]
    table = "ID,code\n" + "".join(f"{number},I10\n" for number in range(1, 3000))
    assert len(join(scans, table).participants) == expected
