"""Finding the brain: a pose fitted to where the head network says that each pixel lies.

A pose is an affine from the template's (x, y, z) to the source: a volume's millimetres, or the
(slice, row, column) of pictures. For those y is the slice's number, since none is interpolated.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from nibabel import affines
from scipy import linalg, ndimage

from adpu.anatomy.geometry import regrid, resample, to_itk
from adpu.anatomy.networks import Networks, Plane, Prediction
from adpu.anatomy.structures import Structure
from adpu.errors import UnusableScan
from adpu.scans.scan import Volume

NO_BRAIN = "it does not look like a whole brain: the segmenter finds none in it"
NOT_CORONAL = "it does not look like a coronal slice of a brain"
HEAD_PIXEL_MM, HEAD_STEP_MM = 2.0, 4.0
HEAD_SIZE = (96, 96)
_HEAD_CENTRE_Z = 8.0
_SEARCH_STEP_MM = 12.0
_USUAL_SCALE = 0.92  # of the template, which is larger than most brains
_LARGEST_WINDOW_MM = 384
_USUAL_WIDTH_MM = 150  # between a stripped brain's and a whole head's, at the template's size
_FEWEST_PIXELS = 300
_MOST_LOOKS = 4
_LARGEST_MISFIT_MM = 8.0
_LEAST_CORONAL = 0.6
_LEAST_SYMMETRY = 0.43
_PLAUSIBLE_SIZE = (0.55, 1.45)  # of the template, along any axis
_QUARTER_TURNS = [np.linalg.matrix_power([[0, 1], [-1, 0]], n) for n in range(4)]


@dataclass(frozen=True)
class Fit:
    """An affine from the slices' (slice, row, column) to the template, and how well it holds."""

    to_template: np.ndarray
    centre: np.ndarray  # of the brain, as (slice, row, column)
    misfit_mm: float  # the median distance of a pixel from where the affine puts it
    coronal: float  # the share of the brain's pixels that look like an upright coronal slice

    @property
    def is_sound(self) -> bool:
        return self.misfit_mm <= _LARGEST_MISFIT_MM and self.coronal >= _LEAST_CORONAL


def coronal_grid(first_y: float, step: float, size: Sequence[int] = HEAD_SIZE) -> np.ndarray:
    """The head network's grid: from (slice, row, column) to the template."""
    top, left = (HEAD_PIXEL_MM * (length - 1) / 2 for length in size)
    steps = [[0, 0, HEAD_PIXEL_MM], [step, 0, 0], [0, -HEAD_PIXEL_MM, 0]]
    return affines.from_matvec(np.array(steps), [-left, first_y, _HEAD_CENTRE_Z + top])


def with_neighbours(slices: np.ndarray, apart: int) -> np.ndarray:
    """Each slice between those `apart` from it, or the stack's ends: (slice, 3, row, column)."""
    numbers = np.arange(len(slices))[:, None] + [-apart, 0, apart]
    return np.ascontiguousarray(slices[numbers.clip(0, len(slices) - 1)])


def fit_positions(found: Prediction) -> Fit:
    """Fit an affine to the predicted positions, giving those that disagree little weight."""
    inside = found.structures[Structure.OUTSIDE, :, ::2, ::2] < 0.3
    if inside.sum() < _FEWEST_PIXELS:
        return Fit(np.eye(4), np.zeros(3), np.inf, 0.0)
    indices = np.argwhere(inside) * [1, 2, 2]
    positions = found.positions[:, :, ::2, ::2][:, inside].T.astype(float)
    coronal = found.planes[Plane.CORONAL, :, ::2, ::2][inside]
    centre = indices.mean(axis=0)
    terms, trust = np.column_stack([indices - centre, np.ones(len(indices))]), np.ones(len(indices))
    for _ in range(5):
        weighted = terms.T * (trust * coronal)
        fitted = np.linalg.lstsq(weighted @ terms, weighted @ positions)[0].T
        misfits = np.linalg.norm(terms @ fitted.T - positions, axis=1)
        trust = 1 / (1 + (misfits / (2 * np.median(misfits) + 1e-6)) ** 2)
    affine = affines.from_matvec(fitted[:, :3], fitted[:, 3] - fitted[:, :3] @ centre)
    return Fit(affine, centre, float(np.median(misfits)), float(coronal.mean()))


