import numpy as np
import pytest
from scipy.stats import norm
from sklearn import metrics

from adpu.evaluate.metrics import (
    auc,
    auc_difference,
    classification_metrics,
    flags_at_cost,
    roc_points,
)
from adpu.score.threshold import threshold_for


@pytest.mark.parametrize("seed", range(5))
def test_metrics_match_scikit_learn_ties_included(seed):
    generator = np.random.default_rng(seed)
    diseased = generator.random(90) < 0.4
    scores = generator.normal(diseased).round(1)
    flagged = scores > 0.4
    ours = classification_metrics(diseased, scores, flagged)
    assert {name: one.value for name, one in ours.items()} == pytest.approx(
        {
            "auc": metrics.roc_auc_score(diseased, scores),
            "accuracy": metrics.accuracy_score(diseased, flagged),
            "sensitivity": metrics.recall_score(diseased, flagged),
            "specificity": metrics.recall_score(~diseased, ~flagged),
            "precision": metrics.precision_score(diseased, flagged),
            "f1": metrics.f1_score(diseased, flagged),
        }
    )
    false_alarms, detected, _ = metrics.roc_curve(diseased, scores, drop_intermediate=False)
    curve = roc_points(diseased, scores)
    expected = [detected[false_alarms <= rate + 1e-9].max() for rate in curve.false_alarm_rate]
    assert curve.detected == pytest.approx(expected)


def test_the_auc_interval_covers_the_planted_value():
    generator, diseased = np.random.default_rng(0), np.arange(100) < 40
    intervals = [auc(diseased, generator.normal(diseased)) for _ in range(150)]
    covered = [one.low <= norm.cdf(1 / np.sqrt(2)) <= one.high for one in intervals]
    assert 0.89 <= np.mean(covered) <= 0.99


def test_a_perfect_auc_from_few_people_is_not_certain():
    estimate = auc(np.arange(12) < 4, -np.arange(12.0))
    assert estimate.value == 1
    assert 0.4 < estimate.low < 0.7


def test_a_paired_difference_is_tighter_than_either_score():
    generator, diseased = np.random.default_rng(0), np.arange(100) < 40
    theirs = generator.normal(diseased)
    lead, alone = auc_difference(diseased, theirs + 0.1 * diseased, theirs), auc(diseased, theirs)
    assert lead.low < lead.value < lead.high < lead.low + 0.6 * (alone.high - alone.low)


def test_detection_at_an_equal_number_of_false_alarms():
    scores = np.array([9, 8, 7, 6, 5, 5.0])
    targets = np.array([True, False, True, False, True, False])
    detected = [flags_at_cost(scores, ~targets, cost)[0, targets].mean() for cost in range(4)]
    assert detected == pytest.approx([1 / 3, 2 / 3, 2 / 3, 1])


@pytest.mark.parametrize(("prevalence", "flagged"), [(0.1, 0), (0.2, 0), (0.5, 3), (1.0, 8)])
def test_the_threshold_flags_the_implied_number_of_undiagnosed(prevalence, flagged):
    scores, diagnosed = np.linspace(0.05, 0.95, 10), np.isin(np.arange(10), [2, 9])
    assert (scores[~diagnosed] >= threshold_for(prevalence, scores, diagnosed)).sum() == flagged
