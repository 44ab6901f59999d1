import datetime

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adpu.errors import UserError
from adpu.records import tables
from adpu.records.tables import read_table
from adpu.runs.files import csv_text
from tests.cohort.builders import workbook, write

PLAIN = "participant,site\n007,Zürich\n8,Malmö\n"
CELLS = [("007", "Zürich"), ("8", "Malmö")]


def cells_of(table):
    return [row.cells for row in table.rows]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", " | "),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", "\n,\n\n"),
        PLAIN.replace("007", '="007"'),
        PLAIN.replace("8,", "8\u00a0,\u200b"),
        "sep=;\n" + PLAIN.replace(",", ";"),
        "Memory clinic, export of May, by ward\n\n" + PLAIN + "Total,2\n",
        PLAIN.replace("8,", "participant,site\n8,"),
    ],
)
def test_ways_of_saving_give_the_same_cells(tmp_path, text):
    assert cells_of(read_table(write(tmp_path / "t.csv", text))) == CELLS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    (tmp_path / "t.csv").write_bytes(PLAIN.encode(encoding))
    table = read_table(tmp_path / "t.csv")
    assert (table.columns, cells_of(table)) == (("participant", "site"), CELLS)


def test_line_numbers_are_those_of_the_file(tmp_path):
    table = read_table(write(tmp_path / "t.csv", 'Title\n\nparticipant,note\na,"x\ny"\n\nb,z\n'))
    assert (table.header.line, [row.line for row in table.rows]) == (3, [4, 7])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.text("=+-@'\",;ab1", min_size=1, max_size=6), min_size=1, max_size=4))
def test_what_write_csv_protects_comes_back(tmp_path_factory, texts):
    frame = pd.DataFrame({"participant": [f"p{i}" for i in range(len(texts))], "note": texts})
    path = write(tmp_path_factory.getbasetemp() / "t.csv", csv_text(frame))
    assert [row.cells[1] for row in read_table(path).rows] == texts


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"participant,cdr\na,0,5\nb,1\n", "line 2: there are more cells"),
        (b'participant,note\na,"open\nb,x\nc,y\n', "line 2: a quotation mark"),
        (b"\xd0\xcf\x11\xe0 an old workbook", "Save it as .xlsx"),
        (b"PK\x03\x04 cut short", "is damaged"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a table"),
    ],
)
def test_bad_files_name_their_cause(tmp_path, content, message):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_table(tmp_path / "t.csv")


def test_missing_and_oversized_files(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="Can't read"):
        read_table(tmp_path / "absent.csv")
    monkeypatch.setattr(tables, "MAX_BYTES", 10)
    with pytest.raises(UserError, match="over the limit"):
        read_table(write(tmp_path / "t.csv", PLAIN))


def test_columns_of_one_name_must_agree(tmp_path):
    table = read_table(write(tmp_path / "t.csv", "participant,CDR,cdr,Age,age\na,0,1,70,70\n"))
    assert table.find("age") == 3
    with pytest.raises(UserError, match="several columns"):
        table.find("cdr")


def test_workbook_cells_become_text_and_merged_ids_repeat(tmp_path):
    rows = [["participant", "date"], [7.0, datetime.datetime(2021, 2, 3)], [None, 0.5]]
    path = workbook(tmp_path / "t.xlsx", merge="A2:A3", Notes=[["Read me"]], Data=rows)
    assert cells_of(read_table(path)) == [("7", "2021-02-03"), ("7", "0.5")]


def test_two_likely_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path / "t.xlsx", Old=[["participant"], ["a"]], New=[["participant"], ["b"]])
    with pytest.raises(UserError, match=r"Old, New.*--sheet"):
        read_table(path)
    with pytest.raises(UserError, match="no sheet 'Newer'"):
        read_table(path, sheet="Newer")
    assert cells_of(read_table(path, sheet="new")) == [("b",)]


def test_a_formula_without_a_result_is_not_read_as_blank(tmp_path):
    path = workbook(tmp_path / "t.xlsx", Data=[["participant", "diagnosed"], ["a", "=1=1"]])
    with pytest.raises(UserError, match="cell B2"):
        read_table(path)
