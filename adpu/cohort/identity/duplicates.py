"""Finds the same person under two names, from the fine detail of their preprocessed slices.

How alike two strangers look depends on the scanner and the processing, so no fixed correlation
will do. Two people match when they are far closer to each other than either is to other people.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import scipy.fft
from PIL import Image
from scipy.cluster.hierarchy import DisjointSet

from adpu.cohort.participants import Participant

GRID = 64
LENGTH = 1536  # coefficients in a description, from the lowest frequency up
_COARSE_PART = 4  # the search for candidates uses the first quarter
_SIMILARITIES_AT_ONCE = 2**24

# Slices framed by their own outline survive another crop or position; slices left in place
# survive another brain mask. A signature has some of each.
_FRAMED, _IN_PLACE, _KEPT = 6, 4, 1024
SHAPE = (_FRAMED + _IN_PLACE, _KEPT)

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


def describe(
    picture: np.ndarray, frame: tuple[float, float, float, float] | None = None
) -> np.ndarray:
    """A unit vector whose dot product with another is the correlation of their detail.

    These are cosine-transform coefficients weighted by frequency. Without that weight, the outline
    that all brains share would dominate. Brightness and contrast cancel. A blank picture gives 0.
    `frame` is the part to describe: left, top, right and bottom, in pixels.
    """
    image = Image.fromarray(np.ascontiguousarray(picture, dtype=np.float32))
    small = np.asarray(image.resize((GRID, GRID), Image.Resampling.BILINEAR, box=frame))
    kept, weights = _band()
    return unit(scipy.fft.dctn(small - small.mean(), norm="ortho").ravel()[kept] * weights)


@functools.cache
def _band() -> tuple[np.ndarray, np.ndarray]:
    frequency = np.hypot(*np.indices((GRID, GRID))).ravel()
    kept = np.argsort(frequency, kind="stable")[1 : LENGTH + 1]
    return kept, (frequency[kept] ** 2).astype(np.float32)


def flipped(descriptions: np.ndarray) -> list[np.ndarray]:
    """Descriptions of the same pictures mirrored, upside down, and both."""
    rows, columns = ((-1.0) ** waves for waves in np.divmod(_band()[0], GRID))
    return [descriptions * signs.astype(np.float32) for signs in (columns, rows, rows * columns)]


def unit(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(np.float32)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return vectors


def nearest(queries: np.ndarray, others: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each unit vector in `queries`: the positions of its most similar `others`, and how alike.

    Both are (queries, count), best first. Candidates come from the low frequencies alone.
    """
    count = min(count, len(others))
    coarse = queries.shape[1] // _COARSE_PART
    coarse_queries, coarse_others = unit(queries[:, :coarse]), unit(others[:, :coarse])
    positions = np.empty((len(queries), count), dtype=np.intp)
    similarity = np.empty((len(queries), count), dtype=np.float32)
    step = max(1, _SIMILARITIES_AT_ONCE // max(len(others), count * queries.shape[1]))
    for start in range(0, len(queries), step):
        block = slice(start, start + step)
        rough = coarse_queries[block] @ coarse_others.T
        found = np.argpartition(rough, -count, axis=1)[:, -count:]
        exact = np.einsum("qd,qkd->qk", queries[block], others[found])
        order = np.argsort(-exact, axis=1, kind="stable")
        positions[block] = np.take_along_axis(found, order, axis=1)
        similarity[block] = np.take_along_axis(exact, order, axis=1)
    return positions, similarity


def signature(slices: np.ndarray) -> np.ndarray:
    """Describe evenly spaced slices, as int8 of SHAPE. These are blurred images: patient data."""
    last = len(slices) - 1
    framed = np.linspace(0, last, _FRAMED).round().astype(int)
    in_place = np.linspace(0, last, _IN_PLACE + 2)[1:-1].round().astype(int)
    described = np.stack(
        [_describe_head(slices[i]) for i in framed] + [describe(slices[i]) for i in in_place]
    )[:, :_KEPT]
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
    ends = unit(signatures[:, [0, _FRAMED - 1]].reshape(-1, _KEPT))
    every = unit(signatures[:, :_FRAMED].reshape(-1, _KEPT))
    pairs |= _close_pairs(ends, everyone.repeat(2), every, everyone.repeat(_FRAMED), _ONE_SLICE)
    return sorted(pairs)


def match_signatures(first: np.ndarray, second: np.ndarray) -> list[tuple[int, int]]:
    """Pairs (i, j) where `first[i]` and `second[j]` look like one person."""
    pairs = find_duplicates(np.concatenate([first, second]))
    return [(i, j - len(first)) for i, j in pairs if i < len(first) <= j]


def _close_pairs(
    queries: np.ndarray, askers: np.ndarray, others: np.ndarray, owners: np.ndarray, share: float
) -> set[tuple[int, int]]:
    """Pairs far closer than strangers. `askers` and `owners` say whose each vector is."""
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


def signatures_of(participants: Sequence[Participant]) -> np.ndarray:
    marks = [signature(one.sample.stack.slices) for one in participants]
    return np.array(marks, np.int8).reshape(len(participants), *SHAPE)


def group_lookalikes(
    people: Sequence[Participant], pairs: Iterable[tuple[int, int]]
) -> list[Participant]:
    """Put each pair in one group, which is named after its first member."""
    joined = DisjointSet(one.group for one in people)
    for first, second in pairs:
        joined.merge(people[first].group, people[second].group)
    names: dict[str, str] = {}
    return [replace(one, group=names.setdefault(joined[one.group], one.id)) for one in people]
