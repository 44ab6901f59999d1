"""A row counts only if all of it that could matter is understood. The rest is asked."""

import datetime
import random
import re
import tomllib

import pytest

from adpu.errors import UserError
from tests.cohort.builders import dated, diagnosed, people, rows, workbook, write

THREE = dated(P1="2020-01-01", P2="2020-01-01", P3="2020-01-01")
AWKWARD = "\"'\\#[]=.\né z"
OMOP = (
    "condition_occurrence_id,person_id,condition_concept_id,condition_start_date,"
    "condition_start_datetime,condition_end_date,condition_type_concept_id,"
    "condition_status_concept_id,stop_reason,provider_id,visit_occurrence_id,"
    "condition_source_value,condition_source_concept_id,condition_status_source_value\n"
    "1,P1,378419,2019-01-01,2019-01-01 00:00:00,2019-02-01,32020,32902,,7,70,G30.9,35207359,P\n"
    "2,P2,378419,2019-01-01,2019-01-01 00:00:00,2019-02-01,32817,4033240,,7,71,G30.9,35207359,X\n"
    "3,P3,320128,2019-01-01,2019-01-01 00:00:00,,32020,0,,8,72,I10,35207668,\n"
)
FHIR = (
    "resourceType,id,subject.reference,encounter.reference,clinicalStatus.coding.0.code,"
    "verificationStatus.coding.0.system,verificationStatus.coding.0.code,category.0.coding.0.code,"
    "code.coding.0.system,code.coding.0.code,code.coding.0.display,onsetDateTime,recordedDate\n"
) + "".join(
    f"Condition,c{n},Patient/P{n},Encounter/{n},active,http://terminology.hl7.org/x,{status},"
    f"encounter-diagnosis,{code},2018-05-01T10:00:00+01:00,2019-01-01T10:00:00+01:00\n"
    for n, status, code in (
        (1, "confirmed", "http://snomed.info/sct,26929004,Alzheimer's disease (disorder)"),
        (2, "entered-in-error", "http://hl7.org/fhir/sid/icd-10-cm,G30.9,Alzheimer disease"),
        (3, "differential", "http://snomed.info/sct,26929004,Alzheimer's disease (disorder)"),
    )
)


UNDERSTOOD = [
    rows("ICD", "G30.1G", "G30.1V", "G30.1A"),
    rows("Diagnose", "G30.1 G, I10 V", "G30.1 V, I10 G", "F00.1* Z"),
    rows("ICD;Diagnosesicherheit", "G30.1;G", "G30.1;A", "G30.1;V"),
    rows("ICD;Zusatz", "G30.1;gesichert", "G30.1;Verdacht auf", "G30.1;Ausschluss"),
    rows("code;kind", "G30.9;Final", "G30.9;differential", "G30.9;Preliminary"),
    rows("code;status", "G30.9;A", "I10;I"),
    rows("code;ruled_out", "G30.9;0", "G30.9;1"),
    rows("code;deleted", "G30.9;false", "G30.9;true"),
    rows("code;confirmed", "G30.9;yes", "G30.9;no"),
    rows("diag_01", "F009 A", "I10X", "G20X D"),
    rows("code", "F110.", "G30..", "G301."),
    rows("code;term", "Eu00z00;[X]Dementia in Alzheimer's disease", "G30..00;Acute infarction"),
    rows("read_code", "F110", "G30"),
    rows("diagnosekode", "DG309", "DI109", "DF019"),
    *(rows("code", number, "38341003") for number in ("230265002", "416780008", "416975007")),
    rows("icd_code;icd_version", "3310;9", "I10;10"),
    rows("DX1;status1;DX2;status2", "I10;suspected;G30;final", "I10;final;G30;suspected"),
    rows("code;family history code;suspected dx", "G30;;", "I10;G30;", "I10;;G30"),
    rows("redcap_event_name;diagnosed", "baseline_arm_1;1", "baseline_arm_1;0") + "\nP1;y1_arm_1;0",
    rows("diagnosis___ad;diagnosis___ftd", "1;0", "0;1") + "\nP1;0;0",
    rows("Diagnosis (choice=Alzheimer's disease)", "Checked", "Unchecked"),
    rows("diagnosed;date", "yes;2018-11-27", "no;2018-11-27"),
    rows("diagnosed;date", "yes;2018-01-01", "no;2020-01-01") + "\nP1;no;2020-01-01",
    rows("diagnosis;date", "AD;2018-11-27", "CN;2018-11-27"),
    rows("Name;diagnosed;MMSE;hippocampus;notes", "Ann Roe;yes;21;2.9;lives alone", "B;no;29;3.4;"),
    rows("code;claim_line_no;attending physician;is_primary", "G30;1;7;1", "I10;2;8;0"),
    OMOP,
    FHIR,
]


