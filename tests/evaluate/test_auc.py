import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit
from sklearn import metrics

from adpu.evaluate.auc import MatchedPairs, auc, roc_points

GENERATOR = np.random.default_rng(0)
DISEASED = GENERATOR.random(90) < 0.4
OURS = GENERATOR.normal(1.2 * DISEASED).round(1)
THEIRS = (OURS + GENERATOR.normal(size=90)).round(1)


def wins(scores):
    return (np.sign(scores[DISEASED, None] - scores[~DISEASED]) + 1) / 2


def delong_margin(table):
    """From the table of every pair, as the paper defines it."""
    sizes = np.array(table.shape)
    parts = np.array([table.mean(axis=axis).var(ddof=1) for axis in (1, 0)]) / sizes
    freedom = parts.sum() ** 2 / (parts**2 / (sizes - 1)).sum()
    return stats.t.ppf(0.975, freedom) * np.sqrt(parts.sum())


def test_the_auc_and_its_curve_are_scikit_learns_ties_included():
    assert auc(DISEASED, OURS).value == pytest.approx(metrics.roc_auc_score(DISEASED, OURS))
    alarms, detected, _ = metrics.roc_curve(DISEASED, OURS, drop_intermediate=False)
    curve = roc_points(DISEASED, OURS, "stage")
    expected = [detected[alarms <= rate + 1e-9].max() for rate in curve.false_alarm_rate]
    assert curve.detected == pytest.approx(expected)


def test_an_auc_and_a_paired_difference_have_delongs_limits():
    found, value = MatchedPairs(DISEASED).compare(OURS, THEIRS), wins(OURS).mean()
    reach = delong_margin(wins(OURS)) / (value * (1 - value)) * np.array([-1, 1])
    assert (found.network.low, found.network.high) == pytest.approx(expit(logit(value) + reach))
    gaps = wins(OURS) - wins(THEIRS)
    expected = gaps.mean() + delong_margin(gaps) * np.array([-1, 1])
    assert (found.advantage.low, found.advantage.high) == pytest.approx(expected, abs=1e-4)


def test_the_auc_within_sites_weighs_each_sites_by_its_pairs():
    site = np.arange(90) % 3 * (np.arange(90) > 30)
    groups = [(OURS[(site == n) & DISEASED], OURS[(site == n) & ~DISEASED]) for n in range(3)]
    won = sum(stats.mannwhitneyu(*group).statistic for group in groups)
    pairs = sum(len(cases) * len(others) for cases, others in groups)
    assert MatchedPairs(DISEASED, site * 1.0).auc(OURS).value == pytest.approx(won / pairs)


@pytest.mark.parametrize(("cases", "others", "window"), [(10, 90, 0), (40, 60, 0), (60, 90, 5)])
def test_the_interval_holds_a_planted_auc_95_times_in_100(cases, others, window):
    generator, diseased, held = np.random.default_rng(0), np.arange(cases + others) < cases, []
    for _ in range(600):
        ages = generator.integers(60, 90, len(diseased)) * 1.0 if window else None
        found = MatchedPairs(diseased, ages, window).auc(generator.normal(diseased))
        held.append(found.low <= stats.norm.cdf(1 / np.sqrt(2)) <= found.high)
    assert 0.92 <= np.mean(held) <= 0.98


def test_a_perfect_auc_or_a_single_case_proves_little():
    found = MatchedPairs(np.arange(12) < 4).compare(-np.arange(12.0), np.zeros(12))
    assert found.network.value == 1 and 0.4 < found.network.low < 0.7
    assert found.advantage.low < 0
    assert auc(np.arange(200) == 190, np.arange(200.0)).low < 0.5
