"""Draws an epoch's batches, and every other random number of training."""

import enum
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from adpu.learn.age_matching import weighted_draw
from adpu.learn.bags import TrainingSet
from adpu.learn.settings import LearnerSettings


class Purpose(enum.IntEnum):
    ANCHORS = 0
    UNLABELLED_ORDER = 1
    LABELLED_ORDER = 2
    ITEMS = 3
    AUGMENTATION = 4
    NETWORK = 5


@dataclass(frozen=True)
class Randomness:
    """Random numbers as a pure function of seed, fold, epoch and item.

    Nothing is carried from one draw to the next, so a resumed run, or one spread over several
    processes, draws what an uninterrupted one would.
    """

    seed: int
    fold: int = 0

    def generator(self, purpose: Purpose, epoch: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.fold, purpose, epoch])

    def per_item(self, purpose: Purpose, epoch: int, items: np.ndarray) -> np.ndarray:
        """One uint64 per item, whichever other items are asked for with it."""
        return _scramble(items.astype(np.uint64) + self._key(purpose, epoch))

    def torch_seed(self, epoch: int) -> int:
        return int(self._key(Purpose.NETWORK, epoch))

    def _key(self, purpose: Purpose, epoch: int) -> np.uint64:
        return self.generator(purpose, epoch).integers(2**63, dtype=np.uint64)


def _scramble(values: np.ndarray) -> np.ndarray:
    """The SplitMix64 mixing function (Steele, Lea and Flood 2014)."""
    values = values * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ (values >> np.uint64(shift))) * np.uint64(factor)
    return values ^ (values >> np.uint64(31))


@dataclass(frozen=True)
class Batch:
    """Labelled and unlabelled bags, weighted so that neither mean is biased."""

    items: np.ndarray
    keys: np.ndarray  # per item, for its augmentation
    owner: np.ndarray  # per item, its bag's row in `weights`
    weights: np.ndarray  # (4, bags), the fields of `risks.Weights`
    bags: np.ndarray  # per column of `weights`, the bag's number in the training set

    def share(self, rank: int, processes: int) -> "Batch":
        """One process's bags, with the weights that they have in the whole batch."""
        if processes == 1:
            return self
        bags = self.weights.shape[1]
        # Every process must take the step, so one with no bag of its own repeats one at weight 0.
        rows = np.arange(rank, bags, processes) if rank < bags else np.array([0])
        mine = np.isin(self.owner, rows)
        owner = np.searchsorted(rows, self.owner[mine])
        weights = self.weights[:, rows] * (rank < bags)
        return Batch(self.items[mine], self.keys[mine], owner, weights, self.bags[rows])


def epoch_batches(
    data: TrainingSet,
    labelled: np.ndarray,
    settings: LearnerSettings,
    randomness: Randomness,
    epoch: int,
) -> list[Batch]:
    """One pass over the bags outside `labelled`, with the labelled cycled through beside them."""
    generator = randomness.generator(Purpose.UNLABELLED_ORDER, epoch)
    rest, relative = np.flatnonzero(~labelled), np.ones(len(labelled))
    if data.weights is not None:  # drawn by weight, so that no step is spent on those who have none
        own = data.weights[rest]
        rest = rest[weighted_draw(own, int((own > 0).sum()), generator.random())]
        relative = data.weights / data.weights[labelled].mean()
    rest = generator.permutation(rest)
    steps = math.ceil(len(rest) / settings.unlabelled_per_batch)
    draws = _cycle(np.flatnonzero(labelled), randomness.generator(Purpose.LABELLED_ORDER, epoch))
    share, negative = data.share(labelled), data.negative
    count = min(settings.labelled_per_batch, int(labelled.sum()))

    batches = []
    for step, others in enumerate(np.array_split(rest, steps)):
        rows = np.concatenate([[next(draws) for _ in range(count)], others])
        is_labelled = np.arange(len(rows)) < count
        positives = is_labelled / count * relative[rows]
        everyone = np.where(is_labelled, share * positives, (1 - share) / len(others))
        weights = np.stack([positives, everyone, everyone * negative[rows], is_labelled / count])

        # A labelled bag comes round several times an epoch, and should differ each time.
        draw = step * len(labelled) + rows
        offsets = (randomness.per_item(Purpose.ITEMS, epoch, draw) >> np.uint64(32)) / 2**32
        bags = data.bags.subset(rows)
        items, owner = bags.spread(settings.items_per_bag, offsets)
        keys = randomness.per_item(
            Purpose.AUGMENTATION, epoch, (draw[owner] << 20) + items - bags.starts[owner]
        )
        batches.append(Batch(items, keys, owner, weights.astype(np.float32), rows))
    return batches


def _cycle(bags: np.ndarray, generator: np.random.Generator) -> Iterator[int]:
    while True:
        yield from generator.permutation(bags).tolist()
