import numpy as np
import pytest
import torch

from adpu.learn.age_matching import Demographics, match_people
from adpu.learn.bags import TrainingSet
from adpu.learn.risks import RiskSums, Weights, pu_risk, risk_sums
from adpu.learn.sampler import Randomness, epoch_batches
from adpu.learn.settings import LearnerSettings
from tests.learn.bags import singletons


def archive(seed, people=4000):
    """Disease grows commoner with age and in women, and a third of it is diagnosed."""
    generator = np.random.default_rng(seed)
    age, male = generator.uniform(18, 95, people), generator.integers(0, 2, people) * 1.0
    diseased = generator.random(people) < np.clip((age - 60) / 50, 0, 1) * (1 - 0.4 * male)
    return Demographics(age, male), diseased, diseased & (generator.random(people) < 1 / 3)


@pytest.mark.parametrize("seed", range(3))
def test_the_weighted_undiagnosed_have_the_ages_and_sexes_of_the_diagnosed(seed):
    people, _, diagnosed = archive(seed)
    weights = match_people(people, diagnosed, np.ones_like(diagnosed)).weights * ~diagnosed
    assert people.age[diagnosed].mean() - people.age[~diagnosed].mean() > 25
    for values, tolerance in ((people.age, 2.5), (people.male, 0.02)):
        matched = np.average(values, weights=weights)
        assert matched == pytest.approx(values[diagnosed].mean(), abs=tolerance)
    assert not weights[people.age < 45].any()


def test_a_missing_age_is_as_common_among_the_weighted_as_among_the_diagnosed():
    people, _, diagnosed = archive(0)
    missing = np.random.default_rng(1).random(len(diagnosed)) < np.where(diagnosed, 0.05, 0.5)
    people = Demographics(np.where(missing, np.nan, people.age), people.male)
    weights = match_people(people, diagnosed, np.ones_like(diagnosed)).weights * ~diagnosed
    assert np.average(missing, weights=weights) == pytest.approx(0.05, abs=0.03)


def test_held_out_people_change_no_training_weight():
    people, _, diagnosed = archive(0, 400)
    training = np.arange(400) % 5 > 0
    altered = Demographics(np.where(training, people.age, 30.0), people.male)
    first = match_people(people, diagnosed, training)
    second = match_people(altered, diagnosed | ~training, training)
    assert first.age_range == second.age_range
    assert np.array_equal(first.weights[training], second.weights[training])


def test_without_ages_there_is_no_matching():
    people, _, diagnosed = archive(0, 400)
    unknown = Demographics(np.full(400, np.nan), people.male)
    assert match_people(unknown, diagnosed, np.ones(400, bool)) is None


def test_the_false_alarms_of_the_weighted_healthy_are_estimated_without_bias():
    people, diseased, diagnosed = archive(0, 20_000)
    weights = match_people(people, diagnosed, np.ones_like(diagnosed)).weights
    # Logits that rise with age, so that any mistake in the weighting shows.
    logits = torch.tensor(2.0 * diseased + (people.age - 85) / 8)
    data = TrainingSet(singletons(logits), diagnosed, weights=weights)
    settings = LearnerSettings(risk="upu", unlabelled_per_batch=200, labelled_per_batch=50)
    sums = [
        torch.stack(
            risk_sums(*[logits[one.bags]] * 2, Weights(*torch.tensor(one.weights)), settings)
        )
        for epoch in range(5)
        for one in epoch_batches(data, diagnosed, settings, Randomness(0), epoch)
    ]
    prior, scores = np.average(diseased, weights=weights), logits.sigmoid().numpy()
    found = pu_risk(RiskSums(*torch.stack(sums).mean(0)), prior, data.share(diagnosed), settings)
    false_alarms = np.average(scores * ~diseased, weights=weights)
    assert found == pytest.approx(prior * (1 - scores[diseased]).mean() + false_alarms, abs=0.004)
