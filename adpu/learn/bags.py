"""What the learner is given: bags of items, and which bags are known to be positive."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

# Takes item numbers and, in training, one random uint64 per item from which to augment it.
Fetch = Callable[[np.ndarray, np.ndarray | None], Tensor]


@dataclass(frozen=True)
class Bags:
    """Bag `i` holds `sizes[i]` consecutive items from `starts[i]`, and gets one score."""

    fetch: Fetch
    starts: np.ndarray
    sizes: np.ndarray

    @classmethod
    def singletons(cls, dataset: Any) -> "Bags":
        """A bag for each tensor of an indexable dataset."""

        def fetch(items: np.ndarray, _keys: np.ndarray | None) -> Tensor:
            if isinstance(dataset, Tensor):
                return dataset[torch.from_numpy(items)]
            return torch.stack([dataset[item] for item in items.tolist()])

        return cls(fetch, np.arange(len(dataset)), np.ones(len(dataset), dtype=np.int64))

    def __len__(self) -> int:
        return len(self.sizes)

    def subset(self, chosen: np.ndarray) -> "Bags":
        return replace(self, starts=self.starts[chosen], sizes=self.sizes[chosen])

    def one_per_item(self) -> tuple["Bags", np.ndarray]:
        """A bag for each item, and the bag that each came from."""
        items, owner = self.spread()
        return Bags(self.fetch, items, np.ones_like(items)), owner

    def spread(
        self, limit: int | None = None, offsets: np.ndarray | float = 0.5
    ) -> tuple[np.ndarray, np.ndarray]:
        """Up to `limit` evenly spaced items of each bag, and the bag that each came from.

        With a uniform offset in [0, 1) per bag, all items of a bag are equally likely.
        """
        counts = self.sizes if limit is None else np.minimum(self.sizes, limit)
        owner = np.repeat(np.arange(len(self)), counts)
        place = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
        offset = np.broadcast_to(offsets, len(self))[owner]
        within = (place + offset) * self.sizes[owner] / counts[owner]
        return self.starts[owner] + within.astype(np.int64), owner


@dataclass(frozen=True)
class TrainingSet:
    """X, with a boolean per bag for L and for the confirmed negatives, if there are any.

    With `weights`, X stands for a reweighted population, and the prior is that population's.
    """

    bags: Bags
    labelled: np.ndarray
    known_negative: np.ndarray | None = None
    weights: np.ndarray | None = None

    def subset(self, chosen: np.ndarray) -> "TrainingSet":
        bags, weights = (
            self.bags.subset(chosen),
            None if self.weights is None else self.weights[chosen],
        )
        return TrainingSet(bags, self.labelled[chosen], self.negative[chosen], weights)

    def share(self, members: np.ndarray) -> float:
        return float(np.average(members, weights=self.weights))

    @property
    def negative(self) -> np.ndarray:
        given = self.known_negative
        return np.zeros_like(self.labelled) if given is None else given & ~self.labelled

    @property
    def unknown(self) -> np.ndarray:
        return ~self.labelled & ~self.negative


def bag_means(values: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """The mean of each bag's rows of `values`. `owner` is as `Bags.spread` gives it."""
    counts = np.bincount(owner)
    sums = np.add.reduceat(values, np.cumsum(counts) - counts, dtype=np.float64)
    return (sums.T / counts).T.astype(values.dtype if values.ndim > 1 else float)