@pytest.mark.parametrize("table", UNDERSTOOD)
def test_only_the_first_is_diagnosed_and_nothing_is_asked(join, tmp_path, table):
    cohort = join(THREE, table, purpose="train")
    assert diagnosed(cohort) == ["P1"]
    assert "contradictory_rows" not in cohort.mismatches
    unedited = write(tmp_path / "mapping.toml", cohort.mapping.as_toml())
    again = join(THREE, table, purpose="train", mapping=unedited)
    assert (again.participants, again.warnings) == (cohort.participants, cohort.warnings)


@pytest.mark.parametrize(
    ("table", "answers"),
    [
        (rows("code", "331", "470"), ["icd"]),
        (rows("code;kind_id", "G30;1", "G30;2", "I10;1"), ["status", "counts", "does not count"]),
        (rows("code;art", "G30;Sikker", "G30;Usikker"), ["status", "counts", "does not count"]),
        (rows("code;vocabulary", "G30;OURS"), ["icd"]),
        (rows("code;sikkerhed", "G30;s", "G30;u"), ["status", "counts", "does not count"]),
        (rows("diagnosed;flag", "yes;1", "yes;2"), ["status", "counts", "does not count"]),
        (rows("code;status", "G30;final", "G30;pending"), ["does not count"]),
        (rows("code;dx_type", "G30;F", "G30;A"), ["counts", "does not count"]),
        (rows("code;comment", "G30;", "G30;her GP suspects it"), ["does not count"]),
        *(
            (rows(f"code;{name}", "G30;1", "G30;0"), ["status", "counts", "does not count"])
            for name in ("record_valid", "claim_paid", "clinician_agrees", "row_is_current")
        ),
        *(
            (rows(f"code;{name}", "G30;1", "G30;0"), ["status", "counts", "does not count"])
            for name in ("version_deleted", "is_current_version", "meta_superseded")
        ),
        (rows("code;priority", "G30;1", "G30;DD"), ["does not count"]),
        (rows("diagnosed;comment", "yes;lives alone", "yes;wrong patient"), ["does not count"]),
        (rows("diagnosed;last_diagnosis", "yes;AD", "yes;DLB"), ["does not count"]),
        (rows("code;description", "G30;Alzheimer's", "G30;Heart attack"), ["unrelated"]),
        (rows("code;description", "G30;Alzheimer's", "G30;Podejrzenie Alzheimera"), ["in doubt"]),
        (rows("code;description", "12345678;Alzheimer's", "38341003;Gout"), ["diagnosed"]),
        (rows("code", "G30.9", "G30.9 niet zeker", "I10"), ["in doubt"]),
        (rows("icd", "F110.", "I10", "E11.9"), ["diagnosed"]),
        (rows("code", "F110", "G30"), ["read"]),
        (rows("ICD", "F00.9 A", "I10"), ["icd-10-nhs"]),
        (rows("code;system", "G30;ICD10", "G30;INTERNAL"), ["not diagnoses"]),
        (rows("code;Tag", "G30;2019-01-01", "G30;2024-01-01"), ["diagnosis_date"]),
        (rows("code;date", "G30;01/06/2020", "G30;01/12/2020"), ["dmy"]),
        (rows("diagnosed", "yes", "query"), ["no"]),
        (rows("Tilstand", "G30.9", "I10"), ["code"]),
        ("Fallnummer;diagnosed\nP1;yes\nP2;no", ["participant"]),
    ],
)
def test_a_question_stops_training_until_its_line_is_answered(join, tmp_path, table, answers):
    path, answers = None, list(answers)
    while questions := (cohort := join(THREE, table, mapping=path)).mapping.questions():
        assert any("Open questions" in obstacle for obstacle in cohort.obstacles)
        lines = cohort.mapping.as_toml().split("\n")
        path = write(tmp_path / "mapping.toml", "\n".join(lines))
        for purpose in ("train", "predict", "evaluate"):
            with pytest.raises(
                UserError, match=f"line {questions[0].line} of {re.escape(str(path))}"
            ):
                join(THREE, table, purpose=purpose, mapping=path)
        for one in questions:
            assert answers[0] in one.choices
            lines[one.line - 1] = lines[one.line - 1].replace('"?"', f'"{answers.pop(0)}"')
        write(path, "\n".join(lines))
    assert not answers
    assert diagnosed(join(THREE, table, purpose="train", mapping=path)) == ["P1"]


def test_a_workbook_whose_dates_were_half_converted_is_a_question(join, tmp_path):
    # Typed as 01/06/2020, 01/12/2020 and 25/12/2019, and opened where the month comes first.
    cells = [datetime.datetime(2020, 1, 6), datetime.datetime(2020, 1, 12), "25/12/2019"]
    table = [["ID", "code", "date"], *([f"P{n}", "G30", day] for n, day in enumerate(cells, 1))]
    book = workbook(tmp_path / "t.xlsx", A=table)
    with pytest.raises(UserError, match="took days for months"):
        join(THREE, book, purpose="evaluate", date_order="dmy")
    text = join(THREE, book).mapping.as_toml().replace('= "?"', '= "swapped"')
    assert diagnosed(join(THREE, book, mapping=write(tmp_path / "m.toml", text))) == ["P1", "P3"]


