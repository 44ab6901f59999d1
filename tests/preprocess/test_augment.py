import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter, rotate

from adpu.preprocess.augment import AugmentationSettings

STILL = {"rotation_degrees": 0, "shift_share": 0, "zoom_share": 0, "gamma_share": 0}
KEYS = np.random.default_rng(0).integers(2**63, size=6, dtype=np.uint64)


def test_left_and_right_are_mirrored_and_nothing_else():
    images = torch.rand(6, 1, 20, 12)
    mirrored = AugmentationSettings(**STILL).apply(images, KEYS, mirrored=True)
    torch.testing.assert_close(mirrored, images.flip(-1), atol=1e-5, rtol=0)


def test_a_rotation_keeps_shapes_in_an_oblong_image():
    image = np.zeros((60, 40), dtype=np.float32)
    image[15:45, 17:23] = 1
    image = gaussian_filter(image, 1.5)
    settings = AugmentationSettings(**STILL | {"rotation_degrees": 30})
    largest = np.array([2**64 - 1], dtype=np.uint64)
    turned = settings.apply(torch.from_numpy(image)[None, None], largest, mirrored=False)
    expected = rotate(image, 30, reshape=False, order=1)
    assert turned[0, 0].numpy() == pytest.approx(expected, abs=1e-3)


def test_a_slice_changes_alike_whatever_shares_its_batch():
    images = torch.rand(6, 1, 20, 12)
    together = AugmentationSettings().apply(images, KEYS)
    alone = AugmentationSettings().apply(images[4:5], KEYS[4:5])
    torch.testing.assert_close(together[4:5], alone)
    assert not torch.allclose(alone, images[4:5], atol=0.05)
