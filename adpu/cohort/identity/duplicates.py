"""Finds the same person under two names, from their preprocessed slices.

How alike two strangers look depends on the scanner and the processing, so no fixed correlation
will do. Two people match when they are far closer to each other than either is to other people.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from adpu.cohort.findings import Findings
from adpu.cohort.identity.folders import side_of
from adpu.cohort.identity.similarity import describe, nearest, unit
from adpu.cohort.participants import Participant
from adpu.scans.scan import Scan

# Slices framed by their own outline survive another crop or position; slices left in place
# survive another brain mask. A signature has some of each.
_FRAMED, _IN_PLACE, _LENGTH = 6, 4, 1024
SHAPE = (_FRAMED + _IN_PLACE, _LENGTH)

# Distances are 1 - correlation. A match is within this share of the distance to a stranger:
_WHOLE_STACK = 0.5
_ONE_SLICE = 0.35  # stricter, since the best of many slices is more often close by chance
_MARGIN = 0.03  # taken off that share; it matters where everyone looks alike
_MOST_NAMES = 10  # beyond this many names for one person, "strangers" are that person too
_STRANGER_IN_A_PAIR = 0.5  # two people alone have no strangers; this is a close one
_FURTHEST_STRANGER = 0.7
_IDENTICAL = 1e-4
_HEAD_ABOVE = 0.1  # white matter is near 1
_REACH = 2.1  # standard deviations; a filled ellipse ends at 2


def signature(slices: np.ndarray) -> np.ndarray:
    """SHAPE, int8, from evenly spaced slices. It amounts to blurred images: patient data."""
    last = len(slices) - 1
    framed = np.linspace(0, last, _FRAMED).round().astype(int)
    in_place = np.linspace(0, last, _IN_PLACE + 2)[1:-1].round().astype(int)
    described = np.stack(
        [_describe_head(slices[i]) for i in framed] + [describe(slices[i]) for i in in_place]
    )[:, :_LENGTH]
    peak = np.maximum(np.abs(described).max(axis=1, keepdims=True), 1e-12)
    return np.round(127 * described / peak).astype(np.int8)


def _describe_head(picture: np.ndarray) -> np.ndarray:
    rows, columns = np.nonzero(picture > _HEAD_ABOVE)
    if not len(rows):
        return describe(picture)
    margin = max(picture.shape) // 2 + 2
    centre = np.array([columns.mean(), rows.mean()]) + 0.5 + margin
    reach = np.clip(_REACH * np.array([columns.std(), rows.std()]), 1, margin)
    frame = (*(centre - reach).tolist(), *(centre + reach).tolist())
    return describe(np.pad(picture, margin), frame)


def find_duplicates(signatures: np.ndarray) -> list[tuple[int, int]]:
    """Pairs (i, j), i < j, that look like one person. `signatures` is (people, *SHAPE)."""
    people = len(signatures)
    if people < 2:
        return []
    everyone = np.arange(people)
    pairs = set()
    for part in (signatures[:, :_FRAMED], signatures[:, _FRAMED:]):
        wholes = unit(unit(part).transpose(0, 2, 1).reshape(people, -1))  # low frequencies first
        pairs |= _close_pairs(wholes, everyone, wholes, everyone, _WHOLE_STACK)
    # Where one head was cut into two stacks, an end of one lies next to a slice of the other.
    ends = unit(signatures[:, [0, _FRAMED - 1]].reshape(-1, _LENGTH))
    every = unit(signatures[:, :_FRAMED].reshape(-1, _LENGTH))
    pairs |= _close_pairs(ends, everyone.repeat(2), every, everyone.repeat(_FRAMED), _ONE_SLICE)
    return sorted(pairs)


def match_signatures(first: np.ndarray, second: np.ndarray) -> list[tuple[int, int]]:
    """Pairs (i, j) where `first[i]` and `second[j]` look like one person."""
    pairs = find_duplicates(np.concatenate([first, second]))
    return [(i, j - len(first)) for i, j in pairs if i < len(first) <= j]


def _close_pairs(
    queries: np.ndarray, askers: np.ndarray, others: np.ndarray, owners: np.ndarray, share: float
) -> set[tuple[int, int]]:
    """`askers` and `owners` say whose each vector in `queries` and `others` is."""
    people = int(owners[-1]) + 1
    rank = int(np.clip(people // 3, 2, _MOST_NAMES))
    found, similarity = nearest(queries, others, (rank + 1) * (len(others) // people) + _MOST_NAMES)
    pairs = set()
    for asker, candidates, distances in zip(askers, owners[found], 1 - similarity, strict=True):
        closest: dict[int, float] = {}
        for candidate, distance in zip(candidates.tolist(), distances.tolist(), strict=True):
            if candidate != asker:
                closest.setdefault(candidate, distance)
        ranked = list(closest.values())
        stranger = ranked[rank - 1] if len(ranked) >= rank else _STRANGER_IN_A_PAIR
        limit = max(share * min(stranger, _FURTHEST_STRANGER) - _MARGIN, _IDENTICAL)
        pairs |= {
            (min(int(asker), other), max(int(asker), other))
            for other, distance in closest.items()
            if distance <= limit
        }
    return pairs


def groups_under_two_names(participants: Sequence[Participant]) -> dict[str, tuple[str, ...]]:
    members: dict[str, dict[str, None]] = defaultdict(dict)
    for participant in participants:
        members[participant.group][participant.id] = None
    return {group: tuple(ids) for group, ids in members.items() if len(ids) > 1}


def report_overlap(
    participants: Sequence[Participant],
    scans: Iterable[tuple[str, Scan]],
    findings: Findings,
    *,
    people_known: bool,
    sides_matter: bool,
) -> int:
    """Returns how many people appear twice. `scans` has each usable scan with its owner's ID."""
    sides: dict[str, set[str | None]] = defaultdict(set)
    groups = {one.id: one.group for one in participants}
    for owner, scan in scans:
        if owner in groups:
            sides[groups[owner]].add(side_of(scan))
    on_both = {group for group, own in sides.items() if {"train", "test"} <= own}
    renamed = set(groups_under_two_names(participants)) if people_known else set()
    if renamed:
        findings.warnings.append(
            f"People who seem, from their images, to appear under more than one ID: "
            f"{len(renamed):,}. When split by participant, each one's IDs share a fold."
        )
    if not sides_matter:
        if on_both:
            findings.notes.append(
                f"The train and test folders are ignored; {len(on_both):,} people are in both."
            )
        return len(renamed)
    if on_both:
        tested = sum("test" in own for own in sides.values())
        counted = (
            f"{len(on_both):,} of the {tested:,} people in test are also in train"
            if people_known
            else f"{len(on_both):,} runs of matching slices have pictures in both"
        )
        findings.warnings.append(
            f"Test and train share their people: {counted}. A score on the given split partly "
            "measures remembering them; --split participant doesn't."
        )
    elif people_known and {"train", "test"} <= set().union(*sides.values()):
        findings.notes.append("Nobody was found in both train and test.")
    return len(renamed | on_both)
