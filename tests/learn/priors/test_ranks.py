import numpy as np
import pytest

from adpu.learn.bags import TrainingSet
from adpu.learn.priors.iterative import estimate_prior
from adpu.learn.priors.scores import rank_mixture_share
from tests.learn.bags import singletons


def scores(share, gap, seed=0):
    generator = np.random.default_rng(seed)
    unlabelled = generator.normal(size=20_000) + gap * (np.arange(20_000) < share * 20_000)
    return generator.normal(gap, size=1000), unlabelled


@pytest.mark.parametrize("share", [0.1, 0.3, 0.5, 0.8])
@pytest.mark.parametrize("gap", [3, 8])
def test_a_known_share_is_recovered(share, gap):
    assert rank_mixture_share(*scores(share, gap)) == pytest.approx(share, abs=0.025)


def test_shifting_and_sharpening_the_scores_changes_nothing():
    anchors, unlabelled = scores(0.3, 3)
    before = rank_mixture_share(anchors, unlabelled)
    assert rank_mixture_share(np.exp(anchors) - 7, np.exp(unlabelled) - 7) == before


def test_wide_overlap_errs_upwards_and_no_signal_runs_to_one():
    assert 0.3 < rank_mixture_share(*scores(0.3, 1)) < 0.9
    assert rank_mixture_share(*scores(0.3, 0)) > 0.97


def test_a_steeper_least_slope_raises_the_share_only_where_the_classes_overlap():
    mixed, apart = scores(0.3, 2), scores(0.3, 8)
    assert rank_mixture_share(*mixed, least_slope=6) > rank_mixture_share(*mixed) + 0.01
    assert rank_mixture_share(*apart, least_slope=6) == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("gap", "least", "most"), [(0.6, 0.33, 0.75), (3, 0.308, 0.358)])
def test_the_prior_is_right_where_the_classes_part_and_errs_upwards_if_not(gap, least, most, seed):
    logits = np.concatenate(scores(0.3, gap, seed))
    anchors = np.arange(len(logits)) < 1000
    update = estimate_prior(
        logits, TrainingSet(singletons(logits), anchors), anchors, "rank_mixture"
    )
    assert least < update.prior < most  # the truth is a third
