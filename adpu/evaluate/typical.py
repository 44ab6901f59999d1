"""Someone whose scan is usual for another's age, to compare that person's with."""

import pandas as pd

_NEAREST = 7
_MOST_YEARS_APART = 10
_YEARS_FOR_OTHER_SEX = 5


def typical_peer(person: pd.Series, people: pd.DataFrame) -> pd.Series | None:
    """Of the few nearest in age who are neither diagnosed nor flagged, the one who scores midway.

    The choice rests on the person's age and sex alone, so it says nothing of their score.
    """
    peers = people[~people.diagnosed & ~people.flagged & (people.participant != person.participant)]
    peers = peers[(peers.age - person.age).abs() <= _MOST_YEARS_APART]
    years = (peers.age - person.age).abs() + _YEARS_FOR_OTHER_SEX * (peers.sex != person.sex)
    nearest = peers.loc[years.nsmallest(_NEAREST).index].sort_values("score")
    return nearest.iloc[(len(nearest) - 1) // 2] if len(nearest) else None
