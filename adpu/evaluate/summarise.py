"""Putting `summary.json` together."""

import hashlib
import json
import platform
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from adpu.cohort.checks import count_by_kind
from adpu.cohort.participants import Cohort
from adpu.evaluate.auc import auc
from adpu.evaluate.cautions import (
    flagging_cautions,
    headline_auc,
    performance_cautions,
    prevalence_caution,
)
from adpu.evaluate.demographics import characteristics
from adpu.evaluate.estimates import OperatingPoint, Repeat
from adpu.evaluate.pooling import Pooled
from adpu.evaluate.prevalence import SEEN_IN_TRAINING, prevalence_doubts, prior_summary
from adpu.evaluate.probability import calibrate_on_prior
from adpu.evaluate.results import SCORE_MEANING, image_level, performance, unvalidated
from adpu.evaluate.summary import (
    FORMAT_VERSION,
    CohortCounts,
    Description,
    Performance,
    PredictionSummary,
    Summary,
    TrainingSummary,
)
from adpu.learn.cross_fit import Job, Outcome
from adpu.learn.hardware import Hardware
from adpu.score.card import FoldCard
from adpu.score.joining import FEWEST_WITH_VOLUMES
from adpu.score.norms import FEWEST_ON_A_SCANNER, age_cautions
from adpu.score.people import People, in_age_range, judged, tested
from adpu.score.visits import Visits
from adpu.settings import Settings

_LIBRARIES = ("adpu", "torch", "timm", "monai", "numpy", "scikit-learn", "SimpleITK", "pydicom")
# A new scan is unusual if it lies this much further out than 99% of the held-out people did.
_UNUSUAL_MARGIN = 1.25
_NO_SCAN = "no usable scan"


def fingerprint(facts: Iterable[Any]) -> str:
    return hashlib.sha256(json.dumps(list(facts)).encode()).hexdigest()


def describe_cohort(
    cohort: Cohort, people: People, threshold: float, warnings: Sequence[str]
) -> Description:
    excluded = cohort.table.reason[cohort.table.status == "excluded"]
    unusable = len(set(cohort.table.participant) - {""} - set(people.participant))
    unusable -= sum(cohort.left_out.values())
    labels = people.sort_values("participant")[["participant", "diagnosed", "stage"]]
    return Description(
        format_version=FORMAT_VERSION,
        score_meaning=SCORE_MEANING,
        cohort=CohortCounts(
            scans_found=len(cohort.table),
            scans_included=len(cohort.table) - len(excluded),
            exclusions=dict(count_by_kind(excluded).most_common()),
            label_mismatches={kind: len(ids) for kind, ids in cohort.mismatches.items()},
            kind=cohort.participants[0].sample.kind,
            participants=len(people),
            diagnosed=int(people.diagnosed.sum()),
            undiagnosed=int((~people.diagnosed).sum()),
            with_stage=int((people.stage != "").sum()),
            tested=len(tested(people)),
            people_known=cohort.people_known,
            people_left_out=cohort.left_out | ({_NO_SCAN: unusable} if unusable > 0 else {}),
            outside_age_range=(~in_age_range(people)).sum(),
        ),
        characteristics=characteristics(people),
        shared_participants=cohort.shared_participants,
        notes=cohort.notes,
        fingerprints={
            "scans": fingerprint(sorted(sample.stack.fingerprint for sample in cohort.samples)),
            "labels": fingerprint(labels.astype(str).to_numpy().tolist()),
        },
        versions={"python": platform.python_version()} | {one: version(one) for one in _LIBRARIES},
        threshold=threshold,
        warnings=list(warnings),
    )


