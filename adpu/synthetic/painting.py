"""Painting a scan from a label map: atrophy, the tissues' brightness, and the scanner.

The idea is SynthSeg's (Billot et al. 2023). It makes synthetic cohorts, and the segmenter's
training examples. Positions are MNI millimetres.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

from adpu.synthetic.anatomy import Anatomy, Tissue

Brightness = tuple[float, float, float]  # of fluid, grey matter and white matter


@dataclass(frozen=True)
class Block:
    """A grid of voxels, and the source of all that is random in them."""

    shape: tuple[int, ...]
    voxel_mm: float
    random: np.random.Generator

    def blur(self, values: Tensor, sigma_mm: float, rise_mm: float = 0) -> Tensor:
        """Smooth the values. With `rise_mm`, each comes from that far along the second axis."""
        matrices = []
        for length, shift in zip(self.shape, (0, rise_mm, 0), strict=True):
            at = torch.arange(length) * self.voxel_mm
            weights = (-(((at[:, None] - shift - at) / sigma_mm) ** 2) / 2).softmax(1)
            matrices.append(weights * (weights > 1e-4))
        return along_axes(values.float(), matrices)

    def field(self, scale_mm: float) -> Tensor:
        """Draw smooth noise of unit variance, with features of about this size."""
        matrices = []
        for length in self.shape:
            at = torch.arange(length) * self.voxel_mm / scale_mm + self.random.random()
            apart = at[:, None] - torch.arange(-1, length * self.voxel_mm // scale_mm + 4)
            weights = (-1.3 * (apart**2).clamp(max=12)).exp()
            matrices.append(weights / weights.norm(dim=1, keepdim=True))
        return along_axes(self.noise([one.shape[1] for one in matrices]), matrices)

    def noise(self, shape: list[int]) -> Tensor:
        return torch.from_numpy(self.random.standard_normal(shape, np.float32))


@dataclass(frozen=True)
class Atrophy:
    """Severities from 0 to 1. The cortex's may differ from voxel to voxel."""

    ventricles: float
    hippocampus: float
    cortex: float | Tensor
    shrink_mm: float  # how far the hippocampus draws in, taking its surroundings along


@dataclass(frozen=True)
class Scanner:
    blur_mm: float
    coil: float  # the SD of the logarithm of its uneven gain
    spacing_mm: tuple[float, ...]
    noise: float
    gamma: float


def along_axes(values: Tensor, matrices: list[Tensor]) -> Tensor:
    """Multiply by a matrix along each of the three axes."""
    first, second, third = matrices
    values = second @ (values @ third.T)
    return (first @ values.flatten(1)).view(-1, *values.shape[1:])


def sample_at(volume: Tensor, from_template: Tensor, positions: Tensor) -> Tensor:
    grid = positions @ from_template[:, :3].T + from_template[:, 3]
    return grid_sample(volume[None], grid[None], align_corners=False)[0]


def labels_at(anatomy: Anatomy, positions: Tensor) -> Tensor:
    affine, sizes = anatomy.from_template, torch.tensor(anatomy.tissues.shape[::-1]).int()
    at = ((positions @ affine[:, :3].T + affine[:, 3] + 1) * (sizes / 2)).clamp(min=0)
    at = torch.minimum(at.int(), sizes - 1)
    return anatomy.tissues[at[..., 2], at[..., 1], at[..., 0]]


def between(labels: Tensor, first: int, last: int) -> Tensor:
    return (labels >= first) & (labels <= last)


def drawn_in(
    anatomy: Anatomy, block: Block, steps: Tensor, positions: Tensor, atrophy: Atrophy
) -> Tensor:
    """Move the positions, which are `steps` apart, as tissue does when fluid takes its room."""
    coarse = np.s_[::2, ::2, ::2]
    ventricles, body, sulci = sample_at(anatomy.swellings, anatomy.from_template, positions[coarse])
    swelling = 6.0 * atrophy.ventricles * ventricles - atrophy.shrink_mm * body
    swelling += 1.4 * torch.as_tensor(atrophy.cortex).expand(block.shape)[coarse] * sulci
    slopes = torch.stack(torch.gradient(swelling, spacing=2), -1) @ torch.linalg.inv(steps)
    moves = interpolate(slopes.permute(3, 0, 1, 2)[None], block.shape, mode="trilinear")[0]
    return positions + moves.permute(1, 2, 3, 0)


