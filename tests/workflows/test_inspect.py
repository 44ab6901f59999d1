"""Inspection and preparation from files on disk."""

import html
import json
import shutil
import stat
import tarfile

import pandas as pd
import pytest

from adpu.cohort.build import build_cohort
from adpu.cohort.settings import CohortSettings, Sources
from adpu.errors import UserError
from adpu.workflows.inspect import PAGE, PRIVATE_INDEX, inspect
from tests.cohort.builders import head, save_picture, settings, write

STAGES = ["MildDemented", "MildDemented", "NonDemented", "NonDemented", "VeryMildDemented"]


def cohort_of(folder, labels, purpose="train", split="participant"):
    return build_cohort(Sources(folder, labels), settings(split), purpose)


def loose_slices(root, side, stages=STAGES, levels=range(6)):
    """File names say nothing about the person; returns each person's, in slice order."""
    names = []
    for person, stage in enumerate(stages):
        names.append([f"Mustermann {(person * 6 + level) * 7 % 31}.png" for level in levels])
        for level, name in zip(levels, names[-1], strict=True):
            save_picture(root / side(person, level) / stage / name, head(person)[level])
    return names


def by_height(person, level):
    return "train" if level < 4 else "test"


def by_person(person, level):
    return "test" if person in (1, 3) else "train"


def files_of(cohort):
    return [[scan.files[0].name for scan in one.sample.scans] for one in cohort.participants]


@pytest.mark.parametrize(("side", "shared"), [(by_height, 5), (by_person, 0)])
def test_people_shared_by_train_and_test_are_found_from_the_images(tmp_path, side, shared):
    loose_slices(tmp_path / "mri", side)
    summary = inspect(Sources(tmp_path / "mri", []), tmp_path / "out", settings())
    assert summary == json.loads((tmp_path / "out" / "summary.json").read_text())
    assert (summary["shared_participants"], summary["participants"]["included"]) == (shared, 5)
    assert summary["stages"]["MildDemented"] == {"n": 2, "diagnosed": 2, "healthy": False}
    given = cohort_of(tmp_path / "mri", [], split="given")
    assert (given.shared_participants, len(given.participants)) == (shared, 5 + shared)
    assert any("share their people" in warning for warning in given.warnings) == bool(shared)


def test_the_inferred_table_is_right_and_works_as_labels(tmp_path):
    truth = loose_slices(tmp_path / "mri", by_height)
    bare = cohort_of(tmp_path / "mri", [])
    assert sorted(files_of(bare)) == sorted(truth)
    assert any("inferred" in note for note in bare.notes)
    inspect(Sources(tmp_path / "mri", []), tmp_path / "out", settings())
    labelled = cohort_of(tmp_path / "mri", [tmp_path / "out" / PRIVATE_INDEX])
    assert labelled.participants == bare.participants
    assert any("inferred" in note for note in labelled.notes)


def test_inferred_people_do_not_depend_on_stage_folders(tmp_path):
    loose_slices(tmp_path / "a", by_height)
    loose_slices(tmp_path / "b", by_height, [*STAGES[:2], *STAGES[:1:-1]])
    a, b = (cohort_of(tmp_path / name, []) for name in "ab")
    assert files_of(a) == files_of(b)
    assert [(p.id, p.group) for p in a.participants] == [(p.id, p.group) for p in b.participants]
    assert [p.stage for p in a.participants] != [p.stage for p in b.participants]


def test_slices_that_cannot_be_sorted_are_never_taken_for_people(tmp_path):
    mri = tmp_path / "mri"
    loose_slices(mri, by_person, levels=[0])
    with pytest.raises(UserError, match=r"--labels.*--split given"):
        cohort_of(mri, [])
    for allowed in ({"split": "given"}, {"purpose": "predict"}):
        cohort = cohort_of(mri, [], **allowed)
        assert (cohort.people_known, len(cohort.participants)) == (False, 5)
        assert "can't be told apart" in cohort.warnings[0]
    assert (
        "--split given" in inspect(Sources(mri, []), tmp_path / "out", settings())["obstacles"][0]
    )
    with pytest.raises(UserError, match="A slice is not a person"):
        cohort_of(mri, [tmp_path / "out" / PRIVATE_INDEX])


def test_pictures_left_blank_in_a_table_do_not_become_another_person(tmp_path):
    names = loose_slices(tmp_path / "mri", by_person)
    rows = [
        f"{name},{'' if person == 4 and level > 2 else person},{9 - level}\n"
        for person, own in enumerate(names)
        for level, name in enumerate(own)
    ]
    table = write(tmp_path / "t.csv", "file,subject,slice\n" + "".join(rows))
    cohort = cohort_of(tmp_path / "mri", [table])
    assert files_of(cohort) == [own[::-1] for own in (*names[:4], names[4][:3])]


