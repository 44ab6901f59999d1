"""Results of the first release's `predict` and `evaluate`, which kept no settings or models."""

from typing import Any

import pandas as pd

from adpu.evaluate.estimates import OperatingPoint
from adpu.evaluate.external import unknown_prevalence
from adpu.evaluate.results import unvalidated
from adpu.evaluate.summary import PREDICTED


def completed_summary(stored: dict[str, Any], people: pd.DataFrame) -> dict[str, Any]:
    """Add the keys that later results have. Every stored figure stays as it is."""
    threshold = stored["threshold"]
    point = OperatingPoint(
        flag_top=None,
        recall=None,
        threshold=threshold,
        fold_thresholds=[threshold],
        threshold_range=None,
        withheld=None,
    )
    return {
        **unvalidated(people, for_age=False).as_json(),
        "split": PREDICTED,
        "image_level": None,
        "folds": 1,
        "prior": unknown_prevalence(None, people).as_json(),
        "repeats": [],
        "unusual_distance": 0.0,  # who is unusual is stored, and nobody else can be scored
        "rows": {"participants.csv": stored["cohort"]["participants"]},
        "hardware": "not recorded",
        "operating_point": point.as_json(),
        **stored,
    }
