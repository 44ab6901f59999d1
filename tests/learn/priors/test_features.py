import numpy as np
import pytest
from scipy.optimize import minimize

from adpu.errors import UserError
from adpu.learn.priors.features import FEATURE_ESTIMATORS, prior_from_features
from adpu.learn.priors.kernels import distance_to_distributions


def mixture(prior, rows, labels, seed=0, columns=2):
    """Two Gaussian classes five standard deviations apart, labelled at random."""
    generator = np.random.default_rng(seed)
    positive = np.arange(rows) < prior * rows
    features = generator.normal(size=(rows, columns))
    features[:, 0] += 5 * positive
    return features, np.arange(rows) < labels


@pytest.mark.parametrize("name", FEATURE_ESTIMATORS)
@pytest.mark.parametrize("prior", [0.25, 0.7])
def test_a_known_proportion_is_recovered(name, prior):
    # TIcE's bound is tight only with many labels; the kernel methods are slow with as many.
    size = (20_000, int(10_000 * prior)) if name == "tice" else (600, 100)
    assert prior_from_features(name, *mixture(prior, *size), 0) == pytest.approx(prior, abs=0.08)


def test_cdmm_leaves_its_start_when_labels_are_rare():
    estimate = prior_from_features("cdmm", *mixture(0.2, 10_000, 50), 0)
    assert estimate == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize("name", FEATURE_ESTIMATORS)
def test_a_small_cohort_with_wide_features_gives_a_repeatable_prior_in_range(name):
    features, labelled = mixture(0.5, 40, 8, columns=200)
    features[:, 5] = 1
    first, second = (prior_from_features(name, features, labelled, 3) for _ in range(2))
    assert first == second
    assert 0.2 <= first <= 1


def test_the_kernel_distance_agrees_with_a_general_solver():
    points = np.random.default_rng(0).normal(size=(12, 2))
    kernel = np.exp(-np.square(points[:, None] - points).sum(axis=2))
    weights = np.array([2 / 8] * 8 + [-1 / 4] * 4)
    reference = minimize(
        lambda v: (weights - v) @ kernel @ (weights - v),
        np.full(12, 1 / 12),
        bounds=[(0, 1)] * 12,
        constraints={"type": "eq", "fun": lambda v: v.sum() - 1},
        tol=1e-12,
    )
    assert distance_to_distributions(kernel)(weights) == pytest.approx(reference.fun**0.5, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "features", "labels", "message"),
    [
        ("km3", np.eye(20), 10, "Choose pe, km1"),
        ("pe", np.eye(20), 4, "has 4 and 16"),
        ("km2", np.ones((20, 3)), 10, "all alike"),
        ("cdmm", np.full((20, 3), np.nan), 10, "not finite"),
    ],
)
def test_hopeless_input_is_refused(name, features, labels, message):
    with pytest.raises(UserError, match=message):
        prior_from_features(name, features, np.arange(20) < labels, 0)
