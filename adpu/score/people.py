"""The table of scored people that every evaluation starts from: `participants.csv`."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypedDict

import numpy as np
import pandas as pd

# Whom a figure compares: diseased and healthy by stage, or the diagnosed and the undiagnosed.
Basis = Literal["stage", "diagnosed"]
SMALLEST_GROUP = 5  # in what an export may show


class ScoredPerson(TypedDict, total=False):
    """A row of `participants.csv`. An unknown number is NaN, and unknown text is empty."""

    participant: str
    # All that training and the choice of folds saw:
    diagnosed: bool
    confirmed_healthy: bool
    age: float
    sex: str
    site: str
    scanner: str
    protocol: str
    year: str
    # For evaluation alone:
    stage: str
    stage_rank: float
    reference: str  # "diseased" or "healthy", by the stage
    hidden: bool
    unblinded: bool
    other_diagnoses: str
    follow_up: str
    follow_up_days: float
    days_from_scan: float
    # How they were scored:
    fold: float
    held_out: bool
    outside_age_range: bool
    age_weight: float
    unusual: bool
    distance: float
    # The results:
    score: float
    threshold: float
    flagged: bool
    review_rank: float
    probability: float
    change_per_year: float
    change_per_year_low: float
    change_per_year_high: float
    network_score: float
    medial_temporal_score: float
    image_score: float
    tissue_score: float
    naive_score: float
    naive_flagged: bool
    frozen_score: float
    frozen_flagged: bool


People = Annotated[pd.DataFrame, ScoredPerson]
# The tables of scans and visits share these columns.
COLUMN_TYPES: dict[str, type] = {**ScoredPerson.__annotations__, "days": float}


def as_people(table: pd.DataFrame) -> People:
    """Give each column its declared type. One that `ScoredPerson` lacks is a KeyError."""
    return table.astype({name: COLUMN_TYPES[name] for name in table})


def tested(people: People) -> pd.DataFrame:
    """Keep those in a test fold. The others were scored by a model that trained on them."""
    return without_unblinded(people[people.fold.notna()])


def without_unblinded(people: People) -> pd.DataFrame:
    """Undo diagnoses from verdicts given with the score in view: they vouch for no model."""
    if "unblinded" not in people:
        return people
    return people.assign(diagnosed=people.diagnosed & ~people.unblinded)


def waiting(people: People) -> pd.Series:
    """Mark who may be a case that nobody knows of."""
    return ~people.diagnosed & ~people.confirmed_healthy


def in_age_range(people: People) -> np.ndarray:
    """Mark who is of the diagnosed's ages. The others are never flagged, and set no cut."""
    return ~np.broadcast_to(people.get("outside_age_range", False), len(people))


def sites_of(people: People) -> np.ndarray:
    """Give each one's site or, failing that, their scanner, as --split site does."""
    sites = people.site.to_numpy()
    return np.where(sites != "", sites, people.scanner.to_numpy())


def rated(people: People) -> pd.DataFrame:
    return people[people.reference != ""]


def judged(people: People) -> tuple[pd.DataFrame, np.ndarray, Basis]:
    """Whom an AUC compares: diseased and healthy by stage or, failing that, diagnosed and not."""
    known = rated(people)
    if known.reference.nunique() == 2:
        return known, (known.reference == "diseased").to_numpy(), "stage"
    return people, people.diagnosed.to_numpy(), "diagnosed"


def in_review_order(people: People) -> pd.DataFrame:
    """The undiagnosed first, from the highest score down, numbered in `review_rank`.
    Those outside the age range come last of them, since their scores say little."""
    rank = (people.score + in_age_range(people))[waiting(people)].rank(
        method="first", ascending=False
    )
    ranked = people.assign(review_rank=rank.reindex(people.index).astype("Int64"))
    return ranked.sort_values(["review_rank", "score"], ascending=[True, False], kind="stable")


def with_flags(
    people: People, fold_thresholds: Sequence[float], skip_unusual: bool = False
) -> pd.DataFrame:
    """Flag those in the age range. Runs of release 0.1 have another threshold in each fold."""
    scored_by = people.fold.fillna(1).to_numpy(dtype=int)  # the untested get the only model's
    own = np.where(in_age_range(people), np.array(fold_thresholds)[scored_by - 1], np.nan)
    if skip_unusual:
        own[people.unusual] = np.nan
    return people.assign(flagged=people.score >= own, threshold=own)


def with_owners_flags(rows: pd.DataFrame, people: People) -> pd.DataFrame:
    """Flag scans or visits, each by its own score and its participant's threshold."""
    thresholds = people.drop_duplicates("participant").set_index("participant").threshold
    return rows.assign(flagged=rows.score >= rows.participant.map(thresholds))
