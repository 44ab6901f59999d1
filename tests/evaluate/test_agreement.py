import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from adpu.evaluate.agreement import kappa


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_kappa_is_scikit_learns(seed, ordered):
    generator = np.random.default_rng(seed)
    first = generator.choice([0, 1, 3, 4], 30)  # a grade that nobody gave still lies between
    second = np.where(generator.random(30) < 0.6, first, generator.choice([0, 1, 4], 30))
    weights = "linear" if ordered else None
    expected = cohen_kappa_score(first, second, labels=list(range(5)), weights=weights)
    found = kappa(list(zip(first, second, strict=True)), range(5), ordered)
    assert (found.value, found.n) == (pytest.approx(expected), 30)


@pytest.mark.parametrize(("truth", "people"), [(0, 20), (0.6, 20), (0.9, 20), (0.8, 60)])
def test_the_interval_holds_a_planted_kappa(truth, people):
    # A second reviewer who copies with this chance, and else guesses, has that kappa.
    generator, held = np.random.default_rng(0), []
    for _ in range(150):
        first, guess = generator.choice(3, (2, people), p=[0.6, 0.3, 0.1])
        second = np.where(generator.random(people) < truth, first, guess)
        found = kappa(list(zip(first, second, strict=True)), range(3))
        held.append(found.low <= truth <= found.high)
    assert np.mean(held) >= 0.9


def test_a_few_agreements_prove_little():
    assert kappa([], "ab") is kappa([("a", "a")] * 9, "ab") is None
    found = kappa([("a", "a"), ("b", "b")] * 2, "ab")
    assert found.value == 1 and found.low < 0.2 and found.high == 1


def test_the_interval_reaches_a_high_weighted_kappa():
    # One grade apart in a fifth of cases; by chance, two grades are 1.6 apart on average.
    generator, held = np.random.default_rng(0), []
    for _ in range(60):
        first, swapped = generator.integers(5, size=16), generator.random(16) < 0.25
        second = np.where(swapped & (first < 4), first ^ 1, first)
        found = kappa(list(zip(first, second, strict=True)), range(5), ordered=True)
        held.append(found.low <= 1 - 0.2 / 1.6 <= found.high)
    assert np.mean(held) >= 0.92