def test_a_folder_per_person_with_a_table_inside_and_a_broken_picture(tmp_path):
    for person in range(3):
        for level in (2, 10):
            save_picture(tmp_path / f"P{person}" / f"{level}.png", head(person)[level // 2])
    (tmp_path / "P1" / "3.png").write_bytes(b"")
    write(tmp_path / "labels.csv", "ID,diagnosed\nP2,yes\n")
    cohort = cohort_of(tmp_path, [])
    assert files_of(cohort) == [["2.png", "10.png"]] * 3
    assert cohort.table.groupby("participant").diagnosed.all().tolist() == [False, False, True]
    assert cohort.table[cohort.table.status == "excluded"].participant.tolist() == ["P1"]


def test_paths_reach_only_the_private_index_and_ids_stay_text(tmp_path, capsys):
    names = loose_slices(tmp_path / "mri", by_person)
    ids = ["<script>alert(1)</script>", "=1+1", "c", "d", "e"]
    rows = [f"{name},{ids[person]}\n" for person, own in enumerate(names) for name in own]
    table = write(tmp_path / "t.csv", "file,subject\n" + "".join(rows) + "Mustermann 99.png,f\n")
    out = tmp_path / "out"
    inspect(Sources(tmp_path / "mri", [table]), out, settings())
    assert [path.name for path in out.iterdir() if "Mustermann" in path.read_text()] == [
        PRIVATE_INDEX
    ]
    assert "Mustermann" not in capsys.readouterr().err
    assert not any(
        path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) for path in (out, *out.iterdir())
    )
    page = (out / PAGE).read_text()
    assert "<script" not in page
    assert html.escape(ids[0]) in page
    assert page.count("<img") == 5
    assert "'=1+1" in set(pd.read_csv(out / "cohort.csv").participant)
    with pytest.raises(UserError, match="already exists"):
        inspect(Sources(tmp_path / "mri", [table]), out, settings())


def test_a_folder_with_nothing_usable_is_still_reported(tmp_path):
    (tmp_path / "mri").mkdir()
    (tmp_path / "mri" / "empty.nii").write_bytes(b"")
    summary = inspect(Sources(tmp_path / "mri", []), tmp_path / "out", settings())
    assert summary["scans"] == {"found": 1, "included": 0, "excluded": 1}
    assert "Training would stop" in (tmp_path / "out" / PAGE).read_text()


def test_real_slices_are_sorted_into_the_recorded_people(tmp_path, real_data):
    table = pd.read_csv(real_data / "alzheimer-subjects.csv").sort_values(["subject", "slice"])
    table = table[table.subject.isin(table.subject.unique()[::20])]
    table["file"] = [f"{i * 97 % 331}.jpg" for i in range(len(table))]
    for row in table.itertuples():
        folder = tmp_path / row.path.split("/")[0] / row.stage
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(real_data / "alzheimer-slices" / row.path, folder / row.file)
    cohort = cohort_of(tmp_path, [], purpose="inspect")
    assert sorted(files_of(cohort)) == sorted(table.groupby("subject").file.agg(list))
    assert cohort.shared_participants == 10


def test_a_real_rescan_under_another_name_is_found(tmp_path, real_data):
    for name, archive in [("P1", "siemens-t1-2d-head"), ("P2", "siemens-t1-2d-head-on-side")]:
        with tarfile.open(real_data / "scans" / f"{archive}.tar.xz") as tar:
            reference = tar.extractfile(f"{archive}/reference.nii")
            (tmp_path / f"{name}.nii").write_bytes(reference.read())
    summary = inspect(Sources(tmp_path), tmp_path / "out", CohortSettings())
    assert summary["suspected_duplicates"] == [["P1", "P2"]]


def test_the_codes_seen_are_shown_and_too_few_diagnosed_is_an_obstacle(tmp_path):
    for person in range(8):
        save_picture(tmp_path / "mri" / f"P{person}" / "1.png", head(person)[0])
    table = write(tmp_path / "t.csv", "ID,ICD code\nP1,G30.9\nP2,G30.9;G43\nP3,G31.84\n")
    summary = inspect(Sources(tmp_path / "mri", [table]), tmp_path / "out", settings())
    codes = {"diagnosed": {"G30.9": 2}, "MCI": {"G31.84": 1}, "unrelated": {"G43": 1}}
    assert summary["codes"] == codes
    assert "G31.84" in (tmp_path / "out" / PAGE).read_text()
    assert "5 folds need 5 diagnosed" in summary["obstacles"][0]
