"""Synthetic scans with known labels: a block of one anatomy, aged, painted and degraded at random.

The idea is SynthSeg's (Billot et al. 2023). A block's axes are (slice, row, column), and all
randomness comes from the global generators of NumPy and torch.
"""

from dataclasses import dataclass

import numpy as np
import torch
from anatomies import Anatomy, Tissue
from numpy.random import choice, normal, rand, uniform
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

from adpu.anatomy.structures import Structure


@dataclass(frozen=True)
class Block:
    shape: tuple[int, int, int]
    voxel_mm: float

    def along_axes(self, values: Tensor, matrices: list[Tensor]) -> Tensor:
        first, second, third = matrices
        values = second @ (values @ third.T)
        return (first @ values.flatten(1)).view(-1, *values.shape[1:])

    def blur(self, values: Tensor, sigma_mm: float, rise_mm: float = 0) -> Tensor:
        """With `rise_mm`, each voxel takes its value from that far above it."""
        matrices = []
        for length, shift in zip(self.shape, (0, rise_mm, 0), strict=True):
            at = torch.arange(length) * self.voxel_mm
            weights = (-(((at[:, None] - shift - at) / sigma_mm) ** 2) / 2).softmax(1)
            matrices.append(weights * (weights > 1e-4))
        return self.along_axes(values.float(), matrices)

    def field(self, scale_mm: float) -> Tensor:
        """Smooth noise of unit variance, with features of about this size."""
        matrices = []
        for length in self.shape:
            at = torch.arange(length) * self.voxel_mm / scale_mm + rand()
            weights = (
                -((at[:, None] - torch.arange(-1, at[-1] + 2)) ** 2).clamp(max=12) * 1.3
            ).exp()
            matrices.append(weights / weights.norm(dim=1, keepdim=True))
        return self.along_axes(torch.randn([one.shape[1] for one in matrices]), matrices)


def _look(volume: Tensor, affine: Tensor, positions: Tensor, mode: str = "bilinear") -> Tensor:
    grid = positions @ affine[:, :3].T + affine[:, 3]
    return grid_sample(volume[None], grid[None], mode, align_corners=False)[0]


def labels_at(anatomy: Anatomy, positions: Tensor) -> Tensor:
    affine, sizes = anatomy.from_template, torch.tensor(anatomy.tissues.shape[::-1])
    at = ((positions @ affine[:, :3].T + affine[:, 3] + 1) * (sizes / 2)).clamp(min=0)
    at = torch.minimum(at.long(), sizes - 1)
    return anatomy.tissues[at[..., 2], at[..., 1], at[..., 0]].long()


def _between(labels: Tensor, first: int, last: int) -> Tensor:
    return (labels >= first) & (labels <= last)


def remap(values: Tensor, old: list[float], new: list[float]) -> Tensor:
    return torch.from_numpy(np.interp(values.numpy(), old, new)).float()


