import datetime
from collections import Counter
from dataclasses import replace

import pytest

from adpu.cohort.settings import LabelSettings
from adpu.errors import UserError
from adpu.records.reading import read_labels
from tests.cohort.builders import write


@pytest.fixture
def read(tmp_path):
    def rows(text, name="t.csv", **settings):
        return read_labels([write(tmp_path / name, text)], LabelSettings(**settings))[0].rows

    return rows


def test_yes_no_and_unknown(read):
    words = ["yes", "TRUE", "1", "1.0", "Y", "no", "0", "False", "", "N/A", "-1", "-4"]
    rows = read("ID;diagnosed\n" + "".join(f"p{i};{word}\n" for i, word in enumerate(words)))
    assert [row.diagnosed for row in rows] == [True] * 5 + [False] * 3 + [None] * 4


def test_cdr_with_a_decimal_comma(read):
    rows = read("ID;CDR\na;0,5\nb;0.50\nc;1,0\nd;-1\ne;CDR 2\n")
    assert [row.stage for row in rows] == ["CDR 0.5", "CDR 0.5", "CDR 1", None, "CDR 2"]


def test_a_diagnosis_column_is_a_stage_unless_it_holds_yes_and_no(read):
    assert [row.diagnosed for row in read("ID,Diagnosis\na,1\nb,0\n")] == [True, False]
    assert [row.stage for row in read("ID,Diagnosis\na,AD\nb,CN\n")] == ["AD", "CN"]


def test_adni_codes(read):
    rows = read("RID,VISCODE,DIAGNOSIS,PTGENDER\n1,bl,1,1\n2,bl,1,2\n3,bl,-4,-4\n")
    assert [(row.diagnosed, row.stage, row.sex) for row in rows] == [
        (None, "CN", "M"),
        (None, "CN", "F"),
        (None, None, None),
    ]
    assert [r.stage for r in read("RID,VISCODE,DXCHANGE\n1,m12,5\n2,m12,7\n")] == ["Dementia", "CN"]


@pytest.mark.parametrize(
    "text",
    [
        "0012\nH-7\n",
        "MRN\n0012\nH-7\n",
        "Confirmed cases 2024\n\n0012,\nH-7,\n",
        "Memory clinic\nHospital number\n0012\nH-7",
        "0012, H-7\n",
    ],
)
def test_a_bare_list_means_diagnosed(read, text):
    assert [(r.participant, r.diagnosed) for r in read(text)] == [("0012", True), ("H-7", True)]


def test_a_bids_list_of_everyone_diagnoses_nobody(read):
    rows = read("participant_id\nsub-01\n", name="participants.tsv")
    assert [(row.participant, row.diagnosed) for row in rows] == [("sub-01", None)]


@pytest.mark.parametrize(
    "date", ["2021-03-14", "14/03/2021", "3/14/21", "20210314", "14-Mar-2021", "44269"]
)
def test_date_spellings(read, date):
    assert read(f"ID,date\na,{date}\n")[0].date == datetime.date(2021, 3, 14)


def test_an_ambiguous_date_is_settled_by_its_column_or_by_the_user(read):
    text = "ID,date\na,01/02/2024\n"
    assert read(text + "b,25/02/2024\n")[0].date == datetime.date(2024, 2, 1)
    assert read(text, date_order="mdy")[0].date == datetime.date(2024, 1, 2)
    with pytest.raises(UserError, match=r"line 2.*--date-order"):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ID,diagnosed\na,yes\nb,maybe\n", "line 3: can't use 'maybe'"),
        ("ID,CDR\na,4.5\n", "global CDR"),
        ("ID,date\na,March 2021\n", "whole date"),
        ("ID,date\na,2021-02-30\n", "whole date"),
        ("ID,diagnosed\n1.23457E+11,yes\n", "rounded this ID"),
        ("Fallnummer,diagnosed\na,yes\n", "--id-column"),
        ("ID,diagnosed\n", "no rows"),
    ],
)
def test_what_cannot_be_read_is_named(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_a_first_row_that_may_hold_a_name_is_not_quoted(read):
    with pytest.raises(UserError) as error:
        read("123,Erika Mustermann\n456,Max Mustermann\n")
    assert "Mustermann" not in str(error.value)


def test_flags_name_columns(read):
    text = "Fallnummer,ID,Demenz\n7,1,ja\n"
    (row,) = read(text, id_column="fallnummer", diagnosed_column="Demenz")
    assert (row.participant, row.diagnosed) == ("7", True)
    with pytest.raises(UserError, match=r"no column 'Stadium'.*--stage-column"):
        read(text, stage_column="Stadium")


def published(real_data, name):
    return read_labels([real_data / "cohort-tables" / name], LabelSettings())[0]


def test_oasis_1(real_data):
    rows = published(real_data, "oasis_cross-sectional.csv").rows
    assert len({row.participant for row in rows}) == 416
    stages = Counter(row.stage for row in rows)
    assert stages == {None: 201, "CDR 0": 135, "CDR 0.5": 70, "CDR 1": 28, "CDR 2": 2}


def test_oasis_2_is_the_same_as_text_and_as_a_workbook(real_data):
    rows = published(real_data, "oasis_longitudinal.csv").rows
    assert rows == published(real_data, "oasis_longitudinal_demographics.xlsx").rows
    assert (len(rows), len({row.participant for row in rows})) == (373, 150)
    assert rows[1] == replace(rows[0], line=3, session="MR2", days=457, age=88)


def test_age_ranges_are_not_ages(real_data):
    table = published(real_data, "ds000221-participants.tsv")
    assert {row.age for row in table.rows} == {None}
    assert "not one number of years" in table.warnings[0]
    assert not {"stage", "diagnosed"} & table.columns.keys()
