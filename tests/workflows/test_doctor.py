from dataclasses import replace

from huggingface_hub import constants

from adpu.cli import main
from adpu.learn.settings import NetworkSettings
from adpu.runs.models import pretrained_weights
from adpu.settings import read_settings
from adpu.validation.devices import against_cpu, train_on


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


def test_a_device_passes_only_if_it_trains_as_the_cpu_does(quick_config):
    settings = read_settings(quick_config)
    cpu = train_on("cpu", "fp32", settings)
    assert cpu.logits[3::4].min() > cpu.logits[::2].max()  # the hidden cases, and the healthy
    assert against_cpu("cpu", "fp32", settings, cpu)[0]
    assert not against_cpu("cpu", "fp32", settings, replace(cpu, logits=cpu.logits[::-1]))[0]
