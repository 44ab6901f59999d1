"""Sorts loose slices into people, from the pictures alone.

Consecutive slices of one head are far more alike than any slices of two heads, so joining the
most similar pairs, at most two to a slice, strings each person's slices into a chain.
"""

import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from adpu.cohort.findings import Findings
from adpu.cohort.identity.duplicates import LENGTH, describe, flipped, nearest
from adpu.cohort.identity.matching import Entry, Roster, Subject
from adpu.console import progress
from adpu.errors import UnusableScan, UserError
from adpu.scans.pictures import read_picture
from adpu.scans.settings import ScanSettings

MAX_PICTURES = 100_000
_CANDIDATES = 12
_WEAKEST_LINK = 0.65
# A chain is clear when no outsider comes within this factor of its links, in 1 - correlation.
_CLEARANCE = 1.25
_FEWEST_SLICES = 3
_HEAD_ABOVE = 0.1  # of the brightest pixel
# A person cut in two leaves a piece of half the usual length or less; two joined, twice it.
_USUAL_LENGTH = (0.6, 1.5)
_LEAST_SHARE_CLEAR = 0.9  # of the pictures; below it, the usual length itself is in doubt


@dataclass(frozen=True)
class Chain:
    pictures: tuple[int, ...]  # in anatomical order
    clear: bool


