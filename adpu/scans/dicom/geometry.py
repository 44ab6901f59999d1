"""Orders slices in space and checks that they form a regular grid."""

from collections.abc import Sequence

import numpy as np

from adpu.errors import UnusableScan
from adpu.scans.dicom.header import Frame
from adpu.scans.limits import check_slice_count

COSINE_TOLERANCE = 2e-3  # about 0.1°; headers round direction cosines to as few as three places
PIXEL_SPACING_TOLERANCE = 1e-3  # relative
SAME_POSITION_MM = 0.01
POSITION_TOLERANCE = 0.15  # of the step between slices
_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


def arrange(frames: Sequence[Frame]) -> tuple[list[int], np.ndarray]:
    """The frames' order along their normal, and the affine from (column, row, slice) to RAS+ mm.

    Only positions count: file names and instance numbers are often out of order.
    """
    along_row, down_column = _common_plane(frames)
    check_slice_count(len(frames))
    positions = np.array([frame.position for frame in frames])
    heights = positions @ np.cross(along_row, down_column)
    order = np.argsort(heights, kind="stable")
    _check_gaps(np.diff(heights[order]), frames[0].stated_step)

    first, last = positions[order[0]], positions[order[-1]]
    step = (last - first) / (len(frames) - 1)
    strays = np.linalg.norm(positions[order] - np.linspace(first, last, len(frames)), axis=1)
    if strays.max() > POSITION_TOLERANCE * np.linalg.norm(step):
        raise UnusableScan(f"uneven slices: one lies {strays.max():.1f} mm off a regular grid")

    between_rows, between_columns = frames[0].pixel_spacing
    affine = np.eye(4)
    affine[:3] = np.column_stack(
        [along_row * between_columns, down_column * between_rows, step, first]
    )
    return order.tolist(), _LPS_TO_RAS @ affine


def _common_plane(frames: Sequence[Frame]) -> tuple[np.ndarray, np.ndarray]:
    if any(
        (len(frame.position), len(frame.orientation), len(frame.pixel_spacing)) != (3, 6, 2)
        for frame in frames
    ):
        raise UnusableScan("no geometry: slice position, orientation or pixel spacing is missing")
    orientations = np.array([frame.orientation for frame in frames])
    if np.ptp(orientations, axis=0).max() > COSINE_TOLERANCE:
        raise UnusableScan("mixed orientations: the slices are not parallel")
    spacings = np.array([frame.pixel_spacing for frame in frames])
    axes = orientations[0].reshape(2, 3)
    if spacings.min() <= 0 or np.abs(axes @ axes.T - np.eye(2)).max() > 5 * COSINE_TOLERANCE:
        raise UnusableScan("no geometry: the orientation or pixel spacing is impossible")
    same_spacing = np.allclose(spacings, spacings[0], rtol=PIXEL_SPACING_TOLERANCE, atol=0)
    if not same_spacing or len({frame.size for frame in frames}) > 1:
        raise UnusableScan("mixed sizes: the slices differ in matrix or pixel spacing")
    along_row, down_column = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    return along_row, down_column


def _check_gaps(gaps: np.ndarray, stated_step: float | None) -> None:
    if doubled := int(np.sum(gaps < SAME_POSITION_MM)):
        raise UnusableScan(
            f"doubled slice: {doubled} of {len(gaps) + 1} images repeat another's position"
        )
    usual = np.quantile(gaps, 0.25, method="lower")
    if stated_step and usual > 1.9 * stated_step:  # every other slice is gone
        usual = stated_step
    if gaps.max() > 1.5 * usual:
        raise UnusableScan(
            f"missing slice: a gap of {gaps.max():.1f} mm where slices are {usual:.1f} mm apart, "
            f"after slice {gaps.argmax() + 1} of the {len(gaps) + 1} found"
        )
