import os
import re
import time

import pandas as pd
import pytest

from adpu import console
from adpu.cli import main
from adpu.workflows import speed


def test_stages_are_timed_by_their_progress(monkeypatch):
    monkeypatch.setattr(time, "perf_counter", iter([0, 1, 3, 7, 15, 16, 48, 100]).__next__)
    with console.timed_stages("Report") as seconds:
        for title in ("Read", "Train", "Read"):
            with console.progress(title):
                pass
    assert seconds == {"Read": 34, "Train": 8, "Tables, checks and the rest": 6, "Report": 52}


def test_a_whole_run_is_timed_from_an_empty_cache_beside_the_baseline(
    small_cohort, quick_config, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("ADPU_CACHE_DIR", str(tmp_path / "cache"))
    trained, train_baseline, out = [], speed.train_baseline, tmp_path / "out"

    def watched(student, people, labelled, paper):
        trained.append({one.tobytes() for one in people})
        assert {len(one) for one in people} == {2}
        return train_baseline(student, people, labelled, paper)

    monkeypatch.setattr(speed, "train_baseline", watched)
    words = ["speed", "--mri-dir", small_cohort, "--config", quick_config, "--out", out]
    began = time.perf_counter()
    assert main([*map(str, words), "--epochs", "2", "--slices", "2", "--holdouts", "5"]) == 0
    took = time.perf_counter() - began

    seconds = pd.read_csv(out / "speed.csv", index_col="stage").seconds
    stages, [whole, baseline] = seconds.iloc[:-2], seconds.iloc[-2:]
    assert {"Preprocessing", "Training"} < set(stages.index) and (stages > 0).all()
    assert whole == pytest.approx(stages.sum()) and 0.8 * took < whole + baseline < took
    assert [len(one) for one in trained] == [20, 20] and trained[0].isdisjoint(trained[1])
    text = capsys.readouterr().out
    assert text.strip() == (out / "speed.md").read_text().strip()
    # A third of the undiagnosed are diseased too, so a perfect ranking has 0.83.
    assert float(re.search(r"adpu's (\d\.\d\d)", text)[1]) > 0.7
    assert {one.name for one in out.iterdir()} == {"run", "speed.csv", "speed.md"}
    assert not (tmp_path / "cache").exists()
    assert os.environ["ADPU_CACHE_DIR"] == str(tmp_path / "cache")


def test_earlier_timings_are_not_overwritten(small_cohort, tmp_path, capsys):
    (tmp_path / "speed.md").write_text("mine")
    assert main(["speed", "--mri-dir", str(small_cohort), "--out", str(tmp_path)]) == 2
    assert "--out" in capsys.readouterr().err
    assert (tmp_path / "speed.md").read_text() == "mine"
