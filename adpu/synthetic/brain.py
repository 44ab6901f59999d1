"""One synthetic person's T1-weighted brain: their shape, their atrophy, and their scanner."""

from dataclasses import replace

import numpy as np
import torch
from nibabel import affines
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn.functional import interpolate

from adpu.anatomy.template import load_template
from adpu.scans.scan import Volume
from adpu.synthetic.anatomy import Anatomy, template_anatomy
from adpu.synthetic.painting import (
    Atrophy,
    Block,
    Brightness,
    Scanner,
    atrophied,
    drawn_in,
    labels_at,
    painted,
    scanned,
)
from adpu.synthetic.people import SITES, Person

_VOXEL_MM, _SHAPE = 1.5, (126, 102, 102)
_AXES = np.array([[0, 0, 1.0], [1, 0, 0], [0, -1, 0]])  # forwards, downwards and to the right
_CENTRE = np.array([0.0, -17.0, 7.0])
_SCANNERS: tuple[tuple[Brightness, Scanner], ...] = (
    ((0.15, 0.6, 1.0), Scanner(0.6, 0.05, (1.5, 1.5, 1.5), 0.02, 1.0)),
    ((0.26, 0.74, 1.0), Scanner(0.9, 0.12, (1.5, 1.5, 1.5), 0.04, 1.4)),
    ((0.2, 0.68, 1.0), Scanner(0.6, 0.08, (1.5, 5.0, 1.5), 0.025, 0.85)),
)
# Each region is a few balls in the right hemisphere, and their mirror images: x, y, z and radius.
REGIONS = {
    "medial_temporal": ((26, -6, -26, 15), (28, -22, -16, 15), (27, -34, -6, 11)),
    "temporoparietal": ((56, -28, -12, 20), (50, -58, 28, 24), (8, -60, 38, 20)),
    "frontal": ((18, 52, 0, 24), (38, 34, 20, 24)),
}


def make_brain(person: Person, effect: float = 1.0, anatomy: Anatomy | None = None) -> Volume:
    """Paint a skull-stripped scan. `effect` multiplies every disease."""
    anatomy = anatomy or template_anatomy()
    block = Block(_SHAPE, _VOXEL_MM, np.random.default_rng(person.seed))
    coarse = replace(block, shape=tuple(n // 3 for n in _SHAPE), voxel_mm=3 * _VOXEL_MM)
    steps, positions = _own_shape(person, coarse)
    atrophy = _atrophy(person, effect, block.random, positions)
    positions = _enlarged(positions.permute(3, 0, 1, 2)).permute(1, 2, 3, 0).contiguous()
    before = labels_at(anatomy, drawn_in(anatomy, block, steps / 3, positions, atrophy))
    labels = atrophied(before, anatomy, block, positions, atrophy)

    block = replace(block, random=np.random.default_rng([person.seed, person.visit]))
    brightness, scanner = _SCANNERS[SITES.index(person.site)]
    image, centres = scanned(painted(labels, block, brightness), block, scanner)
    nearest = [at.round().long().clamp(0, n - 1) for at, n in zip(centres, _SHAPE, strict=True)]
    image *= (labels > 0)[nearest[0]][:, nearest[1]][:, :, nearest[2]]
    first = (np.array([at[0] for at in centres]) - (np.array(_SHAPE) - 1) / 2) * _VOXEL_MM
    affine = affines.from_matvec(_AXES * scanner.spacing_mm, _CENTRE + _AXES @ first)
    return Volume((image * 400 * block.random.lognormal(0, 0.2)).round().numpy(), affine)


def atrophy_mask() -> Volume:
    """Mark, in template space, where synthetic Alzheimer's disease takes most of its tissue."""
    template = load_template()
    at = torch.tensor(template.millimetres()).permute(1, 2, 3, 0)
    planted = region_weight("medial_temporal", at) + region_weight("temporoparietal", at)
    return Volume((planted.numpy() > 0.5) & (template.brain > 0.5), template.affine)


def region_weight(name: str, positions: Tensor) -> Tensor:
    """How far each MNI position lies within the region, from 0 to 1."""
    right = torch.cat([positions[..., :1].abs(), positions[..., 1:]], -1)
    balls = torch.tensor(REGIONS[name])
    nearest = ((right[..., None, :] - balls[:, :3]).norm(dim=-1) / balls[:, 3]).amin(-1)
    return (-(nearest**4)).exp()


def _own_shape(person: Person, block: Block) -> tuple[Tensor, Tensor]:
    """The steps between the block's voxels, and the template position that each shows."""
    random = block.random
    size = random.normal(0.94 if person.sex == "M" else 0.905, 0.02) + random.normal(0, 0.012, 3)
    turn = Rotation.from_rotvec(random.normal(0, 1.5, 3), degrees=True).as_matrix()
    steps = torch.tensor(turn @ _AXES / size * block.voxel_mm).float()
    indices = torch.meshgrid(*(torch.arange(n) - (n - 1) / 2 for n in block.shape), indexing="ij")
    warp = torch.stack([1.2 * block.field(30) + 0.5 * block.field(11) for _ in "xyz"], -1)
    return steps, torch.stack(indices, -1) @ steps.T + torch.tensor(_CENTRE).float() + warp


def _atrophy(person: Person, effect: float, random: np.random.Generator, at: Tensor) -> Atrophy:
    """Each trait is 0 in the usual healthy person of 74, and in SDs of the healthy of one age."""
    own = random.standard_normal(6).clip(-2.5, 2.5)
    ageing = (max(person.age - 35, 0) / 39) ** 2 - 1  # none until 35, then ever faster
    disease = effect * person.severity
    limbic, cortical = (0, disease) if person.spares_hippocampus else (disease, 0.4 * disease)
    other = {person.other_disease: 4 * effect}
    hippocampus = own[0] + 1.3 * ageing + 1.3 * limbic
    ventricles = own[1] + 2.0 * ageing + 0.3 * disease + other.get("hydrocephalus", 0)
    traits = {
        "medial_temporal": own[2] + 0.6 * limbic,
        "temporoparietal": own[3] + 4 * cortical,
        "frontal": own[4] + 2 * other.get("frontal_atrophy", 0),
    }
    local = sum(float(trait) * region_weight(name, at) for name, trait in traits.items())
    cortex = torch.as_tensor(0.3 + 0.06 * float(own[5] + 2.2 * ageing) + 0.1 * local)
    return Atrophy(
        float(np.clip(0.25 + 0.08 * ventricles, 0, 1)),
        float(np.clip(0.25 + 0.08 * hippocampus, 0.01, 1)),
        _enlarged(cortex.clamp(0, 1.2)[None])[0],
        shrink_mm=0.2 + 0.3 * float(hippocampus),
    )


def _enlarged(channels: Tensor) -> Tensor:
    return interpolate(channels[None], _SHAPE, mode="trilinear")[0]
