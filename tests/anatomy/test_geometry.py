import numpy as np
import pytest
import SimpleITK as sitk
from nibabel import affines
from scipy import ndimage

from adpu.anatomy.geometry import opened, regrid, resample, shrink, to_itk
from adpu.scans.scan import Volume


@pytest.mark.parametrize("box", [(1, 9, 9), (5, 5, 5), (2, 7, 7), (3, 7, 7)])
def test_opening_is_scipys(box):
    for seed in range(5):
        mask = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(9, 40, 30)), 4) > 0
        expected = ndimage.binary_opening(mask, np.ones(box))
        assert expected.any() and np.array_equal(opened(mask, box), expected)


@pytest.mark.parametrize("order", ["C", "F"])
def test_resampling_a_block_is_resampling_the_whole(order):
    for seed in range(40):
        random = np.random.default_rng(seed)
        own, grid = (
            affines.from_matvec(np.eye(3) + random.normal(0, 0.3, (3, 3)), random.normal(0, 8, 3))
            for _ in range(2)
        )
        volume = Volume(np.asarray(random.random((20, 24, 16)), "f4", order), own)
        expected = resample(to_itk(volume), grid, (7, 9, 11))
        np.testing.assert_allclose(regrid(volume, grid, (7, 9, 11)), expected, atol=1e-6)


@pytest.mark.parametrize("order", ["C", "F"])
def test_shrinking_is_itks(order):
    voxels = np.random.default_rng(0).random((13, 9, 22), np.float32)
    volume = Volume(np.asarray(voxels, order=order), np.diag([1, 2.5, 0.6, 1]))
    theirs, ours = sitk.BinShrink(to_itk(volume), [2, 1, 3]), shrink(volume, 2)
    assert np.array_equal(ours.voxels, sitk.GetArrayFromImage(theirs).T)
    assert ours.affine[:3, 3] == pytest.approx(theirs.GetOrigin())