def place_head(overview: Volume, networks: Networks) -> np.ndarray:
    """Find a head's pose from voxels of about 2 mm, trying its header's orientation first."""
    image, corners = to_itk(overview), itertools.product(*((0, n) for n in overview.voxels.shape))
    corners_mm = affines.apply_affine(overview.affine, list(corners))
    for turn in _head_turns():
        pose = affines.from_matvec(turn * _USUAL_SCALE, corners_mm.mean(axis=0))
        pose[:3, 3] -= pose[:3, 2] * _HEAD_CENTRE_Z
        extent = (np.ptp(corners_mm @ turn, axis=0) / _USUAL_SCALE).clip(192, _LARGEST_WINDOW_MM)
        count = int(extent[1] / _SEARCH_STEP_MM)
        size = tuple(16 * round(mm / HEAD_PIXEL_MM / 16) for mm in extent[[2, 0]])
        grid = coronal_grid(-_SEARCH_STEP_MM * (count - 1) / 2, _SEARCH_STEP_MM, size)
        # The first look takes in the whole field of view, and each later one a better placed head.
        for look in range(_MOST_LOOKS):
            slices = resample(image, pose @ grid, (count, *size))
            fit = fit_positions(networks.predict("head", with_neighbours(slices, 0)))
            if fit.coronal < _LEAST_CORONAL / 2:
                break
            pose = head_pose(pose @ grid, fit)
            if look and fit.is_sound and is_plausible(pose):
                return pose
            grid, count, size = coronal_grid(-96, _SEARCH_STEP_MM), 14, HEAD_SIZE
    raise UnusableScan(NO_BRAIN)


def head_pose(to_source: np.ndarray, fit: Fit) -> np.ndarray:
    """The pose of a head that was looked at on this grid.

    A slice shows x and z far better than it shows y, so y is held at right angles to them.
    """
    to_template = fit.to_template @ np.linalg.inv(to_source)
    centre = affines.apply_affine(to_source, fit.centre)
    at_centre, (x, y, z) = affines.apply_affine(to_template, centre), to_template[:3, :3]
    forwards = np.cross(z, x) / (np.linalg.norm(np.cross(z, x)) + 1e-9)
    # A brain seen from behind looks like one seen from the front, but y then runs the other way.
    sign = np.copysign(1, y @ forwards)
    slopes = np.array([x * sign, forwards * sign * max(abs(y @ forwards), 0.5), z])
    matrix = np.linalg.pinv(slopes)
    return affines.from_matvec(matrix, centre - matrix @ (at_centre * [sign, 1, 1]))


def is_plausible(pose: np.ndarray) -> bool:
    sizes = linalg.svdvals(pose[:3, :3])
    return bool(_PLAUSIBLE_SIZE[0] <= sizes.min() and sizes.max() <= _PLAUSIBLE_SIZE[1])


def _head_turns() -> list[np.ndarray]:
    """Rotations that make each axis the slices' in turn, with each of its four ways up."""
    turns = []
    for front, upright in itertools.product((1, 2, 0), (True, False)):
        for up in [axis for axis in (2, 1, 0) if axis != front]:
            y, z = np.eye(3)[front], np.eye(3)[up] * (1 if upright else -1)
            turns.append(np.column_stack([np.cross(y, z), y, z]))
    return turns


