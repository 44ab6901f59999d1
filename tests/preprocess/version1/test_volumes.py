import functools

import nibabel as nib
import numpy as np
import pytest
import torch
from nibabel import affines
from scipy import ndimage

import adpu
from adpu.errors import UnusableScan
from adpu.preprocess import notes
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.views import axial_grid
from adpu.scans.scan import Volume
from tests.preprocess import heads
from tests.preprocess.heads import (
    brain,
    correlation,
    motion,
    moved,
    slab_distance_mm,
    transformed,
    whole_head,
)

stacked = functools.partial(heads.stacked, version=1)
TILT = motion((18, -9, 12), (35, -50, 70))


@functools.cache
def tilted_stack():
    return stacked(moved(whole_head(), TILT))


@functools.cache
def bare_stack():
    """Shifted by 20 mm, so that it is registered and not passed through."""
    return stacked(moved(brain(), motion(shift_mm=(20, 0, 0))))


def with_marker(volume, position_mm):
    index = np.round(affines.apply_affine(np.linalg.inv(volume.affine), position_mm)).astype(int)
    voxels = volume.voxels.copy()
    voxels[tuple(slice(at - 1, at + 2) for at in index)] = 2 * np.percentile(voxels, 99)
    return Volume(voxels, volume.affine), index


def test_an_aligned_stripped_brain_passes_through():
    stack = stacked(brain())
    assert stack.notes == (notes.ALREADY_ALIGNED, notes.ALREADY_STRIPPED)
    np.testing.assert_array_equal(stack.to_source, axial_grid(PreprocessSettings()))
    assert stack.slices.shape == (16, 112, 96)
    assert stack.quality["spacing_mm"] == 2 and stack.quality["coverage"] > 0.99
    assert np.percentile(stack.slices[-1, 40:70, 25:70], 75) == pytest.approx(1, abs=0.07)


def test_left_is_left_the_front_is_up_and_slices_rise():
    marked, _ = with_marker(brain(), (-30, 30, 20))
    found = ndimage.center_of_mass(stacked(marked).slices > 1.5)
    assert found == pytest.approx((12, 55.5 - 47 / 1.75, 47.5 - 30 / 1.75), abs=0.6)


def test_a_template_header_does_not_excuse_a_shifted_brain():
    shifted = Volume(np.roll(brain().voxels, 4, axis=2), brain().affine)
    stack = stacked(shifted)
    assert notes.ALREADY_ALIGNED not in stack.notes
    expected = motion(shift_mm=(-20, 0, 8)) @ bare_stack().to_source
    assert slab_distance_mm(stack.to_source, expected) < 0.5


def test_a_tilted_head_gives_the_slab_of_its_bare_brain():
    bare = bare_stack()
    expected = TILT @ motion(shift_mm=(-20, 0, 0)) @ bare.to_source
    assert slab_distance_mm(tilted_stack().to_source, expected) < 1
    assert correlation(tilted_stack().slices, bare.slices) > 0.98
    assert tilted_stack().notes == ()


def test_a_head_on_its_side_is_turned_upright_with_a_note():
    turn = motion((10, 95, -15), (-20, 10, 0))
    stack = stacked(moved(whole_head(), turn @ TILT))
    assert slab_distance_mm(stack.to_source, turn @ tilted_stack().to_source) < 1
    assert notes.DOUBTFUL_ORIENTATION in stack.notes


@pytest.mark.parametrize("size", [0.85, 1.08])
def test_heads_keep_their_size_and_their_cortex(size):
    stack = stacked(moved(whole_head(), motion(size=size) @ TILT))
    area, usual = (np.sum(one.slices[8] > 0.4) for one in (stack, tilted_stack()))
    assert area / usual == pytest.approx(size**2, rel=0.03)


def test_the_mask_takes_the_scalp_and_nothing_inside():
    unmasked = stacked(moved(whole_head(), TILT), mask_brain=False).slices
    masked = tilted_stack().slices
    assert np.mean(unmasked > 1.3) > 0.05 and np.mean(masked > 1.3) < 0.001
    np.testing.assert_array_equal(masked[6:, 30:85, 25:70], unmasked[6:, 30:85, 25:70])


