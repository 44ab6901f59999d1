import pandas as pd
import pytest
import torch

from adpu.cli import main
from adpu.validation.speed import comparison

NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.fixture(autouse=True)
def _small_paper(monkeypatch):
    """The paper's 224 pixels would only enlarge these pictures, at 12 times the work."""
    read, small = comparison.read_settings, {"preprocess": {"height": 64, "width": 64}}
    monkeypatch.setattr(comparison, "read_settings", lambda name: read(name).changed(small))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NEEDS_CUDA)])
def test_every_contender_is_timed_and_judged(device, small_cohort, quick_config, tmp_path, capsys):
    words = ["speed", "--mri-dir", small_cohort, "--config", quick_config, "--out", tmp_path]
    assert main([*map(str, words), "--epochs", "2", "--slices", "1", "--device", device]) == 0
    laps = pd.read_csv(tmp_path / "speed.csv")
    last = laps.groupby("contender").last()
    assert last.loc[["a", "b", "c", "d"], "epoch"].tolist() == [2, 2, 5, 2]
    assert last.loc["c", "auc"] > 0.9  # the cohort's planted ventricles
    epochs = laps[laps["epoch"] > 0]
    assert (epochs["network_seconds"].between(1e-9, epochs["seconds"])).all()
    text = capsys.readouterr().out
    assert "32 people train, with 32 slices" in text
    assert text.strip() == (tmp_path / "speed.md").read_text().strip()


def test_each_holdout_is_other_people(small_cohort, quick_config, tmp_path, monkeypatch, capsys):
    held_out, laps_of = [], comparison.straightforward_laps

    def watched(task, hardware):
        held_out.append(~task.training)
        return laps_of(task, hardware)

    monkeypatch.setattr(comparison, "straightforward_laps", watched)
    words = ["speed", "--mri-dir", small_cohort, "--config", quick_config, "--out", tmp_path]
    assert main([*map(str, words), "--epochs", "2", "--slices", "1", "--holdouts", "2"]) == 0
    assert [one.sum() for one in held_out] == [8, 8]
    assert not (held_out[0] & held_out[1]).any()
    last = pd.read_csv(tmp_path / "speed.csv").query("contender == 'c'").groupby("holdout").last()
    assert (last["auc"] > 0.9).tolist() == [True, True]  # each is judged by its own people's truth
    assert "averages all 2" in capsys.readouterr().out


def test_earlier_timings_are_not_overwritten(small_cohort, tmp_path, capsys):
    (tmp_path / "speed.md").write_text("mine")
    assert main(["speed", "--mri-dir", str(small_cohort), "--out", str(tmp_path)]) == 2
    assert "--out" in capsys.readouterr().err
    assert (tmp_path / "speed.md").read_text() == "mine"


def test_hardware_with_bf16_also_races_in_it(small_cohort, quick_config, tmp_path, monkeypatch):
    formats = set()

    def note_format(module, _inputs, output):
        if isinstance(module, torch.nn.Conv2d) and module.training:
            formats.add((module.in_channels, output.dtype))

    monkeypatch.setattr("adpu.learn.hardware._has_bf16", lambda device: True)  # emulated here
    words = ["speed", "--mri-dir", small_cohort, "--config", quick_config, "--out", tmp_path]
    with torch.nn.modules.module.register_module_forward_hook(note_format):
        assert main([*map(str, words), "--epochs", "2", "--slices", "1"]) == 0
    assert "same settings, bf16" in (tmp_path / "speed.md").read_text()
    # Only (a) has three channels, and it must stay in fp32.
    stems = {one for one in formats if one[0] <= 3}
    assert stems == {(3, torch.float32), (1, torch.float32), (1, torch.bfloat16)}
