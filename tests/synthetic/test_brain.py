from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from sklearn.metrics import roc_auc_score

from adpu.anatomy.template import load_template
from adpu.synthetic.anatomy import atrophy_mask, load_regions, within_hippocampus
from adpu.synthetic.brain import make_brain, make_tissue
from adpu.synthetic.people import Person, draw_people


def voxels(effect=1.0, **traits):
    return make_brain(Person("sub-001", seed=3, **traits), effect).voxels


def test_disease_takes_tissue_by_degrees_and_in_the_planted_places():
    healthy, mask = voxels(), atrophy_mask()
    mild, severe = (healthy - voxels(severity=severity) for severity in (2, 5))
    assert 0 < mild[mask].sum() < severe[mask].sum() / 1.5
    assert mask.sum() < 0.1 * np.sum(healthy > 0)
    near = ndimage.binary_dilation(mask, iterations=2)
    assert np.mean(near[severe > 0.2 * healthy.max()]) > 0.95


def test_without_effect_disease_leaves_no_trace():
    np.testing.assert_array_equal(voxels(0, severity=5, other_disease="hydrocephalus"), voxels())


def test_the_other_diseases_spare_the_hippocampus():
    def grey(**traits):
        return make_tissue(Person("sub-001", seed=3, **traits), 1, np.random.default_rng(3))[0]

    regions = load_regions()
    frontal = grey() - grey(other_disease="frontal_atrophy")
    widened = grey() - grey(other_disease="hydrocephalus")
    alzheimer = grey() - grey(severity=3)
    front, hippocampus = regions.frontal > 0.5, regions.hippocampus > 0.9
    assert frontal[front].mean() > 3 * alzheimer[front].mean()
    assert widened.sum() > 0
    assert (
        max(lost[hippocampus].mean() for lost in (frontal, widened))
        < 0.2 * alzheimer[hippocampus].mean()
    )


def test_a_hippocampus_scaled_in_width_and_height_loses_volume_by_the_square():
    whole, shrunk = within_hippocampus(1, 1), within_hippocampus(0.7, 1)
    left = load_template().millimetres()[0] < 0
    assert 3_000 < whole[left].sum() * 2**3 < 4_500  # mm³, as in an adult
    assert shrunk[left].sum() / whole[left].sum() == pytest.approx(0.49, abs=0.01)
    np.testing.assert_array_equal(shrunk[~left], whole[~left])


def test_age_takes_tissue_everywhere_and_ever_faster_but_disease_mostly_in_the_hippocampus():
    young, middle, old = (voxels(age=age) for age in (30, 60, 90))
    hippocampus, ventricles = load_regions().hippocampus > 0.5, load_template().from_ventricles_mm
    for region in (hippocampus, ventricles < 8, ~atrophy_mask()):
        assert 0 < (young - middle)[region].sum() < (middle - old)[region].sum()
    ageing, disease = middle - old, middle - voxels(age=60, severity=2)
    assert disease[hippocampus].sum() / disease.sum() > 3 * ageing[hippocampus].sum() / ageing.sum()


def test_a_mans_head_is_larger():
    assert np.sum(voxels(sex="M") > 0) / np.sum(voxels() > 0) == pytest.approx(1.12, abs=0.02)


def test_another_visit_shows_the_same_head_in_another_pose():
    first, second = voxels() > 0, voxels(visit=2) > 0
    assert second.sum() == pytest.approx(first.sum(), rel=0.003)
    assert np.sum(first != second) > 0.01 * first.sum()


def test_the_groups_overlap_as_usual_and_separate_at_thrice_the_effect():
    people = [replace(one, age=74) for one in draw_people(30, prevalence=0.5)]
    near = ndimage.binary_dilation(load_regions().hippocampus > 0.5, iterations=2)

    def auc(effect):
        images = (make_brain(one, effect).voxels for one in people)
        fluid = [np.mean(image[near] < 0.45 * np.percentile(image, 95)) for image in images]
        return roc_auc_score([one.diseased for one in people], fluid)

    assert 0.7 < auc(1) < 0.95 < auc(3)
