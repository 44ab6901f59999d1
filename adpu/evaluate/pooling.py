"""From each fold's logits to one table of people on one scale."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from adpu.cohort.participants import Cohort, Participant
from adpu.evaluate.estimates import OperatingPoint
from adpu.evaluate.later_diagnosis import follow_up_columns
from adpu.evaluate.operating_point import run_operating_point
from adpu.learn.cross_fit import Job, Outcome
from adpu.score.card import FoldCard
from adpu.score.people import People, as_people, in_review_order, with_flags, with_owners_flags
from adpu.score.scale import to_score
from adpu.score.visits import Visits
from adpu.settings import Settings

LEADING_COLUMNS = ["participant", "score", "flagged", "diagnosed", "stage", "fold", "held_out"]


@dataclass(frozen=True)
class Pooled:
    people: People
    scans: pd.DataFrame
    visits: pd.DataFrame
    cards: tuple[FoldCard, ...]
    operating_point: OperatingPoint
    distances: np.ndarray  # of the tested people


def pool_folds(
    cohort: Cohort,
    visits: Visits,
    folds: np.ndarray,
    outcomes: Mapping[Job, Outcome],
    repeat: int,
    settings: Settings,
) -> Pooled:
    """Each person's figures come from the fold that held them out."""
    groups = pd.Series([person.group for person in cohort.participants])
    scored_by = np.maximum(folds, 1)  # those never tested get the only model's score
    curves, cards, views = visits.measure_curves(cohort.diagnosed), [], []
    item_standard = np.empty(len(visits.of_item))
    for fold in range(1, folds.max() + 1):
        outcome, training = outcomes[Job(repeat, fold)], folds != fold
        inner = [
            one
            for job, one in outcomes.items()
            if job.inner and (job.repeat, job.fold) == (repeat, fold)
        ]
        card = FoldCard.fit(fold, outcome, inner, visits, settings)
        cards.append(replace(card, measure_curves=curves))
        own = scored_by[visits.owner[visits.of_item]] == fold
        item_standard[own] = card.standardise(outcome.item_logits, visits)[own]
        parts = card.parts(outcome.item_logits, visits)
        view = pd.DataFrame({name: to_score(part) for name, part in parts.items()})
        view["outside_age_range"] = card.outside_age_range(visits)
        view["age_weight"] = outcome.matching.weights if outcome.matching else 1.0
        view["held_out"] = ~training & ~groups.isin(groups[training]) & cohort.people_known
        view["distance"] = outcome.distances[visits.index]
        if rival := outcomes.get(Job(repeat, fold, rival=True)):
            rival_card = card.for_network(rival, visits)
            naive = visits.means(rival_card.standardise(rival.item_logits, visits))[visits.index]
            # Taking the labels at face value, it believes that only the diagnosed share is ill.
            cut = np.quantile(naive[training], 1 - cohort.diagnosed[training].mean())
            view = view.assign(naive_score=to_score(naive), naive_flagged=naive > cut)
        views.append(view[scored_by == fold])
    by_own_fold = pd.concat(views).sort_index()
    distances = by_own_fold.pop("distance").to_numpy()[folds > 0]
    table = people_table(cohort, visits, item_standard, folds, dict(by_own_fold.items()))

    # Under the given split, a person on both sides is listed by their test scans.
    people = table.sort_values("fold", kind="stable").drop_duplicates("participant").sort_index()
    point = run_operating_point(people, [card.threshold for card in cards], settings)
    table = with_flags(table, point.fold_thresholds)
    people = table.loc[people.index]
    scans, by_visit = (
        scans_table(visits, table, item_standard),
        visits.scores_table(visits.means(item_standard), people),
    )
    by_visit = by_visit[np.isin(visits.owner[by_visit.index], people.index)]
    return Pooled(in_review_order(people), scans, by_visit, tuple(cards), point, distances)


def people_table(
    cohort: Cohort,
    visits: Visits,
    item_standard: np.ndarray,
    folds: np.ndarray,
    more: Mapping[Any, Any],
) -> pd.DataFrame:
    """A row for each of the cohort's participants, in order, unflagged. A fold of 0 is empty."""
    standard = visits.means(item_standard)
    table = pd.DataFrame([_labels(person) for person in cohort.participants])
    table = as_people(table).assign(
        score=to_score(standard[visits.index]),
        flagged=False,
        probability=np.nan,
        **visits.change_per_year(standard),
        fold=pd.Series(folds, dtype="Int64").replace(0, pd.NA),
        tissue_score=[sample.stack.dark_share for sample in cohort.samples],
        hidden=[person.hidden for person in cohort.participants],
        **as_people(pd.DataFrame(more)),
    )
    return table[LEADING_COLUMNS + [name for name in table if name not in LEADING_COLUMNS]]


def scans_table(visits: Visits, people: People, item_standard: np.ndarray) -> pd.DataFrame:
    """Of the index visits. A picture that the network saw has a score of its own."""
    owners, names, standard = [], [], []
    by_visit = np.split(item_standard, np.flatnonzero(np.diff(visits.of_item)) + 1)
    for row in visits.index.tolist():
        sample, stack = visits.samples[row], visits.samples[row].stack
        own = np.full(len(sample.scans), by_visit[row].mean())
        if sample.kind == "pictures":
            per_slice = by_visit[row].reshape(len(stack.slices), -1).mean(axis=1)
            own[list(stack.pictures) or slice(None)] = per_slice
        owners += [row] * len(own)
        names += [scan.name for scan in sample.scans]
        standard += list(own)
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
        "other_diagnoses": "; ".join(sorted(one.value for one in person.other_diagnoses)),
        **follow_up_columns(person.follow_up),
        "age": covariates.pop("age"),
    } | {name: "" if value is None else str(value) for name, value in covariates.items()}
