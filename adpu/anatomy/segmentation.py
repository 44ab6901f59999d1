"""Segmenting a whole head, or one visit's coronal pictures."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from nibabel import affines
from scipy import ndimage

from adpu.anatomy import placement
from adpu.anatomy.geometry import regrid, shrink, spacing_mm
from adpu.anatomy.networks import ON_CPU, Networks
from adpu.anatomy.placement import HEAD_SIZE, HEAD_STEP_MM, Fit, coronal_grid, with_neighbours
from adpu.anatomy.structures import MEDIAL_TEMPORAL
from adpu.errors import UnusableScan
from adpu.scans.scan import Volume

BODY_Y = -25.0  # the body of the hippocampus, where atrophy is rated
MOST_PICTURES = 10
HEAD_FIRST_Y, _HEAD_SLICES = -114.0, 50
_LOBE_FIRST_Y, _LOBE_SLICES, _LOBE_SIZE = -47.0, 54, (64, 64)
_LOBE_CORNER = (-1.5, 16.5)  # the x and z of a right lobe's first pixel
_NEIGHBOUR_MM = 2.0
_HIPPOCAMPAL_Y = (-37.0, -9.0)  # where a single slice crosses enough of it to be measured
_FIELD_OF_VIEW_MM = (50, 700)
_COARSEST_PIXEL_MM, _THICKEST_SLICE_MM = 2.6, 7.6
FINEST_SAMPLING_MM = 0.9
_FAINTEST = 0.05  # lower probabilities are spread over a whole slice, and would add up


@dataclass(frozen=True)
class Part:
    """What one network made of the whole head, or of one lobe."""

    scan: np.ndarray  # (slice, row, column), as the network saw it
    shares: np.ndarray  # (structure, slice, row, column): each one's probability
    to_source: np.ndarray  # from (slice, row, column)
    levels: np.ndarray  # each slice's y in the template; a lobe's go by its own hippocampus

    def on_grid(
        self, values: np.ndarray, to_source: np.ndarray, shape: tuple[int, ...]
    ) -> np.ndarray:
        """Interpolate (slice, row, column) values of this part on another grid; 0 outside it."""
        return regrid(Volume(values, self.to_source), to_source, shape)


@dataclass(frozen=True)
class Segmentation:
    pose: np.ndarray  # from the template to the source, as `placement` defines it
    head: Part
    lobes: tuple[Part, Part]  # left and right, with columns that run outwards from the midline
    is_volume: bool


def segment_head(volume: Volume, networks: Networks = ON_CPU) -> Segmentation:
    """Segment a head whose background is at 0. Raises UnusableScan if no brain is found."""
    require_field_of_view(volume)
    _require_resolution(volume)
    overview = shrink(volume, placement.HEAD_PIXEL_MM)
    if not overview.voxels.any():
        raise UnusableScan(placement.NO_BRAIN)
    scale = np.float32(
        1 / np.percentile(overview.voxels[overview.voxels >= overview.voxels.mean()], 85)
    )
    overview = Volume((overview.voxels * scale).clip(max=3), overview.affine)
    to_source = placement.place_head(overview, networks) @ coronal_grid(HEAD_FIRST_Y, HEAD_STEP_MM)
    slices = regrid(overview, to_source, (_HEAD_SLICES, *HEAD_SIZE))
    found = networks.predict("head", with_neighbours(slices, 1))
    fit = placement.fit_positions(found)
    pose = placement.head_pose(to_source, fit)
    if not (fit.is_sound and placement.is_plausible(pose)):
        raise UnusableScan(placement.NO_BRAIN)
    fine = shrink(volume, FINEST_SAMPLING_MM)

    def cut(grid: np.ndarray) -> np.ndarray:
        return (regrid(fine, grid, (_LOBE_SLICES, *_LOBE_SIZE)) * scale).clip(max=3)

    head = Part(slices, found.structures, to_source, _levels(fit, len(slices)))
    left, right = _segment_lobes(cut, pose, _LOBE_FIRST_Y, round(_NEIGHBOUR_MM), networks)
    return Segmentation(pose, head, (_even_levels(left), _even_levels(right)), is_volume=True)


def segment_pictures(pictures: np.ndarray, networks: Networks = ON_CPU) -> Segmentation:
    """Segment up to ten of a visit's pictures, nearest the body of the hippocampus.

    `pictures` is (slice, row, column), evenly spaced, with the background at 0 and tissue near 1.
    """
    to_source = placement.place_pictures(pictures, networks) @ coronal_grid(0, 1)
    slices = placement.cut_pictures(pictures, to_source, (len(pictures), *HEAD_SIZE))
    found = networks.predict("head", with_neighbours(slices, 0))
    fit = placement.fit_positions(found)
    if not fit.is_sound:
        raise UnusableScan(placement.NOT_CORONAL)
    levels = _levels(fit, len(pictures))
    crossing = (levels >= _HIPPOCAMPAL_Y[0]) & (levels <= _HIPPOCAMPAL_Y[1])
    if not crossing.any():
        raise UnusableScan("no picture crosses the hippocampus")
    nearest = np.argsort(np.abs(levels - BODY_Y) + 100 * ~crossing, kind="stable")
    used = np.sort(nearest[: min(MOST_PICTURES, crossing.sum())])
    pose, step = placement.in_plane(to_source, fit), abs(fit.to_template[1, 0])

    def cut(grid: np.ndarray) -> np.ndarray:
        return placement.cut_pictures(pictures, grid, (len(used), *_LOBE_SIZE))

    to_source = to_source @ affines.from_matvec(np.eye(3), [used[0], 0, 0])
    head = Part(slices[used], found.structures[:, used], to_source, levels[used])
    apart = min(round(_NEIGHBOUR_MM / max(step, 1)), len(used) // 3)
    return Segmentation(pose, head, _segment_lobes(cut, pose, used[0], apart, networks), False)


def require_field_of_view(volume: Volume) -> None:
    extent = spacing_mm(volume.affine) * volume.voxels.shape
    if not (_FIELD_OF_VIEW_MM[0] <= extent.min() and extent.max() <= _FIELD_OF_VIEW_MM[1]):
        raise UnusableScan(
            f"its field of view is {' × '.join(f'{mm:.4g}' for mm in extent)} mm, so it is not a "
            "whole brain, or the voxel size in its header is wrong"
        )


def _require_resolution(volume: Volume) -> None:
    spacing = spacing_mm(volume.affine)
    if np.median(spacing) > _COARSEST_PIXEL_MM or spacing.max() > _THICKEST_SLICE_MM:
        raise UnusableScan(
            f"its voxels of {' × '.join(f'{mm:.2g}' for mm in spacing)} mm are too coarse to show "
            "the hippocampus"
        )


def _levels(fit: Fit, count: int) -> np.ndarray:
    """Each slice's y between the hippocampi, which differs from its middle's if it is tilted."""
    row, column = np.linalg.solve(coronal_grid(0, 1), [0, 0, -14, 1])[1:3]
    return np.array([fit.to_template[1] @ [number, row, column, 1] for number in range(count)])


def _segment_lobes(
    cut: Callable[[np.ndarray], np.ndarray],
    pose: np.ndarray,
    first_y: float,
    apart: int,
    networks: Networks,
) -> tuple[Part, Part]:
    def lobe(side: int) -> Part:
        steps = np.array([[0, 0, side], [1, 0, 0], [0, -1, 0]], float)
        corner = [side * _LOBE_CORNER[0], first_y, _LOBE_CORNER[1]]
        slices = cut(to_source := pose @ affines.from_matvec(steps, corner))
        found = networks.predict("lobe", with_neighbours(slices, apart))
        shares = found.structures.copy()
        sure = ((shares[MEDIAL_TEMPORAL] - _FAINTEST) / (1 - 2 * _FAINTEST)).clip(0, 1)
        shares[MEDIAL_TEMPORAL] = sure * _largest_piece(sure.sum(axis=0) > 0)
        near = ndimage.gaussian_filter(sure.sum(axis=0), 2, axes=(1, 2)) + 1e-6
        levels = (found.positions[1] * near).sum(axis=(1, 2)) / near.sum(axis=(1, 2))
        return Part(slices, shares, to_source, levels)

    return lobe(-1), lobe(1)


def _even_levels(lobe: Part) -> Part:
    """Space a head's levels 1 mm apart, at the median of where the network puts them."""
    steps = np.arange(_LOBE_SLICES)
    return replace(lobe, levels=steps + np.median((lobe.levels - steps)[12:-14]))


def _largest_piece(mask: np.ndarray) -> np.ndarray:
    pieces, _ = ndimage.label(mask, np.ones((3, 3, 3)))
    return pieces == np.bincount(pieces.ravel(), mask.ravel()).argmax()
