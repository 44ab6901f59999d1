"""Made-up rows in the shapes of record systems' exports: each is read rightly, or asked about."""

import pytest

from adpu.errors import UserError
from adpu.records.codes import Codebook
from tests.cohort.builders import dated, diagnosed, rows

THREE = dated(P1="2020-01-01", P2="2020-01-01", P3="2020-01-01")
READ = [
    "subject_id,hadm_id,seq_num,icd_code,icd_version\nP1,1,1,3310,9\nP2,2,1,V4581,9",
    "ID,PRNCPAL_DGNS_CD,ICD_DGNS_CD1,ICD_PRCDR_CD1\nP1,G309,I10,\nP2,I10,I10,3310",
    "ID,event_dt,read_2,read_3\nP1,14/01/2019,,X002x\nP2,14/01/2019,G30..,",
    "ID,icd\nP1,\"['I10', 'G30.9']\"\nP2,\"{I10,E11}\"",
    "person_id,condition_concept_id,condition_era_start_date,condition_occurrence_count\n"
    "P1,378419,2019-01-01,2\nP2,378419,2023-01-01,1",
    rows("DIAG_01;DIAG_02;EPISTART", "N390;G309D;2019-01-01", "I10X;-;2019-01-01"),
    rows("code", "ICD10CM:G30.9", "ICD9:401.9"),
    rows("diagnosis code", "G30.9^Alzheimer's disease, unspecified^I10", "I10^Hypertension^I10"),
    rows("code", "26929004 |Alzheimer's disease|", "38341003"),
    rows("ICD10", "Ｇ３０．９", "I10"),
    rows("snomed_code", "16219201000119100", "38341003"),  # a spreadsheet keeps 15 digits
    rows("code;date", "G30;20190105103000", "G30;20230105103000"),
    rows("code;date", "G30;2019年1月5日", "G30;2023年1月5日"),
    rows("code;onsetDateTime;recordedDate", "G30;2018;2019-01-01", "I10;2018-03;2019-01-01"),
    rows("code;description", "F00.2;Dementia in Alzheimer disease, atypical or mixed type"),
    rows("code;description", "G30;Alzheimer's", "G30;Dementia w/o Alzheimer's"),
    rows("diagnosed;family_history", "yes;yes", "no;yes"),
    rows("diagnosed;indication;education years", "yes;r/o stroke;12", "no;memory;9"),
]
ASKED = [
    rows("code;order status", "G30;Completed", "G30;Cancelled"),
    rows("code;encounter_type", "G30;Office visit", "G30;Erroneous Encounter"),
    rows("code;case_type", "G30;confirmed case", "G30;suspected case"),
    rows("code;relative_name", "G30;", "G30;Mother"),
    rows("code;family_history", "G30;no", "G30;yes"),
    rows("code;probability", "G30;0.98", "G30;0.03"),
    rows("icd;referral_icd", "G30;", "I10;G30"),
    rows("icd;cause_of_death_icd", "G30;", "I10;G30"),
    rows("code;date;resolved_date", "G30;2019-01-01;", "G30;2019-01-01;2019-01-05"),
    rows("code;days_from_scan", "G30;-20", "G30;1500"),
    rows("code;timestamp", "G30;1546300800000", "G30;1700000000000"),
    rows("code;dx_date", "G30;21550", "G30;23300"),  # SAS's days since 1960
    rows("diagnosed;age;age_at_diagnosis", "yes;70;69", "yes;70;78"),
    rows("diagnosed;age_at_baseline", "yes;70", "no;71"),
    rows("code", "G30.9", "G30-G32"),
    rows("code", "G30.9", "~G30.9"),
    rows("ICD-11", "8A20", "8A20&XY7Z"),
    rows("code;description", "G30;Alzheimer's", "G30;Alzheimer's or depression"),
    rows("G30;I10", "1;0", "0;1"),
]


@pytest.mark.parametrize("table", READ)
def test_only_the_first_is_diagnosed(join, table):
    assert diagnosed(join(THREE, table, purpose="train")) == ["P1"]


@pytest.mark.parametrize("table", ASKED)
def test_what_could_undo_or_date_a_diagnosis_is_a_question(join, table):
    with pytest.raises(UserError, match="Open questions"):
        join(THREE, table, purpose="train")


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("id,gender,birthDate\nP1,female,1940-03", (79, "F")),
        ("ID,age,sex\nP1,７８．５,F", (78.5, "F")),
        ("ID,Alter,Geschlecht\nP1,70,männlich", (70, "M")),
        ("ID,edad,sexo\nP1,70,M\nP2,71,H", (70, None)),  # mujer, and not a man
    ],
)
def test_ages_and_sexes_as_other_systems_write_them(join, table, expected):
    facts = join(dated(P1="2020-01-01"), table).samples[0].covariates
    assert (facts.age, facts.sex) == expected


def test_leighs_disease_is_no_dementia_that_could_overrule():
    named = [Codebook().names_another_dementia(code, "icd") for code in ("G31.82", "G31.83")]
    assert named == [False, True]