def atrophied(
    labels: Tensor, anatomy: Anatomy, block: Block, positions: Tensor, atrophy: Atrophy
) -> Tensor:
    """Turn tissue to fluid. The block's second axis runs downwards."""
    labels, rough, uniform = labels.clone(), block.field(7), block.random.uniform
    ventricles, hippocampus, cortex = atrophy.ventricles, atrophy.hippocampus, atrophy.cortex
    lateral = positions[..., 0].abs() - anatomy.hippocampi[:, 0].abs().mean()
    behind = positions[..., 1] < anatomy.hippocampi[:, 1].mean() - 15

    def to_horn(lost: Tensor, from_mm: float) -> None:
        horn = torch.where(behind[lost], Tissue.VENTRICLE, Tissue.HORN)
        labels[lost] = horn.where(lateral[lost] > from_mm, Tissue.FLUID).to(labels)

    if hippocampus:
        # It keeps its hold on the gyrus beneath, and so loses its top and its outer side.
        body = between(labels, Tissue.HIPPOCAMPUS, Tissue.AMYGDALA)
        held = block.blur(body, 1.5, rise_mm=hippocampus * uniform(0.5, 3))
        free = block.blur(~body, 1.5) * (lateral / 6).clamp(0, 1) * hippocampus * uniform(0, 2)
        lost = (labels == Tissue.HIPPOCAMPUS) & (held - free < 0.3 + 0.3 * hippocampus + rough / 25)
        to_horn(lost, block.random.normal(-4, 1))
        near = block.blur(between(labels, Tissue.HORN, Tissue.HIPPOCAMPUS), 2.5, uniform(-2, 0))
        reach = 0.55 - 0.5 * min(uniform(0.5, 1.2) * max(hippocampus, ventricles), 0.95)
        walls = ((labels == Tissue.WHITE) & (lateral > 3 + rough)) | (labels == Tissue.AMYGDALA)
        above = block.blur(labels == Tissue.HIPPOCAMPUS, 2, rise_mm=3) > 0.3
        to_horn(walls & ~above & (near > reach * (1 + rough / 8)), -np.inf)
    if uniform() < 0.75:
        near = block.blur(labels == Tissue.VENTRICLE, 2 + 3 * ventricles) * (1 + rough / 12)
        walls = (labels == Tissue.WHITE) | (labels == Tissue.STRIATUM) & (near > 0.3)
        walls &= positions[..., 0].abs() > 1.5  # the septum stays
        labels.masked_fill_(walls & (near > 0.55 - 0.48 * ventricles), Tissue.VENTRICLE)
    # Label maps of 2 mm close narrow sulci, which lie where cortex is furthest from white matter.
    far = block.blur(labels >= Tissue.WHITE, 2.0) < uniform(0, 0.07) + 0.1 * cortex + rough / 60
    far &= lateral.abs() + (positions[..., 2] + 25).abs() / 3 > 12  # white matter is thin there
    bare = block.blur(labels > Tissue.HORN, 1.5) < 0.45 + 0.4 * cortex + rough / 20
    thinned = between(labels, Tissue.TEMPORAL_CORTEX, Tissue.CORTEX) & (far | bare)
    labels.masked_fill_(thinned, Tissue.FLUID)
    chance, rise_mm, reach = uniform(), uniform(0.7, 2.2), uniform(-3, 12)
    if chance < 0.3 + hippocampus:  # and they close the fissure above the hippocampus
        roof = block.blur(labels == Tissue.HIPPOCAMPUS, 1.0, -rise_mm) > 0.45
        to_horn(roof & (labels >= Tissue.WHITE) & (lateral < reach + rough), -2)
    return labels


def painted(labels: Tensor, block: Block, brightness: Brightness, is_flair: bool = False) -> Tensor:
    """Give each tissue its brightness and its texture."""
    (fluid, grey, white), uniform = brightness, block.random.uniform
    # How far each tissue from the hippocampus on lies from grey matter towards white.
    whiteness = block.random.normal(
        [0.03, 0.03, 0, 0, 1, 0.35, 0.55, 0.15], [0.09, 0.08, 0.03, 0.04, 0, 0.15, 0.15, 0.1]
    )
    means = [0, fluid * uniform(0.8, 1.15), fluid, fluid, *(grey + (white - grey) * whiteness)]
    if is_flair:
        means[Tissue.HIPPOCAMPUS] *= uniform(1, 1.2)
        means[Tissue.AMYGDALA] *= uniform(1, 1.12)
    image = torch.tensor(means, dtype=torch.float32)[labels.int()]
    grain, contrast = block.field(uniform(1.5, 4)), white - grey
    hippocampus, tissue = labels == Tissue.HIPPOCAMPUS, labels > Tissue.HORN
    # The alveus is a film of white matter on the hippocampus, and its layers show as streaks.
    film = hippocampus & (block.blur(hippocampus, 0.8, rise_mm=1) < 0.55)
    image += contrast * (film * uniform(0, 0.7) + hippocampus * grain * uniform(0, 0.22))
    # Grey matter fades into white, more so where the white matter is thin.
    deep = block.blur(tissue, 1.8) > 0.97
    image = image.lerp(block.blur(image * tissue, uniform(0.7, 1.8)), deep * uniform(0, 0.7))
    return image + contrast * (grain * uniform(0, 0.12) + block.field(9) * uniform(0, 0.14))


def scanned(image: Tensor, block: Block, scanner: Scanner) -> tuple[Tensor, list[Tensor]]:
    """Acquire the image. Also gives, along each axis, the new voxels' centres in the old ones."""
    image = block.blur(image, scanner.blur_mm)
    image *= (block.field(block.random.uniform(40, 110)) * scanner.coil).exp()
    centres, profiles = [], []
    for length, spacing in zip(block.shape, scanner.spacing_mm, strict=True):
        step = max(spacing / block.voxel_mm, 1)
        centres.append(torch.arange(-block.random.random() * (step - 1), length + step - 1, step))
        apart = (centres[-1][:, None] - torch.arange(length)).abs()
        profile = (0.45 * step + 0.5 - apart).clamp(0, 1) + 1e-6 / (1 + apart) ** 4
        profiles.append(profile / profile.sum(1, keepdim=True))
    image = along_axes(image, profiles)
    image = (image + scanner.noise * block.noise(list(image.shape))).abs()
    return image.clamp(1e-4, 2.5) ** scanner.gamma, centres
