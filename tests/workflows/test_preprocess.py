import subprocess
import sys

from adpu.cli import main


def test_the_parts_together_fill_the_cache_that_training_uses(
    small_cohort, quick_config, tmp_path, monkeypatch
):
    monkeypatch.setenv("ADPU_CACHE_DIR", str(tmp_path / "cache"))
    given, counts = ["--mri-dir", str(small_cohort), "--config", str(quick_config)], []
    for part in "123":
        assert main(["preprocess", *given, "--part", part, "--parts", "3"]) == 0
        counts.append(len(list(tmp_path.rglob("*.stack"))))
    assert main(["inspect", *given, "--out", str(tmp_path / "check")]) == 0
    assert [*counts, len(list(tmp_path.rglob("*.stack")))] == [14, 27, 40, 40]
    assert main(["preprocess", *given, "--part", "4", "--parts", "3"]) == 2


def test_tables_and_headers_are_read_without_torch():
    code = "import sys, adpu.workflows.inspect, adpu.settings; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
