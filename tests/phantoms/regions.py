"""Where in the template the synthetic diseases strike. Positions are MNI millimetres."""

import functools
from dataclasses import dataclass

import numpy as np

from adpu.anatomy.template import SPACING_MM, load_template

# The right hippocampus as an ellipse in each coronal plane: y, its centre's x and z, and half its
# width and height. It is drawn apart from the region that adpu measures, to be a test of it.
_HIPPOCAMPUS = (
    (-42, 25, 1, 1, 1),
    (-38, 26, -2, 7, 4.5),
    (-32, 27, -8, 8, 4.5),
    (-26, 28, -13, 9, 4),
    (-20, 28, -16, 9, 5),
    (-14, 27, -19, 10, 5.5),
    (-8, 25, -24, 7, 3.5),
    (-4, 25, -26, 1, 1),
)
# It rests on the parahippocampal gyrus, so fluid opens on the far side: outwards and upwards.
_AWAY_FROM_BASE = (0.5, 0.866)
_POINTS_PER_SIDE = 6  # of a voxel, since a young person's temporal horn is thinner than one

# Points in the right hemisphere, mirrored to the left.
_ENTORHINAL = ((22, -2, -34), (22, -12, -30), (23, -24, -24))
_TEMPOROPARIETAL = ((56, -30, -10), (54, -48, 6), (50, -58, 26))
_FRONTAL = ((14, 56, -8), (24, 50, 16), (40, 34, 20))


@dataclass(frozen=True)
class Regions:
    """Weights from 0 to 1, on the template's grid."""

    hippocampus: np.ndarray
    entorhinal: np.ndarray
    temporoparietal: np.ndarray
    frontal: np.ndarray


@functools.cache
def load_regions() -> Regions:
    return Regions(
        hippocampus=within_hippocampus(1, 1),
        entorhinal=_fade(_distance_from_path(_ENTORHINAL), reach_mm=8),
        temporoparietal=_fade(_distance_from_path(_TEMPOROPARIETAL), reach_mm=16),
        frontal=_fade(_distance_from_path(_FRONTAL), reach_mm=24),
    )


def within_hippocampus(left: float, right: float) -> np.ndarray:
    """Each voxel's share inside the hippocampi, once their width and height are scaled by these."""
    near, on_left, reached_at = _hippocampal_scales()
    share = np.zeros(near.shape, np.float32)
    share[near] = np.mean(reached_at < np.where(on_left, left, right)[:, None], axis=1)
    return share


@functools.cache
def _hippocampal_scales() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The voxels near a hippocampus, their side, and the scale at which it reaches their points."""
    planes, *ellipses = np.array(_HIPPOCAMPUS).T
    x, y, z = load_template().millimetres()
    near = (planes[0] < y) & (y < planes[-1]) & (np.abs(np.abs(x) - 32) < 20) & (np.abs(z + 8) < 24)
    centre_x, centre_z, width, height = (np.interp(y[near], planes, e)[:, None] for e in ellipses)
    steps = (np.indices((_POINTS_PER_SIDE,) * 2).reshape(2, -1) + 0.5) / _POINTS_PER_SIDE - 0.5
    away_x, away_z = _AWAY_FROM_BASE
    across = (np.abs(x[near])[:, None] + SPACING_MM * steps[0] - centre_x) / width + away_x
    up = (z[near][:, None] + SPACING_MM * steps[1] - centre_z) / height + away_z
    reached_at = (across**2 + up**2) / (2 * (across * away_x + up * away_z)).clip(1e-6)
    return near, x[near] < 0, reached_at


def _distance_from_path(points: tuple[tuple[int, int, int], ...]) -> np.ndarray:
    x, y, z = load_template().millimetres()
    x, y, z = np.abs(x[:, :1, :1]), y[:1, :, :1], z[:1, :1, :]
    corners = np.array(points, dtype=np.float32)
    path = np.linspace(corners[:-1], corners[1:], num=8).reshape(-1, 3)
    squares = ((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2 for a, b, c in path)
    return np.sqrt(functools.reduce(np.minimum, squares))


def _fade(distance_mm: np.ndarray, reach_mm: float) -> np.ndarray:
    return np.exp(-((distance_mm / reach_mm) ** 4))
