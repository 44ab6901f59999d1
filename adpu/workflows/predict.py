"""`adpu predict` and `adpu evaluate`: new scans, scored by all of a run's folds together."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import safetensors
import safetensors.numpy

from adpu.cohort.build import prepare_cohort
from adpu.cohort.identity.duplicates import match_signatures
from adpu.cohort.identity.ids import id_key
from adpu.cohort.prepared import Cohort
from adpu.cohort.settings import LabelSettings
from adpu.console import progress, say, warn
from adpu.errors import UserError
from adpu.evaluate.cautions import performance_cautions
from adpu.evaluate.confounds import check_confounds
from adpu.evaluate.participants import in_review_order, tested
from adpu.evaluate.results import SCORE_MEANING, image_level, performance
from adpu.evaluate.rivals import compare_with_rivals
from adpu.evaluate.scores import people_table, scans_table
from adpu.evaluate.summarise import describe_cohort
from adpu.learn.bags import bag_means
from adpu.learn.cross_fit import score_bags
from adpu.learn.data import training_bags
from adpu.learn.hardware import running_on
from adpu.preprocess.augment import AugmentationSettings
from adpu.preprocess.stack import PREPROCESSING_VERSION
from adpu.present.terminal import result_lines
from adpu.runs.files import claim_output_folder, require_unused, write_csv, write_json
from adpu.runs.folder import SIGNATURES, RunFolder, damaged, settings_of, source_index
from adpu.runs.models import FoldCard, load_card, load_classifier
from adpu.runs.records import Sources, write_cohort
from adpu.settings import Settings

_MOST_IDS_NAMED = 10


@dataclass(frozen=True)
class _Scored:
    people: pd.DataFrame
    scans: pd.DataFrame
    warnings: list[str]


def predict(
    run: RunFolder, sources: Sources, out: Path, changes: Mapping[str, Any]
) -> pd.DataFrame:
    settings, cohort, cards = _prepare(run, sources, out, changes, "predict")
    by_image, by_id = _seen_in_training(run, cohort, cards)
    seen = by_image | by_id
    scored = _score(run, cohort, cards, settings, held_out=~seen)
    if by_image.any():
        scored.warnings.append(
            f"{by_image.sum()} of these people have the image of someone in training, so their "
            "scores may be flattering; they have held_out = false."
        )
    if by_id_alone := (by_id & ~by_image).sum():
        scored.warnings.append(
            f"{by_id_alone} of these people have the ID of someone in training. Unless the cohorts "
            "only number people alike, their scores may be flattering; they have held_out = false."
        )
    summary = describe_cohort(cohort, scored.people) | {
        "threshold": run.summary["threshold"],
        "flagged": int(scored.people.flagged.sum()),
        "warnings": scored.warnings,
    }
    _write(out, cohort, sources, scored, summary)
    say(f"Flagged {summary['flagged']} of {len(scored.people)} people; see {out}/participants.csv.")
    say(SCORE_MEANING)
    return scored.people


def evaluate(
    run: RunFolder,
    sources: Sources,
    out: Path,
    changes: Mapping[str, Any],
    ids_unrelated: bool = False,
) -> dict[str, Any]:
    settings, cohort, cards = _prepare(run, sources, out, changes, "evaluate")
    by_image, by_id = _seen_in_training(run, cohort, cards)
    _refuse(cohort, by_image, "scans that look like", "Remove them from the folder.")
    if not ids_unrelated:
        remedy = "Remove them or, if the cohorts only number people alike, add --ids-unrelated."
        _refuse(cohort, by_id, "the ID of", remedy)
    scored = _score(run, cohort, cards, settings, held_out=np.ones(len(by_id), dtype=bool))
    people, threshold = tested(scored.people.assign(fold=1)), run.summary["threshold"]
    if not people.diagnosed.any() and (people.stage == "").all():
        raise UserError(
            f"Nobody in {sources.mri_dir} has a stage or a diagnosis to validate against. "
            "Give a table with --labels, or use `adpu predict`."
        )
    summary = describe_cohort(cohort, people) | {
        "split": "external",
        "threshold": threshold,
        **performance(people, threshold),
        "image_level": image_level(scored.scans, len(people)),
        "rivals": compare_with_rivals(people),
        "confounds": check_confounds(people),
    }
    summary["warnings"] = scored.warnings + performance_cautions(summary)
    _write(out, cohort, sources, scored, summary)
    for line in result_lines(summary):
        say(line)
    say(f"The figures are in {out / 'summary.json'}.")
    return summary


def _prepare(
    run: RunFolder,
    sources: Sources,
    out: Path,
    changes: Mapping[str, Any],
    purpose: Literal["predict", "evaluate"],
) -> tuple[Settings, Cohort, list[FoldCard]]:
    require_unused(out)
    cards = [load_card(run.path, fold) for fold in range(1, run.summary["folds"] + 1)]
    if any(card.preprocessing_version > PREPROCESSING_VERSION for card in cards):
        raise UserError(f"{run.path} needs the preprocessing of a newer adpu. Upgrade adpu.")
    # The pixels must be made as in training, but the tables and the machine are the new site's.
    trained = settings_of(run)
    stages = LabelSettings(positive=trained.labels.positive, healthy=trained.labels.healthy)
    local = {"labels": stages, "device": "auto", "precision": "auto"}
    unstated = {"scans": {"analyze_orientation": ""}}  # it was a fact about other files
    settings = trained.model_copy(update=local).changed(unstated).changed(changes)
    cohort = prepare_cohort(
        sources.mri_dir,
        sources.labels,
        scan_settings=settings.scans,
        label_settings=settings.labels,
        preprocess_settings=settings.preprocess,
        purpose=purpose,
        pseudonym_key=sources.pseudonym_key,
    )
    for note in cohort.notes:
        say(note)
    return settings, cohort, cards


def _seen_in_training(
    run: RunFolder, cohort: Cohort, cards: list[FoldCard]
) -> tuple[np.ndarray, np.ndarray]:
    """Who matches a training participant by image, and who by ID."""
    trained_on = {name for card in cards for name in card.training_participants}
    keys = {id_key(name) for name in trained_on}
    by_id = np.array([id_key(person.id) in keys for person in cohort.participants])
    if run.summary.get("exported"):
        return np.zeros_like(by_id), by_id
    index = source_index(run)["participants"]
    rows = [row for row, person in enumerate(index) if person["id"] in trained_on]
    try:
        stored = safetensors.numpy.load((run.path / SIGNATURES).read_bytes())["signatures"][rows]
    except (OSError, KeyError, IndexError, safetensors.SafetensorError) as error:
        raise damaged(run.path / SIGNATURES) from error
    contents = {index[row]["fingerprint"] for row in rows}
    by_image = np.array([stack.fingerprint in contents for stack in cohort.stacks])
    by_image[[new for _, new in match_signatures(stored, cohort.signatures)]] = True
    return by_image, by_id


def _refuse(cohort: Cohort, seen: np.ndarray, how: str, remedy: str) -> None:
    names = [person.id for person, known in zip(cohort.participants, seen, strict=True) if known]
    if names:
        listed = ", ".join(names[:_MOST_IDS_NAMED]) + (", …" if names[_MOST_IDS_NAMED:] else "")
        raise UserError(
            f"{len(names)} of these people have {how} someone seen in training ({listed}), "
            f"which would flatter the validation. {remedy}"
        )


def _score(
    run: RunFolder,
    cohort: Cohort,
    cards: list[FoldCard],
    settings: Settings,
    held_out: np.ndarray,
) -> _Scored:
    slice_standard, distances, bags = [], [], None
    with running_on(settings) as hardware, progress("Scoring") as advance:
        for card in cards:
            classifier = load_classifier(run.path, card.fold, settings)
            hardware.place(classifier)
            unchanged = AugmentationSettings(views=1)
            bags = bags or training_bags(cohort.stacks, classifier.frozen, unchanged, hardware, 0)
            logits, features = score_bags(classifier, bags, hardware)
            slice_standard.append(card.scale.standardise(logits.astype(float)))
            distances.append(classifier.novelty.cpu()(features).numpy())
            advance(card.fold, len(cards))
    assert bags
    per_slice, threshold = np.mean(slice_standard, axis=0), run.summary["threshold"]
    standard = bag_means(per_slice, bags.spread()[1])
    no_folds = np.zeros(len(standard), dtype=int)
    people = people_table(cohort, standard, threshold, no_folds, held_out & cohort.people_known)
    kinds = ["pictures" if p.scans[0].kind == "picture" else "volumes" for p in cohort.participants]
    people["distance"] = np.mean(distances, axis=0)
    people["unusual"] = (people.distance > run.summary["unusual_distance"]) | (
        np.array(kinds) != run.summary["cohort"]["kind"]
    )
    scans = scans_table(cohort, people, per_slice, threshold)
    scans["unusual"] = scans.participant.isin(people.participant[people.unusual])

    warnings = list(cohort.warnings)
    if people.unusual.any():
        warnings.append(
            f"{people.unusual.sum()} of {len(people)} people's scans are unlike the training "
            "cohort's (unusual = true). Don't rely on their scores."
        )
    if run.summary.get("exported"):
        warnings.append(
            "An export does not say whom it trained on, so make sure yourself that none of "
            "these people were in its cohort."
        )
    if settings.shuffle_labels or run.summary.get("synthetic"):
        warnings.append("The model learned from shuffled labels or synthetic scans, not disease.")
    return _Scored(in_review_order(people), scans, warnings)


def _write(
    out: Path, cohort: Cohort, sources: Sources, scored: _Scored, summary: dict[str, Any]
) -> None:
    claim_output_folder(out)
    write_cohort(out, cohort, np.zeros(len(cohort.participants), dtype=int), sources)
    write_csv(out / "participants.csv", scored.people.drop(columns="hidden"))
    write_csv(out / "scans.csv", scored.scans)
    write_json(out / "summary.json", summary)
    for warning in summary["warnings"]:
        warn(warning)
