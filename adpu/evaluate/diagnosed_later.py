"""Did the score pick out the people who were diagnosed only long after their scan?"""

import numpy as np
import pandas as pd

from adpu.evaluate.estimates import DiagnosedAfterScan
from adpu.evaluate.pairs import comparable_pairs, what_to_match
from adpu.score.people import SMALLEST_GROUP, tested, waiting


def against_unlabelled(later: pd.DataFrame, people: pd.DataFrame) -> DiagnosedAfterScan:
    """`later` were scored as the tested `people` were: each by one model that never saw them."""
    unlabelled = tested(people[waiting(people)])
    if len(later) < SMALLEST_GROUP:
        return DiagnosedAfterScan(n=len(later), matched_on=[], auc=None)
    columns = ["score", "age", "site", "scanner"]
    both = pd.concat([later[columns], unlabelled[columns]], ignore_index=True)
    cases = np.arange(len(both)) < len(later)
    matched_on = what_to_match(both, cases)
    auc = comparable_pairs(both, cases, matched_on).auc(both.score.to_numpy())
    return DiagnosedAfterScan(n=len(later), matched_on=matched_on, auc=auc)
