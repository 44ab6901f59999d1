"""Changing a finished run: its operating point, and what an audit adds."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import adpu
from adpu.cli import main
from adpu.runs import files

TABLES = ("participants.csv", "scans.csv", "visits.csv")


@pytest.fixture
def run(small_run, tmp_path):
    return shutil.copytree(small_run, tmp_path / "run")


def contents(run):
    return {path.name: path.read_bytes() for path in run.iterdir() if path.is_file()}


def test_a_new_capacity_reaches_every_table_and_can_be_undone(run, small_run):
    opened = adpu.load_run(run)
    before = opened.participants
    assert opened.flag(flag_top=3) is opened
    people, summary = opened.participants, opened.summary
    assert people.review_rank[people.flagged & ~people.diagnosed].tolist() == [1, 2, 3]
    assert people.drop(columns=["flagged", "threshold"]).equals(
        before.drop(columns=["flagged", "threshold"])
    )
    for name in TABLES:
        table = pd.read_csv(run / name)
        assert table.flagged.equals(table.score >= summary["threshold"])
    assert summary["without_reference"]["share_of_undiagnosed_flagged"]["value"] == 3 / 30
    assert summary["stages_among_undiagnosed"]["VeryMildDemented"]["detected"] == 3
    assert "The 3 highest-scoring" in (run / "report.html").read_text()
    assert not any("rests on the prior" in warning for warning in summary["warnings"])

    assert main(["flag", str(run), "--by-prior"]) == 0
    assert all(contents(run)[name] == contents(small_run)[name] for name in TABLES)
    again, first = adpu.load_run(run).summary, adpu.load_run(small_run).summary
    assert [one["flag_top"] for one in again.pop("earlier_operating_points")] == [None, 3]
    assert again == first


def test_a_run_of_release_0_1_can_be_flagged_again(tmp_path):
    released = Path(__file__).parents[1] / "runs" / "released" / "format-1"
    run = adpu.load_run(shutil.copytree(released, tmp_path / "run")).flag(flag_top=3)
    # Of its four tested people one is diagnosed, which can't show anything to beat chance.
    assert not run.participants.flagged.any()
    assert "better than chance" in run.summary["operating_point"]["withheld"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["flag"], "Give one of"),
        (["flag", "--flag-top", "3", "--recall", "0.5"], "Give one of"),
        (["flag", "--flag-top", "0"], "'flag_top' is 0"),
        (["flag", "--recall", "80"], "'recall' is 80"),
        (["flag", "--recall", "0.95"], "only with 20 held-out diagnosed"),
        (["audit", "--more", "5"], "no audit sample yet"),
        (["audit", "--margin", "5"], "such as 0.05"),
        (["audit", "--margin", "0.05", "--size", "9"], "only plans"),
    ],
)
def test_a_mistake_changes_nothing(run, small_run, capsys, arguments, message):
    assert main([*arguments, str(run)]) == 2
    assert message in capsys.readouterr().err
    assert contents(run) == contents(small_run)
    assert not (run / "review").exists()


def test_a_full_disk_leaves_every_table_with_the_earlier_flags(run, small_run, monkeypatch):
    written = []

    def fsync(descriptor):
        written.append(descriptor)
        if len(written) == 3:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(files.os, "fsync", fsync)
    assert main(["flag", str(run), "--flag-top", "3"]) == 2
    assert contents(run) == contents(small_run)


def test_an_audit_is_planned_grows_by_a_round_and_earns_a_probability(run, capsys):
    assert main(["audit", str(run), "--margin", "0.001"]) == 0
    assert "30 charts" in capsys.readouterr().err  # no less than everyone
    assert not (run / "review").exists()
    truth = adpu.load_run(run).participants.set_index("participant").reference

    def answer(name):
        form = pd.read_csv(run / "review" / name)
        form.assign(verdict=form.participant.map(truth)).to_csv(run / "review" / name, index=False)
        assert main(["audit", str(run), "--answers", str(run / "review" / name)]) == 0
        return adpu.load_run(run)

    assert main(["audit", str(run), "--size", "12"]) == 0
    assert "12 charts give" in capsys.readouterr().err
    assert answer("audit-sample.csv").participants.probability.isna().all()
    assert "probability column is empty" in capsys.readouterr().err
    assert main(["audit", str(run), "--more", "19"]) == 2
    assert main(["audit", str(run), "--more", "18"]) == 0
    audited = answer("audit-sample-2.csv")
    assert audited.summary["audit"]["rounds"] == [12, 18]
    waiting = audited.participants.query("not diagnosed")
    assert waiting.probability.sum() == pytest.approx(10)
    assert (waiting.probability - (waiting.reference == "diseased")).abs().mean() < 0.2

    found = audited.flag(flag_top=4).summary["audit"]["estimates"]
    assert (found["sensitivity"]["value"], found["positive_predictive_value"]["n"]) == (0.4, 4)
    assert (run / "figures" / "reliability.svg").is_file()
