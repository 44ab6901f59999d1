"""How alike two slices are in their fine detail: the folds and vessels that tell people apart."""

import functools

import numpy as np
import scipy.fft
from PIL import Image

GRID = 64
LENGTH = 1536  # coefficients in a description, from the lowest frequency up
_COARSE_PART = 4  # the search for candidates uses the first quarter
_SIMILARITIES_AT_ONCE = 2**24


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
