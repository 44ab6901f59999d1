"""Every visit's measures, and the scans that stand apart or that someone should look at."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from adpu.anatomy.measures import MEASURES
from adpu.cohort.participants import Cohort, Sample
from adpu.preprocess.notes import GRAVE

TO_CHECK = "scans-to-check.csv"
_NO_AGE = "the person has no age, so gets no flag and no percentile"

_FEWEST_TO_COMPARE = 5
_ROBUST_Z = 4.0
_MAD_TO_SD = 1.4826
# In a cohort that barely varies, any difference is many deviations; this much is needed as well.
_LEAST_RELATIVE_DIFFERENCE = {
    "spacing_mm": 0.25,
    "coverage": 0.03,
    "contrast": 0.2,
    "alignment": 0.1,
    "confidence": 0.1,
}
_ONLY_LOW_IS_BAD = ("alignment", "confidence")


def measures_of(visits: Sequence[Sample]) -> pd.DataFrame:
    rows = ({"participant": v.participant, "session": v.session} | v.stack.measures for v in visits)
    table = pd.DataFrame(rows, columns=["participant", "session", *MEASURES])
    return table.astype(dict.fromkeys(MEASURES, float))


def scans_to_check(cohort: Cohort, needs_age: bool) -> pd.DataFrame:
    """List the scans that could not be measured, and then those measured with a doubt."""
    failed = cohort.table[cohort.table.scan.isin(cohort.failed)]
    # One picture stands for all of a visit's.
    failed = failed[~failed.duplicated(["participant", "reason"]) | (failed.participant == "")]
    rows = [(row.participant, "", row.scan, False, row.reason) for row in failed.itertuples()]
    for visit in cohort.visits:
        reasons = [note for note in visit.stack.notes if note in GRAVE]
        reasons += [_NO_AGE] * (needs_age and visit.covariates.age is None)
        if reasons:
            rows.append(
                (visit.participant, visit.session, visit.scans[0].name, True, "; ".join(reasons))
            )
    return pd.DataFrame(rows, columns=["participant", "session", "scan", "measured", "reason"])


@dataclass(frozen=True)
class Deviation:
    measure: str
    value: float
    median: float
    excess: float  # 1 at the edge of the usual range


def find_outliers(qualities: Sequence[Mapping[str, float]]) -> list[list[Deviation]]:
    """For each scan, the measures on which it is far from the cohort's median, worst first."""
    found: list[list[Deviation]] = [[] for _ in qualities]
    for measure, least in _LEAST_RELATIVE_DIFFERENCE.items():
        values = {i: own[measure] for i, own in enumerate(qualities) if measure in own}
        if len(values) < _FEWEST_TO_COMPARE:
            continue
        median = float(np.nanmedian(list(values.values())))
        spread = _MAD_TO_SD * float(np.nanmedian([abs(v - median) for v in values.values()]))
        allowed = max(_ROBUST_Z * spread, least * abs(median), 1e-6)
        for i, value in values.items():
            distance = median - value if measure in _ONLY_LOW_IS_BAD else abs(value - median)
            if distance > allowed:
                found[i].append(Deviation(measure, value, median, distance / allowed))
    return [sorted(own, key=lambda deviation: -deviation.excess) for own in found]
