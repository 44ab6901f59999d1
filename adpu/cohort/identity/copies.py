"""Finds the scans that are one image met twice, and makes one visit and one person of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from adpu.cohort.findings import Findings
from adpu.cohort.identity.duplicates import describe, unit
from adpu.cohort.identity.ids import natural_key
from adpu.cohort.identity.matching import Roster, as_one_opinion, join_people
from adpu.cohort.identity.visits import Candidate, Stacks, Visit
from adpu.preprocess.stack import Stack

COPY = "a copy of another scan"

_EVERY = 48  # of a description's coefficients, every so many are enough to find the likely copies
_NEAR = 0.1  # between those, as unit vectors
_SAME_IMAGE = 0.005  # root mean square, with white matter near 1; the noise of any rescan is more


def find_originals(stacks: Sequence[Stack]) -> list[int]:
    """For each stack, the position of the first with the same image, in any format or scale."""
    marks = [unit(describe(one.slices[len(one.slices) // 2])[::_EVERY]) for one in stacks]
    originals, tree = list(range(len(stacks))), KDTree(marks) if marks else None
    for first, mark in enumerate(marks):
        if tree and originals[first] == first and mark.any():
            for other in tree.query_ball_point(mark, _NEAR):
                if originals[other] == other > first and _are_same(stacks[first], stacks[other]):
                    originals[other] = first
    return originals


def _are_same(first: Stack, second: Stack) -> bool:
    if first.slices.shape != second.slices.shape:
        return False
    difference = np.subtract(first.slices, second.slices, dtype=np.float32)
    return bool(np.mean(difference**2) < _SAME_IMAGE**2)


def merge_copies(
    roster: Roster,
    candidates: Sequence[Candidate],
    stacks: Stacks,
    findings: Findings,
    across_ids: bool,
) -> Roster | None:
    """Leave out each copied visit, give its rows to the original, and join the two owners.

    None if there is no copy. Under a given split, each side keeps one of its own.
    """

    def order(pair: tuple[Candidate, Visit]) -> tuple:
        owner, visit = pair[0].person.identifier, pair[1]
        names = natural_key(owner or ""), visit.entries[0].own_parts
        return not visit.date, visit.date, not owner, names

    visits = sorted(((one, visit) for one in candidates for visit in one.visits), key=order)
    originals = find_originals([stacks[visit.scan_names] for _, visit in visits])
    kept: dict[tuple, Visit] = {}
    rows = {entry.scan.name: entry.rows for entry in roster.entries}
    same, copied = [], False
    for (one, visit), original in zip(visits, originals, strict=True):
        key, owner = one.person.key, visits[original][0].person.key
        if across_ids and roster.people_known and key != owner:
            same.append((key, owner))
            key = owner
        if (first := kept.setdefault((original, key, one.side), visit)) is not visit:
            findings.exclude(visit.every_scan, COPY)
            name, copied = first.scan_names[0], True
            rows[name] = as_one_opinion((*rows[name], *rows[visit.scan_names[0]]))
    if not (same or copied):
        return None
    people = [
        replace(one, entries=tuple(replace(e, rows=rows[e.scan.name]) for e in one.entries))
        for one in roster.people
    ]
    return replace(roster, people=join_people(people, same))
