"""From each fold's logits to one table of people on one scale."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from adpu.cohort.participants import Diagnosed
from adpu.evaluate.people import in_review_order
from adpu.evaluate.scale import ScoreScale, threshold_for, to_score
from adpu.runs.models import FoldCard
from adpu.workflows.cross_fitting import Job, Outcome
from adpu.workflows.prepared import PreparedCohort
from adpu.workflows.tables import people_table, scans_table


@dataclass(frozen=True)
class Pooled:
    people: pd.DataFrame
    scans: pd.DataFrame
    cards: tuple[FoldCard, ...]
    threshold: float
    distances: np.ndarray  # of the tested people


def pool_folds(
    cohort: PreparedCohort,
    folds: np.ndarray,
    outcomes: Mapping[Job, Outcome],
    repeat: int,
    hidden: frozenset[str],
) -> Pooled:
    """A fold's scale and threshold come from its training people alone."""
    diagnosed = np.array([person.diagnosed is Diagnosed.YES for person in cohort.participants])
    ids = np.array([person.id for person in cohort.participants], dtype=object)
    groups = pd.Series([person.group for person in cohort.participants])
    sizes = [len(stack.slices) for stack in cohort.stacks]
    scored_by = np.maximum(folds, 1)  # those never tested get the only model's score
    standard, naive, distances = np.full((3, len(folds)), np.nan)
    held_out, naive_flagged = np.zeros((2, len(folds)), dtype=bool)
    slice_standard = np.empty(sum(sizes))

    cards = []
    for fold in range(1, folds.max() + 1):
        outcome, training, own = outcomes[Job(repeat, fold)], folds != fold, scored_by == fold
        scale = ScoreScale.from_undiagnosed(outcome.logits[training & ~diagnosed])
        everyone = scale.standardise(outcome.logits)
        threshold = threshold_for(outcome.prior, to_score(everyone[training]), diagnosed[training])
        cards.append(FoldCard(fold, scale, threshold, outcome.prior, tuple(ids[training])))
        standard[own], distances[own] = everyone[own], outcome.distances[own]
        own_slices = np.repeat(own, sizes)
        slice_standard[own_slices] = scale.standardise(outcome.slice_logits[own_slices])
        held_out |= ~training & ~groups.isin(groups[training]).to_numpy() & cohort.people_known
        if rival := outcomes.get(Job(repeat, fold, rival=True)):
            # Taking the labels at face value, it believes that only the diagnosed share is ill.
            cut = np.quantile(rival.logits[training], 1 - diagnosed[training].mean())
            naive_flagged[own] = rival.logits[own] > cut
            rival_scale = ScoreScale.from_undiagnosed(rival.logits[training & ~diagnosed])
            naive[own] = rival_scale.standardise(rival.logits[own])

    threshold = float(np.mean([card.threshold for card in cards]))
    people = people_table(cohort, standard, threshold, folds, held_out)
    people["hidden"] = people.participant.isin(hidden)
    if not np.isnan(naive).any():
        people = people.assign(naive_score=to_score(naive), naive_flagged=naive_flagged)

    scans = scans_table(cohort, people, slice_standard, threshold)
    # Under the given split, a person on both sides is listed by their test scans.
    people = people.sort_values("fold", kind="stable").drop_duplicates("participant").sort_index()
    return Pooled(in_review_order(people), scans, tuple(cards), threshold, distances[folds > 0])
