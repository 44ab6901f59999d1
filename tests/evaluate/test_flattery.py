"""Planted cohorts on which a plain figure would flatter."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm

from adpu.evaluate.cautions import headline_auc, performance_cautions
from adpu.evaluate.prevalence import prior_summary
from adpu.evaluate.probability import calibrate_on_prior, with_probability
from adpu.evaluate.results import performance
from adpu.evaluate.summary import CohortCounts, Summary
from adpu.present import tables


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def cohort(standard, diseased, **columns):
    size = len(standard)
    table = {
        "score": expit(standard),
        "flagged": standard > 1,
        "diagnosed": diseased & (noise(size, 9) > 0),
        "stage": np.where(diseased, "AD", "CN"),
        "reference": np.where(diseased, "diseased", "healthy"),
        "stage_rank": diseased * 1.0,
        "fold": np.arange(size) % 5 + 1.0,
        "age": np.nan,
        **dict.fromkeys(("hidden", "confirmed_healthy"), False),
        **dict.fromkeys(("sex", "site", "scanner", "protocol", "year"), ""),
    }
    return pd.DataFrame(table | columns)


def cautions(found):
    summary = Summary.model_construct(
        **dict(found), cohort=CohortCounts.model_construct(diagnosed=50)
    )
    return " ".join(performance_cautions(summary))


def ageing(size=3000):
    age = np.random.default_rng(1).uniform(40, 90, size)
    return age, np.random.default_rng(2).random(size) < expit((age - 75) / 6)


def test_holding_out_sites_does_not_hide_a_score_that_reads_the_site():
    site = np.arange(400) // 100
    diseased = np.arange(400) % 100 < np.where(site < 2, 15, 70)
    people = cohort(
        3.0 * (site >= 2) + noise(400), diseased, site=site.astype(str), fold=site + 1.0
    )
    found = performance(people)
    assert found.metrics["auc"].low > 0.7
    assert headline_auc(found).low < 0.5 < headline_auc(found).high
    assert "alike in site" in tables.ranking_table(found).note
    for warning in ("is flattered", "not shown to be better than chance", "Metadata alone"):
        assert warning in cautions(found)
    assert "Nobody has an age" in cautions(found)


def test_sites_that_share_no_pair_are_called_out():
    diseased = np.arange(200) < 80
    people = cohort(2.0 * diseased + noise(200), diseased, site=np.where(diseased, "A", "B"))
    assert "may measure site and not the disease" in cautions(performance(people))


def test_a_score_that_reads_age_is_at_chance_among_peers():
    age, diseased = ageing()
    found = performance(cohort((age - 65) / 10 + 0.3 * noise(3000), diseased, age=age))
    assert found.metrics["auc"].value > 0.85
    assert headline_auc(found).value == pytest.approx(0.5, abs=0.03)
    assert not found.rivals["age"].beaten
    assert "The score goes with age among the healthy" in cautions(found)


def test_a_score_for_age_is_judged_fairly_against_rivals_that_read_age():
    age, diseased = ageing()
    standard = diseased + noise(3000)
    people = cohort(standard, diseased, age=age, tissue_score=standard + age / 3)
    found = performance(people, for_age=True)
    assert headline_auc(found).value == pytest.approx(norm.cdf(1 / np.sqrt(2)), abs=0.025)
    assert found.rivals["age"].beaten and found.rivals["age"].auc_advantage.high < 0
    assert "Metadata alone" not in cautions(found)
    # The rival is our own score plus age, so no lead over it would be earned.
    assert performance(people).rivals["tissue_volume"].beaten
    assert not found.rivals["tissue_volume"].beaten


def test_people_outside_the_age_range_flatter_neither_false_alarms_nor_prevalence():
    diseased, young = np.arange(600) < 200, np.arange(600) >= 400
    people = cohort(6.0 * diseased + noise(600), diseased)
    assert prior_summary(people, [0.3], None, True, ()).identified
    people = people.assign(outside_age_range=young, flagged=people.flagged & ~young)
    prior, found = prior_summary(people, [0.3], None, True, ()), performance(people)
    assert not prior.identified and "undiagnosed people are far from" in prior.why_not[0]
    assert found.false_alarms_in_age_range.value == pytest.approx(2 * found.stages["CN"].rate)


def test_the_confirmed_healthy_are_not_possible_cases():
    place = np.arange(200)
    people = cohort(noise(200), place < 50, diagnosed=place < 30, confirmed_healthy=place >= 100)
    prior = prior_summary(people, [0.3], None, False, ())
    assert (prior.undiagnosed_cases.high, prior.high) == pytest.approx((70, 0.5))


def test_known_cases_do_not_raise_the_leading_rate_or_the_yield_of_the_worklist():
    place = np.arange(200)
    standard = np.where(place < 50, 3, -place / 100)  # 40 known cases, 10 found and 30 missed
    found = performance(cohort(standard, place < 80, diagnosed=place < 40))
    assert [row[:2] for row in tables.stage_table(found).rows] == [
        ["All undiagnosed", "10 of 160"],
        ["Undiagnosed, CN: false alarm rate", "0 of 120"],
        ["Undiagnosed, AD: detection rate", "10 of 40"],
        ["Diagnosed, AD: detection rate", "40 of 40"],
    ]
    assert found.cases_found.cases == [min(charts, 40) for charts in found.cases_found.charts]


def test_a_given_prior_gives_bayes_probability():
    diseased = np.random.default_rng(3).random(5000) < 0.3
    standard = 2.0 * diseased + noise(5000)
    people = cohort(standard, diseased)
    found = with_probability(people, calibrate_on_prior(people, 0.3)).probability
    truth = expit(np.log(0.15 / 0.7) + 2 * standard - 2)
    assert (found - truth).abs().max() < 0.06
    assert found.isna().equals(people.diagnosed)
