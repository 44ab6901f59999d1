"""Whatever a run hides stays hidden, and is still recognised, in every later command."""

import shutil

import pandas as pd
import pytest

import adpu
from adpu.runs.folder import summary_of
from adpu.settings import read_settings
from tests.cohorts import write_pictures


def with_birth_dates(table):
    """IDs such as 030140-7007, as in Denmark."""
    number = table.subject.str[-3:].astype(int)
    born = pd.Timestamp("1940-01-03") + pd.to_timedelta(37 * number, "D")
    ids = born.dt.strftime("%d%m%y-") + (7000 + number).astype(str)
    return table.drop(columns="age").assign(subject=ids, birth_date=born.dt.date)


def assert_hidden(folder, ids):
    for path in folder.rglob("*"):
        content = path.name.encode() + (path.read_bytes() if path.is_file() else b"")
        assert not [name for name in set(ids) if name.encode() in content], path


@pytest.fixture(scope="module", params=["by default", "under a key"])
def trained(request, small_cohort, quick_config, tmp_path_factory):
    folder, key = tmp_path_factory.mktemp("pseudonyms"), None
    if request.param == "under a key":
        (key := folder / "key").write_text("a secret of more than sixteen bytes")
    table = with_birth_dates(pd.read_csv(small_cohort / "labels.csv"))
    quick = read_settings(quick_config).changed({"train_rival": False, "learner": {"epochs": 1}})
    options = {"labels": table, "config": quick.model_dump(), "pseudonym_key": key}
    return adpu.train(small_cohort, out=folder / "run", **options), table, key


@pytest.fixture
def returning(tmp_path):
    """New scans of two people from training, and of a stranger. No birth date is given."""
    table = with_birth_dates(write_pictures(tmp_path / "new", people=3, seed=8))
    table.loc[8:, "subject"] = "311299-1111"
    (tmp_path / "new" / "labels.csv").unlink()
    return {"mri_dir": tmp_path / "new", "labels": table.drop(columns="birth_date")}


def test_new_scans_get_the_runs_pseudonyms_unasked(trained, returning, tmp_path):
    run, table, _ = trained
    assert_hidden(run.path, table.subject)
    people = run.predict(out=tmp_path / "out", **returning)
    assert_hidden(tmp_path / "out", returning["labels"].subject)
    known = people.participant.isin(run.participants.participant)
    assert known.sum() == 2 and people.held_out.tolist() == (~known).tolist()
    with pytest.raises(adpu.UserError, match="2 of these people have the ID of"):
        run.evaluate(out=tmp_path / "refused", **returning)


def test_a_table_of_real_ids_is_compared_with_the_right_people(trained):
    run, table, _ = trained
    truth = table.assign(ill=table.stage.ne("NonDemented") * 1)[["subject", "ill"]]
    run.report(compare=truth.drop_duplicates())
    assert summary_of(run).comparisons["ill"].alone.rival.value == 1


def test_a_lost_or_another_key_is_refused(trained, returning, tmp_path):
    run, _, key = trained
    key = key or run.path / "private" / "pseudonym.key"
    moved = shutil.move(key, tmp_path / "moved")
    try:
        with pytest.raises(adpu.UserError, match="Can't read the pseudonym key"):
            run.predict(out=tmp_path / "out", **returning)
        key.write_text("another secret of more than sixteen bytes")
        with pytest.raises(adpu.UserError, match="another key"):
            run.predict(out=tmp_path / "out", **returning)
    finally:
        shutil.move(moved, key)


def test_a_key_that_only_predict_has_does_not_hide_who_was_trained_on(small_run, tmp_path):
    write_pictures(tmp_path / "new", people=2, seed=8)
    (tmp_path / "key").write_text("a secret of more than sixteen bytes")
    options = {"labels": tmp_path / "new" / "labels.csv", "pseudonym_key": tmp_path / "key"}
    people = adpu.load_run(small_run).predict(tmp_path / "new", tmp_path / "out", **options)
    assert people.participant.str.startswith("p-").all() and not people.held_out.any()
