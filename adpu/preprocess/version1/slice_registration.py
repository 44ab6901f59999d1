"""Placing a visit's coronal slices in the atlas: their size, position, level and spacing.

A placement is a 3×4 affine from (slice, row, column) to atlas positions. Like the alignment of
whole heads, it compares detail and all but ignores the ventricles, so that atrophy can't steer it.
"""

import functools
from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from adpu.preprocess.version1.atlas import SHAPE, load_atlas, look_up

_SURE_SIMILARITY = 0.42  # no wrong placement comes near this, so the search can stop
_HIPPOCAMPAL_LEVEL = 48
# The width, and the first and last row, of a stripped brain and of a whole head.
_OUTLINES = ((140, 8, 140), (160, -4, 170))
_SLICE_STEPS_MM = (-1, 1, -2, 2, -3, 3, -4.5, 4.5, -6, 6, -0.5, 0.5)
_SLICES_COMPARED = 4
# How firmly each entry of a placement is held: a few slices say little about tilt and shear.
_STIFFNESS = np.array([[2, 4, 20, 0], [200, 10, 20, 0], [500, 20, 10, 0]]).ravel() * 1e-4 + 1e-6


def find_placement(slices: np.ndarray) -> tuple[np.ndarray, float]:
    """Find the best placement, with its correlation. Pictures may have any size and turn."""
    best = np.zeros((3, 4)), -np.inf
    middle = slices[len(slices) // 2][None]
    for start in _starts(middle[0]):
        in_plane = _descend(middle, start, blur_mm=4.0, steps=10)[0]
        found = refine_placement(slices, _with_levels(slices, in_plane))
        best = max(best, found, key=lambda pair: pair[1])
        if best[1] >= _SURE_SIMILARITY:
            break
    return best


def refine_placement(slices: np.ndarray, placement: np.ndarray) -> tuple[np.ndarray, float]:
    return _descend(slices, _descend(slices, placement, 2.0, 12)[0], 1.5, 8)


def pixel_mm(placement: np.ndarray) -> np.ndarray:
    return np.linalg.norm(placement[1:, 1:3], axis=0)


def _starts(picture: np.ndarray) -> Iterator[np.ndarray]:
    """Guess placements from the outline: upright first, and square pixels before stretched."""
    points = np.argwhere(picture > 0.15 * picture[picture >= picture.mean()].mean())
    for turn in ([[1, 0], [0, 1]], [[-1, 0], [0, -1]], [[0, 1], [-1, 0]], [[0, -1], [1, 0]]):
        (top, left), (bottom, right) = np.percentile(points @ np.transpose(turn), [0.2, 99.8], 0)
        for stretched in (False, True):
            for width, first_row, last_row in _OUTLINES:
                across = width / max(right - left, 1)
                down = (last_row - first_row) / max(bottom - top, 1) if stretched else across
                start = np.zeros((3, 4))
                start[1:, 1:3] = np.diag([down, across]) @ turn
                middle = (SHAPE[2] - 1 - across * (left + right)) / 2
                start[:, 3] = _HIPPOCAMPAL_LEVEL, first_row - down * top, middle
                yield start


def _with_levels(slices: np.ndarray, in_plane: np.ndarray) -> np.ndarray:
    """Compare every slice with every level, and take the best evenly spaced run of levels."""
    back = np.linalg.inv(in_plane[1:, 1:3])
    grid = (2 * back, -back @ in_plane[1:, 3], (SHAPE[1] // 2, SHAPE[2] // 2))
    detail = _detail(slices, 2 / pixel_mm(in_plane))
    ours = np.stack([ndimage.affine_transform(one, *grid, order=1).ravel() for one in detail])
    theirs, weight = _target(2.0)[[0, 4], :, ::2, ::2].reshape(2, SHAPE[0], -1)
    spread = (ours**2 @ weight.T) * (weight * theirs**2).sum(axis=1)
    alike = ours @ (weight * theirs).T / np.sqrt(spread + 1e-9)
    levels, offsets = np.arange(SHAPE[0]), np.arange(len(slices)) - len(slices) // 2
    merits = [
        sum(
            np.interp(levels + step * n, levels, row, 0, 0)
            for n, row in zip(offsets, alike, strict=True)
        )
        for step in _SLICE_STEPS_MM
    ]
    which, level = np.unravel_index(np.argmax(merits), np.shape(merits))
    step, placement = _SLICE_STEPS_MM[which], in_plane.copy()
    placement[0] = step, 0, 0, level + step * offsets[0]
    return placement


def _descend(
    slices: np.ndarray, placement: np.ndarray, blur_mm: float, steps: int
) -> tuple[np.ndarray, float]:
    """Gauss-Newton steps on the difference in detail."""
    target, pixel = _target(blur_mm), pixel_mm(placement)
    levels = (
        placement[0]
        @ np.array([[n, *np.divide(slices.shape[1:], 2), 1] for n in range(len(slices))]).T
    )
    near = np.sort(np.argsort(np.abs(levels - _HIPPOCAMPAL_LEVEL))[:24])
    chosen = near[np.unique(np.linspace(0, len(near) - 1, _SLICES_COMPARED).round().astype(int))]
    down, across = np.maximum(1.5 * blur_mm / pixel, 1).astype(int)
    ours = _detail(slices[chosen], blur_mm / pixel)[:, ::down, ::across]
    number, row, column = np.indices(ours.shape).reshape(3, -1)
    points = np.stack([chosen[number], row * down, column * across, np.ones(len(row))])
    inside = look_up(target, placement @ points)[4] > 0
    if inside.sum() < 50:
        return placement, 0.0
    points, ours = points[:, inside], ours.ravel()[inside]

    # In these coordinates, a change of 1 in any entry moves a typical point by about 1 mm.
    scaling = np.diag([3 / max(np.ptp(chosen), 3), *(pixel / 40), 1])
    scaling[:3, 3] = -scaling[:3, :3] @ points[:3].mean(axis=1)
    points, start = scaling @ points, placement @ np.linalg.inv(scaling)
    moved, similarity = start, 0.0
    for _ in range(steps):
        theirs, *slopes, weight = look_up(target, moved @ points)
        weight = weight / max(weight.sum(), 1e-9)
        theirs, own = theirs - weight @ theirs, ours - weight @ ours
        spreads = np.sqrt([weight @ theirs**2, weight @ own**2])
        if spreads.min() < 1e-4:
            return placement, 0.0
        similarity = float(weight @ (theirs * own) / spreads.prod())
        jacobian = (np.array(slopes)[:, None] * points).reshape(12, -1)
        curvature = (jacobian * weight) @ jacobian.T
        held = _STIFFNESS * np.trace(curvature) / 12
        pull = (jacobian * weight) @ (own * spreads[0] / spreads[1] - theirs)
        change = np.linalg.solve(curvature + np.diag(held), pull - held * (moved - start).ravel())
        moved = moved + 1.5 * change.reshape(3, 4)  # brains differ, which shortens a plain step
    found = moved @ scaling
    stretch = np.linalg.svd(found[1:, 1:3] @ np.linalg.inv(placement[1:, 1:3]))[1]
    return (found, similarity) if stretch.min() > 0.7 and stretch.max() < 1.4 else (placement, 0.0)


def _detail(slices: np.ndarray, blur: np.ndarray | float) -> np.ndarray:
    fine, broad = (ndimage.gaussian_filter(slices, n * blur, axes=(1, 2)) for n in (1, 3))
    return np.tanh((fine - broad) / 0.15)


@functools.cache
def _target(blur_mm: float) -> np.ndarray:
    """The atlas's detail, its three slopes, and how much each place counts."""
    atlas = load_atlas()
    detail = _detail(atlas.t1, blur_mm)
    inside = (1 - atlas.outside_mm / 4).clip(0, 1) * (ndimage.maximum_filter(atlas.t1, 9) > 0)
    weight = inside * (atlas.from_ventricles_mm / 8 - 0.35).clip(0.15, 1)
    return np.stack([detail, *np.gradient(detail), weight])
