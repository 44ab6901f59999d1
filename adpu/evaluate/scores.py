"""From each fold's logits to one table of people on one scale."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from adpu.cohort.participants import Cohort, Participant
from adpu.evaluate.estimates import OperatingPoint
from adpu.evaluate.operating_point import (
    choose_operating_point,
    fold_cut,
    with_flags,
    with_owners_flags,
)
from adpu.evaluate.participants import age_weights, in_review_order
from adpu.evaluate.scale import ScoreScale, to_score
from adpu.learn.cross_fit import Job, Outcome
from adpu.preprocess.stack import PREPROCESSING_VERSION
from adpu.settings import Settings

LEADING_COLUMNS = ["participant", "score", "flagged", "diagnosed", "stage", "fold", "held_out"]


@dataclass(frozen=True)
class FoldCard:
    """What must be known of a fold's model besides its weights."""

    fold: int
    scale: ScoreScale
    threshold: float  # by its prior; --flag-top and --recall leave it as it is
    prior: float
    training_participants: tuple[str, ...]  # empty in an export
    preprocessing_version: int = PREPROCESSING_VERSION


@dataclass(frozen=True)
class Pooled:
    people: pd.DataFrame
    scans: pd.DataFrame
    cards: tuple[FoldCard, ...]
    operating_point: OperatingPoint
    distances: np.ndarray  # of the tested people


def pool_folds(
    cohort: Cohort,
    folds: np.ndarray,
    outcomes: Mapping[Job, Outcome],
    repeat: int,
    settings: Settings,
) -> Pooled:
    """A fold's scale and threshold come from its training people alone."""
    diagnosed = cohort.diagnosed
    ids = np.array([person.id for person in cohort.participants], dtype=object)
    groups = pd.Series([person.group for person in cohort.participants])
    sizes = [len(sample.stack.slices) for sample in cohort.samples]
    scored_by = np.maximum(folds, 1)  # those never tested get the only model's score
    standard, naive, distances = np.full((3, len(folds)), np.nan)
    held_out, naive_flagged = np.zeros((2, len(folds)), dtype=bool)
    slice_standard = np.empty(sum(sizes))

    scales = {}
    for fold in range(1, folds.max() + 1):
        outcome, training, own = outcomes[Job(repeat, fold)], folds != fold, scored_by == fold
        scale = scales[fold] = ScoreScale.from_undiagnosed(outcome.logits[training & ~diagnosed])
        standard[own] = scale.standardise(outcome.logits[own])
        distances[own] = outcome.distances[own]
        own_slices = np.repeat(own, sizes)
        slice_standard[own_slices] = scale.standardise(outcome.slice_logits[own_slices])
        held_out |= ~training & ~groups.isin(groups[training]).to_numpy() & cohort.people_known
        if rival := outcomes.get(Job(repeat, fold, rival=True)):
            # Taking the labels at face value, it believes that only the diagnosed share is ill.
            cut = np.quantile(rival.logits[training], 1 - diagnosed[training].mean())
            naive_flagged[own] = rival.logits[own] > cut
            rival_scale = ScoreScale.from_undiagnosed(rival.logits[training & ~diagnosed])
            naive[own] = rival_scale.standardise(rival.logits[own])

    table = people_table(cohort, standard, folds, held_out)
    if not np.isnan(naive).any():
        table = table.assign(naive_score=to_score(naive), naive_flagged=naive_flagged)

    cards, weights = [], age_weights(table)
    estimated = settings.prior is None and settings.learner.prior_estimator != "fixed"
    for fold, scale in scales.items():
        outcome, training = outcomes[Job(repeat, fold)], folds != fold
        scores = to_score(scale.standardise(outcome.logits[training]))
        cut = fold_cut(outcome.prior, scores, diagnosed[training], weights[training], estimated)
        cards.append(FoldCard(fold, scale, cut, outcome.prior, tuple(ids[training])))

    # Under the given split, a person on both sides is listed by their test scans.
    people = table.sort_values("fold", kind="stable").drop_duplicates("participant").sort_index()
    cuts = [card.threshold for card in cards]
    point = choose_operating_point(people, cuts, settings.flag_top, settings.recall)
    table = with_flags(table, point.fold_thresholds)
    people, scans = table.loc[people.index], scans_table(cohort, table, slice_standard)
    return Pooled(in_review_order(people), scans, tuple(cards), point, distances[folds > 0])


def people_table(
    cohort: Cohort, standard: np.ndarray, folds: np.ndarray, held_out: np.ndarray
) -> pd.DataFrame:
    """A row for each of the cohort's participants, in order, unflagged. A fold of 0 is empty."""
    table = pd.DataFrame([_labels(person) for person in cohort.participants])
    table = table.astype({"age": float, "stage_rank": float}).assign(
        score=to_score(standard),
        flagged=False,
        probability=np.nan,
        fold=pd.Series(folds, dtype="Int64").replace(0, pd.NA),
        held_out=held_out,
        tissue_score=[sample.stack.dark_share for sample in cohort.samples],
        hidden=[person.hidden for person in cohort.participants],
    )
    return table[LEADING_COLUMNS + [name for name in table if name not in LEADING_COLUMNS]]


def scans_table(cohort: Cohort, people: pd.DataFrame, slice_standard: np.ndarray) -> pd.DataFrame:
    """A picture has a score of its own; a volume has its person's."""
    owners, names, standard, start = [], [], [], 0
    for index, sample in enumerate(cohort.samples):
        own = slice_standard[start : (start := start + len(sample.stack.slices))]
        owners += [index] * len(sample.scans)
        names += [scan.name for scan in sample.scans]
        standard += list(own) if sample.kind == "pictures" else [own.mean()]
    table = people.iloc[owners][[*LEADING_COLUMNS, "reference"]].reset_index(drop=True)
    table.insert(1, "scan", names)
    return with_owners_flags(table.assign(score=to_score(np.array(standard))), people)


def _labels(person: Participant) -> dict[str, object]:
    stage, covariates = person.stage, asdict(person.sample.covariates)
    return {
        "participant": person.id,
        "diagnosed": person.is_diagnosed,
        "stage": stage.name if stage else "",
        "reference": ("healthy" if stage.healthy else "diseased") if stage else "",
        "stage_rank": stage.rank if stage else None,
        "confirmed_healthy": person.confirmed_healthy,
        "unblinded": person.unblinded,
        "age": covariates.pop("age"),
    } | {name: "" if value is None else str(value) for name, value in covariates.items()}
