"""Detection per stage. For a healthy stage, the rate is the false alarm rate."""

from typing import Any

import pandas as pd

from adpu.evaluate.intervals import rate
from adpu.evaluate.people import rated


def stage_rates(people: pd.DataFrame, flagged: pd.Series) -> dict[str, dict[str, Any]]:
    """From the healthy to the most severe."""
    known = rated(people).sort_values(
        ["reference", "stage_rank", "stage"], ascending=[False, True, True]
    )
    rates = {}
    for name, group in known.groupby("stage", sort=False):
        hits = flagged[group.index].to_numpy()
        estimate = rate(hits)
        assert estimate
        rates[str(name)] = {
            "n": len(hits),
            "detected": int(hits.sum()),
            "rate": estimate["value"],
            "low": estimate["low"],
            "high": estimate["high"],
            "healthy": bool(group.reference.iloc[0] == "healthy"),
        }
    return rates
