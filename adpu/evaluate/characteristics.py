"""Who the diagnosed and the undiagnosed are: a paper's Table 1."""

import pandas as pd

from adpu.evaluate.estimates import Characteristics
from adpu.evaluate.metrics import Stages
from adpu.score.people import SMALLEST_GROUP


def characteristics(people: pd.DataFrame) -> dict[str, Characteristics]:
    groups = {"diagnosed": people[people.diagnosed], "undiagnosed": people[~people.diagnosed]}
    return {name: _describe(members) for name, members in groups.items() if len(members)}


def _describe(people: pd.DataFrame) -> Characteristics:
    ages = people.age.dropna()
    enough = len(ages) >= SMALLEST_GROUP  # or the mean would be somebody's own age
    return Characteristics(
        n=len(people),
        with_age=len(ages),
        mean_age=round(ages.mean(), 1) if enough else None,
        sd_age=round(ages.std(), 1) if enough else None,
        female=(people.sex == "F").sum(),
        male=(people.sex == "M").sum(),
        stages={name: own.sum() for name, own in Stages(people).members.items()},
    )
