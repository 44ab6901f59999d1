"""Where in the template the synthetic diseases strike. Positions are MNI millimetres."""

import functools
from dataclasses import dataclass

import numpy as np

from adpu.preprocess.template import load_template

# Points in the right hemisphere, mirrored to the left.
_HIPPOCAMPUS = ((24, -8, -21), (28, -18, -17), (29, -28, -11), (25, -36, -3))
_TEMPORAL_HORN = ((28, -7, -23), (33, -16, -16), (34, -27, -9), (31, -38, -2))
_TEMPOROPARIETAL = ((56, -30, -10), (54, -48, 6), (50, -58, 26))
_FRONTAL = ((14, 56, -8), (24, 50, 16), (40, 34, 20))


@dataclass(frozen=True)
class Regions:
    """Weights from 0 to 1 and distances, on the template's grid."""

    hippocampus: np.ndarray
    temporoparietal: np.ndarray
    frontal: np.ndarray
    from_temporal_horn_mm: np.ndarray


@functools.cache
def load_regions() -> Regions:
    return Regions(
        hippocampus=_fade(_distance_from_path(_HIPPOCAMPUS), reach_mm=9),
        temporoparietal=_fade(_distance_from_path(_TEMPOROPARIETAL), reach_mm=16),
        frontal=_fade(_distance_from_path(_FRONTAL), reach_mm=24),
        from_temporal_horn_mm=_distance_from_path(_TEMPORAL_HORN),
    )


def atrophy_mask() -> np.ndarray:
    """The places where synthetic Alzheimer's disease takes most of the tissue that it takes."""
    regions, template = load_regions(), load_template()
    cortex = (regions.temporoparietal > 0.5) & (template.white < 0.5)
    planted = (regions.hippocampus > 0.25) | (template.from_ventricles_mm <= 4) | cortex
    return (planted | (regions.from_temporal_horn_mm <= 4)) & (template.brain > 0.5)


def _distance_from_path(points: tuple[tuple[int, int, int], ...]) -> np.ndarray:
    x, y, z = load_template().millimetres()
    x, y, z = np.abs(x[:, :1, :1]), y[:1, :, :1], z[:1, :1, :]
    corners = np.array(points, dtype=np.float32)
    path = np.linspace(corners[:-1], corners[1:], num=8).reshape(-1, 3)
    squares = ((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2 for a, b, c in path)
    return np.sqrt(functools.reduce(np.minimum, squares))


def _fade(distance_mm: np.ndarray, reach_mm: float) -> np.ndarray:
    return np.exp(-((distance_mm / reach_mm) ** 4))
