import numpy as np
import pandas as pd
import pytest

from adpu.evaluate.demographics import age_trend, typical_peer


def test_the_typical_person_is_of_a_like_age_and_scores_midway_or_there_is_none():
    people = pd.DataFrame(
        {
            "participant": list("abcdefgh"),
            "age": [70, 68, 73, 75, 70, 70, 25, None],
            "score": [0.5, 0.1, 0.3, 0.6, 0.2, 0.2, 0.2, 0.2],
            "diagnosed": [name == "e" for name in "abcdefgh"],
            "flagged": [name == "f" for name in "abcdefgh"],
            "sex": "F",
        }
    )
    assert typical_peer(people.iloc[0], people).participant == "c"
    assert typical_peer(people.iloc[6], people) is None
    assert typical_peer(people.iloc[7], people) is None


def test_the_correlation_with_age_is_the_healthy_peers_with_fishers_limits():
    generator, ill = np.random.default_rng(0), np.arange(203) < 100
    ages = generator.uniform(60, 80, 203)
    standard = ages / 20 - 3 + 3 * ill + generator.normal(size=203)
    people = pd.DataFrame({"age": ages, "score": 1 / (1 + np.exp(-standard)), "diagnosed": ill})
    found = age_trend(people.assign(reference="")).correlation
    centre = np.arctanh(np.corrcoef(ages[~ill], standard[~ill])[0, 1])
    expected = np.tanh(centre + np.array([0, -0.196, 0.196]))
    assert (found.value, found.low, found.high) == pytest.approx(expected, abs=1e-4)
