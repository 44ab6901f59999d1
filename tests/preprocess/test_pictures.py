import numpy as np
import pytest

from adpu.preprocess.pictures import crop_pictures, fit_into
from tests.preprocess.heads import correlation, disc


def stacked(*pictures, crop=True):
    slices = np.concatenate([fit_into(one[None], pictures[-1].shape) for one in pictures])
    return crop_pictures(slices, (112, 96), crop)


def extent(picture):
    bright = picture > picture.max() / 2
    return bright.any(axis=1).sum(), bright.any(axis=0).sum()


@pytest.mark.parametrize("seed", range(5))
def test_a_round_head_anywhere_fills_the_width_and_stays_round(seed):
    random = np.random.default_rng(seed)
    picture = disc(
        random.integers(200, 260, 2), random.integers(70, 130, 2), random.integers(45, 65)
    )
    (result,) = stacked(picture * random.uniform(0.1, 50)).slices
    rows, columns = extent(result)
    assert result.shape == (112, 96)
    assert abs(rows - columns) <= 2 and columns > 82
    assert result[56, 48] == pytest.approx(1, abs=0.01) and result[0, 0] == 0


def test_differences_of_size_and_brightness_between_slices_survive():
    large, small = stacked(disc(radius=40), disc(radius=20, level=100)).slices
    assert extent(small)[0] / extent(large)[0] == pytest.approx(0.5, abs=0.03)
    assert small[56, 48] / large[56, 48] == pytest.approx(0.5, abs=0.01)


def test_one_slice_at_two_resolutions_comes_out_alike():
    assert correlation(*stacked(disc(), disc((240, 200), (120.5, 100.5), 60)).slices) > 0.99


def test_fine_stripes_average_out_instead_of_aliasing():
    striped = disc((700, 700), (350, 350), 330) * np.where(np.arange(700) % 2, 1, 0.5)
    middle = stacked(striped).slices[0, 40:70, 30:60]
    assert middle == pytest.approx(np.full(middle.shape, 0.75), abs=0.02)


def test_a_caption_does_not_widen_the_crop():
    captioned = disc()
    captioned[2:6, 2:12] = 200
    np.testing.assert_array_equal(stacked(captioned).slices, stacked(disc()).slices)


def test_without_cropping_the_margin_stays():
    assert extent(stacked(disc(), crop=False).slices[0])[0] == pytest.approx(
        61 * 112 / 120, abs=1.5
    )


def test_dark_share_counts_enclosed_fluid_and_not_background():
    assert stacked(disc(radius=40) - disc(radius=20)).dark_share == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize("shape", [(1, 2), (2, 300), (300, 1), (3, 3)])
def test_degenerate_pictures_still_give_finite_slices(shape):
    picture = np.zeros(shape, np.float32)
    picture.flat[-1] = 9
    stack = stacked(picture)
    assert stack.slices.shape == (1, 112, 96)
    assert np.isfinite([*stack.slices.ravel(), *stack.quality.values()]).all()
