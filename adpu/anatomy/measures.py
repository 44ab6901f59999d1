"""Volumes, and ratios for head size, from a segmentation. Each measure is declared here, once."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from adpu.anatomy.structures import BRAIN, Structure

if TYPE_CHECKING:
    from adpu.anatomy.segmentation import Part, Segmentation

Slab = tuple[float, float]  # the y of its backmost and its frontmost slice

# For head size, and so comparable between people. These have percentiles.
RATIOS = (
    "medial_temporal",
    "medial_temporal_left",
    "medial_temporal_right",
    "ventricles",
    "brain",
    "occupancy",
)
VOLUMES = (
    "hippocampus_ml",
    "hippocampus_left_ml",
    "hippocampus_right_ml",
    "amygdala_ml",
    "temporal_horn_ml",
    "ventricles_ml",
    "brain_ml",
    "intracranial_ml",
    "temporal_horn_left_ml",
    "temporal_horn_right_ml",
)
MEASURES = RATIOS + VOLUMES


@dataclass(frozen=True)
class _Sections:
    """The chosen slices of a part: each structure's area in them, at the template's size."""

    areas: np.ndarray  # (structure, slice), in mm²
    levels: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, part: "Part", pose: np.ndarray, slab: Slab | None) -> "_Sections":
        grid = np.linalg.inv(pose) @ part.to_source
        areas = part.shares.sum(axis=(2, 3)) * abs(np.linalg.det(grid[np.ix_([0, 2], [1, 2])]))
        weights = np.ones(len(part.levels))
        if slab:
            step, middle = np.ptp(part.levels) / (len(part.levels) - 1), np.mean(slab)
            reach = max(np.ptp(slab) + 1, step) / 2
            weights = ((reach - np.abs(part.levels - middle)) / step + 0.5).clip(0, 1)
        return cls(areas, part.levels, weights)

    def total(self, *structures: Structure) -> float:
        return float(self.areas[list(structures)].sum(axis=0) @ self.weights)

    def usual(self, name: str) -> float:
        table = _usual_areas()
        return float(np.interp(self.levels, table.y, table[name]) @ self.weights)


def measure(found: "Segmentation", slab: Slab | None = None) -> dict[str, float]:
    """Work out the ratios, over a head's slab if one is given, and a whole head's volumes."""
    slab = slab if found.is_volume else None
    head, left, right = (
        _Sections.of(part, found.pose, slab) for part in (found.head, *found.lobes)
    )
    sides = [
        2 * one.total(Structure.HIPPOCAMPUS) / one.usual("hippocampus") for one in (left, right)
    ]
    hippocampus, horn = (
        left.total(structure) + right.total(structure)
        for structure in (Structure.HIPPOCAMPUS, Structure.TEMPORAL_HORN)
    )
    ratios = {
        "medial_temporal": float(np.mean(sides)),
        "medial_temporal_left": sides[0],
        "medial_temporal_right": sides[1],
        "ventricles": head.total(Structure.VENTRICLE) / head.usual("ventricles"),
        "brain": head.total(*BRAIN) / head.usual("brain"),
        "occupancy": hippocampus / max(hippocampus + horn, 1e-6),
    }
    return ratios | (_volumes(found) if found.is_volume else {})


def _volumes(found: "Segmentation") -> dict[str, float]:
    head, left, right = (millilitres(part) for part in (found.head, *found.lobes))
    both = left + right
    volumes = {
        "hippocampus_ml": both[Structure.HIPPOCAMPUS],
        "hippocampus_left_ml": left[Structure.HIPPOCAMPUS],
        "hippocampus_right_ml": right[Structure.HIPPOCAMPUS],
        "amygdala_ml": both[Structure.AMYGDALA],
        "temporal_horn_ml": both[Structure.TEMPORAL_HORN],
        "ventricles_ml": head[Structure.VENTRICLE],
        "brain_ml": head[BRAIN].sum(),
        "intracranial_ml": head[Structure.FLUID :].sum(),
        "temporal_horn_left_ml": left[Structure.TEMPORAL_HORN],
        "temporal_horn_right_ml": right[Structure.TEMPORAL_HORN],
    }
    return {name: float(value) for name, value in volumes.items()}


def millilitres(part: "Part") -> np.ndarray:
    """Each structure's volume in a part of a whole head."""
    return part.shares.sum(axis=(1, 2, 3)) * abs(np.linalg.det(part.to_source)) / 1000


def atrophy(measures: Mapping[str, np.ndarray] | pd.DataFrame) -> np.ndarray:
    """The measure that joins the score: a small hippocampus, in a wide temporal horn."""
    return -np.asarray(measures["medial_temporal"] * measures["occupancy"], float)


@functools.cache
def _usual_areas() -> pd.DataFrame:
    """By y, the mean area over both sides in the healthy adults that the segmenter learned from."""
    with (resources.files("adpu.anatomy") / "usual_areas.csv").open() as table:
        return pd.read_csv(table)
