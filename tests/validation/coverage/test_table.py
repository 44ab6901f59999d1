import pytest

from adpu.cli import main
from adpu.evaluate import intervals
from adpu.validation.coverage.table import REGIMES, shortfalls, simulate


@pytest.mark.slow
def test_every_interval_covers_in_the_quick_form(tmp_path, capsys):
    assert main(["coverage", "--quick", "--out", str(tmp_path / "table.md")]) == 0
    table = (tmp_path / "table.md").read_text()
    assert table.strip() == capsys.readouterr().out.strip()
    for row in ("Sensitivity", "Difference of AUCs", "Audit: prevalence", "Brier score"):
        assert row in table


@pytest.mark.slow
def test_intervals_that_are_too_narrow_are_caught(monkeypatch):
    monkeypatch.setattr(intervals, "ALPHA", 0.7)
    found = shortfalls(simulate(REGIMES[:1], 12, 0, lambda *_: None))
    assert any(one.startswith("AUC covers") for one in found)
