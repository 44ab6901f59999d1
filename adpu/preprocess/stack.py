"""One visit's slices as the network sees them."""

from dataclasses import dataclass, field

import numpy as np

# Stored with every model. Raise it when the same file and settings give other pixels or measures,
# as other weights for the segmenter would, and keep the earlier steps for earlier models.
PREPROCESSING_VERSION = 2


@dataclass(frozen=True)
class Stack:
    """A visit's slices and measures. Keep the stack, not its images, which stay in the cache."""

    slices: np.ndarray  # (count, height, width) float16: background 0, white matter near 1
    dark_share: float  # the share of fluid: the tissue-volume rival's score
    to_source: np.ndarray | None = None  # (slice, row, column) to the source's RAS+ millimetres
    quality: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    measures: dict[str, float] = field(default_factory=dict)  # those that the slices allow
    pictures: tuple[int, ...] = ()  # which picture each slice is, unless they are all, in order
    # What only a segmentation gives:
    tissue: np.ndarray | None = None  # (count, side, row, column): each lobe, drawn by structure
    sulci: np.ndarray | None = None  # of a head: the share of fluid outside the ventricles
    overview: np.ndarray | None = None  # of a head: coarse slices through all of the brain
    pose: np.ndarray | None = None  # from the template to the source
    slab: tuple[float, float] | None = None  # the y of the first and the last coronal slice
    weighting: str | None = None  # T1, T2 or FLAIR, as the pixels say
    fingerprint: str = ""  # SHA-256 of the source files' content
    cache_key: str = ""  # gives this stack back through `load_stack`
