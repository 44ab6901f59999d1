"""The findings and tables, on a stored run whose figures are replaced by known ones."""

from pathlib import Path

import numpy as np
import pytest

from adpu.evaluate.estimates import Audit, CasesFound, Estimate
from adpu.evaluate.summary import EvaluationSummary, PredictionSummary, TrainingSummary
from adpu.present import findings, tables
from adpu.present.format import interval
from adpu.present.terminal import result_lines
from adpu.runs.folder import RunFolder, summary_of

RELEASED = Path(__file__).parents[1] / "runs" / "released"
THIRD = Estimate(value=0.33, low=0.25, high=0.41, n=180)


def stored(name="reviewed", **changes):
    return summary_of(RunFolder(RELEASED / name)).model_copy(update=changes)


@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("reviewed", TrainingSummary, "a model that never saw them"),
        ("evaluated-1", EvaluationSummary, "a model from an earlier run"),
        ("predicted-1", PredictionSummary, "a model from an earlier run"),
    ],
)
def test_a_result_has_the_type_of_its_command(name, kind, words):
    assert type(stored(name)) is kind and words in findings.who(stored(name))


def test_the_prevalence_is_that_of_the_diagnoseds_ages_until_an_audit_gives_one():
    prior = stored().prior.model_copy(update={"in_age_range": THIRD})
    summary = stored(prior=prior, audit=None)
    assert findings.how_many(summary).endswith("180 people of their ages is 33% (25% to 41%).")
    assert tables.prevalence_table(summary).rows[0][1] == "33% (25% to 41%)"
    everyone = Estimate(value=0.2, low=0.1, high=0.8, n=60)
    estimates = {"prevalence": everyone, "prevalence_in_age_range": THIRD}
    estimates["undiagnosed_cases"] = Estimate(value=30, low=20, high=45, n=60)
    audit = Audit(sampled=60, decided=60, unsure=0, estimates=estimates, outside_age_range=9)
    assert "diagnosed's ages at 33% (25% to 41%)" in findings.how_many(stored(audit=audit))


def test_a_range_that_rules_nothing_out_is_not_shown():
    summary = stored(audit=None)
    assert summary.prior.high == 1 and tables.prevalence_table(summary).rows == []
    assert interval(Estimate(value=0, low=0, high=1, n=1)) == "–"
    assert interval(Estimate(value=-0.001, low=-0.1, high=0.1, n=9), "+.2f")[:5] == "+0.00"
    table = tables.TextTable("abc", [["x", 1, "–"], ["x", 1, "–"], ["y", "–", "–"]])
    assert (table.header, table.rows) == (["a", "b"], [["x", "1"]])


def test_the_top_of_the_worklist_counts_those_without_a_stage():
    curve = CasesFound(charts=[0, 5, 10], cases=[0, 4, 6], flagged=3, ranks=[0, 8, 17])
    assert tables.worklist_table(stored(cases_found=curve)).rows == [
        ["The top 8", "4 of 5", "80%"],
        ["The top 17", "6 of 10", "60%"],
    ]


@pytest.mark.parametrize("seed", range(30))
def test_the_terminal_never_overflows_nor_drops_a_limit_in_silence(seed):
    generator = np.random.default_rng(seed)
    sizes = generator.integers(1, 60, (generator.integers(1, 12), 2))
    warnings = [f"{n} {'word ' * a}ends. {'More ' * b}too." for n, (a, b) in enumerate(sizes)]
    lines = result_lines(stored(warnings=warnings))
    assert sum(len(line) // 101 + 1 for line in lines) <= 23
    whole = all(f"  - {one}" in lines for one in warnings)
    assert whole or lines[-1] == f"  The report has all {len(warnings)} in full."
