import functools

import numpy as np
import pytest
import torch
from nibabel import affines

from adpu.anatomy.measures import measure
from adpu.anatomy.segmentation import segment_head
from adpu.synthetic.brain import make_brain, region_weight
from adpu.synthetic.people import SITES, Person


@functools.cache
def brain(effect=1.0, **traits):
    return make_brain(Person("sub-001", seed=3, **traits), effect)


def lost(region, **traits):
    """The share of the region's brightness that these traits take away."""
    healthy, changed = brain(), brain(**traits)
    indices = np.moveaxis(np.indices(healthy.voxels.shape), 0, -1)
    at = torch.tensor((affines.apply_affine(healthy.affine, indices) - [0, -17, 7]) / 0.905)
    inside = (region_weight(region, at + torch.tensor([0, -17, 7])) > 0.5).numpy()
    return 1 - changed.voxels[inside].sum() / healthy.voxels[inside].sum()


def test_disease_takes_tissue_by_degrees_and_in_the_planted_places():
    assert 0 < lost("medial_temporal", severity=1) < lost("medial_temporal", severity=3) / 1.5
    assert abs(lost("frontal", severity=3)) < lost("medial_temporal", severity=3) / 4


def test_some_cases_spare_the_hippocampus_and_lose_cortex_instead():
    sparing = {"severity": 3, "spares_hippocampus": True}
    assert lost("temporoparietal", **sparing) > 1.5 * lost("temporoparietal", severity=3) > 0
    assert lost("medial_temporal", **sparing) < lost("medial_temporal", severity=3) / 4


def test_without_effect_disease_leaves_no_trace():
    ill = brain(0, severity=5, other_disease="hydrocephalus")
    np.testing.assert_array_equal(ill.voxels, brain().voxels)


def test_frontal_atrophy_lies_in_front():
    other = {"other_disease": "frontal_atrophy"}
    assert lost("frontal", **other) > 0.02 > 4 * abs(lost("medial_temporal", **other))


def test_the_segmenter_finds_the_hippocampus_that_age_and_disease_shrink():
    young, old, ill = (
        measure(segment_head(brain(**traits)))["hippocampus_ml"]
        for traits in ({"age": 30}, {"age": 85}, {"age": 85, "severity": 3})
    )
    assert 9 > young > 1.05 * old > 1.2 * ill > 3


def test_a_mans_head_is_larger():
    assert np.sum(brain(sex="M").voxels > 0) / np.sum(brain().voxels > 0) == pytest.approx(
        1.12, abs=0.02
    )


def test_another_scanner_shows_the_same_head_in_thick_slices():
    thin, thick = brain(), brain(site=SITES[2], visit=2)
    assert affines.voxel_sizes(thick.affine).tolist() == [1.5, 5, 1.5]
    sizes = [np.sum(one.voxels > 0) * abs(np.linalg.det(one.affine)) for one in (thin, thick)]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.02)
