import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from adpu.errors import UserError
from adpu.learn.age_matching import Demographics
from adpu.score.joining import FoldNorms, TrainingPeople, VolumeNorms


def cohort(cases, size=3000, seed=0):
    """A fifth are ill, and the first `cases` of them diagnosed."""
    generator, ill = np.random.default_rng(seed), np.arange(size) < size / 5
    facts = Demographics(generator.uniform(60, 90, size), np.zeros(size))
    return generator, ill, TrainingPeople(facts, np.arange(size) < cases, np.ones(size), True)


def network_weight(cases, network_effect, anatomy_effect, seed):
    generator, ill, people = cohort(cases, seed=seed)
    logits, atrophy = (generator.normal(one * ill) for one in (network_effect, anatomy_effect))
    norms = FoldNorms(people.norm_of(logits), people.norm_of(atrophy), 1.0, (50, 100))
    return 1 - norms.weighed(logits, atrophy, people).anatomy_weight


@pytest.mark.parametrize(
    ("cases", "network", "anatomy", "expected"),
    [
        (500, 1.0, 1.0, 0.5),  # independent and equally good
        (500, 0.0, 1.0, 0.0),
        (500, 1.5, -0.5, 1.0),
        (4, 1.0, 1.0, 0.15),  # too few to leave the known anatomy
    ],
)
def test_the_network_gets_the_weight_that_it_earns(cases, network, anatomy, expected):
    weights = [network_weight(cases, network, anatomy, seed) for seed in range(5)]
    assert np.mean(weights) == pytest.approx(expected, abs=0.07)


@pytest.fixture(scope="module")
def joined():
    generator, ill, people = cohort(100)
    head, image = generator.lognormal(7.3, 0.15, len(ill)), generator.normal(1.0 * ill)
    own = generator.normal(-0.05 * ill, 0.05) - people.demographics.age / 100
    volumes = pd.DataFrame({"Left-Hippocampus": 3 * head * np.exp(own), "head_size": head})
    volumes.iloc[::10, 0] = np.nan
    norms = VolumeNorms.fit(volumes, image, people)
    return norms, volumes, image, ill, people


def test_volumes_add_what_they_know_beyond_head_size_and_age(joined):
    norms, volumes, image, ill, people = joined
    score = image + norms.change(volumes, image, people.demographics)
    has = ~np.isnan(score) & ~people.diagnosed
    assert norms.columns["Left-Hippocampus"].head_size_power == pytest.approx(1, abs=0.03)
    # Two independent signs of 1 SD make one of √2, which has an AUC of 0.84.
    assert roc_auc_score(ill[has], score[has]) == pytest.approx(0.84, abs=0.02)
    assert (score[has].mean(), score[has].std()) == pytest.approx(
        (image[has].mean(), image[has].std())
    )


def test_whoever_lacks_them_is_not_moved_and_a_missing_column_is_named(joined):
    norms, volumes, image, _, people = joined
    lacking = np.isnan(norms.change(volumes, image, people.demographics))
    assert lacking.tolist() == volumes["Left-Hippocampus"].isna().tolist()
    with pytest.raises(UserError, match="head_size"):
        norms.change(volumes.drop(columns="head_size"), image, people.demographics)


def test_volumes_that_only_the_diagnosed_have_are_not_used(joined):
    _, volumes, image, _, people = joined
    assert (
        VolumeNorms.fit(volumes.where(pd.Series(people.diagnosed), axis=0), image, people) is None
    )
