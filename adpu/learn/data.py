"""From people's slices to the learner's bags, by way of the network's frozen layers."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from adpu.cache_folder import cache_folder
from adpu.errors import UserError
from adpu.learn.bags import Bags, item_outputs
from adpu.learn.hardware import Hardware
from adpu.learn.sampler import Purpose, Randomness
from adpu.learn.threads import side_by_side

MOST_BYTES_IN_MEMORY = 2**28
_SLICES_AT_ONCE, _MOST_PARTS_AT_ONCE = 512, 16


class Augmentation(Protocol):
    @property
    def views(self) -> int: ...

    def apply(self, images: Tensor, keys: np.ndarray, mirrored: bool | None = None) -> Tensor: ...


def slice_bags(stacks: Sequence[np.ndarray]) -> Bags:
    """A bag of unchanged (1, height, width) slices for each stack."""
    sizes = np.array([len(stack) for stack in stacks])
    starts = np.cumsum(sizes) - sizes

    def fetch(items: np.ndarray, _keys: np.ndarray | None) -> Tensor:
        owners = np.searchsorted(starts, items, side="right") - 1
        slices = [stacks[owner][i - starts[owner]] for i, owner in zip(items, owners, strict=True)]
        return torch.from_numpy(np.stack(slices)[:, None])

    return Bags(fetch, starts, sizes)


def fresh_bags(
    stacks: Sequence[np.ndarray],
    frozen: nn.Module,
    augmentation: Augmentation,
    hardware: Hardware,
) -> Bags:
    """Bags of the frozen layers' outputs, augmented and computed anew at each fetch."""
    slices = slice_bags(stacks)

    @torch.no_grad()
    def fetch(items: np.ndarray, keys: np.ndarray | None) -> Tensor:
        images = hardware.send(slices.fetch(items, None))
        if keys is not None:
            images = hardware.send(augmentation.apply(images, keys))
        with hardware.autocast():
            return frozen(images).half()  # rounded as the kept outputs are, so that both agree

    return Bags(fetch, slices.starts, slices.sizes)


def training_bags(
    stacks: Sequence[np.ndarray],
    frozen: nn.Module,
    augmentation: Augmentation,
    hardware: Hardware,
    seed: int,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Bags:
    """As `fresh_bags`, but each of a few views of a slice is computed once, for all folds."""
    fresh, views = fresh_bags(stacks, frozen, augmentation, hardware), augmentation.views
    if views == 0:
        return fresh
    slices, count = slice_bags(stacks), int(fresh.sizes.sum())
    kept = allocate((views * count, *fresh.fetch(np.array([0]), None).shape[1:]), hardware)

    def fill(view: int, start: int) -> Iterator[int]:
        def images(items: np.ndarray, _keys: np.ndarray | None) -> Tensor:
            plain = hardware.send(slices.fetch(items, None))
            keys = Randomness(seed).per_item(Purpose.AUGMENTATION, view, items)
            return augmentation.apply(plain, keys, mirrored=view % 2 == 1) if view else plain

        items, first = np.arange(start, min(count, start + _SLICES_AT_ONCE)), view * count + start
        outputs = item_outputs(frozen, images, items, hardware)
        kept[first : first + len(items)] = torch.from_numpy(outputs)
        yield len(items)

    done = 0

    def report(filled: int) -> None:
        nonlocal done
        done += filled
        progress(done, views * count)

    parts = product(range(views), range(0, count, _SLICES_AT_ONCE))
    side_by_side([fill(*part) for part in parts], report, hardware, _MOST_PARTS_AT_ONCE)

    def fetch(items: np.ndarray, keys: np.ndarray | None) -> Tensor:
        view = 0 if keys is None else (keys % np.uint64(views)).astype(np.int64)
        rows = torch.from_numpy(view * count + items).to(kept.device, non_blocking=True)
        return kept.index_select(0, rows)

    return Bags(fetch, fresh.starts, fresh.sizes)


def allocate(shape: tuple[int, ...], hardware: Hardware) -> Tensor:
    """On the GPU if it fits with room to spare, else in memory, else in a file without a name."""
    size, device = 2 * int(np.prod(shape)), hardware.device
    if device.type == "cuda" and size < torch.cuda.mem_get_info(device)[0] / 4:
        return torch.empty(shape, dtype=torch.float16, device=device)
    if size <= MOST_BYTES_IN_MEMORY:
        return torch.empty(shape, dtype=torch.float16)
    try:
        with tempfile.TemporaryFile(dir=cache_folder()) as file:
            if hasattr(os, "posix_fallocate"):  # or a full disk would be a bus error later
                os.posix_fallocate(file.fileno(), 0, size)
            return torch.from_numpy(np.memmap(file, np.float16, "w+", shape=shape))
    except OSError as error:
        raise UserError(
            f"Training needs {size / 2**30:.1f} GiB in {cache_folder()}: {error.strerror}. "
            "Free some space, or point ADPU_CACHE_DIR at a larger disk."
        ) from error
