"""Tables, headings and names that could be taken to say what they don't."""

import openpyxl
import pytest

from adpu.cohort.identity.ids import could_identify
from adpu.errors import UserError
from tests.cohort.builders import diagnosed, people, scan, stages, workbook, write

FOUR = people("P1", "P2", "P3", "P4")


def table(heading, cells, more=""):
    rows = (f"P{n},{cell},1\n" for n, cell in enumerate(cells.split("|"), 1))
    return f'ID,"{heading}",CDR\n{"".join(rows)}{more}'


@pytest.mark.parametrize(
    "text",
    [
        table("Diagnosis", "yes|no|no|no", "Total,1,\n"),
        table("AD", "1|0|0|0", "---,---,---\n(4 rows)\n"),
        table("Diagnosis (0=AD, 1=control)", "0|1|1|1"),
        table("Diagnosis [AD=0; CN=1]", "0|1|1|1"),
        table("diagnosed (1 = yes, 2 = no)", "1|2|2|2"),
        table("DX (1 probable Alzheimer's / 0 other)", "1|0|0|0"),
        table("Diagnosis (0/1)", "1|0|0|0"),
        table("Diagnosis", "AD|no|no|no"),
        "Diagnosis: 0=AD; 1=control\n" + table("Diagnosis", "0|1|1|1"),
        "ID,Group (1=AD; 2=CN)\nP1,1\nP2,2\n",
        "ID,diagnosed,age,DOB,date of death\nP1,yes,70,the fifties,spring\n",
        "ID,diagnosis,status\nP1,AD,final\nP2,AD,ruled out\n",
        "Ward,ID,diagnosed\n---,P1,yes\nA,P2,no\n",
        "ID,Diagnosis\nP1,Migraine\nP1,Alzheimer's disease\nP2,Migraine\n",
    ],
)
def test_only_the_first_is_diagnosed(join, text):
    assert diagnosed(join(FOUR, text, purpose="train")) == ["P1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("Diagnosis", "yes|no|query|no"), "line 4: can't use 'query'"),
        (table("AD", "1|0|1|0", ",2,\n"), "line 6: can't use '2'"),
        (table("AD (0=AD)", "0|1|1|1"), "key doesn't give this value"),
        (table("AD (0=left, 1=right)", "0|1|1|1"), "key doesn't say"),
        ("ID,Dementia (in a parent)\nP1,yes\nP2,no\n", "--diagnosed-column"),
        ("ID,Dementia (by proxy)\nP1,yes\nP2,no\n", "looks like a label"),
        ("ID,stage\nP1,AD\nP2,#REF!\n", "line 3.*spreadsheet's error"),
        ("ID,stage\nP1,AD\nP2,AD (early onset)\nP3,CN\n", "--positive.*early onset"),
        ("ID,age,has AD\nP1,70,yes\n", "'has AD' looks like a label"),
        ("ID,age,outcome\nP1,70,AD\nP2,70,CN\n", "'outcome' looks like a label"),
        ("ID,stage\nP1,AD\nPatient,Group\nP2,AD\n", "line 3.*second table"),
        ("Nr,Demenz\nP2,ja\n\nID,diagnosed\nP1,yes\n", "line 2.*above the header"),
        ("ID,CDR (sum of boxes)\nP1,1\nP2,0\n", "looks like a label"),
        ("Cases\nP1\nControls\nP2\n", "says 'Controls'"),
    ],
)
def test_what_looks_like_a_label_but_cannot_be_read_stops_training(join, text, message):
    with pytest.raises(UserError, match=message):
        join(FOUR, text, purpose="train")


def test_a_list_named_for_controls_is_not_a_list_of_the_diagnosed(join, tmp_path):
    with pytest.raises(UserError, match="says 'healthy'"):
        join(FOUR, write(tmp_path / "healthy_controls.txt", "P1\n"))


def test_a_label_column_that_is_not_read_is_named(join):
    cohort = join(FOUR, table("Diagnosis", "AD|CN|CN|CN"))
    assert any("is not read: 'Diagnosis'" in warning for warning in cohort.warnings)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("None|Mild|pending|NA", [True, False, None, None]),
        ("ND|AD|FTD|awaiting MDT", [True, False, False, None]),
        ("CN|AD|None|Nondemnted", [True, False, None, None]),
    ],
)
def test_what_is_no_stage_is_not_counted_as_disease(join, cells, expected):
    cohort = join(FOUR, table("stage", cells))
    assert [one.stage and one.stage.healthy for one in cohort.participants] == expected
    assert cohort.mismatches["stage_not_understood"]


