"""The coronal input: slices through the hippocampus at 1 mm, and the tissue map of each lobe.

A slice is upright, at the template's size, with the patient's left on the left.
"""

from typing import Any

import numpy as np
from nibabel import affines

from adpu.anatomy.geometry import mirror, regrid, shrink
from adpu.anatomy.measures import Slab
from adpu.anatomy.placement import cut_pictures
from adpu.anatomy.segmentation import BODY_Y, FINEST_SAMPLING_MM, MOST_PICTURES, Segmentation
from adpu.anatomy.structures import BRAIN, Structure
from adpu.preprocess import intensity
from adpu.preprocess.stack import Stack
from adpu.scans.scan import Volume

SHAPE = (101, 144, 160)  # of the template as (level, row, column), with levels from back to front
TO_MNI = np.array([[0, 0, 1, -79.5], [1, 0, 0, -70.0], [0, -1, 0, 87.5], [0, 0, 0, 1]])
LOBE = np.s_[..., 85:125, 28:76]  # the left medial temporal lobe; the right is its mirror image
# The hippocampus sinks towards the front. Each slice is raised as much, to keep it in one place.
ROWS_PER_LEVEL = 0.7
WHOLE_HIPPOCAMPUS = (-38.0, -8.0)
# All of the brain, as (level, row, column). `sulci` has every level, and `overview` every third.
BRAIN_SHAPE = (42, 72, 80)
BRAIN_TO_MNI = np.array([[0, 0, 2, -79.0], [4, 0, 0, -102], [0, -2, 0, 83], [0, 0, 0, 1]])
OVERVIEW_TO_MNI = BRAIN_TO_MNI @ affines.from_matvec(np.diag([3, 1, 1]), [1, 0, 0])
_SLAB_TOLERANCE_MM = 8
# How bright each structure is drawn. No scanner has a say in it.
_SHADES = {
    Structure.OUTSIDE: 0.2,
    Structure.FLUID: 0.2,
    Structure.VENTRICLE: 0.0,
    Structure.TEMPORAL_HORN: 0.0,
    Structure.HIPPOCAMPUS: 1.0,
    Structure.AMYGDALA: 0.8,
    Structure.TEMPORAL_CORTEX: 0.5,
    Structure.OTHER_BRAIN: 0.5,
    Structure.LESION: 0.5,
}


def coronal_slices(scan: Volume, found: Segmentation, slab: Slab | None, masked: bool) -> Stack:
    """Cut the pictures that were segmented or, from a head, the slab or the whole hippocampus."""
    levels = np.mean([lobe.levels for lobe in found.lobes], axis=0)
    # Where the lobes' slices lie in the pose's own terms: a y, or the numbers of pictures.
    first_y = (np.linalg.inv(found.pose) @ found.lobes[0].to_source)[1, 3]
    if found.is_volume:
        back, front = slab or WHOLE_HIPPOCAMPUS
        wanted = np.linspace(back, front, min(MOST_PICTURES, round(front - back) + 1))
        places = wanted - levels[0] + first_y
    else:
        numbers = np.arange(len(levels))
        slope = np.polyfit(numbers, levels, 1)[0] if len(levels) > 1 else 0.0
        numbers = numbers[:: -1 if slope < 0 else 1]
        wanted, places = levels.mean() + slope * (numbers - numbers.mean()), first_y + numbers
    gaps = max(len(wanted) - 1, 1)
    grid = TO_MNI.copy()
    grid[1, [0, 3]] = (places[-1] - places[0]) / gaps or 1, places[0]
    raised = affines.from_matvec(np.eye(3), [0, ROWS_PER_LEVEL * (wanted[0] - BODY_Y), 0])
    raised[1, 0] = ROWS_PER_LEVEL * np.ptp(wanted) / gaps
    to_source, shape = found.pose @ grid @ raised, (len(wanted), *SHAPE[1:])

    if found.is_volume:
        slices = regrid(shrink(scan, FINEST_SAMPLING_MM), to_source, shape)
    else:
        slices = cut_pictures(scan.voxels, to_source, shape)
    inside, tissue = (
        found.head.on_grid(found.head.shares[part].sum(axis=0), to_source, shape)
        for part in (np.s_[Structure.FLUID :], BRAIN)
    )
    slices = intensity.scale_to_white_matter(slices, np.percentile(slices[tissue > 0.5], 80))
    shades = np.array(list(_SHADES.values()), np.float32)
    corner = affines.from_matvec(np.eye(3), [0, LOBE[1].start, LOBE[2].start])
    lobes = [
        lobe.on_grid(np.tensordot(shades - shades[0], lobe.shares, 1), box, slices[LOBE].shape)
        for lobe, box in zip(
            found.lobes, (to_source @ corner, to_source @ mirror(SHAPE[2]) @ corner), strict=True
        )
    ]
    return Stack(
        slices=slices * (3 * inside).clip(0, 1) if masked else slices,
        dark_share=float(1 - tissue.sum() / inside.sum()),
        to_source=to_source,
        quality={"contrast": intensity.contrast(slices[inside > 0.5])},
        pictures=() if found.is_volume else tuple(places.round().astype(int).tolist()),
        tissue=np.stack(lobes, axis=1) + shades[0],
        slab=(float(wanted[0]), float(wanted[-1])),
        **(_whole_brain(found) if found.is_volume else {}),
    )


def _whole_brain(found: Segmentation) -> dict[str, Any]:
    head, grid = found.head, found.pose @ BRAIN_TO_MNI
    fluid = head.on_grid(head.shares[Structure.FLUID], grid, BRAIN_SHAPE)
    brain = head.scan * (1 - head.shares[Structure.OUTSIDE])
    overview = head.on_grid(brain, found.pose @ OVERVIEW_TO_MNI, (14, *BRAIN_SHAPE[1:]))
    return {"sulci": (fluid[:, ::2] + fluid[:, 1::2]) / 2, "overview": overview}


def shows_slab(stack: Stack, slab: Slab) -> bool:
    """Whether the slices reach as far back and as far forward as the slab, and no further."""
    assert stack.slab
    return bool(np.abs(np.subtract(stack.slab, slab)).max() <= _SLAB_TOLERANCE_MM)
