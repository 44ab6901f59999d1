import numpy as np
import pandas as pd
import pytest

from adpu.errors import UserError
from adpu.evaluate.audit import AuditDesign, Stratum, audit_estimates, draw_audit


def test_weights_by_hand():
    strata = (Stratum(False, 60, ("a", "b", "c", "x")), Stratum(True, 20, ("d", "e")))
    design = AuditDesign(strata, tuple("abcdex"), diagnosed=20, others=0)
    answers = dict(
        zip("abcde", ["diseased", "healthy", "healthy", "diseased", "healthy"], strict=True)
    )
    result = audit_estimates(design, answers | {"x": "unsure"})
    assert (result.decided, result.unsure) == (5, 1)
    assert {name: one.value for name, one in result.estimates.items()} == pytest.approx(
        {
            "undiagnosed_cases": 20 + 10,
            "prevalence": 0.5,
            "sensitivity": 10 / 30,
            "positive_predictive_value": 0.5,
        }
    )
    assert audit_estimates(design, {"d": "diseased"}).estimates == {}


@pytest.fixture
def people():
    generator, diseased = np.random.default_rng(0), np.arange(200) < 90
    scores = generator.normal(diseased)
    return pd.DataFrame(
        {
            "participant": [f"p{number}" for number in range(200)],
            "score": scores,
            "flagged": scores > 0.6,
            "diagnosed": np.arange(200) < 30,
            "confirmed_healthy": False,
            "truth": np.where(diseased, "diseased", "healthy"),
        }
    )


def test_it_is_unbiased_and_its_intervals_cover(people):
    answers = dict(zip(people.participant, people.truth, strict=True))
    found = [
        audit_estimates(draw_audit(people, 50, seed), answers).estimates["prevalence"]
        for seed in range(200)
    ]
    assert np.mean([one.value for one in found]) == pytest.approx(0.45, abs=0.01)
    assert 0.9 <= np.mean([one.low <= 0.45 <= one.high for one in found]) <= 0.99


def test_reviewing_everyone_leaves_no_doubt(people):
    design = draw_audit(people, 170, 0)
    assert sorted(design.order) == sorted(people.participant[30:])
    found = audit_estimates(design, dict(zip(people.participant, people.truth, strict=True)))
    cases = found.estimates["undiagnosed_cases"]
    assert (cases.low, cases.value, cases.high) == pytest.approx((60, 60, 60))
    with pytest.raises(UserError, match="from 8 to 170"):
        draw_audit(people, 171, 0)
