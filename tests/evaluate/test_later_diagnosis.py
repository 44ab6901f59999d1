import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import norm, rankdata
from sklearn.metrics import roc_auc_score

from adpu.evaluate.auc import MatchedPairs
from adpu.evaluate.later_diagnosis import censoring_weights
from adpu.evaluate.later_diagnosis import later_diagnosis as follow
from adpu.evaluate.rates import Flags
from adpu.evaluate.results import _by_other_diagnosis
from adpu.score.scale import to_score

OUTCOMES = np.array(["undiagnosed", "diagnosed", "died"])


def later_diagnosis(people):
    return follow(people, Flags.bootstrap(people))


def table(standard, days, status, **columns):
    standard, days = np.array(standard, float), np.array(days, float)
    usual = {"diagnosed": False, "age": np.nan, "sex": "", "site": "", "scanner": ""}
    return pd.DataFrame(
        {
            "score": to_score(standard),
            "flagged": standard > 1,
            "follow_up": OUTCOMES[status],
            "follow_up_days": days,
            "days_from_scan": days + 100,
        }
        | usual
        | columns
    )


def followed(standard, diagnosis, death=np.inf, end=1826, **columns):
    ends = np.ceil(np.broadcast_arrays(diagnosis, death, end))
    return table(standard, ends.min(axis=0), (ends.argmin(axis=0) + 1) % 3, **columns)


def test_a_small_cohort_by_hand():
    # One of five at risk is lost on day 200, so each of the other four stands for 5/4.
    people = table([3, 4, 0.2, 2, 1.5, 0], [100, 200, 300, 400, 900, 900], [1, 0, 1, 2, 0, 0])
    found = later_diagnosis(people)
    assert (found.n, found.diagnosed, found.died, found.lost) == (6, 2, 1, 1)
    assert found.horizon_years == 2.46
    # The first case beats all three non-cases, the dead one included; the second beats one.
    assert found.auc.value == pytest.approx((1 * 1 + 1.25 * 1 / 3) / 2.25)
    assert (found.share_flagged.value, found.share_of_others_flagged.value) == (0.5, 0.75)
    assert (found.median_lead_time_days, found.median_days_from_scan) == (100, 200)
    assert (found.hazard_ratio, found.age_alone_auc, found.groups) == (None, None, {})


def test_with_nobody_lost_the_auc_is_the_plain_one():
    random = np.random.default_rng(0)
    standard = random.normal(size=200)
    people = followed(standard, random.exponential(4000 * np.exp(-standard)))
    plain = roc_auc_score(people.follow_up == "diagnosed", standard)
    assert later_diagnosis(people).auc.value == pytest.approx(plain)


def test_weighted_pairs_are_repeated_people():
    random = np.random.default_rng(0)
    cases, ages = random.random(80) < 0.4, random.integers(60, 80, 80).astype(float)
    scores, weights = random.integers(9, size=80) + cases, random.integers(1, 4, 80)
    assert MatchedPairs(cases, weights=weights).auc(scores).value == pytest.approx(
        roc_auc_score(cases, scores, sample_weight=weights)
    )
    repeated = MatchedPairs(cases.repeat(weights), ages.repeat(weights), 5).auc(
        scores.repeat(weights)
    )
    assert MatchedPairs(cases, ages, 5, weights).auc(scores).value == pytest.approx(repeated.value)


def test_losing_people_early_does_not_flatter():
    random = np.random.default_rng(0)
    standard = random.normal(size=20_000)
    day = np.exp(7.6 - 0.8 * standard + random.normal(size=20_000))
    people = followed(standard, day, end=random.uniform(1, 3600, 20_000))
    found = later_diagnosis(people)
    horizon = found.horizon_years * 365.25
    assert horizon == pytest.approx(1800, rel=0.03)
    truth = roc_auc_score(day <= horizon, standard)
    assert found.auc.value == pytest.approx(truth, abs=0.006)
    cases = (people.follow_up == "diagnosed") & (people.follow_up_days <= horizon)
    complete = cases | (people.follow_up_days >= horizon)
    assert roc_auc_score(cases[complete], standard[complete]) > truth + 0.005
    top = standard > np.quantile(standard, 2 / 3)
    assert found.groups["highest"].incidence.value == pytest.approx(
        np.mean(day[top] <= horizon), abs=0.015
    )


@pytest.mark.parametrize("confounder", ["age", "site"])
def test_a_score_that_only_knows_age_or_site_is_at_chance(confounder):
    random = np.random.default_rng(0)
    age, site = random.uniform(50, 90, 3000), random.integers(2, size=3000)
    risk, column = (
        ((age - 70) / 10, age) if confounder == "age" else (2 * site - 1, site.astype(str))
    )
    people = followed(
        risk + random.normal(0, 0.3, 3000),
        random.exponential(8000 * np.exp(-risk)),
        **{confounder: column},
    )
    found = later_diagnosis(people)
    assert found.matched_on == found.adjusted_for == [confounder]
    assert found.auc.low < 0.5 < found.auc.high < 0.7 < found.pooled_auc.value
    assert found.hazard_ratio.low < 1 < found.hazard_ratio.high
    if confounder == "age":
        assert found.age_alone_auc.value > found.pooled_auc.value