def find_chains(descriptions: np.ndarray, areas: np.ndarray) -> list[Chain]:
    """String described pictures into chains, which run the way that their `areas` shrink."""
    neighbours, similarity = nearest(descriptions, descriptions, _CANDIDATES + 1)
    chains = _walk(_link(neighbours, similarity))
    owner = np.empty(len(descriptions), dtype=np.intp)
    for number, chain in enumerate(chains):
        owner[chain] = number
    best_outside = np.where(owner[neighbours] != owner[:, None], similarity, -1).max(axis=1)
    # An augmented set holds flipped copies, which would otherwise pass for new people.
    middles = np.array(
        [chain[len(chain) // 2] for chain in chains if len(chain) >= _FEWEST_SLICES], int
    )
    for copies in flipped(descriptions[middles]):
        found, alike = nearest(copies, descriptions, _CANDIDATES)
        outside = np.where(owner[found] != owner[middles, None], alike, -1).max(axis=1)
        best_outside[middles] = np.maximum(best_outside[middles], outside)
    usual = np.median([len(chain) for chain in chains for _ in chain])

    def is_clear(chain: list[int]) -> bool:
        if len(chain) < _FEWEST_SLICES:
            return False
        links = np.einsum("id,id->i", descriptions[chain[:-1]], descriptions[chain[1:]])
        rivals = np.maximum(best_outside[chain[:-1]], best_outside[chain[1:]])
        return bool(
            _USUAL_LENGTH[0] * usual <= len(chain) <= _USUAL_LENGTH[1] * usual
            and np.all(1 - rivals > _CLEARANCE * np.maximum(1 - links, 0))
        )

    clear = [is_clear(chain) for chain in chains]
    trusted = np.mean(np.array(clear)[owner]) >= _LEAST_SHARE_CLEAR
    for chain in chains:
        if np.linspace(-1, 1, len(chain)) @ areas[chain] > 0:
            chain.reverse()
    return [Chain(tuple(c), bool(own and trusted)) for c, own in zip(chains, clear, strict=True)]


def _link(neighbours: np.ndarray, similarity: np.ndarray) -> list[list[int]]:
    """Each picture's one or two partners: the strongest links that make no fork and no loop."""
    firsts, ranks = np.nonzero(similarity >= _WEAKEST_LINK)
    order = np.argsort(-similarity[firsts, ranks], kind="stable")
    partners: list[list[int]] = [[] for _ in neighbours]
    joined = DisjointSet(range(len(neighbours)))
    for a, b in zip(firsts[order].tolist(), neighbours[firsts, ranks][order].tolist(), strict=True):
        if len(partners[a]) < 2 and len(partners[b]) < 2 and joined.merge(a, b):
            partners[a].append(b)
            partners[b].append(a)
    return partners


def _walk(partners: list[list[int]]) -> list[list[int]]:
    chains, last_ends = [], set()
    for start, own in enumerate(partners):
        if len(own) == 2 or start in last_ends:
            continue
        chain = [start]
        while onward := [other for other in partners[chain[-1]] if other not in chain[-2:]]:
            chain.append(onward[0])
        last_ends.add(chain[-1])
        chains.append(chain)
    return chains


def with_inferred_people(
    roster: Roster, settings: ScanSettings, findings: Findings, singly_allowed: bool
) -> Roster:
    """Add the people whom loose pictures show or, if they don't, each picture as a person."""
    if not (loose := [e for e in roster.loose if e.scan.name not in findings.excluded]):
        return roster
    clear, unclear, codes = _infer_people(loose, settings, findings)
    unplaced = frozenset(name for person in unclear for name in person.scan_names)
    with_ids = any(n not in findings.excluded for one in roster.people for n in one.scan_names)
    people_known, found = not unclear or (with_ids and not singly_allowed), clear
    problem = (
        f"{len(codes):,} pictures have no participant ID, and for {len(unplaced):,} of them "
        "the images don't show whose they are"
    )
    if people_known:
        findings.exclude(unplaced, "no participant ID, and the images don't show whose it is")
        findings.notes += [
            f"{len(codes) - len(unplaced):,} pictures have no participant ID. Matching each slice "
            f"to the next sorted them into {len(clear):,} people with no doubtful link, so these "
            "inferred participants are used."
        ] * bool(clear)
    elif singly_allowed:
        findings.warnings.append(
            f"{problem}. People can't be told apart, so each picture stands alone: counts and "
            "intervals are of pictures, and anyone may be among both those trained on and scored."
        )
    else:
        findings.stop(
            f"{problem}. A slice is not a person: give a table of path and participant with "
            "--labels (adpu inspect drafts one), or follow train and test folders with "
            "--split given."
        )
    if not people_known:
        found = [
            Subject(name, name, (entry,), suspected_with=person.key)
            for person in (*clear, *unclear)
            for entry in person.entries
            for name in [f"picture-{codes[entry.scan.name]}"]
        ]
    placed = {name for person in found for name in person.scan_names}
    return replace(
        roster,
        people=(*roster.people, *found),
        loose=tuple(entry for entry in roster.loose if entry.scan.name not in placed),
        people_known=people_known,
        inferred=tuple(clear),
        unplaced=unplaced,
    )


def _infer_people(
    entries: Sequence[Entry], settings: ScanSettings, findings: Findings
) -> tuple[list[Subject], list[Subject], dict[str, str]]:
    """The clear chains, the unclear ones, and a code for each picture.

    Codes come from the pixels, so neither names nor their order depend on a file or a folder.
    """
    if len(entries) > MAX_PICTURES:
        raise UserError(
            f"{len(entries):,} pictures have no participant ID, and people can be inferred for at "
            f"most {MAX_PICTURES:,}. Give a table of path and participant with --labels."
        )
    descriptions = np.zeros((len(entries), LENGTH), dtype=np.float32)
    areas, digests = np.zeros(len(entries)), {}
    with progress("Sorting pictures into people") as advance:
        for i, entry in enumerate(entries):
            try:
                picture = read_picture(entry.scan, settings)
                if picture.min() == picture.max():
                    raise UnusableScan("the picture is blank")
                descriptions[i] = describe(picture)
                areas[i] = np.mean(picture > _HEAD_ABOVE * picture.max())
                digests[i] = hashlib.sha256(np.ascontiguousarray(picture).data).hexdigest()[:10]
            except UnusableScan as error:
                findings.exclude([entry.scan.name], str(error))
            advance(i + 1, len(entries))
    order = sorted(digests, key=lambda i: (digests[i], entries[i].own_parts))
    codes = {
        entries[i].scan.name: f"{digest}-{number}" if number > 1 else digest
        for digest, own in itertools.groupby(order, digests.__getitem__)
        for number, i in enumerate(own, 1)
    }
    people: dict[bool, list[Subject]] = {True: [], False: []}
    for chain in find_chains(descriptions[order], areas[order]) if order else ():
        own = [replace(entries[order[i]], position=n) for n, i in enumerate(chain.pictures, 1)]
        name = f"inferred-{min(codes[entry.scan.name] for entry in own)}"
        people[chain.clear].append(Subject(name, name, tuple(own)))
    return people[True], people[False], codes
