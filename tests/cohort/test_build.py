"""Labels joined to scans."""

import pytest

from adpu.cohort.participants import Covariates
from adpu.errors import UserError
from tests.cohort.builders import diagnosed, people, scan, stages, write


def test_a_bare_list_joins_whatever_the_zeros(join):
    cohort = join(people("0012", "sub-13", "14"), "12\n013\n", purpose="train")
    assert diagnosed(cohort) == ["0012", "sub-13"]
    assert cohort.mismatches == {"scans_without_row": ("14",)}
    assert cohort.warnings == ()


def test_a_diagnosed_id_with_no_scan_stops_training_until_accepted(join):
    given = people("1", "2"), "ID,diagnosed\n1,yes\n77,yes\n78,no\n,no\n"
    with pytest.raises(UserError, match=r"--accept-missing-scans.*77"):
        join(*given, purpose="train")
    assert "77" not in join(*given).obstacles[0]
    assert join(*given, purpose="train", accept_missing_scans=True).mismatches == {
        "diagnosed_without_scan": ("77",),
        "rows_without_scan": ("78",),
        "rows_without_id": ("table 1, line 5",),
        "scans_without_row": ("2",),
    }


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("ID,age\n1,70\n", "is diagnosed. Give --labels"),
        ("ID,group\n1,X\n2,Y\n", "--positive. The stages found are: X, Y"),
        ("1\n2\n", "is unlabelled"),
        ("ID,diagnosed,confirmed_healthy\n1,yes,\n2,,yes\n", "is unlabelled"),
    ],
)
def test_training_needs_both_groups(join, table, message):
    with pytest.raises(UserError, match=message):
        join(people("1", "2"), table, purpose="train")
    assert len(join(people("1", "2"), table).obstacles) == 1
    assert len(join(people("1", "2"), table, purpose="predict").participants) == 2


CDR = "ID,CDR\n1,0\n2,0.5\n3,1\n4,2\n5,\n"


def test_by_default_mild_dementia_and_worse_is_diagnosed(join):
    cohort = join(people(*"12345"), CDR)
    assert diagnosed(cohort) == ["3", "4"]
    assert [p.stage and p.stage.healthy for p in cohort.participants] == [True, *[False] * 3, None]
    resolved = cohort.label_settings
    assert (resolved.positive, resolved.healthy) == (("CDR 1", "CDR 2"), ("CDR 0",))
    assert join(people(*"12345"), CDR, **resolved.model_dump()).participants == cohort.participants


def test_stages_can_be_named_in_other_words_but_not_mistyped(join):
    assert diagnosed(join(people(*"12345"), CDR, positive=["0,5", "ModerateDemented"])) == [
        "2",
        "4",
    ]
    with pytest.raises(UserError, match="--positive Mildd is not a stage"):
        join(people(*"12345"), CDR, positive=["1", "Mildd"], purpose="train")
    with pytest.raises(UserError, match="both --positive and --healthy"):
        join(people(*"12345"), CDR, positive=["1"], healthy=["CDR 1"])


def test_another_cohorts_stage_names_fall_back_on_the_defaults(join):
    cohort = join(people(*"12345"), CDR, positive=["A"], healthy=["C"], purpose="evaluate")
    assert cohort.participants[0].stage.healthy


@pytest.mark.parametrize(
    "tables", [["ID,diagnosed,CDR\n1,yes,1\n2,no,2\n"], ["1\n", "ID,CDR\n1,1\n2,2\n"]]
)
def test_a_hidden_stage_does_not_diagnose_where_diagnoses_are_given(join, tables):
    cohort = join(people("1", "2"), *tables)
    assert (diagnosed(cohort), stages(cohort)) == (["1"], {"1": "CDR 1", "2": "CDR 2"})
    assert cohort.label_settings.positive == ()


