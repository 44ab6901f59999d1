"""A hospital's own records: codes, their dates, demographics and eligibility."""

import random
import re

import pytest
from pydantic import ValidationError

from adpu.cohort.participants import FollowUp, OtherDiagnosis
from adpu.cohort.settings import CohortSettings
from adpu.cohort.splits import split_cohort
from adpu.errors import UserError
from adpu.records.codes import Codebook
from tests.cohort.builders import dated, diagnosed, people, scan, stages, workbook


@pytest.mark.parametrize(
    ("cell", "meanings"),
    [
        *((code, ["diagnosed"]) for code in ("G30", "g30.9", "G309", "F00.1*", "G30,1", "8A20")),
        *((code, ["diagnosed"]) for code in ("331.0", "3310", "331", "331,0", "6D80.Z")),
        ("I10;G30.1+,F02.80", ["unrelated", "diagnosed", "other dementia"]),
        ("401.9,331.0", ["unrelated", "diagnosed"]),
        ("Alzheimer's disease with late onset (G30.1)", ["diagnosed"]),
        ("G31.84 331.83 6D71", ["MCI"] * 3),
        ("331.82 G31.09 331.5 G35", ["other dementia"] * 2 + ["other brain disease"] * 2),
        ("G43.909 E330.1 D33101", ["unrelated", "unrelated", "other brain disease"]),
        *((code, []) for code in ("3310002", "33.10")),
        *((code, ["diagnosed"]) for code in ("G 30.9", "G30 Alzheimer?s, familial")),
        *((code, ["in doubt"]) for code in ("no G30", "G30.9 (excl)", "possible G30")),
        *((code, ["in doubt"]) for code in ("G30.9?", "r/o G30", "FH of G30")),
    ],
)
def test_what_a_cell_of_codes_means(cell, meanings):
    assert [meaning for _, meaning in Codebook().read(cell)] == meanings


@pytest.mark.parametrize(
    "table",
    [
        "MRN,ICD code,date\n1,G43,2010-01-01\n1,G30.9,2019-01-01\n1,I10,2021-01-01\n2,G43,",
        "MRN,Diagnosis\n1,G43\n1,G30.9\n2,G43\n77,G30",
        "MRN,code,diagnosis\n1,G30.9,Alzheimer's disease\n2,G43,Migraine",
        "MRN,DX1,DX2,DX3,zip code,procedure code\n1,I10,,G309,10001,1\n2,G43,,,33101,3310",
        "MRN,icd10,status\n1,G30,confirmed\n2,G30,ruled out",
        "MRN,code,code type\n1,331.0,ICD9\n2,331,MS-DRG\n2,G3001,HCPCS",
        "MRN,icd,description,visit type\n1,G30,AD,Family\n2,G30,Suspected AD,",
        "MRN,icd,recorded\n1,G30,2019-03-01 10:00\n2,G30,2024-01-01 10:00\n2,G30,",
        "START,STOP,PATIENT,CODE\n2019-01-01,2025-01-01,1,26929004\n2024-01-01,,2,26929004",
        "MRN,diagnosed,AD diagnosis date\n1,yes,2015-01-01\n2,yes,2024-01-01",
        "person_id,condition_concept_id,condition_source_value\n1,378419,Alzheimer's\n2,1,",
        "person_id,condition_concept_id,condition_start_date,condition_source_value\n"
        "1,378419,2019-01-01,\n2,33101,2019-01-01,G43",
    ],
)
def test_ways_of_listing_codes(join, table):
    cohort = join(dated(**dict.fromkeys("123", "2020-01-01")), table, purpose="train")
    assert (diagnosed(cohort), set(stages(cohort).values())) == (["1"], {None})
    assert "contradictory_rows" not in cohort.mismatches


def test_the_codes_seen_are_counted_with_their_meaning(join):
    cohort = join(people("1"), "ID,icd\n1,G30.9\n2,G30.9 I10\n3,no entry\n")
    assert [(use.code, use.meaning, use.rows) for use in cohort.codes] == [
        ("G30.9", "diagnosed", 2),
        ("I10", "unrelated", 1),
    ]
    assert any("no code, which are ignored: 1" in warning for warning in cohort.warnings)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("ID,icd\n1,G30\n2,Alzheimer's\n", "line 3.*Write its code"),
        ("ID,icd\n1,I10\n,G30\n", "table 1, line 3"),
        ("ID,icd\n1,I10\n〃,G30\n", "line 3.*the ID itself"),
        ("ID,Diagnosis\n1,G30.9\n2,AD\n2,Stroke\n2,Gout\n", "--positive.*G30.9"),
        ("ID,icd,paid date,billed date\n1,G30,2020-01-01,2020-01-01\n", "diagnosis_date"),
    ],
)
def test_a_diagnosis_that_would_be_lost_stops_training(join, table, message):
    with pytest.raises(UserError, match=message):
        join(people("1", "2"), table, purpose="train")


