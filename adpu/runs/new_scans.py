"""New scans, scored by all of a run's folds together, and the folder that holds the result."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import safetensors
import safetensors.numpy

from adpu.cohort.build import Purpose, build_cohort
from adpu.cohort.identity.duplicates import match_signatures
from adpu.cohort.identity.ids import id_key
from adpu.cohort.participants import Cohort
from adpu.cohort.quality import TO_CHECK, scans_to_check
from adpu.cohort.settings import Sources
from adpu.console import announce, progress
from adpu.errors import UserError
from adpu.evaluate.cautions import NOT_DISEASE
from adpu.evaluate.external import (
    carried_point,
    site_performance,
    unknown_prevalence,
    without_flags_on_unusual,
)
from adpu.evaluate.pooling import people_table, scans_table
from adpu.evaluate.results import image_level
from adpu.evaluate.summarise import describe_cohort, run_cautions
from adpu.evaluate.summary import EvaluationSummary, PredictionSummary
from adpu.learn.cross_fit import score_bags
from adpu.learn.data import training_bags
from adpu.learn.hardware import Hardware, running_on
from adpu.preprocess.augment import AugmentationSettings
from adpu.preprocess.coronal import WHOLE_HIPPOCAMPUS, shows_slab
from adpu.preprocess.notes import POOR_FIT
from adpu.preprocess.stack import PREPROCESSING_VERSION
from adpu.runs.files import write_csv, write_json, write_text
from adpu.runs.folder import (
    SIGNATURES,
    RunFolder,
    damaged,
    model_checksums,
    own_parts_of,
    settings_for_new_scans,
    source_index,
    summary_of,
)
from adpu.runs.models import lend_weights, load_card, load_classifier, save_card
from adpu.runs.records import named_as_in, pseudonyms_of, write_cohort
from adpu.score.card import FoldCard
from adpu.score.people import People, in_review_order, with_flags
from adpu.score.scale import to_score
from adpu.score.visits import Visits

# Times the site's median distance. On OASIS-1, a run's own limit is about twice the median.
_UNUSUAL_AT_A_SITE = 1.8


class Scored(NamedTuple):
    people: People
    scans: pd.DataFrame
    visits: pd.DataFrame


class NewScans:
    def __init__(
        self,
        run: RunFolder,
        sources: Sources,
        changes: Mapping[str, Any],
        purpose: Purpose,
        recentre: bool,
        cohort: Cohort | None = None,
    ) -> None:
        cards = [load_card(run.path, fold) for fold in range(1, summary_of(run).folds + 1)]
        if any(card.preprocessing_version > PREPROCESSING_VERSION for card in cards):
            raise UserError(f"{run.path} needs the preprocessing of a newer adpu. Upgrade adpu.")
        settings, own = settings_for_new_scans(run, changes), own_parts_of(run)
        own.require_those_of(settings)
        if any(card.volumes for card in cards) != bool(sources.measures) and not cohort:
            raise UserError(
                f"{run.path} was trained without your own measures. Leave out --measures."
                if sources.measures
                else f"{run.path} was trained with --measures, so give them for these scans too."
            )
        sources = named_as_in(run, sources)
        self._run, self._sources, self._settings, self._cards = run, sources, settings, cards
        self.cohort = cohort or build_cohort(sources, settings, purpose)
        self._predicted, self._recentre = purpose == "predict", recentre
        self._visits = Visits(self.cohort, settings.preprocess, own.last_step, sources)
        if not cohort:
            announce(self.cohort.notes, self.cohort.warnings)

    def seen_in_training(self) -> tuple[np.ndarray, np.ndarray]:
        """Who matches a training participant by image, and who by ID."""
        run, cohort, cards = self._run, self.cohort, self._cards
        trained_on = {name for card in cards for name in card.training_participants}
        keys = {id_key(name) for name in trained_on}
        ids = [cohort.replaced_ids.get(person.id, person.id) for person in cohort.participants]
        by_id = np.array([id_key(name) in keys for name in ids])
        if pseudonyms := pseudonyms_of(run, self._sources.pseudonym_key):
            by_id |= [pseudonyms.of(name) in trained_on for name in ids]
        if not summary_of(run).names_training_people:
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

    def write(self, out: Path, held_out: np.ndarray, warnings: list[str]) -> None:
        """Score everyone, and fill the claimed folder `out` so that it opens as a run does."""
        run, cohort, trained = self._run, self.cohort, summary_of(self._run)
        with running_on(self._settings) as hardware:
            announce((), hardware.warnings)
            logits, distances = self._run_networks(hardware)
        cards, limit, frozen = self._cards, trained.unusual_distance, None
        if self._recentre:
            frozen = self._scored(cards, logits, distances, limit, held_out)
            cards = [
                card.recentred(own, self._visits) for card, own in zip(cards, logits, strict=True)
            ]
            limit = max(limit, _UNUSUAL_AT_A_SITE * float(np.median(distances)))
        scored = self._scored(cards, logits, distances, limit, held_out)
        people, scans, visits = scored
        predicted, for_age = self._predicted, trained.for_age
        warnings = [*self._cautions(people), *warnings, *cohort.warnings]
        summary = (PredictionSummary if predicted else EvaluationSummary)(
            **dict(describe_cohort(cohort, people.assign(fold=1), trained.threshold, warnings)),
            **dict(site_performance(people, predicted, for_age)),
            split="none" if predicted else "external",
            image_level=None if predicted else image_level(scans, len(people)),
            folds=trained.folds,
            plan=trained.plan,
            own_measures=trained.own_measures,
            prior=unknown_prevalence(trained.prior, people),
            repeats=[],
            unusual_distance=limit,
            rows={
                "participants.csv": len(people),
                "scans.csv": len(scans),
                "visits.csv": len(visits),
            },
            hardware=hardware.describe(),
            operating_point=carried_point(trained),
            flagged=int(people.flagged.sum()) if predicted else None,
            recentred=self._recentre or trained.recentred,
            frozen=site_performance(frozen.people, predicted, for_age) if frozen else None,
        )
        summary.warnings[:0] = run_cautions(summary, self._settings, people)
        if frozen:
            before = (
                without_flags_on_unusual(frozen.people, frozen.people)
                if predicted
                else frozen.people
            )
            people = people.assign(frozen_score=before.score, frozen_flagged=before.flagged)
        if predicted:
            people, scans, visits = (
                without_flags_on_unusual(one, people) for one in (people, scans, visits)
            )

        write_cohort(out, cohort, np.zeros(len(people), int), self._sources, run.path)
        write_text(out / "config.toml", self._settings.to_toml())
        for card in cards:
            lend_weights(run.path, card.fold, out)
            save_card(out, replace(card, training_participants=()))
        measures = self._visits.measures_table(cards[0].measure_curves)
        tables = {"participants": people, "scans": scans, "visits": visits, "measures": measures}
        for name, table in (tables | {"history": run.history}).items():
            write_csv(out / f"{name}.csv", table)
        write_csv(out / TO_CHECK, scans_to_check(cohort, for_age))
        write_json(out / "summary.json", summary.as_json() | {"checksums": model_checksums(out)})

    def scored_by_one_fold(self, hardware: Hardware) -> pd.DataFrame:
        """The folds take turns, so that scores are as noisy as those of a run's held-out people."""
        logits, distances = self._run_networks(hardware)
        turn = np.arange(len(distances)) % len(self._cards)
        by_fold = (
            self._scored([card], [own], distances, np.inf, turn == n).people.sort_index()[turn == n]
            for n, (card, own) in enumerate(zip(self._cards, logits, strict=True))
        )
        return pd.concat(by_fold).sort_index()

    def _run_networks(self, hardware: Hardware) -> tuple[list[np.ndarray], np.ndarray]:
        """Each fold's logit for every item, and each person's mean distance from training."""
        visits, logits, distances, bags = self._visits, [], [], None
        with progress("Scoring") as advance:
            for card in self._cards:
                classifier = load_classifier(self._run, card.fold)
                hardware.place(classifier)
                plain = AugmentationSettings(views=1)
                bags = bags or training_bags(visits.stacks, classifier.frozen, plain, hardware, 0)
                own, far = score_bags(classifier, bags, hardware)
                logits.append(own.astype(float))
                distances.append(far[visits.index])
                advance(card.fold, len(self._cards))
        return logits, np.mean(distances, axis=0)

    def _scored(
        self,
        cards: list[FoldCard],
        logits: list[np.ndarray],
        distances: np.ndarray,
        unusual_distance: float,
        held_out: np.ndarray,
    ) -> Scored:
        cohort, visits, trained = self.cohort, self._visits, summary_of(self._run)
        folds = list(zip(cards, logits, strict=True))
        standard = np.mean([card.standardise(own, visits) for card, own in folds], axis=0)
        parts = pd.concat(pd.DataFrame(card.parts(own, visits)) for card, own in folds)
        means = parts.groupby(level=0).mean()
        outside = np.mean([card.outside_age_range(visits) for card in cards], axis=0) > 0.5
        more = {"distance": distances} | {name: to_score(part) for name, part in means.items()}
        more["held_out"] = held_out & cohort.people_known
        more["outside_age_range"] = outside
        people = people_table(cohort, visits, standard, np.zeros_like(visits.index), more)
        people["unusual"] = self._unusual(distances > unusual_distance)
        people = with_flags(people, [trained.threshold], self._predicted)
        scans = scans_table(visits, people, standard)
        scans["unusual"] = scans.participant.isin(people.participant[people.unusual])
        by_visit = visits.scores_table(visits.means(standard), people)
        return Scored(in_review_order(people), scans, by_visit)

    def _unusual(self, far: np.ndarray) -> np.ndarray:
        """Whose scans the models can't vouch for. `far` are those far from the training scans."""
        settings, samples = self._settings.preprocess, self.cohort.samples
        if not settings.shows_tissue:
            other_kind = [one.kind != summary_of(self._run).cohort.kind for one in samples]
            poor = [POOR_FIT in one.stack.notes for one in samples]
            return far | poor | (np.array(other_kind) & (settings.view != "coronal"))
        # Only anatomy sets a tissue map apart, so distance would single out the most diseased.
        slab = settings.slab_mm or WHOLE_HIPPOCAMPUS
        other_slab = np.array([not shows_slab(one.stack, slab) for one in samples])
        return other_slab | np.array([bool(kinds) for kinds in self._untried_kinds()])

    def _untried_kinds(self) -> list[set[str]]:
        """Per person: how their scan was acquired in ways that training hardly saw."""
        kinds = self._visits.kinds[: len(self._visits.index)]
        if self._cards[0].scan_kinds is None:
            return [set() for _ in kinds]
        tried = {kind for card in self._cards for kind in card.scan_kinds or ()}
        return [set(own) - tried for own in kinds]

    def _cautions(self, people: People) -> list[str]:
        trained, cautions = summary_of(self._run), []
        untried = ", ".join(sorted(set[str]().union(*self._untried_kinds())))
        if people.unusual.any():
            cautions.append(
                f"{people.unusual.sum()} of {len(people)} people's scans are unlike the training "
                f"cohort's ({untried + '; ' if untried else ''}unusual = true). "
                "Don't rely on their scores."
            )
        tried = {name for card in self._cards for name in card.scanners}
        if tried and (
            new := sum(name not in tried for name in self._visits.scanners[: len(people)])
        ):
            cautions.append(
                f"{new} of {len(people)} people were on a scanner or protocol that training hardly "
                "saw, or on none that is recorded, so their scores don't allow for it."
            )
        if not trained.names_training_people:
            cautions.append(
                f"{'An export' if trained.exported else 'This folder'} does not say whom it "
                "trained on, so make sure yourself that none of these people were in its cohort."
            )
        if self._settings.shuffle_labels or trained.synthetic or NOT_DISEASE in trained.warnings:
            cautions.append(NOT_DISEASE)
        return cautions
