"""IXI's label maps and heads, each with its affine to the MNI template."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import torch
from nibabel import affines
from scipy import ndimage
from torch.nn.functional import interpolate

from adpu.synthetic.anatomy import Anatomy, Tissue, to_unit_cube

MUSE = np.zeros(256, np.uint8)
MUSE[100:] = Tissue.CORTEX
for tissue, numbers in {
    Tissue.FLUID: (1, 4, 11, 46),
    Tissue.VENTRICLE: (51, 52),
    Tissue.HORN: (49, 50),
    Tissue.HIPPOCAMPUS: (47, 48),
    Tissue.AMYGDALA: (31, 32),
    Tissue.TEMPORAL_CORTEX: [
        right + side
        for right in (116, 122, 132, 154, 170, 180, 184, 200, 202, 206)
        for side in (0, 1)
    ],
    Tissue.WHITE: (35, 40, 41, 44, 45, 55, 56, 61, 62, *range(81, 96)),
    Tissue.STRIATUM: (23, 30, 36, 37, 57, 58, 75, 76),
    Tissue.THALAMUS: (59, 60),
    Tissue.CEREBELLUM: (38, 39, 71, 72, 73),
}.items():
    MUSE[list(numbers)] = tissue

# Regions that both atlases draw alike: MUSE's right and left, and CerebrA's right.
_IN_CEREBRA = {
    (47, 48): 48,
    (31, 32): 19,
    (57, 58): 21,
    (59, 60): 40,
    (38, 39): 46,
    (168, 169): 31,
    (114, 115): 43,
    (134, 135): 12,
    (182, 183): 35,
    (176, 177): 13,
    (194, 195): 51,
    (204, 205): 22,
    (100, 101): 8,
    (154, 155): 28,
}


@dataclass(frozen=True)
class Subject:
    anatomy: Anatomy
    head: torch.Tensor | None  # the real scan, white matter at 1, and the same without its brain
    head_from_template: torch.Tensor
    levels: tuple[float, float]  # the real scan's fluid and grey matter


def held_out(data: Path) -> list[str]:
    """Every third person with a real head, none of whose files is trained on."""
    return sorted(path.name for path in (data / "ixi/heads").iterdir())[::3]


def load_subjects(data: Path, without: Sequence[str] = ()) -> list[Subject]:
    paths = [p for p in sorted((data / "ixi/label-maps").iterdir()) if p.name not in without]
    maps = {path.name: np.asarray(nib.load(path).dataobj).astype(np.uint8) for path in paths}
    maps = {name: labels for name, labels in maps.items() if has_sides(labels)}
    poses = _poses(list(maps.values()), data)
    return [
        _subject(labels, pose, data / "ixi/heads" / name)
        for (name, labels), pose in zip(maps.items(), poses, strict=True)
    ]


def has_sides(labels: np.ndarray) -> bool:
    """Whether DLMUSE told left from right, which it failed to do in a few heads."""
    pairs = np.bincount(labels.ravel(), minlength=256)[np.array(list(_IN_CEREBRA))]
    return bool((pairs.min(axis=1) > 0.35 * pairs.max(axis=1)).all())


def _centres(labels: np.ndarray) -> np.ndarray:
    """Each label's mean voxel, as (256, 4) homogeneous rows; NaN if it is absent."""
    where = np.nonzero(labels)
    counts = np.bincount(labels[where], minlength=256).astype(float)
    sums = [np.bincount(labels[where], axis, minlength=256) for axis in where]
    return np.column_stack([*sums, counts]) / np.where(counts, counts, np.nan)[:, None]


def _poses(maps: list[np.ndarray], data: Path) -> list[np.ndarray]:
    """Affines from MNI millimetres to voxels, fitted to the centres of all regions."""
    atlas = nib.load(next((data / "cerebra").glob("*.nii.gz")))
    in_atlas = _centres(np.asarray(atlas.dataobj).round().astype(np.uint8)) @ atlas.affine.T
    known = np.array([in_atlas[n] * [s, 1, 1, 1] for n in _IN_CEREBRA.values() for s in (1, -1)])
    centres = np.array([_centres(labels) for labels in maps])
    rough = [np.linalg.lstsq(known, one[np.ravel(list(_IN_CEREBRA))])[0] for one in centres]
    usual = np.mean([one @ np.linalg.inv(fit) for one, fit in zip(centres, rough, strict=True)], 0)
    used = np.isfinite(usual[:, 0]) & (MUSE > Tissue.HORN)  # fluid moves with age
    return [np.linalg.lstsq(usual[used], one[used])[0].T for one in centres]


def _subject(labels: np.ndarray, pose: np.ndarray, head_path: Path) -> Subject:
    whole = MUSE[labels]
    whole[ndimage.binary_fill_holes(whole > 0) & (whole == 0)] = Tissue.FLUID
    head, levels = None, (0.0, 0.0)
    if head_path.exists():
        scan = nib.load(head_path).get_fdata(dtype=np.float32)
        scan /= np.median(scan[whole == Tissue.WHITE])
        fluid = float(np.percentile(scan[whole == Tissue.VENTRICLE], 30))
        levels = fluid, float(np.median(scan[whole == Tissue.TEMPORAL_CORTEX]))
        head = torch.from_numpy(np.stack([scan, np.where(whole, fluid, scan)])).contiguous()
    [box] = ndimage.find_objects((whole > 0).astype(np.uint8))
    tissues, boxed = np.pad(whole[box], 4), pose.copy()
    boxed[:3, 3] -= [side.start - 4 for side in box]
    doubling = affines.from_matvec(2 * np.eye(3), [0.5] * 3)
    anatomy = Anatomy.of(_doubled(tissues).numpy(), doubling @ boxed)
    return Subject(anatomy, head, to_unit_cube(labels.shape, pose), levels)


def _doubled(tissues: np.ndarray) -> torch.Tensor:
    """Labels at twice the resolution, with smooth borders."""
    best = torch.zeros([2 * length for length in tissues.shape])
    doubled = torch.zeros(best.shape, dtype=torch.uint8)
    for tissue, box in enumerate(ndimage.find_objects(tissues), 1):
        box = tuple(slice(side.start - 2, side.stop + 2) for side in box)
        place = tuple(slice(2 * side.start, 2 * side.stop) for side in box)
        mask = torch.from_numpy(
            ndimage.gaussian_filter((tissues[box] == tissue).astype("f4"), 0.45)
        )
        share = interpolate(mask[None, None], scale_factor=2, mode="trilinear")[0, 0]
        share *= 1.3 if tissue == Tissue.HORN else 1  # or smoothing would close it
        doubled[place].masked_fill_(share > best[place], tissue)
        best[place] = torch.maximum(best[place], share)
    inside = torch.from_numpy(ndimage.gaussian_filter((tissues > 0).astype("f4"), 0.6))
    return doubled * (interpolate(inside[None, None], scale_factor=2, mode="trilinear")[0, 0] > 0.5)
