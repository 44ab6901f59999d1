from adpu.cli import main
from adpu.evaluate import intervals
from adpu.validation.coverage.cohorts import Regime
from adpu.validation.coverage.table import simulate


def test_every_interval_covers_in_the_quick_form(tmp_path, capsys):
    assert main(["coverage", "--quick", "--out", str(tmp_path / "table.md")]) == 0
    table = (tmp_path / "table.md").read_text()
    assert table.strip() == capsys.readouterr().out.strip()
    for row in ("Detection by stage", "Comparable AUC", "Audit: prevalence", "Beats any rival"):
        assert row in table


def test_intervals_that_are_too_narrow_are_caught(monkeypatch):
    monkeypatch.setattr(intervals, "Z_95", 0.8)
    found = simulate([(Regime(150, 0.5, "random", "none", 1.5, 50), 0)], 0, lambda *_: None)
    assert any(one.startswith("Pooled AUC, everyone covers") for one in found.shortfalls())
