from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from adpu.errors import UserError
from adpu.evaluate.audit import audit_estimates, charts_needed, stratified_total
from adpu.evaluate.audit_design import AuditDesign, Stratum, draw_round, stratify


def draw_audit(people, size, seed):
    return draw_round(stratify(people), size, seed)


def test_weights_and_denominators_by_hand():
    low, high = [*"abcx", *map(str, range(56))], [*"de", *map(str, range(56, 74))]
    strata = (Stratum(False, 60, tuple("abcx"), low), Stratum(True, 20, ("d", "e"), high))
    design = AuditDesign(strata, tuple("abcdex"), diagnosed=20, others=0)
    people = pd.DataFrame({"participant": [*low, *high, *map(str, range(100, 120))]})
    people = people.assign(score=people.index / 100, confirmed_healthy=False)
    people = people.assign(flagged=people.index >= 60, diagnosed=people.index >= 80)
    answers = dict(
        zip("abcde", ["diseased", "healthy", "healthy", "diseased", "healthy"], strict=True)
    )
    result = audit_estimates(design, answers | {"x": "unsure"}, people)
    assert (result.decided, result.unsure) == (5, 1)
    assert {name: one.value for name, one in result.estimates.items()} == pytest.approx(
        {
            "undiagnosed_cases": 20 + 10,
            "prevalence": 0.5,
            "sensitivity": 10 / 30,
            "positive_predictive_value": 0.5,
        }
    )
    assert [one.n for one in result.estimates.values()] == [5, 5, 2, 2]
    assert audit_estimates(design, {"d": "diseased"}, people).estimates == {}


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
        audit_estimates(draw_audit(people, 50, seed), answers, people).estimates["prevalence"]
        for seed in range(200)
    ]
    assert np.mean([one.value for one in found]) == pytest.approx(0.45, abs=0.01)
    assert 0.92 <= np.mean([one.low <= 0.45 <= one.high for one in found]) <= 0.98


def test_reviewing_everyone_leaves_no_doubt(people):
    design = draw_audit(people, 170, 0)
    assert sorted(design.order) == sorted(people.participant[30:])
    found = audit_estimates(
        design, dict(zip(people.participant, people.truth, strict=True)), people
    )
    cases = found.estimates["undiagnosed_cases"]
    assert (cases.low, cases.value, cases.high) == pytest.approx((60, 60, 60))
    with pytest.raises(UserError, match="from 8 to 170"):
        draw_audit(people, 171, 0)


def test_one_stratum_gives_wilsons_limits():
    names = tuple(map(str, range(20_000)))
    people = pd.DataFrame({"participant": names, "score": 0.5, "flagged": False})
    people = people.assign(diagnosed=False, confirmed_healthy=False)
    design = AuditDesign((Stratum(False, len(names), names[:60], names),), names[:60], 0, 0)
    answers = dict.fromkeys(names[:60], "healthy") | dict.fromkeys(names[:3], "diseased")
    found = audit_estimates(design, answers, people).estimates["prevalence"]
    assert (found.low, found.high) == pytest.approx(
        binomtest(3, 60).proportion_ci(method="wilson"), rel=0.01
    )


def test_high_scores_are_oversampled_and_a_second_round_only_adds():
    people = pd.DataFrame({"participant": np.arange(5000).astype(str), "score": np.arange(5000)})
    people = people.assign(flagged=people.score >= 4500, diagnosed=False, confirmed_healthy=False)
    first = draw_audit(people, 60, 0)
    assert sum(int(name) >= 4500 for name in first.order) >= 23  # 6, if in proportion
    second = draw_round(first, 40, 0)
    assert (second.order[:60], len(set(second.order)), second.rounds) == (
        first.order,
        100,
        (60, 40),
    )


def test_the_planned_number_of_charts_gives_the_wanted_precision(people):
    needed = charts_needed(stratify(people), 0.1, 60 / 170)
    answers = dict(zip(people.participant, people.truth, strict=True))
    found = [
        audit_estimates(draw_audit(people, needed, seed), answers, people).estimates
        for seed in range(20)
    ]
    widths = [one["undiagnosed_cases"].high - one["undiagnosed_cases"].low for one in found]
    assert 0.07 < np.mean(widths) / 170 / 2 <= 0.1


def test_a_band_whose_charts_happen_to_be_all_cases_does_not_raise_the_lower_limit():
    sizes, charts, cases = np.array([[4200, 2100, 900, 900], [20, 15, 9, 16], [0, 150, 700, 900]])
    seen = np.random.default_rng(0).hypergeometric(cases, sizes - cases, charts, (300, 4))
    lows = [stratified_total(sizes, charts, one).estimate().low for one in seen]
    assert np.mean(np.array(lows) > 1750) <= 0.04


def test_only_people_of_the_diagnoseds_ages_are_drawn_and_counted(people):
    people = people.assign(outside_age_range=people.index >= 150)
    design = draw_audit(people, 120, 0)
    assert sorted(design.order) == sorted(people.participant[30:150])
    answers = dict(zip(people.participant, people.truth, strict=True))
    found = audit_estimates(design, answers, people)
    assert (found.prevalence.value, found.prevalence.high) == pytest.approx((90 / 150, 90 / 150))
    whole = found.estimates["prevalence"]
    assert (found.outside_age_range, whole.low, whole.high) == pytest.approx((50, 0.45, 0.7))


def test_a_sample_that_was_drawn_from_every_age_still_stands_for_everyone(people):
    design = replace(draw_audit(people, 170, 0), in_age_range=False)
    answers = dict(zip(people.participant, people.truth, strict=True))
    found = audit_estimates(design, answers, people.assign(outside_age_range=people.index >= 150))
    assert (found.outside_age_range, found.prevalence.high) == pytest.approx((0, 0.45))


def test_mci_and_other_dementia_are_decided_but_are_not_cases(people):
    people.loc[30:39, "truth"], people.loc[40:44, "truth"] = "mci", "other_dementia"
    answers = dict(zip(people.participant, people.truth, strict=True))
    found = audit_estimates(draw_audit(people, 170, 0), answers, people)
    values = {name: one.value for name, one in found.estimates.items()}
    flagged = people.truth[30:][people.flagged]
    assert found.decided == 170
    counts = [values[f"undiagnosed_{kind}"] for kind in ("cases", "mci", "other_dementia")]
    assert counts == pytest.approx([45, 10, 5])
    assert values["positive_predictive_value"] == pytest.approx((flagged == "diseased").mean())
    assert values["flagged_with_any_impairment"] == pytest.approx((flagged != "healthy").mean())
