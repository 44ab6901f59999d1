"""Random numbers as a pure function of seed, fold, epoch and item.

Nothing is carried from one draw to the next, so a resumed run, or one spread over several
processes, draws what an uninterrupted one would.
"""

import enum
from dataclasses import dataclass

import numpy as np


class Purpose(enum.IntEnum):
    ANCHORS = 0
    UNLABELLED_ORDER = 1
    LABELLED_ORDER = 2
    ITEMS = 3
    AUGMENTATION = 4
    NETWORK = 5


@dataclass(frozen=True)
class Randomness:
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
