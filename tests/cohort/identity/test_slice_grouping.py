import numpy as np
import pytest

from adpu.cohort.identity.duplicates import describe, flipped
from adpu.cohort.identity.slice_grouping import find_chains
from tests.cohort.builders import head


def chains_of(pictures, seed=0):
    """Shuffles first, and answers in the original numbering."""
    order = np.random.default_rng(seed).permutation(len(pictures))
    shuffled = [pictures[i] for i in order]
    areas = np.array([np.mean(picture > 0.1) for picture in shuffled])
    chains = find_chains(np.stack([describe(picture) for picture in shuffled]), areas)
    return {tuple(order[list(chain.pictures)].tolist()): chain.clear for chain in chains}


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_slices_return_to_their_people_in_order(seed):
    pictures = np.concatenate([head(10 * seed + person, slices=8) for person in range(7)])
    assert chains_of(pictures, seed) == {tuple(range(i, i + 8)): True for i in range(0, 56, 8)}


def test_one_slice_each_is_not_clear():
    assert not any(chains_of([head(person)[0] for person in range(8)]).values())


def test_a_person_cut_in_two_is_not_two_clear_people():
    whole = [picture for person in range(12) for picture in head(person, slices=12)]
    cut = head(99, slices=20)
    chains = chains_of([*whole, *cut[:6], *cut[14:]])
    assert [clear for chain, clear in chains.items() if chain[0] >= len(whole)] == [False, False]
    assert sum(chains.values()) == 12


def test_mirrored_copies_are_not_new_people():
    pictures = np.concatenate([head(person) for person in range(4)])
    assert not any(chains_of([*pictures, *pictures[:, :, ::-1]]).values())


def test_flipping_a_description_equals_describing_the_flipped_picture():
    picture = head(0)[0]
    expected = [picture[:, ::-1], picture[::-1], picture[::-1, ::-1]]
    for found, turned in zip(flipped(describe(picture)), expected, strict=True):
        np.testing.assert_allclose(found, describe(turned), atol=1e-4)