def test_the_user_chooses_the_codes_and_whom_to_leave_out(join):
    table = "ID,icd\n1,G30\n2,F01.5\n3,F01.5\n3,C71.9\n4,G31.84\n4,G20\n"
    cohort = join(people(*"1234"), table, codes=["f01.x"], exclude_codes=["C71, G91"])
    assert (diagnosed(cohort), cohort.left_out) == (
        ["2"],
        {"has a code given to --exclude-code": 1},
    )
    assert [one.other_diagnoses for one in cohort.participants] == [
        {OtherDiagnosis.OTHER_DEMENTIA},
        set(),
        {OtherDiagnosis.MCI, OtherDiagnosis.OTHER_BRAIN_DISEASE},
    ]
    assert "diagnosed_but_excluded" not in cohort.mismatches


@pytest.mark.parametrize("bad", [{"codes": ["C70-C72"]}, {"codes": [""]}, {"as_of": "01/02/2020"}])
def test_settings_that_could_be_misread_are_refused(bad):
    with pytest.raises(ValidationError):
        CohortSettings(**bad)


@pytest.mark.parametrize(
    "table", ["ID,code,date\n{0},G30,{1}\n", "ID,diagnosed,diagnosis date\n{0},yes,{1}\n"]
)
def test_a_diagnosis_holds_from_the_window_on_and_moves_the_index_there(join, table):
    scans = dated(P1="2019-07-05", P2="2019-07-04", P3="2030-01-01")
    scans += dated(P4="2015-01-01 2019-12-01 2021-01-01") + people("P5")
    header, row = table.splitlines()
    rows = [row.format(f"P{n}", date) for n in range(1, 6) for date in ("2022-01-01", "2020-01-01")]
    cohort = join(scans, "\n".join([header, *rows]))
    assert diagnosed(cohort) == ["P1", "P3", "P4", "P5"]
    assert cohort.mismatches == {"scanned_before_diagnosis": ("P2",), "scan_has_no_date": ("P5",)}
    moved = cohort.participants[2]
    assert [visit.days for visit in moved.visits] == [0, 1795, 2192]
    assert moved.sample == moved.visits[1]


def test_demographics_come_from_another_sheet_and_the_birth_date_is_dropped(join, tmp_path):
    book = workbook(
        tmp_path / "t.xlsx",
        Notes=[["Exported for the memory clinic"]],
        Codes=[["MRN", "ICD-10", "Service date"], ["P1", "G30", "2020-01-01"]],
        People=[
            ["MRN", "DOB", "Sex (1=M, 2=F)", "scan_date"],
            ["P1", "14/03/41", 2, "2020-03-13"],
            ["P2", "1950", 1, "2020-08-01"],
            ["P3", "14/03/1941", 1, None],
        ],
    )
    cohort = join(people("P1", "P2", "P3"), book)
    facts = [(one.covariates.age, one.covariates.sex) for one in cohort.samples]
    assert (diagnosed(cohort), facts) == (["P1"], [(78, "F"), (70, "M"), (None, "M")])
    assert cohort.mismatches == {"age_not_known": ("P3",)}
    assert not re.search(r"19\d\d|2020-", f"{cohort.notes}{cohort.warnings}{cohort.table.to_csv()}")


def test_an_age_at_each_encounter_is_carried_to_the_scan(join):
    table = "ID,icd,date,age\nP1,I10,2010-06-01,60\nP1,G30,2014-06-01,64\n"
    assert join(dated(P1="2020-06-01"), table).samples[0].covariates.age == 70


def test_omop_links_its_numbers_to_the_ids_that_scans_carry(join):
    conditions = "person_id,condition_start_date,condition_source_value\n1,2019-01-01,G30.9\n"
    persons = "person_id,gender_concept_id,year_of_birth,person_source_value\n"
    persons += "1,8532,1940,2\n2,8507,1950,55\n"
    cohort = join(dated(**{"2": "2020-01-01", "55": "2020-01-01"}), conditions, persons)
    facts = [(one.covariates.age, one.covariates.sex) for one in cohort.samples]
    assert (diagnosed(cohort), facts) == (["2"], [(79, "F"), (69, "M")])


def test_ages_decide_who_is_eligible_except_in_predict(join):
    given = people(*"12345"), "ID,age\n1,59.9\n2,60\n3,80.5\n4,81\n"
    cohort = join(*given, min_age=60, max_age=80)
    assert [one.id for one in cohort.participants] == ["2", "3"]
    assert cohort.left_out == {
        "younger than --min-age": 1,
        "older than --max-age": 1,
        "no age to compare with --min-age or --max-age": 1,
    }
    assert not any("can't be used" in warning for warning in cohort.warnings)
    assert len(join(*given, min_age=60, purpose="predict").participants) == 5


def test_a_row_after_the_date_gives_no_age_or_sex_that_others_would_lack(join):
    table = "ID,icd,date,age,sex\nP1,G30,2019-01-01,70,F\nP2,G30,2021-01-01,80,M\n"
    cohort = join(dated(P1="2019-01-01", P2="2019-01-01"), table, as_of="2020-01-01")
    facts = [(one.covariates.age, one.covariates.sex) for one in cohort.samples]
    assert facts == [(70, "F"), (None, None)]


