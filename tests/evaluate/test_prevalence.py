import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from adpu.evaluate.prevalence import prior_summary


def trials(prevalence, apart, size=400, at_random=True, severe=False, young=0, doubts=(), count=20):
    generator = np.random.default_rng(0)
    for _ in range(count):
        outside = np.arange(size) < young
        diseased = (generator.random(size) < prevalence) & ~outside
        scores = generator.normal(apart * diseased)
        chosen = scores > apart if severe else generator.random(size) < 0.5
        people = pd.DataFrame({"score": expit(scores), "diagnosed": diseased & chosen})
        people = people.assign(fold=1.0, confirmed_healthy=False, outside_age_range=outside)
        yield prior_summary(people, [0.5], None, at_random, doubts)


@pytest.mark.parametrize("prevalence", [0.2, 0.4, 0.7])
def test_random_and_separable_is_identified_and_right(prevalence):
    found = [one for one in trials(prevalence, apart=4.5) if one.identified]
    assert len(found) >= 18
    assert np.mean([abs(one.estimate - prevalence) for one in found]) < 0.03


def test_the_interval_widens_as_the_groups_overlap_and_holds_the_truth():
    widths, covered = [], []
    for apart in (4, 2, 1, 0):
        found = [one.in_age_range for one in trials(0.3, apart, size=1000)]
        covered += [one.low <= 0.3 <= one.high for one in found]
        widths.append(np.mean([one.high - one.low for one in found]))
    assert np.mean(covered) >= 0.9
    assert widths == sorted(widths) and widths[0] < 0.1 and widths[-1] > 0.7


def test_young_people_leave_the_prevalence_among_the_old_known():
    for one in trials(0.4, apart=5, young=100, count=3):
        assert one.in_age_range.n == 300
        assert one.in_age_range.value == pytest.approx(0.4, abs=0.08)
        assert not one.identified
        assert (one.low, one.high) == pytest.approx(
            (0.75 * one.in_age_range.low, 0.75 * one.in_age_range.high + 0.25)
        )


def test_nothing_is_identified_without_the_declaration():
    for one in trials(0.3, apart=6, size=2000, at_random=False, severe=True, count=3):
        assert one.estimate is None and one.in_age_range is None
        assert "--diagnosed-at-random" in one.why_not[0]
        assert one.low <= 0.3 <= one.high
        assert one.high_if_random < 0.2  # what wrongly assuming a random draw would have said


def test_a_doubt_leaves_only_the_diagnosed_share():
    [found] = trials(0.4, apart=8, doubts=("seen in training",), count=1)
    assert (found.identified, found.in_age_range, found.high) == (False, None, 1.0)
    assert found.low == pytest.approx(0.2, abs=0.04)
