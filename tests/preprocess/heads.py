"""Synthetic heads and scans for the preprocessing tests."""

import functools
from pathlib import Path

import nibabel as nib
import numpy as np
from monai.data import MetaTensor
from nibabel import affines
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

from adpu.preprocess.pipeline import as_stack, build_pipeline, prepare_stacks
from adpu.preprocess.settings import PreprocessSettings
from adpu.scans.scan import Scan, Volume
from adpu.scans.settings import ScanSettings
from adpu.synthetic.people import Person
from tests.phantoms.brain import make_brain


@functools.cache
def brain(**traits):
    return make_brain(Person("sub-001", seed=5, **traits))


@functools.cache
def whole_head(**traits):
    """The brain inside fluid, bone and a scalp brighter than itself, on a long neck."""
    bare = brain(**traits)
    margins = [(12, 12), (12, 12), (45, 12)]
    voxels = np.pad(bare.voxels / np.percentile(bare.voxels, 97), margins)
    affine = bare.affine @ affines.from_matvec(np.eye(3), [-12, -12, -45])
    away_mm = ndimage.distance_transform_edt(voxels == 0, sampling=2)
    x, y, z = affines.apply_affine(affine, np.indices(voxels.shape).T).T
    voxels[(away_mm > 0) & (away_mm <= 2)] = 0.2
    voxels[(away_mm > 6) & (np.hypot(x, y + 25) < 55) & (z < -30)] = 0.6
    voxels[(away_mm > 6) & (away_mm <= 14)] = 1.5
    noise = np.random.default_rng(0).rayleigh(0.02, voxels.shape)
    return Volume((voxels + noise).astype(np.float32), affine)


def motion(degrees=(0, 0, 0), shift_mm=(0, 0, 0), size=1.0):
    return affines.from_matvec(
        size * Rotation.from_rotvec(degrees, degrees=True).as_matrix(), shift_mm
    )


def moved(volume, by):
    return Volume(volume.voxels, by @ volume.affine)


def slab_distance_mm(first, second):
    """The mean distance between where two `to_source` matrices put the middle of the slab."""
    points = np.mgrid[0:16:3, 20:93:12, 18:79:12].reshape(3, -1).T
    apart = affines.apply_affine(first, points) - affines.apply_affine(second, points)
    return np.linalg.norm(apart, axis=1).mean()


def correlation(first, second):
    return np.corrcoef(np.ravel(first).astype(float), np.ravel(second).astype(float))[0, 1]


def disc(shape=(120, 100), centre=(60, 50), radius=30, level=200):
    rows, columns = np.indices(shape)
    return (np.hypot(rows - centre[0], columns - centre[1]) <= radius) * np.float32(level)


def volume_scan(path, volume):
    nib.save(nib.Nifti1Image(volume.voxels, volume.affine), path)
    return Scan(path.name, "volume", (path,), Path(path.name))


def picture_scan(path, picture):
    Image.fromarray(picture.astype(np.uint8)).save(path)
    return Scan(path.name, "picture", (path,), Path(path.name))


def prepare(*groups, view="axial", **settings):
    return prepare_stacks(groups, ScanSettings(), PreprocessSettings(view=view, **settings))


def transformed(volume, steps, view):
    """What the pipeline makes of a volume in memory."""
    image = MetaTensor(volume.voxels[None].copy(), volume.affine, {"is_volume": True})
    return steps({"image": image, "view": view}, start=1)


def stacked(volume, view="axial", **settings):
    steps = build_pipeline(ScanSettings(), PreprocessSettings(view=view, **settings))
    return as_stack(transformed(volume, steps, view))