def test_no_text_from_a_cell_or_heading_reaches_a_note(join):
    text = (
        "ID,diagnosed,stage (by Roe),Roe's AD,Roe\nP1,yes,AD said Roe,yes,1\nP2,,Roe 1.2.1940,,\n"
    )
    for cohort in (join(FOUR, text + "P3,,CN,,\n"), join(FOUR, text, healthy=["x"])):
        assert "Roe" not in f"{cohort.notes}{cohort.warnings}"


def test_spellings_of_a_site_are_one_site(join):
    cohort = join(FOUR, "ID,site\nP1,North\nP2,NORTH\nP3,North \nP3,north\nP4,South\n")
    assert [one.covariates.site for one in cohort.samples] == ["North"] * 3 + ["South"]


def test_each_of_adnis_phases_has_its_own_columns(join):
    text = "Phase,PTID,RID,VISCODE,DXCURREN,DXCHANGE,DIAGNOSIS\n"
    text += (
        "ADNI1,002_S_0001,1,bl,3,-4,\nADNI2,,2,bl,,5,\nADNI3,002_S_0003,3,bl,,,3\nADNI3,,4,bl,,,1\n"
    )
    cohort = join(people(*(f"002_S_000{n}" for n in range(1, 5))), text)
    assert list(stages(cohort).values()) == ["Dementia"] * 3 + ["CN"]


@pytest.mark.parametrize(
    "second",
    [
        [["Nr", "Demenz"], ["P2", "ja"]],
        [["MRN", "AD"], ["P2", "yes"]],
        [["MRN", "Demenz"], ["P2", "ja"]],
        [["MRN", "Name"], ["P2", "Roe"]],
        [["P2"]],
    ],
)
def test_a_second_sheet_of_people_is_never_ignored(join, tmp_path, second):
    book = workbook(tmp_path / "t.xlsx", A=[["ID", "diagnosed"], ["P1", "yes"]], B=second)
    with pytest.raises(UserError, match=r"--sheet|--diagnosed-column"):
        join(FOUR, book)
    assert diagnosed(join(FOUR, book, sheet="A")) == ["P1"]


def test_several_sheets_can_be_named(join, tmp_path):
    book = workbook(tmp_path / "t.xlsx", A=[["ID", "AD"], ["P1", "yes"]], B=[["P2"]], C=[["P3"]])
    assert diagnosed(join(FOUR, book, sheet="a, B")) == ["P1", "P2"]


@pytest.mark.parametrize("struck", [False, True])
def test_a_hidden_or_struck_row_diagnoses_nobody(join, tmp_path, struck):
    book = openpyxl.load_workbook(workbook(tmp_path / "t.xlsx", A=[["ID"], ["P1"], ["P2"]]))
    book.active["A3"].font = openpyxl.styles.Font(strike=struck)
    book.active.row_dimensions[3].hidden = not struck
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(UserError, match="line 3: the row is hidden"):
        join(FOUR, tmp_path / "t.xlsx")


@pytest.mark.parametrize("name", ["{}.tif", "{}_t1.png", "{}/t1.png"])
def test_numbers_inside_a_persons_folder_are_not_people(join, name):
    scans = [scan(f"subject{p}/{name.format(n)}") for p in range(1, 7) for n in range(1, 5)]
    cohort = join(scans, "2\n3\n")
    assert (len(cohort.participants), diagnosed(cohort)) == (6, ["subject2", "subject3"])


@pytest.mark.parametrize(
    "name", ["Li_A_1942", "SMITH^JOHN", "sub-JohnSmith", "Müller", "JS_19420314", "X_14.03.1942"]
)
def test_an_id_that_holds_a_name_is_replaced_and_the_others_stay(join, name):
    names = {one.id for one in join([*FOUR, scan("a.nii", name)]).participants}
    [new] = names - {one.id for one in join(FOUR).participants}
    assert len(names) == 5 and new.startswith("p-")


@pytest.mark.parametrize(
    "form", ["OAS1_194{}", "002_S_194{}", "sub-control0{}", "MEMORY-{}", "2012031{}", "a3f9e{}bc"]
)
def test_a_studys_codes_are_not_taken_for_names(form):
    assert could_identify([form.format(n) for n in range(8)]) == set()