def training_summary(
    cohort: Cohort,
    visits: Visits,
    repeats: Sequence[Pooled],
    outcomes: Mapping[Job, Outcome],
    settings: Settings,
    hardware: Hardware,
) -> Summary:
    main = repeats[0]
    people, held_out = main.people, tested(main.people)
    priors, doubts = [card.prior for card in main.cards], prevalence_doubts(people, settings)
    known_prevalence = earned_prevalence(people, settings)
    for_age = any(card.norms and card.norms.age_range for card in main.cards)
    warnings = [
        *_scanner_cautions(visits, people),
        *cohort.warnings,
        *_prior_failures(outcomes, settings),
    ]
    summary = TrainingSummary(
        **dict(describe_cohort(cohort, people, main.operating_point.threshold, warnings)),
        **dict(performance(people, main.operating_point, known_prevalence, for_age)),
        split=settings.split,
        folds=len(main.cards),
        prior=prior_summary(people, priors, settings.prior, settings.diagnosed_at_random, doubts),
        image_level=image_level(tested(main.scans), len(held_out)),
        repeats=[_repeat(pooled) for pooled in repeats] if len(repeats) > 1 else [],
        unusual_distance=_UNUSUAL_MARGIN * float(np.quantile(main.distances, 0.99)),
        rows={
            "participants.csv": len(people),
            "scans.csv": len(main.scans),
            "visits.csv": len(main.visits),
            "cohort.csv": len(cohort.table),
        },
        hardware=hardware.describe(),
        own_measures=len(_own_measures(main.cards)),
        operating_point=main.operating_point,
        calibration=calibrate_on_prior(people, known_prevalence) if known_prevalence else None,
    )
    summary.warnings[:0] = run_cautions(summary, settings, people)  # the gravest first
    return summary


def reflagged_summary(
    summary: Summary,
    point: OperatingPoint,
    people: People,
    scans: pd.DataFrame,
    settings: Settings,
) -> Summary:
    """`people` and `scans` have the flags of the new `point`."""
    if isinstance(summary, PredictionSummary):
        found = unvalidated(people, summary.for_age)
    else:
        known = (
            earned_prevalence(people, settings) if isinstance(summary, TrainingSummary) else None
        )
        found = performance(people, point, known, summary.for_age)
    earlier = [*summary.earlier_operating_points, summary.operating_point]
    changed = summary.model_copy(
        update=dict(found)
        | {
            "threshold": point.threshold,
            "operating_point": point,
            "earlier_operating_points": [one for one in earlier if one],
        }
        | (
            {"flagged": int(people.flagged.sum())}
            if isinstance(summary, PredictionSummary)
            else {"image_level": image_level(tested(scans), len(tested(people)))}
        )
    )
    if not isinstance(summary, TrainingSummary) and not summary.frozen:
        before = Performance(**{name: getattr(summary, name) for name in Performance.model_fields})
        changed = changed.model_copy(update={"frozen": before})
    outdated = run_cautions(summary, settings, people)
    kept = [warning for warning in summary.warnings if warning not in outdated]
    warnings = list(dict.fromkeys(run_cautions(changed, settings, people) + kept))
    return changed.model_copy(update={"warnings": warnings})


def run_cautions(summary: Summary, settings: Settings, people: People | None) -> list[str]:
    """The warnings that follow from the figures, and quote nothing but the names of stages."""
    return [
        *_design_cautions(summary, settings),
        *flagging_cautions(summary),
        *(performance_cautions(summary) if not isinstance(summary, PredictionSummary) else ()),
        *(age_cautions(people) if summary.for_age and people is not None else ()),
        *prevalence_caution(summary),
    ]


def earned_prevalence(people: People, settings: Settings) -> float | None:
    """For correcting and calibrating, which need hidden cases to score like diagnosed ones, and a
    prevalence that does not come from these same scores."""
    earned = settings.diagnosed_at_random and not prevalence_doubts(people, settings)
    return settings.prior if earned else None


def weight_sentences(cards: Sequence[FoldCard], visits: Visits) -> list[str]:
    """Say how the parts of the score were joined."""
    sentences = []
    if weights := [1 - card.norms.anatomy_weight for card in cards if card.norms]:
        sentences.append(
            f"The network has {np.mean(weights):.0%} of the weight in the image score, and the "
            "measure of atrophy the rest, by how each did on people held out within training."
        )
    if columns := _own_measures(cards):
        sized = all(card.volumes.head_column for card in cards if card.volumes)
        sentences.append(
            f"{len(columns)} of your own measures join the score"
            f"{', corrected for head size' if sized else ', with no head size to correct for'}."
        )
    elif len(visits.volumes.columns):
        sentences.append(
            f"Your own measures were not used: that needs {FEWEST_WITH_VOLUMES} undiagnosed "
            "training people of the diagnosed's ages who have them."
        )
    return sentences


