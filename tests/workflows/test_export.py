"""What may leave with a model, and that the model is the run's own."""

import base64
import json
import re
import shutil

import pandas as pd
import pytest

import adpu
from adpu.cli import main
from adpu.settings import read_settings

CELL = "AD (Qxname Jo, 1942-03-01, MRN 8675309)"


@pytest.fixture(scope="module")
def wordy_run(small_cohort, quick_config, tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("wordy"), pd.read_csv(small_cohort / "labels.csv")
    table["stage"] = table.stage.replace({"NonDemented": "Qxwell", "VeryMildDemented": "8675309"})
    table.loc[table.subject == "sub-003", "stage"] = CELL
    table["site"] = "Qx" + table.site
    table["subject"] = table.subject.replace({"sub-000": "line\nbreak"})
    table.rename(columns={"stage": "Qxcolumn"}).to_csv(folder / "Qxfile.csv", index=False)
    roles = {"stage_column": "Qxcolumn", "healthy": ["Qxwell"], "positive": ["MildDemented", CELL]}
    changes = {"labels": roles, "repeats": 2, "scans": {"exclude_series": ["Qxseries"]}}
    config = read_settings(quick_config).changed(changes | {"train_rival": False}).model_dump()
    return adpu.train(small_cohort, labels=folder / "Qxfile.csv", out=folder / "run", config=config)


def private_words(folder):
    texts = [path.read_bytes() for path in folder.rglob("*.*") if path.suffix != ".safetensors"]
    texts += map(base64.b64decode, re.findall(rb'base64,([^"]+)', b"".join(texts)))
    plain = re.sub(rb'base64,[^"]+', b"", b" ".join(texts))
    return set(re.findall(rb"Qx[a-z]{4}|1942-03|(?<![\w.])8675309", plain))


def test_no_text_of_the_users_leaves_in_an_export(wordy_run, tmp_path):
    run = shutil.copytree(wordy_run.path, tmp_path / "run")
    summary = json.loads((run / "summary.json").read_text())
    summary["cohort"]["exclusions"]["the series is called Qxscout"] = 2
    summary["warnings"].append("A later check quotes Qxwarning.")
    summary["unknown"] = summary["prior"]["unknown"] = {"Qxkeys": "Qxvalue"}
    (run / "summary.json").write_text(json.dumps(summary))
    assert {b"Qxname", b"Qxwell", b"Qxnort", b"Qxcolu", b"8675309"} <= private_words(run)

    export = adpu.load_run(adpu.load_run(run).export(tmp_path / "export"))
    assert private_words(export.path) == set()
    assert list(export.summary["stages"].values()) == list(summary["stages"].values())
    assert "MildDemented" in export.summary["stages"]
    assert read_settings(export.path / "config.toml").labels.positive == ("MildDemented",)
    warnings = " ".join(export.summary["warnings"])
    assert re.search(r"Only 1 tested people are stage \d.*not identified.*more warning", warnings)
    assert export.summary["cohort"]["exclusions"] == {"for any reason": 2}


def test_each_repeat_has_its_own_stage_rates(wordy_run):
    summary = wordy_run.summary
    first, second = (one["stages_among_undiagnosed"] for one in summary["repeats"])
    assert first == summary["stages_among_undiagnosed"]
    assert [one["n"] for one in second.values()] == [20, 10]


def test_an_id_with_a_line_break_gets_its_map(wordy_run, tmp_path):
    run = shutil.copytree(wordy_run.path, tmp_path / "run")
    (name,) = [one for one in wordy_run.participants.participant if one.startswith("line")]
    assert main(["explain", str(run), "--participant", name, "--out", str(tmp_path / "maps")]) == 0
    assert len(list((tmp_path / "maps").glob("line*.png"))) == 1


@pytest.mark.parametrize("exported", [False, True])
def test_a_model_that_is_not_the_runs_own_is_refused(
    small_run, small_cohort, wordy_run, tmp_path, capsys, exported
):
    run = tmp_path / "run"
    adpu.load_run(small_run).export(run) if exported else shutil.copytree(small_run, run)
    weights, card = "models/fold-2.safetensors", "models/fold-2.json"
    damages = [
        ("config.toml", lambda own: own[: own.index(b"[learner]")]),
        (weights, lambda own: (run / "models/fold-1.safetensors").read_bytes()),
        (weights, lambda own: own[: len(own) // 2].ljust(len(own), b"\0")),
        (card, lambda own: (wordy_run.path / card).read_bytes().replace(b'd": 0.', b'd": 0.1')),
    ]
    scans, out = ["--mri-dir", str(small_cohort)], ["--out", str(tmp_path / "out")]
    commands = [["predict", *scans], ["evaluate", *scans], ["export"]] + [["explain"]] * (
        not exported
    )
    for name, damage in damages:
        own = (run / name).read_bytes()
        (run / name).write_bytes(damage(own))
        for command in commands:
            assert main([*command, str(run), *out]) == 2
            assert f"{name} is not the file that this run wrote" in capsys.readouterr().err
            assert not (tmp_path / "out").exists()
        (run / name).write_bytes(own)
    (run / "config.toml").write_bytes((run / "config.toml").read_bytes().replace(b"\n", b"\r\n"))
    assert main(["export", str(run), *out]) == 0
