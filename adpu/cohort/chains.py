"""Sorts loose slices into people, from the pictures alone.

Consecutive slices of one head are far more alike than any slices of two heads, so joining the
likest pairs, at most two to a slice, strings each person's slices into a chain.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from adpu.cohort.likeness import flipped, nearest

MAX_PICTURES = 100_000
_CANDIDATES = 12
_WEAKEST_LINK = 0.65
# A chain is clear when no outsider comes within this factor of its links, in 1 - correlation.
_CLEARANCE = 1.25
_FEWEST_SLICES = 3
# A person cut in two leaves a piece of half the usual length or less; two joined, twice it.
_USUAL_LENGTH = (0.6, 1.5)
_LEAST_SHARE_CLEAR = 0.9  # of the pictures; below it, the usual length itself is in doubt


@dataclass(frozen=True)
class Chain:
    pictures: tuple[int, ...]  # in anatomical order
    clear: bool


def find_chains(descriptions: np.ndarray, areas: np.ndarray) -> list[Chain]:
    """`descriptions` come from `likeness.describe`. Chains run the way that `areas` shrink."""
    neighbours, likeness = nearest(descriptions, descriptions, _CANDIDATES + 1)
    chains = _walk(_link(neighbours, likeness))
    owner = np.empty(len(descriptions), dtype=np.intp)
    for number, chain in enumerate(chains):
        owner[chain] = number
    best_outside = np.where(owner[neighbours] != owner[:, None], likeness, -1).max(axis=1)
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


def _link(neighbours: np.ndarray, likeness: np.ndarray) -> list[list[int]]:
    """Each picture's one or two partners: the strongest links that make no fork and no loop."""
    firsts, ranks = np.nonzero(likeness >= _WEAKEST_LINK)
    order = np.argsort(-likeness[firsts, ranks], kind="stable")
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
