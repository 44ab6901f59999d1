"""A scan for a person to read: at its own resolution, upright, and without the face."""

from dataclasses import dataclass

import numpy as np
from nibabel import affines
from scipy import ndimage

from adpu.anatomy.geometry import mirror, regrid, rigid_part, spacing_mm
from adpu.anatomy.segmentation import Segmentation
from adpu.anatomy.structures import MEDIAL_TEMPORAL, Structure
from adpu.anatomy.template import CENTRE_MM, load_template
from adpu.preprocess.coronal import TO_MNI
from adpu.preprocess.intensity import above_background
from adpu.preprocess.pictures import head_mask
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.stack import Stack
from adpu.preprocess.version1 import coronal
from adpu.preprocess.views import axial_grid
from adpu.scans.scan import Volume

WHITE_MATTER = 170  # of 255
_BETWEEN_HIPPOCAMPI_MM = (0, -25, -14)  # at the body, where atrophy is rated
_MARGIN_MM, _MARGIN_AT_FACE_MM = 9, 2  # around the template's brain
_MARGIN_PIXELS = 4
_FINEST_MM = 0.4  # finer voxels are the scanner's interpolation, and too many for a browser
_RADIOLOGICAL_CORONAL = np.array([[0, 0, -1], [1, 0, 0], [0, -1, 0]])  # axes to RAS+


@dataclass(frozen=True)
class Shown:
    """A scan as (count, rows, columns) bytes, with the patient's right on the left."""

    slices: np.ndarray
    start: int  # the slice to open on
    to_source: np.ndarray  # from (slice, row, column) to where the stack's own affine leads
    affine: np.ndarray | None = None  # of a volume: to upright mm from between the hippocampi

    def place(self, values: np.ndarray, to_source: np.ndarray) -> np.ndarray:
        """Resample values from a stack's grid, such as a map, onto this one; 0 outside it."""
        return regrid(Volume(values, to_source), self.to_source, self.slices.shape)


def probability_of(
    structure: Structure, found: Segmentation, to_source: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """Resample a structure's probability onto a grid. Its outline is drawn where that is 0.5."""
    parts = found.lobes if structure in MEDIAL_TEMPORAL else [found.head]
    return np.sum([one.on_grid(one.shares[structure], to_source, shape) for one in parts], axis=0)


def show_volume(volume: Volume, stack: Stack, settings: PreprocessSettings) -> Shown:
    """Cut coronal slices, turned as the stack was and never stretched."""
    template, pose = load_template(), _pose(stack, settings)
    upright = rigid_part(pose, CENTRE_MM)
    upright[:3, 3] = affines.apply_affine(pose, _BETWEEN_HIPPOCAMPI_MM)
    # Each axis takes the spacing of the scan's axis that lies nearest to it.
    spacing = spacing_mm(volume.affine)
    alike = np.abs((upright[:3, :3] @ _RADIOLOGICAL_CORONAL).T @ volume.affine[:3, :3] / spacing)
    steps = _RADIOLOGICAL_CORONAL * spacing[alike.argmax(axis=1)].clip(_FINEST_MM)
    affine = affines.from_matvec(steps)
    from_template = np.linalg.inv(upright @ affine) @ pose @ template.affine
    ends = affines.apply_affine(from_template, [(0, 0, 0), template.t1.shape]).round()
    # On a voxel's centre, so that a scan that is already upright is not blurred.
    first = affines.apply_affine(np.linalg.inv(volume.affine) @ upright @ affine, ends.min(axis=0))
    affine[:3, 3] = affines.apply_affine(np.linalg.inv(upright) @ volume.affine, first.round())
    to_source, shape = upright @ affine, tuple(np.ptp(ends, axis=0).astype(int))

    _, y, z = template.millimetres()
    margin = np.where((y > 20) & (z < 10), _MARGIN_AT_FACE_MM, _MARGIN_MM)
    depth = Volume(margin - template.outside_mm, template.affine)
    kept = regrid(depth, np.linalg.inv(pose) @ to_source, shape) > 0
    slices = _as_bytes(regrid(volume, to_source, shape), kept)
    return Shown(slices, int(-ends.min(axis=0)[0]), to_source, affine)


def show_pictures(pictures: np.ndarray, stack: Stack) -> Shown:
    """Show pictures as they were saved, but for captions around the head, which can hold names."""
    head = head_mask(np.stack([above_background(picture) for picture in pictures]))
    kept = ndimage.maximum_filter(head, 2 * _MARGIN_PIXELS + 1, axes=(1, 2))
    used = stack.pictures or range(len(pictures))
    return Shown(_as_bytes(pictures, kept), used[len(used) // 2], np.eye(4))


def show_stack(stack: Stack, has_sides: bool) -> Shown:
    """Show the network's own slices, when the source is gone. `to_source` leads to the stack."""
    slices = (WHITE_MATTER * stack.slices.astype(np.float32)).clip(0, 255).astype(np.uint8)
    if has_sides:
        return Shown(slices[..., ::-1], len(slices) // 2, mirror(slices.shape[2]))
    return Shown(slices, len(slices) // 2, np.eye(4))


def _pose(stack: Stack, settings: PreprocessSettings) -> np.ndarray:
    """Give the matrix from the template to the scan. Version 1's is read back from the cut."""
    if stack.pose is not None and settings.view_of(volumes=True) == "coronal":
        return stack.pose
    assert stack.to_source is not None
    if settings.view_of(volumes=True) == "axial":
        return stack.to_source @ np.linalg.inv(axial_grid(settings))
    # The slices are sheared to follow the hippocampus, so keep only the step at right angles.
    square, middle = stack.to_source.copy(), (len(stack.slices) - 1) / 2
    normal = np.cross(square[:3, 1], square[:3, 2])
    square[:3, 0] = normal * (normal @ square[:3, 0]) / (normal @ normal)
    square[:3, 3] += middle * stack.to_source[:3, 0] - coronal.LEVEL * square[:3, 0]
    return square @ np.linalg.inv(TO_MNI)


def _as_bytes(values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    sample = values[:, ::2, ::2][kept[:, ::2, ::2]]
    black = np.percentile(sample, 0.5)
    white = np.percentile(sample[sample >= sample.mean()], 80)
    scaled = (values - np.float32(black)) * np.float32(WHITE_MATTER / (white - black or 1))
    return scaled.clip(0, 255).round().astype(np.uint8) * kept
