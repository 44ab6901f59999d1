"""How often the worklist flags people whose records name something other than Alzheimer's."""

import pandas as pd

from adpu.evaluate.estimates import Estimate
from adpu.evaluate.intervals import rate
from adpu.score.people import flags_of


def flagged_by_other_diagnosis(tested: pd.DataFrame) -> dict[str, Estimate]:
    """Among the undiagnosed: someone with Alzheimer's as well is rightly flagged."""
    if "other_diagnoses" not in tested:
        return {}
    people = tested[~tested.diagnosed]
    members = people.other_diagnoses.astype(str).str.get_dummies("; ").astype(bool)
    rates = {name: rate(flags_of(people), members[name].to_numpy()) for name in members if name}
    return {str(name): found for name, found in rates.items() if found}
