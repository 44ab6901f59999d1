"""A mistake is reported before the libraries that take seconds are imported, or a scan is read."""

import subprocess
import sys
from pathlib import Path

import pytest

RUN = Path(__file__).parent / "runs/released/config-3"
SCRIPT = """import sys
from adpu.cli import main
status = main(sys.argv[1:])
print(status, *{"torch", "monai", "sklearn", "matplotlib", "nibabel"} & set(sys.modules))
"""


@pytest.mark.parametrize("option", ["--labels", "--date-order"])
@pytest.mark.parametrize(
    "command", ["train", "inspect", "measure", "preprocess", "speed", "predict", "evaluate"]
)
def test_a_mistake_is_reported_at_once(command, option, tmp_path):
    (tmp_path / "table.csv").write_text("colour,shape\nred,round\n")
    (tmp_path / "scans").mkdir()
    words = [command, *[RUN] * (command in ("predict", "evaluate")), "--mri-dir", "scans"]
    words += ["--out", "out"] * (command != "preprocess")
    # These two list a table's open questions, and don't stop for them.
    table = "absent.csv" if command in ("inspect", "preprocess") else "table.csv"
    words += [option, table if option == "--labels" else "sideways"]
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *words], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.split() == ["2"], done.stderr
    assert words[-1] in done.stderr
