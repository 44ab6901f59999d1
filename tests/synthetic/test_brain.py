import numpy as np
from scipy import ndimage
from sklearn.metrics import roc_auc_score

from adpu.synthetic.anatomy import atrophy_mask, load_regions
from adpu.synthetic.brain import make_brain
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
    healthy, regions = voxels(), load_regions()
    frontal = healthy - voxels(other_disease="frontal_atrophy")
    widened = healthy - voxels(other_disease="hydrocephalus")
    alzheimer = healthy - voxels(severity=3)
    front, hippocampus = regions.frontal > 0.5, regions.hippocampus > 0.5
    assert frontal[front].mean() > 3 * alzheimer[front].mean()
    assert widened.sum() > 0
    assert (
        max(lost[hippocampus].mean() for lost in (frontal, widened))
        < 0.2 * alzheimer[hippocampus].mean()
    )


def test_the_groups_overlap_as_usual_and_separate_at_twice_the_effect():
    people = draw_people(36, prevalence=0.5)

    def auc(effect):
        images = (make_brain(one, effect).voxels for one in people)
        weights = load_regions().hippocampus
        darkness = [-np.sum(image * weights) / np.percentile(image, 95) for image in images]
        return roc_auc_score([one.diseased for one in people], darkness)

    assert 0.8 < auc(1) < 0.99 <= auc(2)
