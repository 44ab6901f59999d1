import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import nibabel as nib
import pandas as pd
import pytest
from scipy.special import logit

import adpu
from adpu.cli import main
from adpu.runs.folder import settings_of, summary_of
from adpu.runs.verdicts import Verdict, audit_results, read_verdicts, record_verdicts, seen_by
from adpu.settings import read_settings
from adpu.synthetic.people import Person
from tests.cohorts import write_pictures
from tests.phantoms.brain import make_brain

RELEASED = Path(__file__).with_name("released")


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(RELEASED / "format-1", tmp_path / "run")


def test_format_1_opens_whole(old, tmp_path):
    run = adpu.load_run(old)
    tables = (run.participants, run.scans, run.cohort, run.history)
    assert [len(table) for table in tables] == [20, 80, 80, 5]
    assert (run.participants.held_out.sum(), run.participants.diagnosed.sum()) == (4, 5)
    assert settings_of(run).network.backbone == "test_resnet"
    assert audit_results(old).estimates["prevalence"].value == 0.25
    assert main(["report", str(old)]) == 0
    assert adpu.load_run(run.export(tmp_path / "export")).summary["stages"] == run.summary["stages"]


def test_the_typed_summary_writes_what_it_read(old):
    stored, run = json.loads((old / "summary.json").read_text()), adpu.load_run(old)
    assert summary_of(run).as_json() == run.summary == stored


def test_opening_a_run_needs_no_torch(old):
    script = "import sys; from adpu.runs.folder import RunFolder; "
    script += "RunFolder(sys.argv[1]).participants; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, old], check=True)


def test_format_1_still_gives_its_own_scores(old, tmp_path):
    write_pictures(tmp_path / "scans", people=20, seed=5)
    run = adpu.load_run(old)
    labels = tmp_path / "scans" / "labels.csv"
    both = run.participants.merge(
        run.predict(tmp_path / "scans", tmp_path / "out", labels=labels), on="participant"
    )
    assert len(both) == 20
    assert logit(both.score_y).tolist() == pytest.approx(logit(both.score_x).tolist(), abs=0.1)
    assert both.held_out_y.equals(both.held_out_x)


def test_a_coronal_run_for_age_still_gives_its_own_scores_and_measures(tmp_path):
    run = adpu.load_run(RELEASED / "config-2")
    assert (settings_of(run).format_version, run.summary["for_age"]) == (2, True)
    scans = tmp_path / "scans"
    scans.mkdir()
    people = [  # the first three of its cohort
        Person("sub-001", 3155339611689193768, severity=0.0, age=68, sex="M", site="synthetic-B"),
        Person("sub-002", 3192311785623565638, severity=0.0, age=72, sex="M", site="synthetic-A"),
        Person(
            "sub-003",
            894784574920406084,
            severity=2.460802712958056,
            age=75,
            sex="M",
            site="synthetic-B",
        ),
    ]
    for person in people:
        brain = make_brain(person, effect=3)
        image = nib.Nifti1Image(brain.voxels.astype("i2"), brain.affine)
        nib.save(image, scans / f"{person.participant_id}_T1w.nii.gz")
    pd.DataFrame(people)[["participant_id", "age", "sex"]].to_csv(scans / "labels.csv", index=False)
    again = run.predict(scans, tmp_path / "out", labels=scans / "labels.csv")
    both = run.participants.merge(again, on="participant")
    assert len(both) == 3
    assert logit(both.score_y).tolist() == pytest.approx(logit(both.score_x).tolist(), abs=0.1)
    then, now = (pd.read_csv(one / "measures.csv")[:3] for one in (run.path, tmp_path / "out"))
    assert now.medial_temporal.tolist() == pytest.approx(then.medial_temporal.tolist(), abs=0.01)


def test_a_reviewed_run_opens_whole_and_takes_more_verdicts(tmp_path):
    path = shutil.copytree(RELEASED / "reviewed", tmp_path / "run")
    run, given = adpu.load_run(path), read_verdicts(path)
    assert [len(one) for one in (run.participants, run.scans, run.history, given)] == [
        40,
        40,
        10,
        11,
    ]
    first = given[0].participant
    assert given[8] == Verdict(
        first, "unsure", "Reader B", False, "=1+1, é", other_disease=True, consulted=True
    )
    assert {one.mta_left for one in given[:8]} == {1} and seen_by(path, "reader b") == {first}
    stored = run.summary["audit"]["estimates"]["prevalence"]["value"]
    assert audit_results(path).estimates["prevalence"].value == pytest.approx(stored)
    record_verdicts(path, [Verdict(first, "healthy", "Reader C", True)])
    assert read_verdicts(path)[:-1] == given
    assert main(["report", str(path)]) == 0


