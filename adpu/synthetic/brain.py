"""One synthetic person's T1-weighted brain, made from the template's tissue maps."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from adpu.preprocess.template import SPACING_MM, load_template
from adpu.scans.scan import Volume
from adpu.synthetic.anatomy import load_regions
from adpu.synthetic.people import SITES, Person

_WHITE_MATTER_LEVEL = 400


def make_brain(person: Person, effect: float = 1.0) -> Volume:
    """A skull-stripped 2 mm volume in template space. `effect` multiplies every disease."""
    random = np.random.default_rng(person.seed)
    template = load_template()
    grey, white = _tissue(person, effect, random)
    second_site = person.site != SITES[0]
    grey_level = random.normal(0.69 if second_site else 0.66, 0.02)
    fluid_level = random.normal(0.22, 0.02)
    image = white + grey_level * grey + fluid_level * (template.brain - grey - white).clip(0)

    image = ndimage.map_coordinates(image, _deformed_grid(person, random), order=1)
    inside = image > 0.05
    image *= np.exp(0.05 * _smooth_field(random, knots=3))
    noise = random.uniform(0.02, 0.035) + 0.005 * second_site
    image += noise * random.standard_normal(image.shape, dtype=np.float32)
    gain = _WHITE_MATTER_LEVEL * random.lognormal(0, 0.2)
    return Volume(np.round(np.abs(image) * inside * gain).astype(np.float32), template.affine)


def _tissue(
    person: Person, effect: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Grey and white matter after ageing and disease; what they lose becomes fluid."""
    template, regions = load_template(), load_regions()
    # Each trait is in standard deviations of the healthy, so that the overlap is known.
    own = random.standard_normal(5).clip(-2.2, 2.2)
    ageing = (person.age - 74) / 7
    disease = effect * person.severity
    hippocampus = 0.95 * own[0] + 0.3 * ageing + disease
    ventricles = 0.9 * own[1] + 0.45 * ageing + 0.45 * disease
    sulci = 0.9 * own[2] + 0.45 * ageing + 0.15 * disease
    temporoparietal = own[3] + 0.4 * disease
    frontal = own[4] + 6 * effect * (person.other_disease == "frontal_atrophy")
    ventricles += 5 * effect * (person.other_disease == "hydrocephalus")

    # Sulci widen: a voxel that is partly fluid already loses more than one deep in a gyrus.
    thinning = (
        _above_zero(0.6 + 0.2 * sulci)
        + _above_zero(1.2 + 0.6 * temporoparietal) * regions.temporoparietal
        + _above_zero(1.2 + 0.6 * frontal) * regions.frontal
    )
    kept = (template.grey + template.white).clip(1e-3, 1) ** thinning
    kept *= _beyond(template.from_ventricles_mm, _above_zero(2.2 + 0.8 * ventricles))
    kept *= _beyond(regions.from_temporal_horn_mm, _above_zero(1.5 + 0.7 * hippocampus))
    kept_grey = np.exp(-_above_zero(0.25 + 0.12 * hippocampus) * regions.hippocampus)
    return template.grey * kept * kept_grey, template.white * kept


def _above_zero(value: float) -> float:
    return max(float(value), 0.0)


def _beyond(distance_mm: np.ndarray, edge_mm: float) -> np.ndarray:
    """The share of each voxel that lies further away than `edge_mm`."""
    return ((distance_mm - edge_mm) / SPACING_MM + 0.5).clip(0, 1)


def _deformed_grid(person: Person, random: np.random.Generator) -> np.ndarray:
    """For each voxel of the person, the template voxel that it shows: size, pose and shape."""
    shape = load_template().t1.shape
    size = random.normal(0.985 if person.sex == "M" else 0.965, 0.015) + random.normal(0, 0.012, 3)
    turn = Rotation.from_rotvec(random.normal(0, 1.0, 3), degrees=True).as_matrix()
    centre = (np.array(shape, dtype=np.float32) - 1).reshape(3, 1, 1, 1) / 2
    grid = np.tensordot((turn / size).astype(np.float32), np.indices(shape, np.float32) - centre, 1)
    for axis in range(3):
        shift_mm = float(random.normal(0, 0.6))
        warp_mm = 1.1 * _smooth_field(random, knots=7) + 0.9 * _smooth_field(random, knots=18)
        grid[axis] += centre[axis] + (shift_mm + warp_mm) / SPACING_MM
    return grid


def _smooth_field(random: np.random.Generator, knots: int) -> np.ndarray:
    """A Gaussian random field of unit variance on the template's grid; more knots, finer detail."""
    field = random.standard_normal((knots,) * 3, dtype=np.float32)
    for length in load_template().t1.shape:
        offsets = np.arange(knots)[:, None] - np.linspace(0, knots - 1, length)
        basis = np.exp(-(offsets**2), dtype=np.float32)
        field = np.tensordot(field, basis / np.linalg.norm(basis, axis=0), axes=(0, 0))
    return field
