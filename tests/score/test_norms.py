import numpy as np
import pandas as pd
import pytest
from scipy import stats

from adpu.learn.age_matching import Demographics
from adpu.score.norms import AgeCurve
from adpu.score.joining import FoldNorms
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


def test_anatomy_weighs_less_with_more_cases_and_nothing_if_they_contradict_it():
    people, _, values = ageing(0)

    def weight(cases, effect):
        diagnosed = np.arange(len(values)) < cases
        atrophy = values + effect * diagnosed
        return FoldNorms.fit(values, atrophy, people, diagnosed, (40, 105), 24).anatomy_weight

    assert weight(8, 2) == pytest.approx(24 / 32)
    assert weight(216, 2) == pytest.approx(24 / 240)
    assert weight(24, -2) == 0


def test_people_outside_the_age_range_are_reviewed_last():
    people = pd.DataFrame({"score": [0.9, 0.2, 0.6], "outside_age_range": [True, False, False]})
    ordered = in_review_order(people.assign(diagnosed=False, confirmed_healthy=False))
    assert ordered.score.tolist() == [0.6, 0.2, 0.9]
    assert ordered.review_rank.tolist() == [1, 2, 3]
