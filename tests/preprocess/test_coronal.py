import io

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import ndimage

from adpu.preprocess.items import network_items
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.stack import Stack
from adpu.scans.scan import Volume
from tests.preprocess.heads import brain, correlation, picture_scan, prepare, stacked


def pictures_of(real_data, visit):
    paths = sorted((real_data / "oasis1-coronal" / visit).glob("*.png"))
    return [np.asarray(Image.open(path).convert("L")) for path in paths]


def stack_of(pictures, folder):
    folder.mkdir()
    scans = [picture_scan(folder / f"{n}.png", one) for n, one in enumerate(pictures)]
    return prepare(scans, view="coronal")[0]


def as_another_pipeline_saves_it(picture):
    """Off centre, enlarged, on a grey background, and as JPEG."""
    shifted = np.where(picture > 0, 20 + 0.8 * picture, 70).astype(np.uint8)
    framed = np.pad(shifted, [(30, 5), (10, 45)], constant_values=70)
    saved = io.BytesIO()
    Image.fromarray(framed).resize((370, 338), Image.BICUBIC).save(saved, "jpeg", quality=90)
    return np.asarray(Image.open(saved))


def test_planted_atrophy_lowers_the_medial_temporal_measure_and_not_the_brain():
    healthy, ill = (stacked(brain(severity=one), "coronal").measures for one in (0.0, 3.0))
    assert ill["medial_temporal"] < 0.9 * healthy["medial_temporal"]
    assert ill["brain"] > 0.93 * healthy["brain"]


def test_a_lesion_in_the_left_hippocampus_is_measured_on_the_left():
    sound = brain(age=30)
    x, y, z = nib.affines.apply_affine(sound.affine, np.indices(sound.voxels.shape).T).T
    lesion = (np.hypot(x + 26, z + 13) < 4.5) & (np.abs(y + 24) < 12)
    damaged = Volume(sound.voxels * np.where(lesion, 0.3, 1).astype("f4"), sound.affine)
    before, after = (stacked(one, "coronal").measures for one in (sound, damaged))
    assert after["medial_temporal_left"] < 0.9 * before["medial_temporal_left"]
    assert after["medial_temporal_right"] == pytest.approx(
        before["medial_temporal_right"], abs=0.02
    )


def test_a_map_of_the_lobes_goes_back_where_they_were_cut_from():
    items = network_items(PreprocessSettings(view="coronal"))
    rows, columns = np.indices((144, 160))
    slices = np.stack([0.3 + rows / 400 + columns / 300] * 3).astype(np.float32)
    back = items.onto_slices(np.asarray(items.of(Stack(slices, 0.0))))
    seen = back > 0
    assert seen.sum() == 3 * 2 * 40 * 48
    inner = ndimage.binary_erosion(seen, np.ones((1, 9, 9)))  # smoothing bends a ramp at its edges
    assert back[inner] == pytest.approx(slices[inner], abs=0.001)


def test_pictures_of_something_else_are_refused(tmp_path):
    noise = np.random.default_rng(0).integers(60, 255, (3, 120, 130))
    reasons = stack_of(np.pad(noise, [(0, 0), (20, 20), (20, 20)]), tmp_path / "a")
    assert set(reasons.values()) == {"it does not look like a coronal slice of a brain"}


def test_other_pipelines_pictures_become_the_same_input(real_data, tmp_path):
    pictures = pictures_of(real_data, "OAS1_0003_MR1")
    plain = stack_of(pictures, tmp_path / "plain")
    other = stack_of([as_another_pipeline_saves_it(one) for one in pictures[::-1]], tmp_path / "b")
    assert correlation(plain.slices, other.slices) > 0.97
    assert other.measures["medial_temporal"] == pytest.approx(
        plain.measures["medial_temporal"], abs=0.04
    )


def test_the_measure_follows_published_hippocampal_volumes(real_data, tmp_path):
    table = pd.read_csv(real_data / "oasis1-hippocampus.csv").merge(
        pd.read_csv(real_data / "cohort-tables" / "oasis_cross-sectional.csv")
    )[::25]
    stacks = [stack_of(pictures_of(real_data, one), tmp_path / one) for one in table.ID]
    measured = [stack.measures["medial_temporal"] for stack in stacks]
    assert correlation(measured, (table.LeftHippoVol + table.RightHippoVol) / table.eTIV) > 0.65
