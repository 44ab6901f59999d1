import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import adpu
from adpu.cli import main
from tests.cohorts import write_pictures


@pytest.fixture(scope="module")
def new_cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("new") / "scans"
    write_pictures(folder, people=16, seed=1, prefix="new")
    return folder


def test_prediction_repeats_the_scores_of_training(small_cohort, quick_config, tmp_path):
    run = adpu.train(small_cohort, out=tmp_path / "run", config=quick_config, folds=1)
    again = run.predict(small_cohort, tmp_path / "again", labels=small_cohort / "labels.csv")
    both = run.participants.merge(again, on="participant")
    assert len(both) == 40
    assert logit(both.score_y).tolist() == pytest.approx(logit(both.score_x).tolist(), abs=0.01)
    assert both.held_out_y.equals(both.held_out_x)
    warnings = (tmp_path / "again" / "summary.json").read_text()
    assert "32 of these people have the image of" in warnings
    assert "have the ID of" not in warnings


def test_prediction_tells_a_shared_id_from_a_shared_image(small_run, tmp_path):
    write_pictures(tmp_path / "scans", people=6, seed=1)  # other people, numbered alike
    people = adpu.load_run(small_run).predict(
        tmp_path / "scans", tmp_path / "out", labels=tmp_path / "scans" / "labels.csv"
    )
    warnings = (tmp_path / "out" / "summary.json").read_text()
    assert not people.held_out.any()
    assert "6 of these people have the ID of" in warnings
    assert "have the image of" not in warnings


def test_prediction_names_a_table_that_it_leaves_unread(small_run, new_cohort, tmp_path, capsys):
    adpu.load_run(small_run).predict(new_cohort, tmp_path)
    assert "doesn't read the folder's labels.csv" in capsys.readouterr().err


def test_external_validation_keeps_the_threshold(small_run, new_cohort, tmp_path):
    run = adpu.load_run(small_run)
    summary = run.evaluate(new_cohort, tmp_path / "out")
    people = pd.read_csv(tmp_path / "out" / "participants.csv")
    assert summary["threshold"] == run.summary["threshold"]
    auc = roc_auc_score(people.stage != "NonDemented", people.score)
    assert summary["metrics"]["auc"]["value"] == pytest.approx(auc)
    assert auc > 0.9
    assert people.unusual.sum() <= 1


def test_a_scan_unlike_the_training_cohort_is_marked(small_run, new_cohort, tmp_path):
    scans = shutil.copytree(new_cohort, tmp_path / "scans")
    for path in scans.glob("picture-002-*"):
        picture = np.array(Image.open(path))
        picture[::4] //= 4
        Image.fromarray(picture).save(path)
    people = adpu.load_run(small_run).predict(scans, tmp_path / "out", labels=scans / "labels.csv")
    assert people.set_index("participant").unusual["new-002"]
    assert "unlike the training" in (tmp_path / "out" / "summary.json").read_text()


def test_people_seen_in_training_are_refused_by_id_and_by_image(small_run, small_cohort, tmp_path):
    run = adpu.load_run(small_run)
    write_pictures(tmp_path / "namesakes", people=8, seed=2)
    with pytest.raises(adpu.UserError, match="8 of these people have the ID of"):
        run.evaluate(tmp_path / "namesakes", tmp_path / "out")
    assert run.evaluate(tmp_path / "namesakes", tmp_path / "out", ids_unrelated=True)["metrics"]

    write_pictures(tmp_path / "renamed", people=8, seed=2, prefix="new")
    for path in small_cohort.glob("picture-003-*"):
        brighter = (np.array(Image.open(path)) * 0.9).astype(np.uint8)
        Image.fromarray(brighter).save(tmp_path / "renamed" / path.name)
    with pytest.raises(adpu.UserError, match=r"1 of these people have scans that look.*new-003"):
        run.evaluate(tmp_path / "renamed", tmp_path / "refused")
    assert not (tmp_path / "refused").exists()


def test_an_export_names_nobody_and_still_predicts(small_run, quick_config, new_cohort, tmp_path):
    assert main(["export", str(small_run), "--out", str(tmp_path / "export")]) == 0
    files = [path for path in (tmp_path / "export").rglob("*") if path.is_file()]
    for needle in ("sub-0", "picture-0", "north", str(quick_config.parent), "scan-"):
        assert [path.name for path in files if needle.encode() in path.read_bytes()] == []
    exported, run = adpu.load_run(tmp_path / "export"), adpu.load_run(small_run)
    assert exported.summary["metrics"] == run.summary["metrics"]
    with pytest.raises(adpu.UserError, match="is an export"):
        _ = exported.participants
    labels = new_cohort / "labels.csv"
    scores = [
        one.predict(new_cohort, tmp_path / str(number), labels=labels).score
        for number, one in enumerate((exported, run))
    ]
    assert scores[0].equals(scores[1])


def test_an_audit_goes_out_blind_and_comes_back_as_a_spreadsheet_saves_it(
    small_run, tmp_path, capsys
):
    run = shutil.copytree(small_run, tmp_path / "run")
    assert main(["audit", str(run), "--size", "30"]) == 0
    form = pd.read_csv(run / "review" / "audit-sample.csv")
    assert list(form) == ["participant", "verdict", "reviewer", "note"]
    stages = adpu.load_run(run).participants.set_index("participant").stage
    form["verdict"] = np.where(stages[form.participant] == "NonDemented", "No", "DISEASED")
    answers = tmp_path / "answers.csv"
    answers.write_text(
        "Chart review\n\n" + form.rename(columns=str.title).to_csv(index=False, sep=";")
    )
    capsys.readouterr()
    assert main(["audit", str(run), "--answers", str(answers)]) == 0
    assert "50% (50% to 50%)" in capsys.readouterr().err
    assert main(["report", str(run)]) == 0
    assert "30 of 30 sampled charts" in (run / "report.html").read_text()
    assert main(["export", str(run), "--out", str(tmp_path / "export")]) == 0
    audit = json.loads((tmp_path / "export" / "summary.json").read_text())["audit"]
    assert audit["estimates"]["undiagnosed_cases"]["value"] == 10

    assert main(["audit", str(run), "--size", "10"]) == 2
    answers.write_text("participant,verdict\nsub-003,healthy\n")
    assert main(["audit", str(run), "--answers", str(answers)]) == 2
    assert "line 2: this person is not in the audit sample" in capsys.readouterr().err
