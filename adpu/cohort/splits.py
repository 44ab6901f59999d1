"""Who is tested in which fold. It sees who is diagnosed, and never a stage."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adpu.cohort.participants import Cohort, Participant
from adpu.cohort.settings import CohortSettings
from adpu.errors import UserError

NEVER_TESTED = 0
HOLDOUT_PARTS = 5  # a single fold tests a fifth
_FEWEST_TO_TRAIN_ON = 2  # diagnosed, and undiagnosed


@dataclass(frozen=True)
class SplitMember:
    """As much of a person as the choice of folds may see."""

    group: str
    diagnosed: bool
    site: str | None = None
    side: str | None = None

    @classmethod
    def of(cls, person: Participant) -> "SplitMember":
        site = person.sample.covariates.site or person.sample.covariates.scanner
        return cls(person.group, person.is_diagnosed, site, person.side)


def split_cohort(cohort: Cohort, settings: CohortSettings) -> list[np.ndarray]:
    """Everyone's test fold, once for each repeat."""
    if settings.repeats > 1 and settings.split != "participant":
        raise UserError(f"--split {settings.split} is always the same. Leave out --repeats.")
    members = [SplitMember.of(person) for person in cohort.participants]
    return [
        assign_folds(members, settings.split, settings.folds, settings.seed + repeat)
        for repeat in range(settings.repeats)
    ]


def assign_folds(members: Sequence[SplitMember], split: str, folds: int, seed: int) -> np.ndarray:
    """Each member's test fold, from 1, or NEVER_TESTED. A group always shares a fold."""
    if split == "given":
        assigned = np.array([int(member.side == "test") for member in members])
        if not assigned.any():
            raise UserError("--split given found no usable scan under test/. Leave the flag out.")
    elif split == "site":
        assigned = _by_site(members)
    else:
        assigned = _by_participant(members, folds, seed)

    diagnosed = np.array([member.diagnosed for member in members])
    for fold in range(1, assigned.max() + 1):
        training = diagnosed[assigned != fold]
        if min(training.sum(), (~training).sum()) < _FEWEST_TO_TRAIN_ON:
            raise UserError(
                f"Too few people to split: fold {fold} would train on {training.sum()} diagnosed "
                f"and {(~training).sum()} undiagnosed, and needs {_FEWEST_TO_TRAIN_ON} of each. "
                "Add people, or choose another --split or --folds."
            )
    return assigned


def _groups(members: Sequence[SplitMember]) -> list[list[int]]:
    groups = defaultdict(list)
    for index, member in enumerate(members):
        groups[member.group].append(index)
    return list(groups.values())


def _by_participant(members: Sequence[SplitMember], folds: int, seed: int) -> np.ndarray:
    groups = _groups(members)
    diagnosed = np.array([any(members[index].diagnosed for index in group) for group in groups])
    if min(diagnosed.sum(), (~diagnosed).sum()) < folds:
        raise UserError(
            f"Too few people to split: {folds} folds need {folds} diagnosed and {folds} "
            f"undiagnosed, and there are {diagnosed.sum()} and {(~diagnosed).sum()}. "
            "Add people, or lower --folds."
        )
    # Dealt like cards, the diagnosed first, so that each fold gets its share of both.
    order = np.random.default_rng(seed).permutation(len(groups))
    order = order[np.argsort(~diagnosed[order], kind="stable")]
    assigned = np.zeros(len(members), dtype=int)
    for place, group in enumerate(order):
        assigned[groups[group]] = place % (HOLDOUT_PARTS if folds == 1 else folds) + 1
    return np.where(assigned <= folds, assigned, NEVER_TESTED)


def _by_site(members: Sequence[SplitMember]) -> np.ndarray:
    missing = sum(member.site is None for member in members)
    sites = np.empty(len(members), dtype=object)
    for group in _groups(members):
        sites[group] = members[group[0]].site or ""
    names, assigned = np.unique(sites, return_inverse=True)
    if missing or len(names) < 2:
        raise UserError(
            f"--split site needs everyone's site, and at least two sites; {missing} people have "
            "none. Add a 'site' column to the label table."
        )
    return assigned + 1
