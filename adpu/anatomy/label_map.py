"""A segmentation as FreeSurfer's label numbers, on any grid of its source."""

import numpy as np
from nibabel import affines

from adpu.anatomy.geometry import enclosing_block
from adpu.anatomy.segmentation import Segmentation
from adpu.anatomy.structures import MEDIAL_TEMPORAL, Structure

# Left and right. The rest of the brain has the numbers of cerebral white matter.
FREESURFER = {
    Structure.OUTSIDE: (0, 0),
    Structure.FLUID: (24, 24),
    Structure.VENTRICLE: (4, 43),
    Structure.TEMPORAL_HORN: (5, 44),
    Structure.HIPPOCAMPUS: (17, 53),
    Structure.AMYGDALA: (18, 54),
    Structure.TEMPORAL_CORTEX: (3, 42),
    Structure.OTHER_BRAIN: (2, 41),
    Structure.LESION: (2, 41),  # learned only so that it is not taken for fluid
}
_LOBE_MARGIN = 5  # pixels, in which the lobe network sees too little around


def label_map(found: Segmentation, to_source: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Label a grid whose `to_source` leads to a volume's millimetres, or into pictures."""
    labels, numbers = np.zeros(shape, np.uint8), np.array(list(FREESURFER.values()), np.uint8)
    # Only the lobe network labels what is measured; the head network's guess becomes its surround.
    coarse = found.head.shares.copy()
    coarse[Structure.VENTRICLE] += coarse[Structure.TEMPORAL_HORN]
    coarse[Structure.OTHER_BRAIN] += coarse[Structure.HIPPOCAMPUS] + coarse[Structure.AMYGDALA]
    coarse[MEDIAL_TEMPORAL] = 0
    for part in (found.head, *found.lobes):
        box = enclosing_block(np.linalg.inv(to_source) @ part.to_source, part.scan.shape, shape)
        grid = to_source @ affines.from_matvec(np.eye(3), [axis.start for axis in box])
        size = labels[box].shape
        if min(size) <= 0:
            continue
        shares, covered = (coarse if part is found.head else part.shares), np.ones(size, bool)
        if part is not found.head:
            inner = np.ones(
                part.scan[:, _LOBE_MARGIN:-_LOBE_MARGIN, _LOBE_MARGIN:-_LOBE_MARGIN].shape
            )
            window = np.pad(inner, [(0, 0), (_LOBE_MARGIN,) * 2, (_LOBE_MARGIN,) * 2])
            covered = part.on_grid(window, grid, size) > 0.5
        best, highest = np.zeros(size, np.uint8), np.zeros(size, np.float32)
        for structure in np.flatnonzero(shares.max(axis=(1, 2, 3)) > 0.2):
            share = part.on_grid(shares[structure], grid, size)
            best[share > highest] = structure
            np.maximum(highest, share, out=highest)
        *slopes, offset = (np.linalg.inv(found.pose) @ grid)[0].astype(np.float32)
        x = sum(slope * at for slope, at in zip(slopes, np.indices(size, "f4", True), strict=True))
        np.copyto(labels[box], numbers[best, (x + offset > 0).view(np.uint8)], where=covered)
    return labels