def _own_measures(cards: Sequence[FoldCard]) -> set[str]:
    return {name for card in cards if card.volumes for name in card.volumes.columns}


def _scanner_cautions(visits: Visits, people: People) -> list[str]:
    """Say so if many of the diagnosed are on scanners that hardly anyone else was on."""
    scanners = pd.Series(visits.scanners).iloc[visits.index]
    inside = scanners.index.isin(people.index[in_age_range(people)])
    peers = scanners[inside & ~visits.diagnosed].value_counts()
    cases = scanners[visits.diagnosed].value_counts()
    peers = peers.reindex(cases.index, fill_value=0)
    alone = cases[(peers < FEWEST_ON_A_SCANNER) & (cases > 2 * peers + 2)].sum()
    if alone < cases.sum() / 10 or scanners.nunique() < 2:
        return []
    return [
        f"{alone} of the {cases.sum()} diagnosed were on a scanner or protocol that hardly any "
        "undiagnosed person of their age was on. There, scanner and disease can't be told apart, "
        "and the scores may measure either. Add undiagnosed people from it."
    ]


def _repeat(pooled: Pooled) -> Repeat:
    found = performance(pooled.people, pooled.operating_point)
    compared, positive, basis = judged(tested(pooled.people))
    return Repeat(
        basis=basis,
        auc=auc(positive, compared.score.to_numpy()),
        comparable_auc=headline_auc(found) if found.comparable else None,
        prior_used_in_training=np.mean([card.prior for card in pooled.cards]),
        share_flagged=tested(pooled.people).flagged.mean(),
        stages=found.stages,
        stages_among_undiagnosed=found.stages_among_undiagnosed,
        stages_among_diagnosed=found.stages_among_diagnosed,
    )


def _design_cautions(summary: Summary, settings: Settings) -> list[str]:
    cautions = []
    if SEEN_IN_TRAINING in summary.prior.why_not:
        cautions.append(
            "These figures partly measure remembering people, and overstate how the model does "
            "on new ones. Use them only to compare with work that used the same split."
        )
    if not summary.cohort.people_known:
        cautions.append("Each picture is counted as a person, so the intervals are too narrow.")
    if summary.recentred:
        cautions.append(
            "The scores are re-centred on this cohort, which assumes that about as many are "
            "diseased here as among the training cohort's undiagnosed. If more are, as in a memory "
            "clinic, too few are flagged."
        )
    if not isinstance(summary, TrainingSummary):
        return cautions
    if settings.shuffle_labels:
        cautions.append(
            "This is a control: the labels were shuffled among the participants, so an AUC away "
            "from 0.5 would point to a leak. Nothing here is about disease."
        )
    if settings.hide_diagnosed:
        cautions.append(
            f"For a method study, {settings.hide_diagnosed:.0%} of the diagnoses were hidden, "
            "and those people count as undiagnosed."
        )
    return cautions


def _prior_failures(outcomes: Mapping[Job, Outcome], settings: Settings) -> list[str]:
    cautions = []
    estimated = settings.prior is None and settings.prior_from == "teacher"
    for job, outcome in outcomes.items():
        if not job.is_main or not estimated:
            continue
        failures = [record.prior_failure for record in outcome.history if record.prior_failure]
        if failures:
            cautions.append(
                f"In fold {job.fold}, {' and '.join(dict.fromkeys(failures))} in {len(failures)} "
                "of its epochs; training kept the last valid prior, and ended on "
                f"{outcome.prior:.2f}."
            )
    learner = settings.learner
    too_short = learner.epochs <= max(1, learner.warmup_epochs)
    if estimated and (too_short or learner.prior_estimator == "fixed"):
        cautions.append(
            f"The prior was never estimated, and stayed at its start, {learner.initial_prior:g}."
        )
    return cautions