def synthesise(
    anatomy: Anatomy, skull: Anatomy, block: Block, steps: Tensor, positions: Tensor, lesion: bool
) -> tuple[Tensor, Tensor]:
    """A scan and its structures at MNI `positions`, (*shape, 3), which are `steps` apart.

    `anatomy`'s own scan is used if it is `skull` too; else it is painted, inside `skull`'s head.
    """
    general = 0.0 if rand() < 0.22 else rand() ** 0.8
    ventricles, hippocampus, cortex = (general * uniform(0.3, 1) for _ in range(3))
    coarse = _look(anatomy.swellings, anatomy.from_template, positions[::2, ::2, ::2])
    moves = [6.0 * ventricles, normal(0.2, 0.6) - 1.6 * hippocampus, 1.4 * cortex]
    swelling = torch.tensordot(torch.tensor(moves), coarse, 1)
    slopes = torch.stack(torch.gradient(swelling, spacing=2))
    slopes = interpolate(slopes[None], block.shape, mode="trilinear")[0]
    moved = positions + slopes.permute(1, 2, 3, 0) @ torch.linalg.inv(steps)
    before = labels_at(anatomy, moved)
    labels = _atrophied(before, anatomy, block, positions, ventricles, hippocampus, cortex)
    is_fine = block.voxel_mm < 2
    if is_fine:
        labels = _with_clefts(labels, block, hippocampus)

    kind = choice(["T1", "gadolinium", "T2", "FLAIR", "any"], p=[0.53, 0.08, 0.16, 0.17, 0.06])
    fluid, grey, white = brightness_of(kind)
    scan, outside = _look(skull.head, skull.head_from_template, moved)
    inside = block.blur(labels > 0, 2.0)
    if rand() < (0.25 if kind == "T1" else 0.7):
        others = [0, uniform(0, 0.25), uniform(0.1, 0.9), uniform(0.2, 1.4), uniform(0.3, 2.2)]
        outside = remap(outside, [0, 0.15, 0.5, 0.9, 1.6], others)
    if skull is anatomy:
        beyond = max(white + (white - grey) * 0.6, 0)
        brain = remap(scan, [*anatomy.levels, 1, 1.3], [fluid, grey, white, beyond])
        brain = brain.lerp(torch.tensor(fluid), block.blur(labels != before, 0.8))
        if fluid > 0.5:  # bone is as dark as fluid in the real T1, and must stay dark
            brain *= (inside * 2 - 0.6).clamp(0, 1)
        image = outside.lerp(brain, block.blur(labels > 0, 0.8))
        if is_fine:  # the label maps count fluid at the hippocampus's edge as part of it
            greyness = (scan - anatomy.levels[0]) / (anatomy.levels[1] - anatomy.levels[0])
            labels = _as_fluid(labels, greyness < 0.55 + block.field(1.2) / 6, block)
    else:
        bone = (1 - inside * uniform(3, 30)).clamp(uniform(0.05, 0.4), 1)
        brain = _painted(labels, block, kind, fluid, grey, white)
        image = torch.where(labels > 0, brain, outside * bone)
    image = _with_vessels_and_spots(image, labels, block, kind, (fluid, grey, white))

    structures = labels.clamp(max=Structure.OTHER_BRAIN)
    if lesion and (labels > Tissue.HORN).any():
        image, structures = _with_lesion(image, structures, block, positions)
    kept = _stripped(labels, inside, block) if rand() < 0.45 else None
    image = scanned(image, block)
    if kept is not None:
        background = 0.0 if rand() < 0.75 else uniform(0, 0.6)
        image = torch.tensor(background).lerp(image, kept)
    return image, structures


def _atrophied(
    labels: Tensor,
    anatomy: Anatomy,
    block: Block,
    positions: Tensor,
    ventricles: float,
    hippocampus: float,
    cortex: float,
) -> Tensor:
    """Turn tissue to fluid. Each severity runs from 0 to 1."""
    labels, rough = labels.clone(), block.field(7)
    lateral = positions[..., 0].abs() - anatomy.hippocampi[:, 0].abs().mean()
    behind = positions[..., 1] < anatomy.hippocampi[:, 1].mean() - 15
    horn = torch.where(behind, Tissue.VENTRICLE, Tissue.HORN)
    if hippocampus:
        # It keeps its hold on the gyrus beneath, and so loses its top and its outer side.
        body = _between(labels, Tissue.HIPPOCAMPUS, Tissue.AMYGDALA)
        held = block.blur(body, 1.5, rise_mm=hippocampus * uniform(0.5, 3))
        free = block.blur(~body, 1.5) * (lateral / 6).clamp(0, 1) * hippocampus * uniform(0, 2)
        lost = (labels == Tissue.HIPPOCAMPUS) & (held - free < 0.3 + 0.3 * hippocampus + rough / 25)
        labels = torch.where(lost, horn.where(lateral > normal(-4, 1), Tissue.FLUID), labels)
        near = block.blur(_between(labels, Tissue.HORN, Tissue.HIPPOCAMPUS), 2.5, uniform(-2, 0))
        reach = 0.55 - 0.5 * min(uniform(0.5, 1.2) * max(hippocampus, ventricles), 0.95)
        walls = ((labels == Tissue.WHITE) & (lateral > 3 + rough)) | (labels == Tissue.AMYGDALA)
        above = block.blur(labels == Tissue.HIPPOCAMPUS, 2, rise_mm=3) > 0.3
        labels = torch.where(walls & ~above & (near > reach * (1 + rough / 8)), horn, labels)
    if rand() < 0.75:
        near = block.blur(labels == Tissue.VENTRICLE, 2 + 3 * ventricles) * (1 + rough / 12)
        walls = (labels == Tissue.WHITE) | (labels == Tissue.STRIATUM) & (near > 0.3)
        walls &= positions[..., 0].abs() > 1.5  # the septum stays
        labels[walls & (near > 0.55 - 0.48 * ventricles)] = Tissue.VENTRICLE
    # Label maps of 2 mm close narrow sulci, which lie where cortex is furthest from white matter.
    far = block.blur(labels >= Tissue.WHITE, 2.0) < uniform(0, 0.07) + 0.1 * cortex + rough / 60
    far &= lateral.abs() + (positions[..., 2] + 25).abs() / 3 > 12  # white matter is thin there
    bare = block.blur(labels > Tissue.HORN, 1.5) < 0.45 + 0.4 * cortex + rough / 20
    labels[_between(labels, Tissue.TEMPORAL_CORTEX, Tissue.CORTEX) & (far | bare)] = Tissue.FLUID
    if rand() < 0.3 + hippocampus:  # and they close the fissure above the hippocampus
        roof = block.blur(labels == Tissue.HIPPOCAMPUS, 1.0, rise_mm=-uniform(0.7, 2.2)) > 0.45
        roof &= (labels >= Tissue.WHITE) & (lateral < uniform(-3, 12) + rough)
        labels = torch.where(roof, horn.where(lateral > -2, Tissue.FLUID), labels)
    return labels