@pytest.mark.parametrize(
    ("header", "usual", "odd"),
    [
        ("diagnosed", "yes", "query"),
        ("code;status", "G30;final", "G30;pending"),
        ("code;date", "G30;2019-01-01", "G30;last spring"),
        ("code;date", "G30;2019-01-01", "G30;2097-01-01"),
        ("code", "G30", "G30 (see letter)"),
    ],
)
def test_one_odd_person_among_many_is_left_out_and_listed(join, header, usual, odd):
    table = rows(header, odd, *[usual] * 200)
    cohort = join([*THREE, *people("P999")], table, purpose="train", accept_missing_scans=True)
    assert [one.id for one in cohort.participants] == ["P2", "P3", "P999"]
    assert cohort.mismatches["row_not_understood"] == ("P1",)


def test_omops_table_of_deaths_is_read_and_two_rival_dates_are_a_question(join):
    codes = rows("code;date", "G30;2020-01-01", "I10;2021-01-01")
    deaths = "person_id,death_date,death_datetime\nP2,2020-02-11,2020-02-11 10:00\n"
    cohort = join(THREE, codes, deaths, as_of="2020-02-01", purpose="train")
    assert (cohort.participants[1].follow_up.days, cohort.participants[1].follow_up.died) == (10, 1)
    with pytest.raises(UserError, match="'death_notified' holds dates"):
        join(THREE, codes, deaths.replace("datetime", "notified"), purpose="train")


def test_a_few_odd_people_are_a_question_if_they_are_most_of_the_diagnosed(join):
    table = rows("code;status", *["G30;pending"] * 3, *["I10;final"] * 1000)
    with pytest.raises(UserError, match="'pending'"):
        join(THREE, table, purpose="train")


def test_no_name_or_date_reaches_the_mapping_or_a_question(join):
    table = rows(
        "code;Efternavn;Læge;Født;status;description;comment",
        *["G30;Roe;Dr Poe;1941-03-14;per Ann Roe;Alzheimer per Roe;Dr Roe suspects it"] * 3,
        "G30 Ann Roe;Doe;Dr Poe;1942-03-14;told 14.03.1941;;",
    )
    mapping = join(THREE, table, "Ann Roe;19410314\nBea Doe;19420314").mapping
    assert len(mapping.questions()) > 5
    assert not re.search(r"[RPD]oe\b|194", f"{mapping.as_toml()}{mapping.questions()}")


def test_any_heading_or_value_stays_text_in_the_mapping(join, tmp_path):
    draw = random.Random(0)
    for _ in range(15):
        heading, value = (f"x{''.join(draw.choices(AWKWARD, k=6))}z" for _ in range(2))
        table = [["ID", "diagnosed", heading], *([f"P{n}", "yes", value] for n in (1, 2, 3))]
        book = workbook(tmp_path / 'a"[b].xlsx', A=table)
        text = join(THREE, book).mapping.as_toml()
        assert tomllib.loads(text).keys() == {"tables"}
        text = text.replace('= "?"', '= "status"', 1).replace('= "?"', '= "counts"')
        path = write(tmp_path / "m.toml", text)  # one edit answers the column and its values
        assert diagnosed(join(THREE, book, mapping=path, purpose="evaluate")) == ["P1", "P2", "P3"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[tables."0.csv".columns]\n\ncode = "cod"\n', 'line 3: write "participant"'),
        ('[tables."0.csv".colums]\ncode = "code"\n', "line 2: this is no answer"),
        ('[tables."0.csv".columns]\ncode = true\n', "line 2: this is no answer"),
        ('[tables."0.csv".columns]\ncode = code\n', "not valid TOML.*line 2"),
    ],
)
def test_a_mistake_in_the_mapping_is_named(join, tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        join(THREE, rows("code", "G30"), mapping=write(tmp_path / "m.toml", text))


def test_answers_follow_a_renamed_table_and_new_values_are_asked_about(join, tmp_path):
    text = '[tables."old.csv".columns]\nflag = "status"\n[tables."old.csv".values.flag]\n'
    path = write(tmp_path / "m.toml", text + 's = "counts"\n')
    assert diagnosed(join(THREE, rows("code;flag", "G30;s"), mapping=path, purpose="train")) == [
        "P1"
    ]
    with pytest.raises(UserError, match="'u'"):
        join(THREE, rows("code;flag", "G30;s", "G30;u"), mapping=path, purpose="train")


@pytest.mark.parametrize("positive", [[], ["0.5", "1", "SCHZ"]])
def test_the_published_tables_raise_no_question(join, real_data, positive):
    tables = [
        *(path for path in (real_data / "cohort-tables").iterdir() if path.suffix != ".json"),
        *real_data.glob("alzheimer-*.csv"),
        *real_data.glob("*/participants.csv"),
    ]
    assert len(tables) >= 8
    assert [
        q for table in tables for q in join(THREE, table, positive=positive).mapping.questions()
    ] == []