def test_a_strongly_atrophied_head_is_aligned_and_keeps_its_atrophy():
    stack = stacked(moved(whole_head(severity=10, other_disease="hydrocephalus"), TILT))
    assert slab_distance_mm(stack.to_source, tilted_stack().to_source) < 2
    assert stack.dark_share > 2 * tilted_stack().dark_share


def test_storage_order_changes_no_pixel():
    head = moved(whole_head(), TILT)
    image = nib.Nifti1Image(head.voxels, head.affine).as_reoriented([[2, -1], [0, -1], [1, 1]])
    stack = stacked(Volume(image.get_fdata(dtype=np.float32), image.affine))
    np.testing.assert_allclose(stack.slices, tilted_stack().slices, atol=0.002)


def test_a_marker_goes_back_to_its_own_voxel():
    marked, index = with_marker(whole_head(), (26, -20, 4))
    marked = moved(marked, TILT)
    turned = nib.Nifti1Image(marked.voxels, marked.affine).as_reoriented([[2, -1], [0, 1], [1, 1]])
    steps = adpu.preprocessing(config={"format_version": 1})
    result = transformed(Volume(turned.get_fdata(dtype=np.float32), turned.affine), steps, "axial")
    middle = np.zeros(result["image"].shape, np.float32)
    middle[0, 4:13, 35:80, 25:72] = 1
    maps = (result["image"] - 1.2).clamp(min=0) * torch.from_numpy(middle)
    back = steps.inverse({"image": maps})["image"]
    assert back.shape[1:] == turned.shape
    np.testing.assert_allclose(back.affine, turned.affine, atol=1e-4)
    found = affines.apply_affine(turned.affine, ndimage.center_of_mass(back.numpy()[0]))
    assert found == pytest.approx(affines.apply_affine(marked.affine, index), abs=1.2)


def test_a_planted_bias_field_is_removed():
    i, j, _ = np.indices(brain().voxels.shape) / 40 - 1
    shaded = Volume(brain().voxels * np.exp(0.3 * i - 0.15 * j**2), brain().affine)

    def error(**settings):
        return np.abs(
            stacked(shaded, **settings).slices - stacked(brain(), **settings).slices
        ).max()

    assert error() < 0.03 and error(correct_bias=False) > 0.3


def test_offset_gain_and_missing_background_change_nothing():
    bare = brain()
    plain = stacked(bare).slices
    rescaled = Volume(bare.voxels / 300 - 1.5, bare.affine)
    np.testing.assert_allclose(stacked(rescaled).slices, plain, atol=0.002)
    holed = np.where(np.arange(83) < 2, np.nan, bare.voxels * (bare.voxels > 0))
    np.testing.assert_allclose(stacked(Volume(holed, bare.affine)).slices, plain, atol=0.01)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda voxels: voxels * 0, "blank"),
        (lambda voxels: voxels * np.nan, "NaN"),
        (lambda voxels: voxels[:, :, :4], "field of view is 166 × 200 × 8 mm"),
        (lambda voxels: voxels[:, :, :45], "covers"),
        (lambda voxels: voxels * (np.arange(83) < 45), "covers"),
        (
            lambda voxels: np.random.default_rng(0).random(voxels.shape) * (voxels > 0),
            "not look like",
        ),
    ],
)
def test_what_is_not_a_whole_brain_is_refused(change, reason):
    with pytest.raises(UnusableScan, match=reason):
        stacked(Volume(change(brain().voxels).astype(np.float32), brain().affine))


def test_with_alignment_off_the_header_is_believed():
    with pytest.raises(UnusableScan, match="MNI152 space already"):
        stacked(moved(brain(), TILT), align=False)


@pytest.mark.parametrize(("bottom", "top", "count"), [(-60, 70, 3), (-60, -59.5, 1), (69, 70, 2)])
def test_any_allowed_slab_works(bottom, top, count):
    stack = stacked(brain(), slab_bottom_mm=bottom, slab_top_mm=top, slices=count, width=40)
    assert stack.slices.shape == (count, 112, 40) and np.isfinite(stack.dark_share)
