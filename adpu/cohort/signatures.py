"""Finds the same person under two names, from their preprocessed slices."""

import numpy as np

from adpu.cohort.likeness import describe, nearest, unit

SLICES = 6
LENGTH = 1024
SHAPE = (SLICES, LENGTH)


def signature(slices: np.ndarray) -> np.ndarray:
    """(SLICES, LENGTH) int8, from evenly spaced slices. It is a blurred image: patient data."""
    picked = np.linspace(0, len(slices) - 1, SLICES).round().astype(int)
    described = np.stack([describe(slices[i])[:LENGTH] for i in picked])
    peak = np.maximum(np.abs(described).max(axis=1, keepdims=True), 1e-12)
    return np.round(127 * described / peak).astype(np.int8)


def find_duplicates(signatures: np.ndarray) -> list[tuple[int, int]]:
    """Pairs (i, j), i < j, that look like one person."""
    if len(signatures) < 2:
        return []
    flat = unit(signatures.reshape(-1, LENGTH))
    found, likeness = nearest(flat, flat, 12)
    rows, ranks = np.nonzero(likeness > 0.995)
    pairs = zip((rows // SLICES).tolist(), (found[rows, ranks] // SLICES).tolist(), strict=True)
    return sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]})


def match_signatures(first: np.ndarray, second: np.ndarray) -> list[tuple[int, int]]:
    """Pairs (i, j) where `first[i]` and `second[j]` look like one person."""
    pairs = find_duplicates(np.concatenate([first, second]))
    return [(i, j - len(first)) for i, j in pairs if i < len(first) <= j]
