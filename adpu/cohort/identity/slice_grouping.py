"""Sorts loose slices into people, from the pictures alone.

Consecutive slices of one head are far more alike than any slices of two heads, so joining the
most similar pairs, at most two to a slice, strings each person's slices into a chain.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from adpu.cohort.findings import Findings
from adpu.cohort.identity.matching import Entry, Person
from adpu.cohort.identity.similarity import LENGTH, describe, flipped, nearest
from adpu.errors import UnusableScan, UserError
from adpu.scans.reading import read_picture
from adpu.scans.settings import ScanSettings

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
    """`descriptions` come from `similarity.describe`. Chains run the way that `areas` shrink."""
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


_HEAD_ABOVE = 0.1  # of the brightest pixel


@dataclass(frozen=True)
class Inference:
    """Names come from the pixels, so neither they nor the order depend on a file or folder name."""

    clear: tuple[Person, ...] = ()
    unclear: tuple[Person, ...] = ()  # chains that may be part of a person, or several people
    unusable: dict[str, str] = field(default_factory=dict)  # scan name to reason
    picture_names: dict[str, str] = field(default_factory=dict)  # scan name to an ID of its own


def infer_people(
    entries: Sequence[Entry],
    settings: ScanSettings,
    progress: Callable[[int, int], None] | None = None,
) -> Inference:
    if len(entries) > MAX_PICTURES:
        raise UserError(
            f"{len(entries):,} pictures have no participant ID, and people can be inferred for at "
            f"most {MAX_PICTURES:,}. Give a table of path and participant with --labels."
        )
    descriptions = np.zeros((len(entries), LENGTH), dtype=np.float32)
    areas = np.zeros(len(entries))
    digests, unusable = {}, {}
    for i, entry in enumerate(entries):
        try:
            picture = read_picture(entry.scan, settings)
            if picture.min() == picture.max():
                raise UnusableScan("the picture is blank")
            descriptions[i] = describe(picture)
            areas[i] = np.mean(picture > _HEAD_ABOVE * picture.max())
            digests[i] = hashlib.sha256(np.ascontiguousarray(picture).data).hexdigest()[:10]
        except UnusableScan as error:
            unusable[entry.scan.name] = str(error)
        if progress:
            progress(i + 1, len(entries))
    if not digests:
        return Inference(unusable=unusable)

    order = sorted(digests, key=lambda i: (digests[i], entries[i].own_parts))
    codes = dict(zip(order, _numbered([digests[i] for i in order]), strict=True))
    clear: list[Person] = []
    unclear: list[Person] = []
    for chain in find_chains(descriptions[order], areas[order]):
        members = [order[i] for i in chain.pictures]
        name = f"inferred-{min(codes[i] for i in members)}"
        own = tuple(replace(entries[i], position=n) for n, i in enumerate(members, 1))
        (clear if chain.clear else unclear).append(Person(name, name, own))
    names = {entries[i].scan.name: f"picture-{code}" for i, code in codes.items()}
    return Inference(tuple(clear), tuple(unclear), unusable, names)


def people_to_use(
    inference: Inference, findings: Findings, *, others_have_ids: bool, singly_allowed: bool
) -> tuple[list[Person], bool, dict[str, str]]:
    """The people to go on with, whether they really are people, and the pictures left out."""
    unclear = [entry for person in inference.unclear for entry in person.entries]
    pictures = len(inference.picture_names)
    if not unclear or (others_have_ids and not singly_allowed):
        if inference.clear:
            findings.notes.append(
                f"{pictures - len(unclear):,} pictures have no participant ID. Matching each slice "
                f"to the next sorted them into {len(inference.clear):,} people with no doubtful "
                "link, so these inferred participants are used."
            )
        reason = "no participant ID, and the images don't show whose it is"
        left_out = {entry.scan.name: reason for entry in unclear}
        return list(inference.clear), True, inference.unusable | left_out
    problem = (
        f"{pictures:,} pictures have no participant ID, and for {len(unclear):,} of them "
        "the images don't show whose they are"
    )
    if singly_allowed:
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
    singles = [
        Person(name, name, (entry,), suspected_with=person.key)
        for person in (*inference.clear, *inference.unclear)
        for entry in person.entries
        for name in [inference.picture_names[entry.scan.name]]
    ]
    return singles, False, inference.unusable


def _numbered(names: Sequence[str]) -> list[str]:
    """Makes names unique: the second `a` becomes `a-2`."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name}-{seen[name]}")
    return unique
