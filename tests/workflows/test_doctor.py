from dataclasses import replace
from unittest.mock import Mock

import pytest
from huggingface_hub import constants

from adpu.cli import main
from adpu.errors import UserError
from adpu.learn.settings import NetworkSettings
from adpu.runs.models import pretrained_weights
from adpu.settings import read_settings
from adpu.validation import devices
from adpu.validation.devices import train_on, training_against_cpu


def test_a_whole_install_passes(tmp_path, capsys):
    pretrained_weights(NetworkSettings())
    assert main(["doctor", "--device", "cpu", "--out", str(tmp_path / "runs")]) == 0
    assert capsys.readouterr().err.count("ok  ") == 7
    assert not (tmp_path / "runs").exists()


def test_each_failure_has_its_remedy_and_nothing_is_downloaded(tmp_path, capsys, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ADPU_CACHE_DIR", str(tmp_path / "file" / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "empty"))
    assert main(["doctor", "--device", "cuda:99"]) == 2
    said = capsys.readouterr().err
    assert "checks failed: device, weights, cache folder." in said
    assert all(remedy in said for remedy in ("--device", "--weights", "ADPU_CACHE_DIR"))
    assert "the first run fetches them" in said
    assert "could not be downloaded" not in said


def test_a_device_passes_only_if_it_trains_as_the_cpu_does(quick_config):
    settings = read_settings(quick_config)
    cpu = train_on("cpu", "fp32", settings)
    assert cpu.logits[3::4].min() > cpu.logits[::2].max()  # the hidden cases, and the healthy
    assert "the same when repeated" in training_against_cpu("cpu", "fp32", settings, cpu)
    with pytest.raises(UserError, match="--device cpu"):
        training_against_cpu("cpu", "fp32", settings, replace(cpu, logits=cpu.logits[::-1]))


@pytest.mark.parametrize(
    ("on_gpu", "passes"), [(7.001, True), (7.02, False), (float("nan"), False)]
)
def test_a_device_passes_only_if_it_measures_as_the_cpu_does(on_gpu, passes, monkeypatch):
    monkeypatch.setattr(devices, "choose_hardware", lambda device: Mock(device=device))
    monkeypatch.setattr(devices, "segment_head", lambda _, on: 7 if on.device == "cpu" else on_gpu)
    monkeypatch.setattr(devices, "measure", lambda ml: {"medial_temporal": 1, "hippocampus_ml": ml})
    if passes:
        assert "7.00 ml" in devices.segmenter_against_cpu("cuda:0")
    else:
        with pytest.raises(UserError, match="differ from the CPU's"):
            devices.segmenter_against_cpu("cuda:0")
