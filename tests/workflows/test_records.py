"""From inspect's questions, through their answers, to a run that keeps them."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import adpu
from adpu.cli import main
from adpu.runs.records import recorded_sources
from tests.cohorts import draw_head

# By number modulo 5: diagnosed, diagnosed years later, suspected but healthy, and healthy twice.
NAMES = [f"p{number:02d}" for number in range(40)]
CODES = {0: ("G30.1", "2015-01-01", "s"), 1: ("G30.1", "2018-01-01", "s")}
CODES[2] = ("G30.1", "2015-01-01", "u")


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder, scans = tmp_path_factory.mktemp("archive"), []
    (folder / "scans").mkdir()
    for number, name in enumerate(NAMES):
        draw = np.random.default_rng(number)
        for level, picture in enumerate(draw_head(draw, 13 if number % 5 < 2 else 6)):
            Image.fromarray(picture).save(folder / "scans" / f"{name}-{level}.png")
            scans.append((f"{name}-{level}.png", name, level, "2015-01-01", 70, "FM"[number % 2]))
    columns = ["path", "participant", "slice", "scan_date", "age", "sex"]
    pd.DataFrame(scans, columns=columns).to_csv(folder / "scans.csv", index=False)
    codes = [(name, *CODES[n % 5]) for n, name in enumerate(NAMES) if n % 5 in CODES]
    columns = ["participant", "code", "date", "<b>sure</b>"]
    pd.DataFrame(codes, columns=columns).to_csv(folder / "codes.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def given(archive, quick_config):
    labels = [archive / "scans.csv", archive / "codes.csv"]
    return {"mri_dir": archive / "scans", "labels": labels, "config": quick_config}


@pytest.fixture(scope="module")
def answered(archive, given):
    summary = adpu.inspect(**given, out=archive / "check")
    text = (archive / "check/mapping.toml").read_text()
    for answer in ("status", "counts", "does not count"):
        text = text.replace('= "?"', f'= "{answer}"', 1)
    (archive / "answers.toml").write_text(text)
    return summary, archive / "answers.toml"


def test_train_stops_at_the_line_that_inspect_asks_about(archive, given, answered, capsys):
    (question,) = answered[0]["questions"]
    assert "'s' (16), 'u' (8)" in question["text"]
    lines = (archive / "check/mapping.toml").read_text().splitlines()
    assert lines[question["line"] - 1] == '"<b>sure</b>" = "?"'
    assert "&lt;b&gt;sure" in (archive / "check/inspection.html").read_text()
    words = [word for table in given["labels"] for word in ("--labels", table)]
    words += ["--mri-dir", given["mri_dir"], "--config", given["config"], "--out", archive / "no"]
    assert main(["train", *map(str, words)]) == 2
    assert f"line {question['line']} of mapping.toml" in " ".join(capsys.readouterr().err.split())


def test_inspect_shows_each_group_and_who_was_gained_or_lost(archive, given, answered):
    summary = adpu.inspect(**given, mapping=answered[1], out=archive / "again")
    assert summary == json.loads((archive / "again/summary.json").read_text())
    assert (summary["questions"], summary["obstacles"]) == ([], [])
    assert summary["diagnosed_by"] == {"label table 2": NAMES[::5]}
    assert summary["people_left_out"] == {"diagnosed long after the scan": NAMES[1::5]}
    assert summary["mismatches"]["diagnosis_in_doubt"] == NAMES[2::5]
    unlabelled = summary["groups"]["unlabelled"]
    assert (unlabelled["age"]["median"], unlabelled["sex"]) == (70, {"F": 12, "M": 12})


def test_a_run_keeps_its_mapping_and_tests_on_those_diagnosed_later(archive, given, answered):
    run = adpu.train(**given, mapping=answered[1], out=archive / "run")
    assert recorded_sources(run.path).mapping.read_text() == answered[1].read_text()
    later = pd.read_csv(run.path / "diagnosed-later.csv")
    assert sorted(later.participant) == NAMES[1::5]
    assert set(run.participants.participant) == set(NAMES) - set(later.participant)
    unlabelled = run.participants.score[~run.participants.diagnosed]
    expected = roc_auc_score([1] * 8 + [0] * 24, [*later.score, *unlabelled])
    figure = run.summary["diagnosed_after_scan"]
    assert figure["auc"]["value"] == pytest.approx(expected) and expected > 0.9
    assert "Diagnosed long after their scan" in (run.path / "report.html").read_text()
    run.flag(flag_top=3).export(archive / "export")
    assert adpu.load_run(archive / "export").summary["diagnosed_after_scan"] == figure
    assert not (archive / "export/mapping.toml").exists()
