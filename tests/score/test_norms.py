import numpy as np
import pandas as pd
import pytest
from scipy import stats

from adpu.learn.age_matching import Demographics
from adpu.score.norms import AgeCurve
from adpu.score.people import in_review_order


def ageing(seed, people=1500):
    """Values that bend upwards with age, spread more, and are 0.5 higher in men."""
    generator = np.random.default_rng(seed)
    age, male = generator.uniform(50, 95, people), generator.integers(0, 2, people) * 1.0
    own = generator.normal(size=people)
    return Demographics(age, male), own, ((age - 50) / 25) ** 2 + male / 2 + own * age / 70


@pytest.mark.parametrize("seed", range(3))
def test_what_is_left_is_the_persons_own_part_and_its_percentile(seed):
    people, own, values = ageing(seed)
    curve = AgeCurve.fit(values, people)
    left = curve.standardise(values, people)
    assert np.corrcoef(left, own)[0, 1] > 0.99
    assert abs(np.corrcoef(left, people.age)[0, 1]) < 0.06
    assert curve.male_excess == pytest.approx(0.5, abs=0.15)
    assert np.abs(curve.percentile(values, people) - 100 * stats.norm.cdf(own)).mean() < 3


def test_the_curve_is_not_extrapolated():
    people, _, values = ageing(0)
    young = Demographics(np.array([20.0, 35.0, 50.0]), np.zeros(3))
    assert np.ptp(AgeCurve.fit(values, people).standardise(np.zeros(3), young)) == 0


def test_a_percentile_is_withheld_far_beyond_the_curves_ages():
    people, _, values = ageing(0)
    asked = Demographics(np.array([30.0, 70.0, np.nan]), np.zeros(3))
    assert np.isnan(AgeCurve.fit(values, people).percentile(np.ones(3), asked)).tolist() == [
        1,
        0,
        1,
    ]


def healthy_gap(offset, hidden_shares, seed):
    """The second scanner's healthy less the first's, after standardising."""
    generator, second = np.random.default_rng(seed), np.arange(3000) >= 1500
    ill = generator.random(3000) < np.array(hidden_shares)[second * 1]
    diagnosed = generator.random(3000) < np.where(second, 0.15, 0.03)
    values = generator.normal(offset * second + 1.8 * (ill | diagnosed))
    people = Demographics(np.full(3000, np.nan), np.zeros(3000), np.where(second, "b", "a"))
    curve = AgeCurve.fit(values[~diagnosed], None).with_scanners(values, people, diagnosed)
    healthy = pd.Series(curve.standardise(values, people))[~ill & ~diagnosed]
    return healthy.groupby(second[healthy.index]).mean().diff().iloc[1]


@pytest.mark.parametrize("offset", [0, 0.8, -0.8])
@pytest.mark.parametrize("hidden_shares", [(0.15, 0.15), (0.05, 0.5)], ids=["alike", "a clinic"])
def test_a_scanner_is_taken_out_and_a_memory_clinics_excess_is_kept(offset, hidden_shares):
    # Levelling the undiagnosed would push the clinic's healthy 0.6 below the others.
    assert abs(np.mean([healthy_gap(offset, hidden_shares, seed) for seed in range(4)])) < 0.2


def test_people_outside_the_age_range_are_reviewed_last():
    people = pd.DataFrame({"score": [0.9, 0.2, 0.6], "outside_age_range": [True, False, False]})
    ordered = in_review_order(people.assign(diagnosed=False, confirmed_healthy=False))
    assert ordered.score.tolist() == [0.6, 0.2, 0.9]
    assert ordered.review_rank.tolist() == [1, 2, 3]
