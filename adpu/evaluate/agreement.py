"""How far two reviewers agree beyond chance."""

from collections.abc import Sequence

import numpy as np

from adpu.evaluate.estimates import Estimate

_DRAWS = 4000
_PRIOR_PEOPLE = 2  # spread over the table, so that a few agreements don't prove a kappa of 1


def kappa(
    pairs: Sequence[tuple[object, object]], levels: Sequence[object], ordered: bool = False
) -> Estimate | None:
    """Cohen's, with linear weights if the levels are `ordered`. None if only one was ever used.

    The interval comes from the Dirichlet posterior of the table of counts.
    """
    size = len(levels)
    counts = np.zeros((size, size))
    for first, second in pairs:
        counts[levels.index(first), levels.index(second)] += 1
    used = counts.any(axis=0) | counts.any(axis=1)
    if used.sum() < 2:
        return None
    gaps = np.abs(np.subtract.outer(range(size), range(size)))
    cost = (gaps if ordered else gaps > 0)[used][:, used]
    counts = counts[used][:, used]
    draws = np.random.default_rng(0).dirichlet(counts.ravel() + _PRIOR_PEOPLE / counts.size, _DRAWS)
    tables = np.vstack([counts.ravel() / counts.sum(), draws]).reshape(-1, *counts.shape)
    by_chance = tables.sum(axis=2, keepdims=True) * tables.sum(axis=1, keepdims=True)
    value, *drawn = 1 - (tables * cost).sum(axis=(1, 2)) / (by_chance * cost).sum(axis=(1, 2))
    low, high = np.quantile(drawn, [0.025, 0.975])
    return Estimate(value=value, low=min(low, value), high=max(high, value), n=len(pairs))
