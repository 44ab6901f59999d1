"""The table of scored people that every evaluation starts from: `participants.csv`."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

# Whom a figure compares: diseased and healthy by stage, or the diagnosed and the undiagnosed.
Basis = Literal["stage", "diagnosed"]
SMALLEST_GROUP = 5  # in what an export may show

# Columns not listed are text. `reference` is "diseased", "healthy" or empty, from the stage.
COLUMN_TYPES: dict[str, type] = {
    "score": float,
    "flagged": bool,
    "diagnosed": bool,
    "fold": float,
    "held_out": bool,
    "review_rank": float,
    "stage_rank": float,
    "confirmed_healthy": bool,
    "hidden": bool,
    "unblinded": bool,
    "naive_score": float,
    "naive_flagged": bool,
    "tissue_score": float,
    "age": float,
    "unusual": bool,
    "distance": float,
    "threshold": float,
    "probability": float,
    "outside_age_range": bool,
    "age_weight": float,
    "follow_up_days": float,
    "days_from_scan": float,
    "medial_temporal_score": float,
    "network_score": float,
    "change_per_year": float,
    "change_per_year_low": float,
    "change_per_year_high": float,
    "days": float,
    "frozen_score": float,
    "frozen_flagged": bool,
}


def tested(people: pd.DataFrame) -> pd.DataFrame:
    """Those in a test fold. The others were scored by a model that trained on those very scans."""
    return without_unblinded(people[people.fold.notna()])


def without_unblinded(people: pd.DataFrame) -> pd.DataFrame:
    """A verdict given with the score in view may teach a model, but never vouch for one."""
    if "unblinded" not in people:
        return people
    return people.assign(diagnosed=people.diagnosed & ~people.unblinded)


def waiting(people: pd.DataFrame) -> pd.Series:
    """Who may be a case that nobody knows of."""
    return ~people.diagnosed & ~people.confirmed_healthy


def in_age_range(people: pd.DataFrame) -> np.ndarray:
    """The others are never flagged, and take no part in setting a cut."""
    return ~np.broadcast_to(people.get("outside_age_range", False), len(people))


def sites_of(people: pd.DataFrame) -> np.ndarray:
    """The scanner stands in for a missing site, as it does under --split site."""
    sites = people.site.to_numpy()
    return np.where(sites != "", sites, people.scanner.to_numpy())


def rated(people: pd.DataFrame) -> pd.DataFrame:
    return people[people.reference != ""]


def judged(people: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray, Basis]:
    """Whom an AUC compares: diseased and healthy by stage or, failing that, diagnosed and not."""
    known = rated(people)
    if known.reference.nunique() == 2:
        return known, (known.reference == "diseased").to_numpy(), "stage"
    return people, people.diagnosed.to_numpy(), "diagnosed"


def in_review_order(people: pd.DataFrame) -> pd.DataFrame:
    """The undiagnosed first, from the highest score down, numbered in `review_rank`.
    Those outside the age range come last of them, since their scores say little."""
    rank = (people.score + in_age_range(people))[waiting(people)].rank(
        method="first", ascending=False
    )
    ranked = people.assign(review_rank=rank.reindex(people.index).astype("Int64"))
    return ranked.sort_values(["review_rank", "score"], ascending=[True, False], kind="stable")


def with_flags(
    people: pd.DataFrame, fold_thresholds: Sequence[float], skip_unusual: bool = False
) -> pd.DataFrame:
    """Each person's `threshold` is their own fold's, and empty outside the diagnosed's ages."""
    scored_by = people.fold.fillna(1).to_numpy(dtype=int)  # the untested get the only model's
    own = np.where(in_age_range(people), np.array(fold_thresholds)[scored_by - 1], np.nan)
    if skip_unusual:
        own[people.unusual] = np.nan
    return people.assign(flagged=people.score >= own, threshold=own)


def with_owners_flags(rows: pd.DataFrame, people: pd.DataFrame) -> pd.DataFrame:
    """Flag scans or visits, each by its own score and its participant's threshold."""
    thresholds = people.drop_duplicates("participant").set_index("participant").threshold
    return rows.assign(flagged=rows.score >= rows.participant.map(thresholds))
