"""A score-stratified sample of the undiagnosed for chart review, and what its answers show.

It needs no assumption about who gets diagnosed, so it works where the scores alone can't.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from adpu.errors import UserError
from adpu.evaluate.summary import Audit, Estimate

SMALLEST_SAMPLE = 8
_DRAWS = 4000


@dataclass(frozen=True)
class Stratum:
    flagged: bool
    size: int
    sampled: tuple[str, ...]


@dataclass(frozen=True)
class AuditDesign:
    strata: tuple[Stratum, ...]
    order: tuple[str, ...]  # shuffled, so that a place in the list says nothing of the score
    diagnosed: int
    others: int  # the confirmed healthy, who need no review


def draw_audit(people: pd.DataFrame, size: int, seed: int) -> AuditDesign:
    """In proportion from four strata: the flagged and the unflagged, each halved by score."""
    pool = people[~people.diagnosed & ~people.confirmed_healthy].sort_values(
        ["score", "participant"]
    )
    if not min(SMALLEST_SAMPLE, len(pool)) <= size <= len(pool):
        raise UserError(
            f"An audit of {size} people can't be drawn from {len(pool)} undiagnosed. "
            f"Give a --size from {min(SMALLEST_SAMPLE, len(pool))} to {len(pool)}."
        )
    halves = [
        (flagged, half)
        for flagged in (False, True)
        for half in np.array_split(pool.participant[pool.flagged == flagged].to_numpy(), 2)
        if len(half)
    ]
    sizes = np.array([len(half) for _, half in halves])
    counts = np.minimum(sizes, 2)
    while counts.sum() < size:
        counts[np.argmin(counts / sizes)] += 1
    generator = np.random.default_rng(seed)
    strata = tuple(
        Stratum(flagged, len(half), tuple(generator.choice(half, count, replace=False).tolist()))
        for (flagged, half), count in zip(halves, counts, strict=True)
    )
    order = generator.permutation([name for stratum in strata for name in stratum.sampled])
    diagnosed = int(people.diagnosed.sum())
    return AuditDesign(
        strata, tuple(order.tolist()), diagnosed, len(people) - len(pool) - diagnosed
    )


def audit_estimates(design: AuditDesign, answers: Mapping[str, str]) -> Audit:
    """`answers` maps IDs to "diseased", "healthy" or "unsure".

    Estimates weight each answer by its stratum's size. Intervals come from each stratum's
    beta-binomial posterior for the people not reviewed. Unsure counts as not reviewed, and there
    is no estimate until every stratum has an answer.
    """
    given = [[answers.get(name) for name in stratum.sampled] for stratum in design.strata]
    cases = np.array([verdicts.count("diseased") for verdicts in given])
    decided = cases + np.array([verdicts.count("healthy") for verdicts in given])
    unsure, answered = sum(verdicts.count("unsure") for verdicts in given), int(decided.sum())
    result = Audit(sampled=len(design.order), decided=answered, unsure=unsure, estimates={})
    if not decided.all():
        return result

    sizes = np.array([stratum.size for stratum in design.strata])
    flagged = np.array([stratum.flagged for stratum in design.strata])
    generator = np.random.default_rng(0)
    shares = generator.beta(cases + 0.5, decided - cases + 0.5, size=(_DRAWS, len(sizes)))
    totals = np.vstack(
        [sizes * cases / decided, cases + generator.binomial(sizes - decided, shares)]
    )
    hidden, caught = totals.sum(axis=1), totals[:, flagged].sum(axis=1)
    with np.errstate(invalid="ignore"):
        quantities = {
            "prevalence": (design.diagnosed + hidden)
            / (design.diagnosed + design.others + sizes.sum()),
            "undiagnosed_cases": hidden,
            "sensitivity": caught / hidden,
            "positive_predictive_value": caught / sizes[flagged].sum(),
        }
    for name, values in quantities.items():
        if not np.isnan(values[0]):
            value, (low, high) = float(values[0]), np.nanquantile(values[1:], [0.025, 0.975])
            low, high = min(value, low), max(value, high)
            result.estimates[name] = Estimate(value=value, low=low, high=high, n=answered)
    return result
