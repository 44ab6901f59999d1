"""What an audit's answers show, and how many a wanted precision needs.

It needs no assumption about who gets diagnosed, so it works where the scores alone can't.
"""

from bisect import bisect_left
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from adpu.evaluate.audit_design import SMALLEST_SAMPLE, AuditDesign, allocate, audit_pool
from adpu.evaluate.estimates import Audit, CasesFound, Estimate
from adpu.score.people import SMALLEST_GROUP

_DRAWS = 2000
_MOST_POINTS = 50


def audit_estimates(design: AuditDesign, answers: Mapping[str, str], people: pd.DataFrame) -> Audit:
    """`answers` maps IDs to "diseased", "healthy" or "unsure", and `people` has today's flags.

    Unsure counts as not reviewed, and there is no estimate until every stratum has an answer.
    """
    pool, flags = audit_pool(people)
    flagged = set(pool[flags])
    cells = np.array([_split(one.members, one.sampled, flagged, answers) for one in design.strata])
    sizes, decided, cases = cells.transpose(2, 0, 1)  # each by stratum, then unflagged or flagged
    facts = {
        "sampled": len(design.order),
        "decided": int(decided.sum()),
        "unsure": sum(answers.get(name) == "unsure" for name in design.order),
        "rounds": list(design.rounds),
    }
    if not decided.sum(axis=1).all():
        return Audit(**facts, estimates={})

    whole = cells.sum(axis=1).T
    shares = whole[2] / whole[1]
    hidden = _Total(*whole)
    everyone = design.diagnosed + design.others + design.undiagnosed
    estimates = {
        "prevalence": hidden.estimate(design.diagnosed, everyone),
        "undiagnosed_cases": hidden.estimate(),
    }
    # Flags that changed after the draw cut across the strata. Each part is still a random sample;
    # one with no answer takes its stratum's share, and is as uncertain as can be.
    missed, caught = (_Total(sizes[:, n], decided[:, n], cases[:, n], shares, n) for n in (0, 1))
    if decided[:, 1].any():
        estimates["positive_predictive_value"] = caught.estimate(0, sizes[:, 1].sum())
    if cases.any() and decided[:, 1].any():
        value = caught.value / (caught.value + missed.value)
        low = np.quantile(caught.fewest / np.maximum(caught.fewest + missed.most, 1), 0.025)
        high = np.quantile(caught.most / np.maximum(caught.most + missed.fewest, 1), 0.975)
        estimates["sensitivity"] = Estimate(
            value=value, low=min(value, low), high=max(value, high), n=cases.sum()
        )
    risk = {
        name: share
        for one, share in zip(design.strata, shares, strict=True)
        for name in one.members
    }
    found = cases_found(np.array([risk[name] for name in pool[::-1]]), len(flagged))
    return Audit(**facts, estimates=estimates, cases_found=found)


def cases_found(risks: np.ndarray, flagged: int) -> CasesFound | None:
    """`risks` runs down the worklist. The steps are too long to give one person away."""
    steps = min(_MOST_POINTS, len(risks) // SMALLEST_GROUP)
    if steps < 2:
        return None
    charts = np.arange(steps + 1) * len(risks) // steps
    cases = np.r_[0, risks.cumsum()][charts]
    return CasesFound(charts=charts.tolist(), cases=cases.tolist(), flagged=flagged)


def expected_margin(design: AuditDesign, more: int, share: float) -> float:
    """Half the interval for the diseased share of the undiagnosed, after `more` further charts,
    if `share` of every stratum is diseased. A score that finds the cases makes it narrower."""
    sizes = np.array([stratum.size for stratum in design.strata])
    charts = allocate(design, more) + [len(stratum.sampled) for stratum in design.strata]
    found = _Total(sizes, charts, charts * share).estimate(0, design.undiagnosed)
    return (found.high - found.low) / 2


def charts_needed(design: AuditDesign, margin: float, share: float) -> int:
    """How many more bring `expected_margin` down to `margin`."""
    left = design.undiagnosed - len(design.order)
    sizes = range(0 if design.order else min(SMALLEST_SAMPLE, left), left + 1)
    return sizes[
        bisect_left(sizes, True, key=lambda n: expected_margin(design, n, share) <= margin)
    ]


def _split(
    members: Collection[str],
    sampled: Collection[str],
    flagged: set[str],
    answers: Mapping[str, str],
) -> list[list[int]]:
    """The size, decided charts and cases of a stratum's unflagged part, then of its flagged."""
    inside, parts = len(flagged.intersection(members)), []
    for side, size in ((False, len(members) - inside), (True, inside)):
        given = [answers.get(name) for name in sampled if (name in flagged) == side]
        cases = given.count("diseased")
        parts.append([size, cases + given.count("healthy"), cases])
    return parts


class _Total:
    """The number of cases in some strata, with draws of how few and how many there could be.

    For one stratum the draws give Clopper and Pearson's limits, which imagine one more chart
    against each limit. With several, it goes to the one where it moves the count furthest, after
    Fay and Feuer (1997): a rare disease may hide where no sampled chart showed it, and healthy
    people where every chart was a case.
    """

    def __init__(
        self,
        sizes: np.ndarray,
        decided: np.ndarray,
        cases: np.ndarray,
        otherwise: np.ndarray | float = 0.0,
        seed: int = 2,
    ) -> None:
        self._charts, unseen = int(decided.sum()), sizes - decided
        shares = np.where(decided > 0, cases / np.maximum(decided, 1), otherwise)
        self.value = float(sizes @ shares)
        weights = np.where(decided > 0, unseen / np.maximum(decided, 1), 0)
        generator, size = np.random.default_rng(seed), (_DRAWS, len(sizes))

        def draws(more_cases: np.ndarray | float, more_others: np.ndarray | float) -> np.ndarray:
            drawn = generator.beta(
                cases + more_cases + 1e-9, decided - cases + more_others + 1e-9, size
            )
            return cases.sum() + generator.binomial(unseen, drawn).sum(axis=1)

        def imagined(room: np.ndarray) -> np.ndarray:
            return (np.arange(len(sizes)) == (weights * room).argmax()) | (decided == 0)

        self.fewest = draws(0, imagined(shares))
        self.most = draws(imagined(1 - shares), 0)

    def estimate(self, known: float = 0, among: float = 1) -> Estimate:
        low = min(self.value, np.quantile(self.fewest, 0.025, method="lower"))
        high = max(self.value, np.quantile(self.most, 0.975, method="higher"))
        value, low, high = ((known + count) / among for count in (self.value, low, high))
        return Estimate(value=value, low=low, high=high, n=self._charts)
