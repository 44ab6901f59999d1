import subprocess
import sys

import pytest

from adpu.errors import UserError
from adpu.settings import Settings, read_settings


def test_settings_come_back_from_their_file(tmp_path):
    settings = Settings().changed({"prior": 0.3, "labels": {"positive": ['a "b"', "é"]}})
    (tmp_path / "config.toml").write_text(settings.to_toml(), encoding="utf-8-sig", newline="\r\n")
    assert read_settings(tmp_path / "config.toml") == settings
    assert Settings().differences(settings) == {"prior", "labels.positive"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[learner]\nepoch = 3", "no setting 'learner.epoch'"),
        (b"prior = 0,3", "not valid TOML.*line 1"),
        (b"prior = 30", "'prior' is 30, but input should be less than 1"),
        (b"format_version = 5", "upgrade"),
        ("seed = 1".encode("utf-16"), "Save it as UTF-8"),
        (b"#" * 1_000_001, "over 1 MB"),
    ],
    ids=["misspelt", "comma", "percent", "newer", "utf-16", "huge"],
)
def test_a_bad_config_names_the_file_and_the_cause(tmp_path, content, message):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(UserError, match=f"mine.toml.*{message}"):
        read_settings(tmp_path / "mine.toml")


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from adpu.cli import main; status = main(['train', '--help']); "
        "sys.exit(status or sorted({'torch', 'numpy', 'pandas'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "--mri-dir" in done.stdout


def test_a_config_with_retired_settings_loads_and_says_which_would_have_mattered(capsys):
    retired = {"pool_in_loss": True, "consistency_on": "logits", "reuse_teacher_scores": False}
    assert read_settings({"learner": retired}, stored=True).learner == read_settings(None).learner
    assert not capsys.readouterr().err
    assert read_settings({"learner": retired}) == read_settings(None)
    [line] = capsys.readouterr().err.splitlines()
    assert "pool_in_loss is ignored" in line
    assert read_settings({"learner": {"sharpening_target": "hard"}}).learner.temperature < 1e-3


def test_a_stored_run_segments_in_bf16_only_if_it_says_so():
    assert not read_settings({"format_version": 4}, stored=True).preprocess.bf16
    assert read_settings(Settings().model_dump(), stored=True).preprocess.bf16