def test_a_reviewed_run_scores_new_heads_as_its_release_did(tmp_path):
    scans, then = RELEASED / "reviewed-new", pd.read_csv(RELEASED / "reviewed-new-scores.csv")
    run = adpu.load_run(RELEASED / "reviewed")
    now = run.predict(scans, tmp_path / "out", labels=scans / "labels.csv")
    assert now.flagged.tolist() == then.flagged.tolist() == [True, False]
    for column in ("score", "network_score", "medial_temporal_score"):
        assert logit(now[column]).tolist() == pytest.approx(logit(then[column]).tolist(), abs=0.05)


@pytest.mark.parametrize("name", ["predicted-1", "evaluated-1"])
def test_the_first_releases_results_open_as_they_are(name, tmp_path):
    path = shutil.copytree(RELEASED / name, tmp_path / "out")
    run, then = adpu.load_run(path), pd.read_csv(path / "participants.csv")
    assert run.summary == json.loads((path / "summary.json").read_text())
    assert run.participants.score.tolist() == pytest.approx(then.score.tolist())
    assert (len(run.scans), len(run.cohort)) == (32, 32)
    assert "<h2>Methods" not in run.report().read_text()  # its settings aren't known
    for file in (RELEASED / name).glob("*.*"):
        assert (path / file.name).read_bytes() == file.read_bytes()
    with pytest.raises(adpu.UserError, match="no models"):
        run.export(tmp_path / "export")
    assert run.flag(flag_top=2).participants.query("not diagnosed").flagged.sum() == 2


def test_a_setting_missing_from_a_version_1_config_takes_its_default_of_then():
    then = tomllib.loads((RELEASED / "defaults-1.toml").read_text())
    settings = read_settings({"format_version": 1})
    assert not read_settings(then | {"format_version": 1}).differences(settings)
    assert not settings.match_age and not settings.use_anatomy
    assert settings.preprocess.view == "axial"


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("summary.json", lambda text: text[:50], "summary.json is missing, edited or damaged"),
        ("summary.json", lambda text: text.replace(b'version": 1', b'version": 2'), "newer adpu"),
        ("summary.json", lambda text: text.replace(b'"low"', b'"lo"'), "summary.json is missing"),
        ("participants.csv", lambda text: text[: text.rindex(b"sub-")], "participants.csv is"),
        ("history.csv", lambda text: b"", "history.csv is"),
        ("models/fold-1.json", lambda text: b"[]", "fold-1.json is missing or damaged"),
        ("models/fold-1.safetensors", lambda text: text[:-9], "not a whole safetensors file"),
    ],
)
def test_damage_is_named(old, tmp_path, name, damage, message):
    (old / name).write_bytes(damage((old / name).read_bytes()))
    with pytest.raises(adpu.UserError, match=message):
        run = adpu.load_run(old)
        _ = run.participants
        run.export(tmp_path / "export")


def test_a_run_that_sees_the_whole_brain_scores_new_heads_as_its_release_did(tmp_path):
    scans, then = RELEASED / "reviewed-new", pd.read_csv(RELEASED / "config-4-scores.csv")
    run = adpu.load_run(RELEASED / "config-4")
    now = run.predict(scans, tmp_path / "out", labels=scans / "labels.csv")
    for column in ("score", "network_score", "medial_temporal_score"):
        assert logit(now[column]).tolist() == pytest.approx(logit(then[column]).tolist(), abs=0.1)


def test_a_segmented_run_scores_and_measures_new_heads_as_its_release_did(tmp_path):
    scans, then = RELEASED / "reviewed-new", pd.read_csv(RELEASED / "config-3-scores.csv")
    run = adpu.load_run(RELEASED / "config-3")
    now = run.predict(scans, tmp_path / "out", labels=scans / "labels.csv")
    now = now.merge(pd.read_csv(tmp_path / "out/measures.csv"))
    for column in ("score", "network_score", "medial_temporal_score"):
        assert logit(now[column]).tolist() == pytest.approx(logit(then[column]).tolist(), abs=0.1)
    for column in ("hippocampus_ml", "occupancy"):
        assert now[column].tolist() == pytest.approx(then[column].tolist(), rel=0.003)
