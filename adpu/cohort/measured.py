"""The measures of every visit, and the scans that someone should look at."""

from collections.abc import Sequence

import pandas as pd

from adpu.anatomy.measures import MEASURES
from adpu.cohort.participants import Cohort
from adpu.cohort.sample import Sample
from adpu.preprocess.notes import GRAVE

TO_CHECK = "scans-to-check.csv"
_NO_AGE = "the person has no age, so gets no flag and no percentile"


def measures_of(visits: Sequence[Sample]) -> pd.DataFrame:
    rows = ({"participant": v.participant, "session": v.session} | v.stack.measures for v in visits)
    table = pd.DataFrame(rows, columns=["participant", "session", *MEASURES])
    return table.astype(dict.fromkeys(MEASURES, float))


def scans_to_check(cohort: Cohort, needs_age: bool) -> pd.DataFrame:
    """First those that could not be measured, and then those that were, with a doubt."""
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