def _with_clefts(labels: Tensor, block: Block, severity: float) -> Tensor:
    """Fray the hippocampus's edge and open its sulcus, so that fluid is never counted as tissue."""
    depth = block.blur(_between(labels, Tissue.HIPPOCAMPUS, Tissue.AMYGDALA), 1.3)
    wet = block.blur(_between(labels, Tissue.FLUID, Tissue.HORN), 1.5)
    fraying = severity * uniform(0, 1.6) + uniform(0, 0.2)
    frayed = depth - 2 * fraying * wet + block.field(1.2) * 0.12 + block.field(5) * 0.08 < 0.38
    sulcus = block.field(uniform(7, 14)).abs() < (severity + 0.1) * uniform(0, 0.3)
    sulcus &= block.field(9) + 4 * wet > 0.3
    return _as_fluid(labels, frayed | sulcus & (labels == Tissue.HIPPOCAMPUS), block)


def _as_fluid(labels: Tensor, lost: Tensor, block: Block) -> Tensor:
    """Give these voxels of the hippocampus and amygdala to the horn, or to other fluid."""
    by_horn = block.blur(labels == Tissue.HORN, 1.2) > 0.08
    lost = lost & _between(labels, Tissue.HIPPOCAMPUS, Tissue.AMYGDALA)
    return torch.where(lost, torch.where(by_horn, Tissue.HORN, Tissue.FLUID), labels)


def brightness_of(kind: str) -> tuple[float, float, float]:
    """Of fluid, grey matter and white matter."""
    if kind == "T2":
        return uniform(1.15, 2.2), 0.8, uniform(0.42, 0.68)
    if kind == "FLAIR":
        return uniform(0.02, 0.4), 1.0, uniform(0.62, 0.92)
    if kind == "any":
        return tuple(np.random.permutation([uniform(0, 0.3), uniform(0.5, 0.7), 1.0]).tolist())
    return uniform(0.03, 0.33), uniform(0.47, 0.8), 1.0


def _painted(
    labels: Tensor, block: Block, kind: str, fluid: float, grey: float, white: float
) -> Tensor:
    # How far each tissue from the hippocampus on lies from grey matter towards white.
    whiteness = normal(
        [0.03, 0.03, 0, 0, 1, 0.35, 0.55, 0.15], [0.09, 0.08, 0.03, 0.04, 0, 0.15, 0.15, 0.1]
    )
    means = [0, fluid * uniform(0.8, 1.15), fluid, fluid, *(grey + (white - grey) * whiteness)]
    if kind == "FLAIR":
        means[Tissue.HIPPOCAMPUS] *= uniform(1, 1.2)
        means[Tissue.AMYGDALA] *= uniform(1, 1.12)
    image = torch.tensor(means, dtype=torch.float32)[labels]
    grain, contrast = block.field(uniform(1.5, 4)), white - grey
    hippocampus, tissue = labels == Tissue.HIPPOCAMPUS, labels > Tissue.HORN
    # The alveus is a film of white matter on the hippocampus, and its layers show as streaks.
    film = hippocampus & (block.blur(hippocampus, 0.8, rise_mm=1) < 0.55)
    image += contrast * (film * uniform(0, 0.7) + hippocampus * grain * uniform(0, 0.22))
    # Grey matter fades into white, more so where the white matter is thin.
    faded = block.blur(image * tissue, uniform(0.7, 1.8)) / block.blur(tissue, 1.0).clamp(min=0.99)
    deep = block.blur(tissue, 1.8) > 0.97
    image = image.lerp(faded, deep * uniform(0, 0.7))
    return image + contrast * (grain * uniform(0, 0.12) + block.field(9) * uniform(0, 0.14))


