"""One visit's slices as the network sees them."""

from dataclasses import dataclass, field

import numpy as np

# Stored with every model. Raise it when the same file and settings give other pixels.
PREPROCESSING_VERSION = 1


@dataclass(frozen=True)
class Stack:
    """`slices` is (count, height, width) float16: background 0, white matter near 1."""

    slices: np.ndarray  # memory-mapped from the cache
    dark_share: float  # fluid-dark voxels inside the brain: the tissue-volume rival's score
    to_source: np.ndarray | None = None  # (slice, row, column) to the source's RAS+ millimetres
    quality: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    measures: dict[str, float] = field(default_factory=dict)  # those that the slices allow
    pictures: tuple[int, ...] = ()  # which picture each slice is, unless they are all, in order
    fingerprint: str = ""  # SHA-256 of the source files' content
    cache_key: str = ""  # gives this stack back through `load_stack`
