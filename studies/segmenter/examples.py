"""The segmenter's examples: a block of one anatomy, aged, painted and degraded at random."""

import numpy as np
import torch
from anatomies import Subject
from torch import Tensor

from adpu.anatomy.structures import Structure
from adpu.synthetic.anatomy import Tissue
from adpu.synthetic.painting import (
    Atrophy,
    Block,
    Scanner,
    along_axes,
    atrophied,
    between,
    drawn_in,
    labels_at,
    painted,
    sample_at,
    scanned,
)

RANDOM = np.random.default_rng()
choice, normal, rand, uniform = RANDOM.choice, RANDOM.normal, RANDOM.random, RANDOM.uniform


def seed(number: int) -> None:
    """Seed all that the examples and the training draw."""
    RANDOM.bit_generator.state = np.random.default_rng(number).bit_generator.state
    np.random.seed(number)
    torch.manual_seed(number)


def remap(values: Tensor, old: list[float], new: list[float]) -> Tensor:
    return torch.from_numpy(np.interp(values.numpy(), old, new)).float()


def synthesise(
    subject: Subject, skull: Subject, block: Block, steps: Tensor, positions: Tensor, lesion: bool
) -> tuple[Tensor, Tensor]:
    """A scan and its structures at MNI `positions`, (*shape, 3), which are `steps` apart.

    `subject`'s own scan is used if it is `skull` too; else it is painted, inside `skull`'s head.
    """
    general = 0.0 if rand() < 0.22 else rand() ** 0.8
    ventricles, hippocampus, cortex = (general * uniform(0.3, 1) for _ in range(3))
    anatomy = subject.anatomy
    atrophy = Atrophy(ventricles, hippocampus, cortex, normal(1.6 * hippocampus - 0.2, 0.6))
    moved = drawn_in(anatomy, block, steps, positions, atrophy)
    before = labels_at(anatomy, moved).long()
    labels = atrophied(before, anatomy, block, positions, atrophy)
    is_fine = block.voxel_mm < 2
    if is_fine:
        labels = _with_clefts(labels, block, hippocampus)

    kind = choice(["T1", "gadolinium", "T2", "FLAIR", "any"], p=[0.53, 0.08, 0.16, 0.17, 0.06])
    fluid, grey, white = brightness_of(kind)
    scan, outside = sample_at(skull.head, skull.head_from_template, moved)
    inside = block.blur(labels > 0, 2.0)
    if rand() < (0.25 if kind == "T1" else 0.7):
        others = [0, uniform(0, 0.25), uniform(0.1, 0.9), uniform(0.2, 1.4), uniform(0.3, 2.2)]
        outside = remap(outside, [0, 0.15, 0.5, 0.9, 1.6], others)
    if skull is subject:
        beyond = max(white + (white - grey) * 0.6, 0)
        brain = remap(scan, [*subject.levels, 1, 1.3], [fluid, grey, white, beyond])
        brain = brain.lerp(torch.tensor(fluid), block.blur(labels != before, 0.8))
        if fluid > 0.5:  # bone is as dark as fluid in the real T1, and must stay dark
            brain *= (inside * 2 - 0.6).clamp(0, 1)
        image = outside.lerp(brain, block.blur(labels > 0, 0.8))
        if is_fine:  # the label maps count fluid at the hippocampus's edge as part of it
            greyness = (scan - subject.levels[0]) / (subject.levels[1] - subject.levels[0])
            labels = _as_fluid(labels, greyness < 0.55 + block.field(1.2) / 6, block)
    else:
        bone = (1 - inside * uniform(3, 30)).clamp(uniform(0.05, 0.4), 1)
        brain = painted(labels, block, (fluid, grey, white), kind == "FLAIR")
        image = torch.where(labels > 0, brain, outside * bone)
    image = _with_vessels_and_spots(image, labels, block, kind, (fluid, grey, white))

    structures = labels.clamp(max=Structure.OTHER_BRAIN)
    if lesion and (labels > Tissue.HORN).any():
        image, structures = _with_lesion(image, structures, block, positions)
    kept = _stripped(labels, inside, block) if rand() < 0.45 else None
    image = degraded(image, block)
    if kept is not None:
        background = 0.0 if rand() < 0.75 else uniform(0, 0.6)
        image = torch.tensor(background).lerp(image, kept)
    return image, structures


def _with_clefts(labels: Tensor, block: Block, severity: float) -> Tensor:
    """Fray the hippocampus's edge and open its sulcus, so that fluid is never counted as tissue."""
    depth = block.blur(between(labels, Tissue.HIPPOCAMPUS, Tissue.AMYGDALA), 1.3)
    wet = block.blur(between(labels, Tissue.FLUID, Tissue.HORN), 1.5)
    fraying = severity * uniform(0, 1.6) + uniform(0, 0.2)
    frayed = depth - 2 * fraying * wet + block.field(1.2) * 0.12 + block.field(5) * 0.08 < 0.38
    sulcus = block.field(uniform(7, 14)).abs() < (severity + 0.1) * uniform(0, 0.3)
    sulcus &= block.field(9) + 4 * wet > 0.3
    return _as_fluid(labels, frayed | sulcus & (labels == Tissue.HIPPOCAMPUS), block)


def _as_fluid(labels: Tensor, lost: Tensor, block: Block) -> Tensor:
    """Give these voxels of the hippocampus and amygdala to the horn, or to other fluid."""
    by_horn = block.blur(labels == Tissue.HORN, 1.2) > 0.08
    lost = lost & between(labels, Tissue.HIPPOCAMPUS, Tissue.AMYGDALA)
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


def _with_vessels_and_spots(
    image: Tensor, labels: Tensor, block: Block, kind: str, brightness: tuple[float, ...]
) -> Tensor:
    """Add what old heads hold and label maps leave out, none of which changes a label."""
    fluid, grey, _ = brightness
    fine, broad = block.field(uniform(1.8, 3.5)), block.field(uniform(6, 12))
    vessel = {"gadolinium": uniform(1.2, 2.2), "T2": uniform(0.1, 0.8)}.get(kind, uniform(0.35, 1))
    vessels = (labels == Tissue.FLUID) & (fine + broad / 2 > uniform(1, 3))
    plexus = between(labels, Tissue.VENTRICLE, Tissue.HORN) & (broad + fine / 2 > uniform(1, 3))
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


def degraded(image: Tensor, block: Block, thick_share: float = 0.33) -> Tensor:
    """Take the image through a random scanner, and back onto its own grid."""
    spacing = np.full(3, 2.0 if rand() < 0.1 else 1.0)
    if rand() < thick_share:
        spacing[choice(3, p=[0.27, 0.48, 0.25])] = uniform(2, 6.5)
    blur, noise = block.voxel_mm * uniform(0.35, 0.68), uniform(0, 0.1) * rand() / block.voxel_mm
    scanner = Scanner(blur, uniform(0, 0.2), tuple(spacing), noise, float(np.exp(normal(0, 0.27))))
    image, centres = scanned(image, block, scanner)
    back = [
        (1 - (torch.arange(length)[:, None] - at).abs() / (at[1] - at[0])).clamp(min=0)
        for length, at in zip(block.shape, centres, strict=True)
    ]
    return along_axes(image, back)
