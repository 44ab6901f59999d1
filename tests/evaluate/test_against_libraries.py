"""adpu's estimators beside SciPy's and scikit-learn's, where those apply."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve

from adpu.evaluate.age import _pearson
from adpu.evaluate.intervals import wilson
from adpu.evaluate.metrics import auc, auc_difference
from adpu.evaluate.pairs import Pairs
from adpu.evaluate.probability import calibrate_on_audit
from adpu.evaluate.results import performance
from adpu.validation.coverage.cohorts import Regime, draw_cohort

GENERATOR = np.random.default_rng(0)
DISEASED = GENERATOR.random(600) < 0.4
OURS = GENERATOR.normal(1.5 * DISEASED)
THEIRS = OURS + GENERATOR.normal(size=600)


def mann_whitney(cases, others, axis=-1):
    ranks = stats.rankdata(np.concatenate([cases, others], axis), axis=axis)
    n, m = cases.shape[axis], others.shape[axis]
    return (ranks[..., :n].sum(axis) - n * (n + 1) / 2) / (n * m)


@pytest.mark.parametrize("hits", range(0, 31))
def test_a_rate_has_wilsons_limits_or_near_an_edge_the_exact_one(hits):
    found, test = wilson(hits, 30), stats.binomtest(hits, 30)
    assert found.low == pytest.approx(
        test.proportion_ci(method="exact" if hits <= 3 else "wilson").low
    )
    assert found.high == pytest.approx(
        test.proportion_ci(method="exact" if hits >= 27 else "wilson").high
    )


def test_an_auc_and_a_paired_difference_have_the_bootstraps_limits():
    def both(cases, others, axis):
        ours, theirs = (mann_whitney(one[cases], one[others]) for one in (OURS, THEIRS))
        return np.array([ours, ours - theirs])

    groups = np.flatnonzero(DISEASED), np.flatnonzero(~DISEASED)
    limits = stats.bootstrap(groups, both, n_resamples=2000, method="percentile", rng=0)
    for found, low, high in zip(
        (auc(DISEASED, OURS), auc_difference(DISEASED, OURS, THEIRS)),
        *limits.confidence_interval,
        strict=True,
    ):
        assert (found.low, found.high) == pytest.approx((low, high), abs=0.008)


def test_the_auc_within_sites_weighs_each_sites_by_its_pairs():
    site, scores = np.arange(600) % 3 * (np.arange(600) > 200), OURS.round(1)
    groups = [(scores[(site == n) & DISEASED], scores[(site == n) & ~DISEASED]) for n in range(3)]
    wins = sum(stats.mannwhitneyu(*group).statistic for group in groups)
    pairs = sum(len(cases) * len(others) for cases, others in groups)
    assert Pairs(DISEASED, site * 1.0).auc(scores).value == pytest.approx(wins / pairs)


def test_the_correlation_has_fishers_limits():
    ages = 70 + 3 * OURS + np.random.default_rng(1).normal(0, 8, 600)
    found, theirs = _pearson(ages, OURS), stats.pearsonr(ages, OURS)
    expected = (theirs.statistic, *theirs.confidence_interval())
    assert (found.value, found.low, found.high) == pytest.approx(expected, abs=0.005)


def test_the_calibration_is_a_logistic_regression():
    people = pd.DataFrame({"participant": range(600), "score": expit(OURS), "fold": 1})
    people = people.assign(diagnosed=False, confirmed_healthy=False)
    curve = calibrate_on_audit(people, dict(enumerate(np.where(DISEASED, "diseased", "healthy"))))
    model = LogisticRegression(C=2.5**2, tol=1e-8).fit(OURS[:, None], DISEASED)
    expected = model.intercept_[0], model.coef_[0, 0]
    assert (curve.intercept, curve.slope) == pytest.approx(expected, abs=1e-3)


def test_sensitivity_at_90_specificity_is_a_point_on_the_roc_curve():
    people = draw_cohort(Regime(300, 0.4, "random", "none", 1.5, 0), 300, np.random.default_rng(0))
    alarms, found, _ = roc_curve(
        people.reference == "diseased", people.score, drop_intermediate=False
    )
    ours = performance(people).sensitivity_at_90_specificity["all"]
    assert ours.value == pytest.approx(found[alarms <= 0.1].max())
