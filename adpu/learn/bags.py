"""What the learner is given, as bags of items, and running a network over them to score them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from adpu.learn.hardware import Hardware

# Takes item numbers and, in training, one random uint64 per item from which to augment it.
Fetch = Callable[[np.ndarray, np.ndarray | None], Tensor]
# On a CPU, larger batches outgrow the caches, and their activations are paged in anew each time.
_VALUES_PER_THREAD = 300_000
_VALUES_ON_GPU = 4_000_000


@dataclass(frozen=True)
class Bags:
    """Bag `i` holds `sizes[i]` consecutive items from `starts[i]`, and gets one score."""

    fetch: Fetch
    starts: np.ndarray
    sizes: np.ndarray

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
        bags = self.bags.subset(chosen)
        weights = None if self.weights is None else self.weights[chosen]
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
    if values.ndim == 1:
        return np.bincount(owner, values) / counts
    return np.stack([rows.mean(axis=0) for rows in np.split(values, np.cumsum(counts)[:-1])])


def batch_outputs(network: nn.Module, inputs: Tensor) -> Tensor:
    """`network(inputs)`, in evaluation mode. On a CPU it goes in parts that fit the caches."""
    if inputs.is_cuda:
        return network(inputs)
    return torch.cat([network(part) for part in inputs.split(_items_at_once(inputs[0], False))])


@torch.no_grad()
def item_outputs(
    network: nn.Module,
    fetch: Fetch,
    items: np.ndarray,
    hardware: Hardware,
    keys: np.ndarray | None = None,
) -> np.ndarray:
    """Run a network that is in evaluation mode over items. Every process gets all the outputs."""
    size = _items_at_once(fetch(items[:1], None), hardware.device.type == "cuda")
    processes, starts = hardware.processes, range(0, len(items), size)
    shared = processes.size > 1 and len(starts) >= processes.size
    # Filled as it goes: small outputs kept between large activations would fragment the heap.
    gathered = torch.zeros(0)
    for start in starts[processes.rank :: processes.size] if shared else starts:
        part = slice(start, start + size)
        inputs = hardware.send(fetch(items[part], None if keys is None else keys[part]))
        with hardware.autocast():
            output = network(inputs)
        if not len(gathered):
            gathered = torch.zeros(len(items), *output.shape[1:], device=hardware.device)
        gathered[part] = output
    return (processes.add_up(gathered) if shared else gathered).cpu().numpy()


def bag_logits(
    network: nn.Module, bags: Bags, hardware: Hardware, limit: int | None = None
) -> np.ndarray:
    """The mean logit of each bag, from at most `limit` of its items."""
    items, owner = bags.spread(limit)
    return bag_means(item_outputs(network, bags.fetch, items, hardware).reshape(-1), owner)


def _items_at_once(item: Tensor, on_gpu: bool) -> int:
    values = _VALUES_ON_GPU if on_gpu else _VALUES_PER_THREAD * torch.get_num_threads()
    return max(1, values // item.numel())
