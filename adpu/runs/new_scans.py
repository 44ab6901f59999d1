"""New scans, scored by all of a run's folds together."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors
import safetensors.numpy

from adpu.cohort.build import Purpose, build_cohort
from adpu.cohort.identity.duplicates import match_signatures
from adpu.cohort.identity.ids import id_key
from adpu.cohort.settings import LabelSettings, Sources
from adpu.console import announce, progress
from adpu.errors import UserError
from adpu.evaluate.cautions import flagging_cautions
from adpu.evaluate.norms import age_cautions
from adpu.evaluate.operating_point import with_flags
from adpu.evaluate.participants import in_review_order
from adpu.evaluate.scale import to_score
from adpu.evaluate.scores import people_table, scans_table
from adpu.evaluate.summary import Description
from adpu.evaluate.visits import Visits
from adpu.learn.cross_fit import score_bags
from adpu.learn.data import training_bags
from adpu.learn.hardware import running_on
from adpu.preprocess.augment import AugmentationSettings
from adpu.preprocess.stack import PREPROCESSING_VERSION
from adpu.runs.files import claim_output_folder, write_csv, write_json
from adpu.runs.folder import SIGNATURES, RunFolder, damaged, settings_of, source_index, summary_of
from adpu.runs.models import load_card, load_classifier
from adpu.runs.records import write_cohort


@dataclass(frozen=True)
class Scored:
    people: pd.DataFrame
    scans: pd.DataFrame
    visits: pd.DataFrame
    warnings: list[str]


class NewScans:
    def __init__(
        self, run: RunFolder, sources: Sources, changes: Mapping[str, Any], purpose: Purpose
    ) -> None:
        cards = [load_card(run.path, fold) for fold in range(1, summary_of(run).folds + 1)]
        if any(card.preprocessing_version > PREPROCESSING_VERSION for card in cards):
            raise UserError(f"{run.path} needs the preprocessing of a newer adpu. Upgrade adpu.")
        # The pixels must be made as in training, but the tables and the machine are the new site's.
        trained = settings_of(run)
        stages = LabelSettings(positive=trained.labels.positive, healthy=trained.labels.healthy)
        local = {"labels": stages, "device": "auto", "precision": "auto"}
        unstated = {"scans": {"analyze_orientation": ""}}  # it was a fact about other files
        settings = trained.model_copy(update=local).changed(unstated).changed(changes)
        self._run, self._sources, self._settings, self._cards = run, sources, settings, cards
        self.cohort = build_cohort(sources, settings, purpose)
        self._visits = Visits(self.cohort, settings.preprocess)
        announce(self.cohort.notes)

    def seen_in_training(self) -> tuple[np.ndarray, np.ndarray]:
        """Who matches a training participant by image, and who by ID."""
        run, cohort, cards = self._run, self.cohort, self._cards
        trained_on = {name for card in cards for name in card.training_participants}
        keys = {id_key(name) for name in trained_on}
        by_id = np.array([id_key(person.id) in keys for person in cohort.participants])
        if summary_of(run).exported:
            return np.zeros_like(by_id), by_id
        index = source_index(run)["participants"]
        rows = [row for row, person in enumerate(index) if person["id"] in trained_on]
        try:
            stored = safetensors.numpy.load((run.path / SIGNATURES).read_bytes())["signatures"][
                rows
            ]
        except (OSError, KeyError, IndexError, safetensors.SafetensorError) as error:
            raise damaged(run.path / SIGNATURES) from error
        contents = {index[row]["fingerprint"] for row in rows}
        by_image = np.array([one.stack.fingerprint in contents for one in cohort.samples])
        by_image[[new for _, new in match_signatures(stored, cohort.signatures)]] = True
        return by_image, by_id

    def score(self, held_out: np.ndarray) -> Scored:
        run, cohort, cards, settings = self._run, self.cohort, self._cards, self._settings
        visits, per_item, per_visit, bags = self._visits, [], [], None
        with running_on(settings) as hardware, progress("Scoring") as advance:
            for card in cards:
                classifier = load_classifier(run.path, card.fold, settings)
                hardware.place(classifier)
                plain = AugmentationSettings(views=1)
                bags = bags or training_bags(visits.stacks, classifier.frozen, plain, hardware, 0)
                logits, features = score_bags(classifier, bags, hardware)
                per_item.append(card.standardise(logits.astype(float), visits))
                distances = classifier.novelty.cpu()(features).numpy()
                per_visit.append(pd.DataFrame(card.parts(logits, visits) | {"distance": distances}))
                advance(card.fold, len(cards))
        item_standard, means = (
            np.mean(per_item, axis=0),
            pd.concat(per_visit).groupby(level=0).mean().loc[visits.index],
        )
        outside = np.mean([card.outside_age_range(visits) for card in cards], axis=0) > 0.5
        more = {"distance": means.pop("distance")} | dict(means.apply(to_score).items())
        more |= {
            "held_out": held_out & cohort.people_known,
            "outside_age_range": outside[visits.index],
        }
        people = people_table(cohort, visits, item_standard, np.zeros_like(visits.index), more)
        people = with_flags(people, [summary_of(run).threshold])
        kinds = [sample.kind for sample in cohort.samples]
        people["unusual"] = (people.distance > summary_of(run).unusual_distance) | (
            np.array(kinds) != summary_of(run).cohort.kind
        )
        scans = scans_table(visits, people, item_standard)
        scans["unusual"] = scans.participant.isin(people.participant[people.unusual])

        warnings = [*cohort.warnings, *flagging_cautions(summary_of(run))]
        if people.unusual.any():
            warnings.append(
                f"{people.unusual.sum()} of {len(people)} people's scans are unlike the training "
                "cohort's (unusual = true). Don't rely on their scores."
            )
        if summary_of(run).exported:
            warnings.append(
                "An export does not say whom it trained on, so make sure yourself that none of "
                "these people were in its cohort."
            )
        if settings.shuffle_labels or summary_of(run).synthetic:
            warnings.append(
                "The model learned from shuffled labels or synthetic scans, not disease."
            )
        if any(card.norms and card.norms.age_range for card in cards):
            warnings += age_cautions(people)
        by_visit = visits.scores_table(visits.means(item_standard), people)
        return Scored(in_review_order(people), scans, by_visit, warnings)

    def write(self, out: Path, scored: Scored, summary: Description) -> None:
        claim_output_folder(out)
        write_cohort(out, self.cohort, np.zeros(len(self.cohort.participants), int), self._sources)
        write_csv(out / "participants.csv", scored.people.drop(columns="hidden"))
        write_csv(out / "scans.csv", scored.scans)
        write_csv(out / "visits.csv", scored.visits)
        write_csv(out / "measures.csv", self._visits.measures_table(self._cards[0].measure_curves))
        write_json(out / "summary.json", summary.as_json())
        announce((), summary.warnings)
