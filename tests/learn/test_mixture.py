from dataclasses import astuple

import numpy as np
import pytest
from scipy.special import logit

from adpu.learn.bags import TrainingSet
from adpu.learn.priors.iterative import estimate_prior
from adpu.learn.priors.scores import MixtureCollapsed, best_bin_share, fit_mixture
from tests.learn.bags import singletons


@pytest.mark.parametrize("seed", range(5))
def test_the_mixture_finds_planted_components(seed):
    generator = np.random.default_rng(seed)
    upper = generator.random(8000) < generator.uniform(0.2, 0.7)
    scores = generator.normal(np.where(upper, 0.75, 0.3), np.where(upper, 0.07, 0.12))
    found = fit_mixture(scores)
    assert astuple(found) == pytest.approx((upper.mean(), 0.3, 0.75, 0.12, 0.07), abs=0.006)
    assert np.mean((found.responsibility(scores) > 0.5) == upper) > 0.98


def test_scores_piled_on_zero_and_one_give_their_share():
    assert fit_mixture(np.repeat([0.0, 1.0], [70, 30])).upper_weight == pytest.approx(0.3)


@pytest.mark.parametrize("scores", [np.full(50, 0.4), np.repeat([0.0, 1.0], [999, 1])])
def test_a_collapse_is_named(scores):
    with pytest.raises(MixtureCollapsed):
        fit_mixture(scores)


def test_best_bin_by_hand():
    # Every labelled score is at least 5, and 3 of the 10 unlabelled are.
    unlabelled = np.array([0, 0, 1, 1, 2, 2, 3, 5, 6, 7.0])
    assert best_bin_share(np.array([5, 6, 7.0]), unlabelled) == pytest.approx(0.3)


def training_set(labelled):
    return TrainingSet(singletons(np.zeros(len(labelled))), labelled)


def test_anchors_correct_a_mixture_that_holds_only_some_positives():
    generator = np.random.default_rng(0)
    positive = generator.random(20_000) < 0.4
    labelled = positive & (generator.random(20_000) < 0.3)
    anchors = labelled & (generator.random(20_000) < 0.5)
    caught = (positive & (generator.random(20_000) < 0.7)) | (labelled & ~anchors)
    logits = logit(generator.normal(np.where(caught, 0.9, 0.1), 0.02))
    printed = estimate_prior(logits, training_set(labelled), anchors, "mixture")
    anchored = estimate_prior(logits, training_set(labelled), anchors, "anchored_mixture")
    assert printed.prior == pytest.approx(0.06 + 0.34 * 0.7, abs=0.01)
    assert anchored.prior == pytest.approx(0.4, abs=0.02)


@pytest.mark.parametrize(
    ("logits", "estimator", "failure"),
    [
        (np.zeros(100), "mixture", "the mixture collapsed"),
        (np.linspace(1, 2, 100), "pseudo_labels", "ran to 1"),
        (np.linspace(-2, -1, 100), "pseudo_labels", "ran to 0"),
        (np.linspace(-1, 1, 100), "bbe", "ran to 1"),
    ],
)
def test_a_failed_estimate_gives_its_name_and_no_prior(logits, estimator, failure):
    labelled = np.arange(100) < 10
    update = estimate_prior(logits, training_set(labelled), np.arange(100) < 2, estimator)
    assert update.prior is None
    assert failure in update.failure
