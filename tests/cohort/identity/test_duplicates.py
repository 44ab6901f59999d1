import numpy as np
import pytest
from scipy import ndimage

from adpu.cohort.identity.duplicates import SHAPE, find_duplicates, match_signatures, signature
from adpu.synthetic.people import draw_people
from tests.cohort.builders import head
from tests.phantoms.brain import make_brain


def signatures(stacks):
    return np.stack([signature(stack) for stack in stacks])


def rescan(slices, seed=0):
    moved = ndimage.shift(slices, (0, 2.4, -1.7), order=1)
    bias = np.linspace(0.85, 1.15, slices.shape[-1])
    noise = np.random.default_rng(seed).normal(0, 0.02, slices.shape)
    return (moved * bias + noise * (moved > 0.1)).astype(np.float32)


@pytest.fixture(scope="module")
def strangers():
    return signatures(head(person) for person in range(30))


@pytest.mark.parametrize("people", [0, 1, 2, 3, 5, 30])
def test_strangers_never_match(strangers, people):
    assert find_duplicates(strangers[:people]) == []


@pytest.mark.parametrize("people", [1, 2, 5, 30])
def test_a_rescan_matches_in_a_cohort_of_any_size(strangers, people):
    cohort = np.concatenate([strangers[:people], signatures([rescan(head(0))])])
    assert find_duplicates(cohort) == [(0, people)]


def test_one_person_under_four_names(strangers):
    cohort = np.concatenate([strangers, signatures(rescan(head(3), seed) for seed in range(3))])
    assert {i for pair in find_duplicates(cohort) for i in pair} == {3, 30, 31, 32}


def test_the_lower_and_upper_slices_of_one_head_match(strangers):
    whole = head(77, slices=14)
    cohort = np.concatenate([strangers, signatures([whole[:8], whole[8:, 2:-2, 2:-2]])])
    assert find_duplicates(cohort) == [(30, 31)]


def test_matching_two_cohorts_ignores_pairs_within_one(strangers):
    new = signatures([head(100), head(100), rescan(head(4))])
    assert match_signatures(strangers, new) == [(4, 2)]


def test_blank_stacks_match_nobody():
    blank = signatures([np.zeros((3, 32, 32), np.float16)] * 3)
    assert blank.shape == (3, *SHAPE)
    assert find_duplicates(blank) == []


def test_synthetic_people_from_one_template_are_told_apart():
    people = draw_people(8, prevalence=0.5, diagnosed_share=0.5, seed=0)
    slabs = [make_brain(one).voxels.transpose(2, 1, 0)[25:55:2] for one in people]
    slabs = [slab / np.percentile(slab[slab > 0], 85) for slab in slabs]
    assert find_duplicates(signatures([*slabs, rescan(slabs[5])])) == [(5, 8)]
