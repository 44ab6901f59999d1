import runpy
from pathlib import Path

import pytest

STUDIES = Path(__file__).parent.parent / "studies"


@pytest.mark.parametrize("script", sorted(STUDIES.rglob("*.py")), ids=lambda path: path.stem)
def test_a_study_finds_everything_that_it_imports(script, monkeypatch):
    monkeypatch.syspath_prepend(script.parent)
    assert runpy.run_path(str(script))["__doc__"]
