"""Running a network over items without training it."""

import numpy as np
import torch
from torch import Tensor, nn

from adpu.learn.bags import Bags, Fetch, bag_means
from adpu.learn.hardware import Hardware

# On a CPU, larger batches outgrow the caches, and their activations are paged in anew each time.
_VALUES_PER_THREAD = 300_000
_VALUES_ON_GPU = 4_000_000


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
    """The network must be in evaluation mode. Every process gets all the outputs."""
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