def test_contradictions_are_listed_and_count_as_unknown(join):
    table = "ID,diagnosed,CDR,confirmed_healthy\n"
    table += "1,yes,,\n01,no,,\n2,,0,\n2,,0.5,\n3,yes,,yes\n4,yes,0,\n"
    cohort = join(people(*"1234"), table)
    assert diagnosed(cohort) == ["4"]
    assert stages(cohort) == {"1": None, "2": None, "3": None, "4": "CDR 0"}
    assert not any(one.confirmed_healthy for one in cohort.participants)
    assert cohort.label_settings.confirmed_healthy_column == "confirmed_healthy"
    assert cohort.mismatches == {"contradictory_rows": (*"123",), "diagnosed_but_healthy": ("4",)}


def test_covariates_come_from_any_table_and_then_from_the_scan(join):
    scans = [scan(f"{i}.nii", i, age=60, sex="M", scanner="X", date="2019-05-01") for i in "12"]
    cohort = join(scans, "1\n", "subject,age,sex,site\nsub-01,60.5,male,North\n")
    assert [one.sample.covariates for one in cohort.participants] == [
        Covariates(60.5, "M", "North", "X", None, 2019),
        Covariates(60, "M", None, "X", None, 2019),
    ]


def test_verdicts_diagnose_only_with_the_flag_and_never_become_stages(join):
    verdicts = (
        "participant,diagnosed,stage,verdict,blinded,reviewer,note\n"
        "2,false,CDR 0.5,diseased,true,r1,\n5,false,,diseased,false,r1,\n"
        "1,false,CDR 0,diseased,true,r1,\n1,false,CDR 0,healthy,true,r2,\n"
    )
    plain = join(people(*"12345"), CDR, verdicts)
    flagged = join(people(*"12345"), CDR, verdicts, verdicts_as_diagnosed=True)
    assert (diagnosed(plain), diagnosed(flagged)) == (["3", "4"], ["2", "3", "4", "5"])
    assert [one.id for one in flagged.participants if one.unblinded] == ["5"]
    assert stages(plain) == stages(flagged) == stages(join(people(*"12345"), CDR))


VISITS = [
    scan("a.nii", "1", date="2022-01-10"),
    scan("b.nii", "1", date="2020-01-10"),
    scan("truncated.nii", "1", date="2019-01-10"),
]


@pytest.mark.parametrize(
    ("rows", "window", "expected"),
    [
        ("1,2020-03-01,0.5\n1,2019-12-20,0\n1,2022-01-10,2", 180, "CDR 0"),
        ("1,2020-01-10,\n1,2020-03-01,0.5", 180, "CDR 0.5"),
        ("1,2020-01-15,1\n1,2020-01-05,0.5", 180, "CDR 0.5"),
        ("1,2020-07-08,1", 180, "CDR 1"),
        ("1,2020-07-09,1", 180, None),
        ("1,2020-07-09,1", 365, "CDR 1"),
    ],
)
def test_the_earliest_usable_scan_takes_the_nearest_label_in_the_window(
    join, rows, window, expected
):
    cohort = join(VISITS, f"ID,date,CDR\n{rows}\n", window_days=window)
    assert cohort.participants[0].sample.scans == (VISITS[1],)
    assert stages(cohort) == {"1": expected}
    assert ("no_label_for_visit" in cohort.mismatches) == (expected is None)
    reasons = dict(zip(cohort.table.scan, cohort.table.reason, strict=True))
    assert [reasons[one.name][:13] for one in VISITS] == ["not the index", "", "truncated"]


def test_a_later_diagnosis_does_not_move_the_index_scan(join):
    scans = [
        scan("diagnosed/a.nii", "1", session="ses-10"),
        scan("unlabelled/b.nii", "1", session="ses-2"),
    ]
    for cohort in (join(scans), join(scans, "path,diagnosed\na.nii,yes\n")):
        assert (cohort.participants[0].sample.scans, diagnosed(cohort)) == ((scans[1],), [])


