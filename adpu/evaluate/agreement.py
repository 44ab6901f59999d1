"""How far two reviewers agree beyond chance."""

from collections.abc import Sequence

import numpy as np
from statsmodels.stats.inter_rater import cohens_kappa

from adpu.evaluate.estimates import Estimate
from adpu.evaluate.intervals import wilson_limits


def kappa(
    pairs: Sequence[tuple[object, object]], levels: Sequence[object], ordered: bool = False
) -> Estimate | None:
    """Compute Cohen's kappa, with linear weights if `ordered`, or None if one level was used.

    The limits are Wilson's for the disagreement, at the size that Fleiss's variance implies. The
    symmetric interval has no width when a few ratings all agree.
    """
    counts = np.zeros((len(levels), len(levels)))
    for first, second in pairs:
        counts[levels.index(first), levels.index(second)] += 1
    if len(used := np.flatnonzero(counts.sum(axis=0) + counts.sum(axis=1))) < 2:
        return None
    counts, gaps = counts[used][:, used], np.abs(np.subtract.outer(used, used))
    cost = gaps / gaps.max() if ordered else np.sign(gaps)
    seen = (counts * cost).sum() / len(pairs)
    by_chance = counts.sum(axis=1) @ cost @ counts.sum(axis=0) / len(pairs) ** 2
    with np.errstate(all="ignore"):  # in its test of no agreement, which is not used
        variance = cohens_kappa(counts, weights=cost).var_kappa * by_chance**2
    size = seen * (1 - seen) / variance if 0 < seen < 1 and variance > 1e-12 else len(pairs)
    size = size if ordered else min(size, len(pairs))  # as for a rate
    value, high, low = (1 - share / by_chance for share in (seen, *wilson_limits(seen, size)))
    return Estimate(value=value, low=max(-1.0, low), high=high, n=len(pairs))
