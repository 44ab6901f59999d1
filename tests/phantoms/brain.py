"""A synthetic brain in template space, whose pose is known and which needs no segmenter."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from adpu.anatomy.template import SPACING_MM, load_template
from adpu.scans.scan import Volume
from adpu.synthetic.people import SITES, Person
from tests.phantoms.regions import load_regions, within_hippocampus

_WHITE_MATTER_LEVEL = 400
_WIDEST_HORN = 1.6  # in sizes of the template's hippocampus


def make_brain(person: Person, effect: float = 1.0) -> Volume:
    """A skull-stripped 2 mm volume in template space. `effect` multiplies every disease."""
    anatomy = np.random.default_rng(person.seed)
    scanner = np.random.default_rng([person.seed, person.visit])
    template = load_template()
    grey, white = make_tissue(person, effect, anatomy)
    second_site = person.site != SITES[0]
    grey_level = scanner.normal(0.69 if second_site else 0.66, 0.02)
    fluid_level = scanner.normal(0.22, 0.02)
    image = white + grey_level * grey + fluid_level * (template.brain - grey - white).clip(0)

    image = ndimage.map_coordinates(image, _deformed_grid(person, anatomy, scanner), order=1)
    inside = image > 0.05
    image *= np.exp(0.05 * _smooth_field(scanner, knots=3))
    noise = scanner.uniform(0.02, 0.035) + 0.005 * second_site
    image += noise * scanner.standard_normal(image.shape, dtype=np.float32)
    gain = _WHITE_MATTER_LEVEL * scanner.lognormal(0, 0.2)
    return Volume(np.round(np.abs(image) * inside * gain).astype(np.float32), template.affine)


def make_tissue(
    person: Person, effect: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Grey and white matter after ageing and disease; what they lose becomes fluid."""
    template, regions = load_template(), load_regions()
    # Each trait is 0 in the usual healthy person of 74, and is in standard deviations of the
    # healthy of one age, so that the overlap is known.
    own = random.standard_normal(7).clip(-2.5, 2.5)
    ageing = (max(person.age - 35, 0) / 39) ** 2 - 1  # none until 35, then ever faster
    disease = effect * person.severity
    hippocampus = own[0] + 1.3 * ageing + disease
    ventricles = own[1] + 2.0 * ageing + 0.4 * disease
    sulci = own[2] + 2.2 * ageing + 0.2 * disease
    entorhinal = 0.6 * own[0] + 0.8 * own[3] + 0.8 * ageing + 0.8 * disease
    temporoparietal = own[4] + 0.4 * disease
    frontal = own[5] + 0.5 * ageing + 4 * effect * (person.other_disease == "frontal_atrophy")
    ventricles += 4 * effect * (person.other_disease == "hydrocephalus")

    # Sulci widen: a voxel that is partly fluid already loses more than one deep in a gyrus.
    thinning = (
        _above_zero(0.6 + 0.18 * sulci)
        + _above_zero(1.0 + 0.5 * entorhinal) * regions.entorhinal
        + _above_zero(0.8 + 0.5 * temporoparietal) * regions.temporoparietal
        + _above_zero(0.8 + 0.6 * frontal) * regions.frontal
    )
    kept = (template.grey + template.white).clip(1e-3, 1) ** thinning
    kept *= _beyond(template.from_ventricles_mm, _above_zero(3.0 + 0.8 * ventricles))

    # The temporal horn is the room between a hippocampus, which loses 11% of its volume for each
    # standard deviation, and the wall around it, which gives way.
    sides = hippocampus + 0.35 * own[6] * np.array([-1, 1])
    size = np.sqrt(0.8 * 0.89**sides).clip(max=1)
    wall = (1.1 + 0.045 * sides + 0.03 * ventricles).clip(1, _WIDEST_HORN)
    kept *= 1 - within_hippocampus(*wall) + within_hippocampus(*size)
    return template.grey * kept, template.white * kept


def _above_zero(value: float) -> float:
    return max(float(value), 0.0)


def _beyond(distance_mm: np.ndarray, edge_mm: float) -> np.ndarray:
    """The share of each voxel that lies further away than `edge_mm`."""
    return ((distance_mm - edge_mm) / SPACING_MM + 0.5).clip(0, 1)


def _deformed_grid(
    person: Person, anatomy: np.random.Generator, scanner: np.random.Generator
) -> np.ndarray:
    """For each voxel of the person, the template voxel that it shows: size, pose and shape."""
    shape = load_template().t1.shape
    # Men's heads hold about 12% more.
    size = anatomy.normal(0.975 if person.sex == "M" else 0.94, 0.02) + anatomy.normal(0, 0.012, 3)
    turn = Rotation.from_rotvec(scanner.normal(0, 1.0, 3), degrees=True).as_matrix()
    centre = (np.array(shape, dtype=np.float32) - 1).reshape(3, 1, 1, 1) / 2
    grid = np.tensordot((turn / size).astype(np.float32), np.indices(shape, np.float32) - centre, 1)
    for axis in range(3):
        shift_mm = float(scanner.normal(0, 0.6))
        warp_mm = 1.1 * _smooth_field(anatomy, knots=7) + 0.9 * _smooth_field(anatomy, knots=18)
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