def place_pictures(pictures: np.ndarray, networks: Networks) -> np.ndarray:
    """Find the pose of one visit's coronal pictures, of any size and quarter turn."""
    middle = pictures[[len(pictures) // 2]]
    starts = _picture_starts(middle[0])
    found = _look_at(middle, starts, networks)
    votes = (found.planes[Plane.CORONAL] * (1 - found.structures[Structure.OUTSIDE])).sum((1, 2))
    best = int(votes.argmax())

    def refined(pose: np.ndarray, seen: Prediction) -> np.ndarray:
        fit = fit_positions(seen)
        if not np.isfinite(fit.misfit_mm) or fit.coronal < _LEAST_CORONAL / 2:
            raise UnusableScan(NOT_CORONAL)
        return in_plane(pose @ coronal_grid(0, 1), fit)

    pose = refined(starts[best], Prediction(*(one[:, [best]] for one in vars(found).values())))
    return refined(pose, _look_at(middle, [pose], networks))


def in_plane(to_source: np.ndarray, fit: Fit) -> np.ndarray:
    """The pose of pictures that were looked at on this grid: y stays the slice's number."""
    to_template = fit.to_template.copy()
    to_template[1] = to_source[0]
    if abs(linalg.det(to_template)) < 0.1:
        raise UnusableScan(NOT_CORONAL)
    return to_source @ np.linalg.inv(to_template)


def cut_pictures(pictures: np.ndarray, to_source: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resample within each picture, blurring first where fine pixels would alias."""
    pixels = np.linalg.norm(to_source[1:3, 1:3], axis=1)
    smooth = ndimage.gaussian_filter(pictures, 0.4 * np.sqrt((pixels**2 - 1).clip(0)), axes=(1, 2))
    return regrid(Volume(smooth, np.eye(4)), to_source, shape)


def view_of_picture(picture: np.ndarray, networks: Networks) -> Literal["coronal", "axial"] | None:
    """Tell the view of a picture whose background is at 0; None if it is neither, or no brain.

    Both are slices of brain that mirror about a midline, and the network knows a coronal one.
    """
    cuts = _cuts(picture[None], _picture_starts(picture))
    found = networks.predict("head", with_neighbours(cuts, 0))
    inside = found.structures[Structure.OUTSIDE] < 0.5
    coronal = (found.planes[Plane.CORONAL] * inside).sum((1, 2)) / (inside.sum((1, 2)) + 1)
    is_coronal = coronal.max() >= _LEAST_CORONAL
    turns = [coronal.argmax()] if is_coronal else [0, 1]
    if max(_symmetry(cuts[turn], inside[turn]) for turn in turns) < _LEAST_SYMMETRY:
        return None
    return "coronal" if is_coronal else "axial"


def _symmetry(picture: np.ndarray, inside: np.ndarray) -> float:
    """The correlation of a brain's inner detail with its mirror image, about the best midline."""
    inner = ndimage.binary_erosion(inside, iterations=4)
    if inner.sum() < _FEWEST_PIXELS:
        return 0.0
    detail = (ndimage.gaussian_filter(picture, 1.2) - ndimage.gaussian_filter(picture, 4)) * inner
    turned = (ndimage.rotate(detail, angle, reshape=False, order=1) for angle in range(-12, 13, 3))
    return max(
        float(np.sum(one * np.roll(one[:, ::-1], shift, axis=1)) / (np.sum(one**2) + 1e-9))
        for one in turned
        for shift in range(-8, 9)
    )


def _cuts(picture: np.ndarray, poses: Sequence[np.ndarray]) -> np.ndarray:
    grids = (pose @ coronal_grid(0, 1) for pose in poses)
    return np.concatenate([cut_pictures(picture, grid, (1, *HEAD_SIZE)) for grid in grids])


def _look_at(picture: np.ndarray, poses: Sequence[np.ndarray], networks: Networks) -> Prediction:
    return networks.predict("head", with_neighbours(_cuts(picture, poses), 0))


def _picture_starts(picture: np.ndarray) -> list[np.ndarray]:
    """A rough pose for each quarter turn, from the outline. The patient's left is on the right."""
    parts, _ = ndimage.label(picture > 0.15 * picture[picture >= picture.mean()].mean())
    sizes = np.bincount(parts.ravel(), parts.ravel() > 0)
    points = np.argwhere((sizes >= 0.1 * sizes.max())[parts])  # captions are smaller
    starts = []
    for turn in _QUARTER_TURNS:
        (top, left), (_, right) = np.percentile(points @ turn.T, [0.2, 99.8], axis=0)
        pixels = max(right - left, 1) / _USUAL_WIDTH_MM
        start = np.eye(4)
        start[:3, :3] = [[0, 1, 0], *(turn.T @ [[0, 0, -pixels], [-pixels, 0, 0]])]
        start[1:3, 3] = turn.T @ [top + 85 * pixels, (left + right) / 2]
        starts.append(start)
    return starts