def test_a_diagnosis_with_no_date_among_dated_ones_is_counted_aloud(join):
    cohort = join(people("1", "2"), "ID,icd,date\n1,G30 F02.80,\n2,I10,2020-01-01\n")
    assert any("no date, which count for every scan: 1" in text for text in cohort.warnings)
    assert not cohort.participants[0].other_diagnoses


def test_follow_up_ends_at_diagnosis_death_or_the_end_of_the_records(join):
    scans = dated(**{f"P{n}": "2019-12-22" for n in range(1, 8)}, P8="2020-01-02")
    codes = "ID,icd,date\nP1,G30,2020-01-01\nP2,G30,2020-01-31\nP2,G30,2020-06-01\n"
    codes += "P3,C71,2020-02-01\nP3,G31.84,2020-02-01\nP9,I10,2020-12-31\n"
    ends = "ID,Deceased,last_contact\nP2,2020-09-01,\nP3,9999-12-31,\nP4,2020-01-11,\n"
    ends += "P5,2020-12-01,2020-01-21\nP6,2019-12-30,\n"
    cohort = join(scans, codes, ends, as_of="2020-01-01", exclude_codes=["C71"])
    assert (diagnosed(cohort), cohort.left_out) == (["P1"], {"scanned after --as-of": 1})
    assert [one.follow_up for one in cohort.participants] == [
        None,
        FollowUp(30, diagnosed=True, died=False, days_from_scan=40),
        FollowUp(365, diagnosed=False, died=False, days_from_scan=None),
        FollowUp(10, diagnosed=False, died=True, days_from_scan=None),
        FollowUp(20, diagnosed=False, died=False, days_from_scan=None),
        None,
        FollowUp(365, diagnosed=False, died=False, days_from_scan=None),
    ]
    assert not any(one.other_diagnoses for one in cohort.participants)
    assert "2020" not in f"{cohort.notes}{cohort.warnings}{cohort.table.to_csv()}"


@pytest.mark.parametrize("table", ["P1\n", "ID,icd\nP1,G30\n", "ID,CDR\nP1,1\n"])
def test_as_of_refuses_a_diagnosis_that_could_be_from_later(join, table):
    with pytest.raises(UserError, match="--as-of needs the date"):
        join(dated(P1="2019-01-01", P2="2019-01-01"), table, as_of="2020-01-01", purpose="train")


def test_nothing_after_the_date_changes_what_training_is_given(join):
    def records(draw, years):
        def day():
            return f"{draw.choice(years)}-{draw.randint(1, 12):02}-{draw.randint(1, 28):02}"

        names = [f"P{draw.randrange(36)}" for _ in range(60)]
        visits = [scan(f"{name}-{date}.nii", name, date=date) for name in names for date in [day()]]
        codes = [f"{n},{draw.choice(['G30', 'G30', 'I10', 'F01', 'C71'])},{day()}" for n in names]
        ratings = [
            f"{n},{day()},{draw.choice('012')},{draw.randint(60, 90)},{draw.choice(['a', 'A'])}"
            for n in names
        ]
        return visits, codes[:30], ratings

    def given(*later):
        past = records(random.Random(0), [2018, 2019])
        visits, codes, ratings = (a + b for a, b in zip(past, later, strict=True))
        tables = ["\n".join(["ID,icd,date", *codes]), "\n".join(["ID,date,CDR,age,site", *ratings])]
        rules = {"as_of": "2019-12-31", "exclude_codes": ["C71"], "positive": ["2"]}
        cohort = join(visits, *tables, **rules, accept_missing_scans=True, purpose="train")
        folds = split_cohort(cohort, CohortSettings(folds=3))[0].tolist()
        seen = [(p.id, p.group, p.diagnosed, p.sample, p.visits) for p in cohort.participants]
        return (seen, folds, stages(cohort)), [one.follow_up for one in cohort.participants]

    alone, no_follow_up = given([], [], [])
    for seed in range(1, 5):
        seen, follow_up = given(*records(random.Random(seed), [2020]))
        assert seen == alone
        assert follow_up != no_follow_up


def test_progression_in_oasis_3_is_matched_by_days_from_entry(join):
    table = "OASISID,OASIS_session_label,days_to_visit,age at visit,CDRTOT\n" + "".join(
        f"OAS3000{n},OAS3000{n}_UDSb4_d{day:04},{day},{65 + day // 365},{cdr}\n"
        for n in (1, 2)
        for day, cdr in ((0, 0), (722, 0.5), (1500, 1))
    )
    scans = [
        scan(f"{n}-{day}.nii", f"sub-OAS3000{n}", session=f"ses-d{day}")
        for n, day in ((1, "0129"), (1, "1400"), (2, "1400"))
    ]
    cohort = join(scans, table)
    assert (list(stages(cohort).values()), cohort.mismatches) == (["CDR 0", "CDR 1"], {})
    assert [(v.days, v.covariates.age) for v in cohort.participants[0].visits] == [
        (0, 65),
        (1271, 69),
    ]
