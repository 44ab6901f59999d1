import numpy as np
import pytest

from adpu.learn.bags import Bags, TrainingSet, bag_means
from adpu.learn.sampler import Purpose, Randomness, epoch_batches
from adpu.learn.settings import LearnerSettings


def uneven_bags(seed):
    sizes = np.random.default_rng(seed).integers(1, 30, size=40)
    return Bags(lambda items, keys: items, np.cumsum(sizes) - sizes, sizes)


@pytest.mark.parametrize("seed", range(4))
def test_every_person_weighs_the_same_however_many_slices_they_have(seed):
    bags, labelled = uneven_bags(seed), np.arange(40) < 8
    settings = LearnerSettings(unlabelled_per_batch=8, labelled_per_batch=2)
    batches = epoch_batches(TrainingSet(bags, labelled), labelled, settings, Randomness(seed), 0)
    totals = np.zeros((2, 40))
    for batch in batches:
        first_items = batch.items[np.unique(batch.owner, return_index=True)[1]]
        people = np.searchsorted(bags.starts, first_items, side="right") - 1
        np.add.at(totals.T, people, batch.weights[:2].T / len(batches))
    assert totals[0] == pytest.approx(labelled / 8)
    assert totals[1] == pytest.approx(np.full(40, 1 / 40))


def test_each_item_of_a_bag_is_equally_likely():
    bag = Bags(lambda items, keys: items, np.array([5]), np.array([7]))
    drawn = np.concatenate([bag.spread(3, (step + 0.5) / 70)[0] for step in range(70)])
    assert np.bincount(drawn).tolist() == [0] * 5 + [30] * 7


def test_bag_means():
    values = np.array([[1.0, 2], [3, 4], [5, 6]])
    assert bag_means(values, np.array([0, 0, 1])).tolist() == [[2, 3], [5, 6]]


def test_a_draw_depends_on_seed_fold_epoch_and_item_alone():
    def draw(seed=1, fold=2, epoch=3, items=(4,)):
        return Randomness(seed, fold).per_item(Purpose.ITEMS, epoch, np.array(items))[-1]

    assert draw(items=(9, 0, 4)) == draw()
    assert len({draw(), draw(seed=0), draw(fold=0), draw(epoch=0), draw(items=(5,))}) == 5
