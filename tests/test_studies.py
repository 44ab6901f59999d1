import runpy
import sys
from pathlib import Path

import pytest

STUDIES = Path(__file__).parent.parent / "studies"
MODULES = {"anatomies.py", "examples.py"}  # which the segmenter's scripts import
SCRIPTS = sorted(path for path in STUDIES.rglob("*.py") if path.name not in MODULES)


def start(script, monkeypatch, *words):
    monkeypatch.syspath_prepend(script.parent)
    monkeypatch.setattr(sys, "argv", [str(script), *map(str, words)])
    runpy.run_path(str(script), run_name="__main__")


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_a_study_starts_and_says_how_to_use_it(script, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as stop:
        start(script, monkeypatch, "--help")
    assert stop.value.code == 0 and "usage:" in capsys.readouterr().out.lower()


@pytest.mark.slow
def test_the_gpu_check_can_be_rehearsed_on_a_cpu(quick_config, monkeypatch, capsys, tmp_path):
    words = ["--people", 12, "--device", "cpu", "--config", quick_config, "--view", "coronal"]
    start(STUDIES / "gpu_check.py", monkeypatch, tmp_path / "check", *words)
    assert "differ by at most 0.000%. Scores correlate at 1.0000" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_growth_is_measured(quick_config, monkeypatch, capsys, tmp_path):
    words = ["--tiny", 2, "--people", 20, 40, "--config", quick_config]
    start(STUDIES / "growth.py", monkeypatch, tmp_path, *words)
    assert "MB a person" in capsys.readouterr().out