def test_adni_joins_by_roster_number_and_visit_code(join):
    scans = [scan("a.nii", "002_S_0295", session="ses-M06"), scan("b.nii", "sub-ADNI003S0007")]
    table = "RID,VISCODE2,CDGLOBAL\n295,sc,0\n295,m06,1\n7,m12,1\n7,sc,0.5\n7,m24,-1\n"
    cohort = join(scans, table)
    assert stages(cohort) == {"002_S_0295": "CDR 1", "sub-ADNI003S0007": "CDR 0.5"}
    assert cohort.mismatches == {"visit_assumed": ("sub-ADNI003S0007",)}


def test_oasis_2_as_published(join, real_data):
    scans = [scan(f"{i}.img", "OAS2_0018", session=f"MR{i}") for i in (4, 3)]
    table = real_data / "cohort-tables" / "oasis_longitudinal.csv"
    (one,) = join(scans, table).participants
    assert (one.sample.scans[0].session, one.stage.name, one.sample.covariates.age) == (
        "MR3",
        "CDR 0",
        88,
    )
    (one,) = join(scans[:1], table).participants
    assert (one.stage.name, one.sample.covariates.age) == ("CDR 0.5", 92)


def test_bids_codes_take_their_meaning_from_the_sidecar(join, real_data):
    table = real_data / "cohort-tables" / "ds004504-participants.tsv"
    cohort = join(people(*(f"sub-{i:03}" for i in range(1, 89))), table, purpose="train")
    assert (cohort.label_settings.positive, cohort.label_settings.healthy) == (("A",), ("C",))
    assert len(diagnosed(cohort)) == 36


def test_unknown_codes_with_no_healthy_one_are_warned_of(join):
    cohort = join(people("1", "2"), "ID,Group\n1,A\n2,C\n", positive=["A"])
    assert "--healthy" in cohort.warnings[0]


@pytest.mark.parametrize(
    "path", ["x/P1/t1.nii.gz", r"D:\data\X\P1\T1.NII.GZ", "./x/P1/t1", "P1/t1.nii.gz", "x/P1/"]
)
def test_ways_of_writing_a_path(join, path):
    scans = [scan("x/P1/t1.nii.gz"), scan("x/P2/t1.nii.gz")]
    assert diagnosed(join(scans, f"path,diagnosed\n{path},yes\n")) == ["P1"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("path,diagnosed\nt1.nii,1\n", "several folders"),
        ("path,ID\nP1,a\nP1,b\n", "two participants"),
    ],
)
def test_a_path_must_mean_one_place_and_one_person(join, table, message):
    with pytest.raises(UserError, match=message):
        join([scan("P1/t1.nii"), scan("P2/t1.nii")], table)


def test_a_tables_ids_are_found_in_file_names_for_everyone_alike(join):
    names = ["H_01_visit1", "H_01_visit2", "H_02_visit1", "H_02_visit2"]
    cohort = join([scan(f"{name}.nii") for name in names], "H1\n")
    assert ([one.id for one in cohort.participants], diagnosed(cohort)) == (
        ["H_01", "H_02"],
        ["H_01"],
    )


def test_unlisted_files_show_an_id_like_the_tables_but_never_a_name(join):
    names = ["KLM01 t1", "KLM02 t1", "Erika Roe", "Erika Doe"]
    cohort = join([scan(f"{name}.nii") for name in names], "KLM01\n")
    assert [one.id[:8] for one in cohort.participants] == ["KLM01", "KLM02", "unnamed-", "unnamed-"]


def test_reasons_that_differ_only_in_detail_are_counted_together(join):
    reasons = ["not T1: 90 ms", "not T1: 120 ms", "covers 3% of it", "covers 40% of it", "a: b"]
    left_out = [scan(f"{i}.nii", exclusion=reason) for i, reason in enumerate(reasons)]
    cohort = join([*people("P1"), *left_out])
    assert "not T1 (2); covers …% of it (2); a: b (1)" in cohort.warnings[-1]