def _with_vessels_and_spots(
    image: Tensor, labels: Tensor, block: Block, kind: str, brightness: tuple[float, ...]
) -> Tensor:
    """Add what old heads hold and label maps leave out, none of which changes a label."""
    fluid, grey, _ = brightness
    fine, broad = block.field(uniform(1.8, 3.5)), block.field(uniform(6, 12))
    vessel = {"gadolinium": uniform(1.2, 2.2), "T2": uniform(0.1, 0.8)}.get(kind, uniform(0.35, 1))
    vessels = (labels == Tissue.FLUID) & (fine + broad / 2 > uniform(1, 3))
    plexus = _between(labels, Tissue.VENTRICLE, Tissue.HORN) & (broad + fine / 2 > uniform(1, 3))
    image = image.masked_fill(vessels, vessel)
    image = image.masked_fill(plexus, vessel if kind == "gadolinium" else (grey * 2 + fluid) / 3)
    if rand() < 0.4:  # small-vessel disease
        near = block.blur(labels == Tissue.VENTRICLE, uniform(2, 7))
        patches = (
            (near * uniform(2, 12) + broad / 2 - 1).clamp(0, 0.5) * 2 * (labels == Tissue.WHITE)
        )
        level = {"FLAIR": 1.5, "T2": 1.2}.get(kind, grey) * uniform(0.8, 1.15)
        image = image.lerp(torch.tensor(level), patches)
    spaces = (labels > Tissue.HORN) * (-fine - uniform(2.3, 4)).clamp(0, 0.5) * 1.6
    if block.voxel_mm < 2:
        spaces *= labels != Tissue.HIPPOCAMPUS
    return image.lerp(torch.tensor(fluid), spaces)


def _with_lesion(
    image: Tensor, structures: Tensor, block: Block, positions: Tensor
) -> tuple[Tensor, Tensor]:
    """A tumour, a bleed or the cavity of an infarct."""
    places = positions[structures > Structure.TEMPORAL_HORN]
    offsets = (positions - places[choice(len(places))]) / torch.tensor(uniform(0.7, 1.3, 3)).float()
    depth = uniform(12, 32) - offsets.norm(dim=-1) + block.field(14) * uniform(0, 4)
    core = uniform(0, 2) + block.field(uniform(3, 12)) * uniform(0, 0.2)
    if rand() < 0.4:
        core = image[structures <= Structure.TEMPORAL_HORN].median() + core / 20
    rim = torch.tensor(uniform(0.3, 2)) if rand() < 0.4 else core
    share = (depth / uniform(0.5, 4)).clamp(0, 1) * (structures > Structure.TEMPORAL_HORN)
    image = image.lerp(torch.where(depth > 4, core, rim).float(), share)
    return image, structures.masked_fill(share > 0.5, Structure.LESION)


def _stripped(labels: Tensor, inside: Tensor, block: Block) -> Tensor:
    """What a skull stripper keeps: the tissue alone, the brain's hull, or some skull too."""
    way = rand()
    if way < 0.2:
        return block.blur(labels > Tissue.FLUID, 0.5)
    if way < 0.55:
        hull = block.blur(labels > Tissue.FLUID, uniform(1.5, 4)) > uniform(0.2, 0.45)
        return (hull | (labels > Tissue.FLUID)).float()
    loose = block.blur(inside, uniform(1, 6)) + block.field(25) * 0.04 > uniform(0.12, 0.55)
    return (loose | (labels > Tissue.FLUID)).float()


def scanned(image: Tensor, block: Block, thick_share: float = 0.33) -> Tensor:
    """Through a scanner: its coil, resolution, noise and brightness curve."""
    image = block.blur(image, block.voxel_mm * uniform(0.35, 0.68))
    image *= (block.field(uniform(40, 110)) * uniform(0, 0.2)).exp()
    spacing = np.full(3, 2.0 if rand() < 0.1 else 1.0)
    if rand() < thick_share:
        spacing[choice(3, p=[0.27, 0.48, 0.25])] = uniform(2, 6.5)
    down, up = [], []
    for length, step in zip(block.shape, (spacing / block.voxel_mm).clip(1).tolist(), strict=True):
        centres = torch.arange(-rand() * step * (step > 1), length + step - 1, step)
        apart = (centres[:, None] - torch.arange(length)).abs()
        profile = (step * uniform(0.8, 1) / 2 + 0.5 - apart).clamp(0, 1) + 1e-6 / (1 + apart) ** 4
        down.append(profile / profile.sum(1, keepdim=True))
        up.append((1 - apart.T / step).clamp(min=0))
    image = block.along_axes(image, down)
    noise = uniform(0, 0.1) * rand() / block.voxel_mm
    image = block.along_axes((image + noise * torch.randn_like(image)).abs(), up)
    return image.clamp(1e-4, 2.5) ** float(np.exp(normal(0, 0.27)))
