"""How far two reviewers agree beyond chance."""

from collections.abc import Sequence

import numpy as np

from adpu.evaluate.estimates import Estimate

_DRAWS = 4000
_PRIOR_PEOPLE = 2


def kappa(
    pairs: Sequence[tuple[object, object]], levels: Sequence[object], ordered: bool = False
) -> Estimate | None:
    """Cohen's, with linear weights if the levels are `ordered`. None if only one was ever used.

    The interval comes from Dirichlet posteriors of the table of counts. For the lower limit the
    prior is spread over the table, so that a few agreements don't prove a kappa of 1; for the upper
    it lies on the diagonal, since reviewers are seldom several grades apart.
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
    generator, shape = np.random.default_rng(0), (_DRAWS, *counts.shape)
    doubting, trusting = (
        _kappas(generator.gamma(counts + _PRIOR_PEOPLE * where / where.sum(), size=shape), cost)
        for where in (np.ones_like(counts), np.eye(len(counts)))
    )
    [value] = _kappas(counts[None], cost)
    low, high = np.quantile(doubting, 0.025), np.quantile(trusting, 0.975)
    return Estimate(value=value, low=min(low, value), high=max(high, value), n=len(pairs))


def _kappas(counts: np.ndarray, cost: np.ndarray) -> np.ndarray:
    tables = counts / counts.sum(axis=(1, 2), keepdims=True)
    by_chance = tables.sum(axis=2, keepdims=True) * tables.sum(axis=1, keepdims=True)
    return 1 - (tables * cost).sum(axis=(1, 2)) / (by_chance * cost).sum(axis=(1, 2))
