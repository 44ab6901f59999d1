import numpy as np
import pytest

from adpu.evaluate.prevalence import estimate_prevalence


def trials(prevalence, separation, at_random=True, severe_only=False, count=20):
    generator = np.random.default_rng(0)
    for _ in range(count):
        diseased = generator.random(200) < prevalence
        scores = generator.normal(separation * diseased)
        chosen = scores > separation if severe_only else generator.random(200) < 0.5
        yield estimate_prevalence(scores, diseased & chosen, at_random)


@pytest.mark.parametrize("prevalence", [0.2, 0.4, 0.7])
def test_random_and_separable_is_identified_and_right(prevalence):
    found = [one for one in trials(prevalence, separation=4.5) if one.identified]
    assert len(found) >= 18
    assert np.mean([abs(one.estimate - prevalence) for one in found]) < 0.04


@pytest.mark.parametrize("prevalence", [0.2, 0.4, 0.7])
def test_overlap_gives_a_range_that_holds_the_truth(prevalence):
    found = list(trials(prevalence, separation=1))
    assert all(one.estimate is None and not one.identified for one in found)
    assert np.mean([one.low <= prevalence <= one.high for one in found]) >= 0.95


def test_nothing_is_identified_without_the_declaration():
    for one in trials(0.2, separation=6, at_random=False, severe_only=True, count=5):
        assert one.estimate is None
        assert "--diagnosed-at-random" in one.why_not[0]
        assert one.low <= 0.2 <= one.high
        assert one.high_if_random < 0.2  # what wrongly assuming a random draw would have said


def test_a_doubt_leaves_only_the_diagnosed_share():
    scores = np.random.default_rng(0).normal(8.0 * (np.arange(100) < 40))
    found = estimate_prevalence(scores, np.arange(100) < 20, True, doubts=("seen in training",))
    assert (found.identified, found.low, found.high) == (False, 0.2, 1.0)