def test_the_dead_are_never_diagnosed():
    # In each third, half die on day 10 and half of the rest are diagnosed on day 500.
    found = later_diagnosis(table(np.arange(24) / 9, [10, 10, 500, 1200] * 6, [2, 2, 1, 0] * 6))
    for group in found.groups.values():
        assert (group.n, group.diagnosed, group.died) == (8, 2, 4)
        assert group.curve == pytest.approx([0] * 5 + [0.25] * 8)  # Kaplan–Meier would say half
        assert group.at_risk == [8] + [4] * 5 + [2] * 7
        assert group.incidence.low < 0.25 < group.incidence.high


def test_the_hazard_ratio_maximises_coxs_partial_likelihood():
    random = np.random.default_rng(0)
    age, male = random.uniform(60, 90, 150), random.random(150) < 0.5
    standard = (age - 75) / 10 + male + random.normal(size=150)
    days = random.permutation(150) + 1.0
    days = (days * np.exp(-0.5 * standard - (age - 75) / 20)).argsort().argsort() + 1
    status = random.integers(3, size=150)
    normal = norm.ppf((rankdata(standard) - 0.5) / 150)
    terms = np.column_stack([normal / normal.std(ddof=1), age - 75, male])

    def loss(slopes):
        risks = terms @ slopes
        return sum(np.log(np.exp(risks[days >= days[n]]).sum()) - risks[n] for n in cases)

    cases = np.flatnonzero(status == 1)
    found = later_diagnosis(table(standard, days, status, age=age, sex=np.where(male, "M", "F")))
    assert found.adjusted_for == ["age", "sex"]
    assert found.hazard_ratio.value == pytest.approx(np.exp(minimize(loss, [0] * 3).x[0]), rel=1e-3)


def test_a_score_that_sorts_the_cases_perfectly_gets_no_hazard_ratio():
    found = later_diagnosis(table(-np.arange(30) / 9, np.arange(30) + 1, [1] * 15 + [0] * 15))
    assert found.hazard_ratio is None


def test_the_young_are_missed_cases_but_pad_no_group():
    people = table([2, 0] * 15, [100, 900] * 15, [1, 0] * 15, outside_age_range=False)
    young = table([0] * 20, [100] * 5 + [900] * 15, [1] * 5 + [0] * 15, outside_age_range=True)
    people["score"] += np.arange(30) * 1e-6
    found = later_diagnosis(pd.concat([people, young], ignore_index=True))
    assert (found.n, found.share_flagged.value, found.share_of_others_flagged.n) == (50, 0.75, 15)
    assert [group.n for group in found.groups.values()] == [10] * 3


def test_nobody_at_risk_gives_nothing():
    people = table([0, 1], [5, 5], [0, 0], diagnosed=[True, False]).assign(follow_up=["died", ""])
    assert later_diagnosis(people) is None
    assert later_diagnosis(people.drop(columns="follow_up")) is None


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(25))
def test_any_small_cohort_gives_figures_that_can_be_stored(seed):
    random = np.random.default_rng(seed)
    size = int(random.integers(1, 60))
    days = random.integers(1, random.choice([2, 5, 2000]), size)
    status = random.choice(3, size, p=random.dirichlet([0.5] * 3))
    age = np.where(random.random(size) < seed % 3 / 2, np.nan, random.integers(60, 90, size))
    others = {"sex": random.choice(["F", "M", ""], size), "site": random.choice(["a", "b"], size)}
    found = later_diagnosis(table(random.normal(size=size), days, status, age=age, **others))
    json.dumps(found.as_json(), allow_nan=False)
    assert censoring_weights(days, status)[1].sum() == pytest.approx(size)
    for group in found.groups.values():
        assert group.curve == sorted(group.curve)
        if one := group.incidence:
            assert one.low <= one.value <= one.high


def test_other_diagnoses_count_people_in_every_group_that_they_have():
    names = ["MCI", "MCI; other brain disease", "MCI", "", "other dementia"]
    people = table([2, 0, 2, 2, 2], [1] * 5, [0] * 5, other_diagnoses=names)
    found = _by_other_diagnosis(people[:4], Flags.bootstrap(people))
    assert {name: (one.value, one.n) for name, one in found.items()} == {
        "MCI": (pytest.approx(2 / 3), 3),
        "other brain disease": (0, 1),
    }
