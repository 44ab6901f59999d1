import numpy as np
import pytest

from adpu.cohort.splits import SplitMember, assign_folds
from adpu.errors import UserError


@pytest.mark.parametrize("seed", range(10))
def test_a_group_shares_a_fold_and_the_diagnosed_are_spread(seed):
    generator = np.random.default_rng(seed)
    groups = generator.integers(60, size=80)
    members = [SplitMember(str(group), bool(group % 4 == 0)) for group in groups]
    folds = assign_folds(members, "participant", 5, seed)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    diagnosed = [len(set(groups[(folds == fold) & (groups % 4 == 0)])) for fold in range(1, 6)]
    assert max(diagnosed) - min(diagnosed) <= 1
    assert not np.array_equal(folds, assign_folds(members, "participant", 5, seed + 1))


def test_one_fold_is_a_fifth():
    members = [SplitMember(str(number), number < 10) for number in range(50)]
    folds = assign_folds(members, "participant", 1, 0)
    assert np.bincount(folds).tolist() == [40, 10]
    assert folds[:10].sum() == 2


def test_sites_are_held_out_whole():
    members = [
        SplitMember(str(number), number % 2 == 0, "abc"[number // 4]) for number in range(12)
    ]
    assert assign_folds(members, "site", 5, 0).tolist() == [1] * 4 + [2] * 4 + [3] * 4
    with pytest.raises(UserError, match="1 people have none"):
        assign_folds([*members, SplitMember("x", False)], "site", 5, 0)


@pytest.mark.parametrize(("diagnosed", "folds"), [(4, 5), (2, 2), (2, 1)])
def test_too_few_people(diagnosed, folds):
    members = [SplitMember(str(number), number < diagnosed) for number in range(30)]
    with pytest.raises(UserError, match="Too few people to split"):
        assign_folds(members, "participant", folds, 0)
