"""Two simulated reviewers, who see a person's stage through their own noise and strictness."""

import numpy as np
import pandas as pd

from adpu.evaluate.agreement import kappa
from adpu.evaluate.estimates import Estimate

_CUTS = {"verdict": [0.8, 1.4], "grade": [-0.3, 1, 2.2, 3.6]}
_STRICTER = 0.3  # the second reviewer


def reviewers_kappas(
    people: pd.DataFrame, effect: float, generator: np.random.Generator
) -> dict[str, Estimate]:
    """The clearer the disease, the better they agree."""
    seen = 2 * effect * people.stage_rank.to_numpy() + generator.normal(size=len(people))
    first, second = seen + generator.normal(size=(2, len(people))) / (0.5 + effect)
    found = {}
    for rating, cuts in _CUTS.items():
        pairs = zip(np.digitize(first, cuts), np.digitize(second - _STRICTER, cuts), strict=True)
        if one := kappa(list(pairs), range(len(cuts) + 1), ordered=rating == "grade"):
            found[rating] = one
    return found