def test_a_file_named_after_a_patient_gives_no_id(join):
    cohort = join([scan("diagnosed/Mustermann_1950.nii"), scan("Unlabeled/P07.nii")])
    assert [one.id[:8] for one in cohort.participants] == ["P07", "unnamed-"]
    assert diagnosed(cohort)[0].startswith("unnamed-")
    assert "mustermann" not in f"{cohort.table.to_csv()}{cohort.notes}{cohort.warnings}".lower()


def test_initials_among_patient_folders_are_not_a_stage(join):
    cohort = join([scan(f"{name}/{name}.nii") for name in ("AD", "Roe", "Doe")])
    assert set(stages(cohort).values()) == {None}


def test_folders_of_any_name_are_stages_once_named(join):
    cohort = join([scan("ill/P1.nii"), scan("well/P2.nii")], positive=["ill"], healthy=["well"])
    assert (diagnosed(cohort), cohort.participants[1].stage.healthy) == (["P1"], True)


def test_a_table_overrules_folders(join):
    cohort = join([scan("AD/a.nii", "1"), scan("CN/b.nii", "2")], "ID,stage\n1,CN\n2,CN\n")
    assert (diagnosed(cohort), cohort.mismatches) == ([], {"folder_disagrees": ("1",)})


def test_moving_files_between_hidden_stage_folders_changes_nothing_that_training_sees(join):
    def seen(folders):
        files = ["Roe.nii", "Doe.nii", "copy-of-Doe.nii", "P9.nii"]
        paths = sorted(f"{folder}/{file}" for folder, file in zip(folders, files, strict=True))
        cohort = join([scan(path) for path in [*paths, "MildDemented/Poe.nii"]])
        return [
            (p.id, p.group, p.diagnosed, p.sample.scans[0].files[0].name)
            for p in cohort.participants
        ]

    hidden = ["NonDemented", "VeryMildDemented"] * 2
    assert seen(hidden) == seen(hidden[::-1])


def test_a_rescan_under_another_id_shares_a_group(join):
    cohort = join([*people(*"1234"), scan("rescan-of-2.nii", "9")], "1\n")
    assert [one.group for one in cohort.participants] == [*"12342"]
    assert cohort.shared_participants == 1


def test_the_given_split_counts_people_on_both_sides(join):
    scans = [scan("train/a.nii", "1"), scan("train/b.nii", "2"), scan("Test/c.nii", "1")]
    scans += [scan("Test/rescan-of-b.nii", "3"), scan("Test/d.nii", "4"), scan("e.nii", "5")]
    cohort = join(scans, "1\n", split="given", purpose="train")
    assert [one.id + one.side for one in cohort.participants] == [
        *("1train", "1test", "2train", "3test", "4test")
    ]
    assert cohort.shared_participants == 2
    assert any("2 of the 3 people in test" in warning for warning in cohort.warnings)
    with pytest.raises(UserError, match="folders called train and test"):
        join(scans[:2], "1\n", split="given", purpose="train")


def test_unusable_scans_leave_the_rest(join):
    scans = [*people("1", "2"), scan("x.nii", "3", exclusion="empty"), scan("logo.png")]
    cohort = join(scans, "1\n3\n", purpose="train")
    assert sorted(cohort.table.reason) == ["", "", "a picture among volumes", "empty"]
    assert cohort.mismatches["diagnosed_but_excluded"] == ("3",)
    with pytest.raises(UserError, match=r"no usable scan.*truncated"):
        join(people("truncated"), purpose="predict")


def test_pseudonyms_replace_every_id(join, tmp_path):
    key = write(tmp_path / "key", "k" * 32)
    cohort = join(people("HX71", "HX72"), "HX71\nHX73\n", key=key)
    assert "HX7" not in f"{cohort.table.to_csv()}{cohort.mismatches}{cohort.warnings}"
    assert all(one.group == one.id and "HX" not in one.id for one in cohort.participants)
    assert cohort.mismatches["diagnosed_without_scan"] == ("table 1, line 2",)
    assert diagnosed(cohort) == diagnosed(join(people("sub-hx071"), "HX71\n", key=key))
