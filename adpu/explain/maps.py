"""A run's maps: of one person, or the mean of a group."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from adpu.errors import UserError
from adpu.explain.cam import CamExtractor, matching_slices
from adpu.learn.networks import ImageClassifier
from adpu.preprocess.items import network_items
from adpu.preprocess.stack import Stack
from adpu.present.maps import FEWEST_IN_A_MEAN, MapChoice, ScanMap
from adpu.runs.folder import RunFolder, own_parts_of, settings_of, source_index, summary_of
from adpu.runs.models import load_classifier
from adpu.runs.run_scans import MissingScan, RunScans
from adpu.score.people import in_age_range, tested

REFERENCE_PEOPLE = 24
MOST_IN_A_MEAN = 20
_FEWEST_FOR_OWN_REFERENCE = 20
_MAPS_KEPT = 128
_BRAIN_ABOVE = 0.05


class Explainer:
    """A run's maps, each from the model that gave the person's score. Threads may share one."""

    def __init__(self, run: RunFolder, scans: RunScans) -> None:
        self._run, self._scans = run, scans
        if settings_of(run).transform_check is not None:
            raise UserError(
                "This run has no maps, since adpu can't know where your transform moves pixels."
            )
        self._items = network_items(settings_of(run).preprocess)
        # Someone in no test fold was scored by the run's only model.
        self._folds = run.participants.set_index("participant").fold.fillna(1).astype(int)
        self._classifiers: dict[int, ImageClassifier] = {}
        self._typical: dict[tuple[int, int], np.ndarray] = {}
        self._units: dict[tuple[int, MapChoice], float] = {}
        self._lock = threading.RLock()
        self._signed = lru_cache(_MAPS_KEPT)(self._make_signed)

    def map_of(self, participant: str, choice: MapChoice) -> ScanMap:
        stack, signed = self._signed(participant, choice)
        return ScanMap(stack.slices, signed.clip(0), stack.to_source is not None)

    def medial_temporal_share(self, scan: ScanMap) -> tuple[float, float] | None:
        """Of a map's colour in the brain, and what chance would give. None for axial slices."""
        if not (found := self._items.medial_temporal()) or scan.heat is None:
            return None
        region, seen = found
        brain = seen & (scan.slices > _BRAIN_ABOVE)
        share = scan.heat[brain & region].sum() / max(scan.heat[brain].sum(), 1e-9)
        return float(share), float((brain & region).sum() / max(brain.sum(), 1))

    def prepare(self, fold: int, choice: MapChoice) -> tuple[CamExtractor, np.ndarray, float]:
        """The slow part, which is done once: the model, the typical activations and the unit."""
        with self._lock:
            if fold not in self._classifiers:
                self._classifiers[fold] = load_classifier(self._run, fold)
            extractor = CamExtractor(self._classifiers[fold], choice.layer)
            shared = (0 if extractor.is_frozen else fold, choice.layer)
            if shared not in self._typical:
                self._typical[shared] = extractor.typical_activations(self.reference)
            typical = self._typical[shared]
            if (fold, choice) not in self._units:
                self._units[fold, choice] = extractor.unit(self.reference, typical, choice.method)
            return extractor, typical, self._units[fold, choice]

    @cached_property
    def reference(self) -> list[np.ndarray]:
        """The items of some of the lower-scoring half of the undiagnosed. No stage is used."""
        people = self._run.participants
        ranked = people[~people.diagnosed & in_age_range(people)].sort_values(
            ["score", "participant"]
        )
        if summary_of(self._run).is_external and len(ranked) < _FEWEST_FOR_OWN_REFERENCE:
            return self._borrowed_reference()
        lower = self._shuffled(ranked.head(max(4, len(ranked) // 2)))
        stacks, missing = [], []
        for participant in lower[: 2 * REFERENCE_PEOPLE]:
            try:
                stacks.append(np.asarray(self._items.of(self._scans.stack(participant))))
            except MissingScan as error:
                missing.append(error)
            if len(stacks) == REFERENCE_PEOPLE:
                break
        if len(missing) > len(stacks):
            # Not the error itself, which would give away that its person has a low score.
            raise UserError(
                "Maps compare a scan with those of low-scoring people, and most of those are gone "
                "or changed. If the scans have moved, give their new folder with --mri-dir."
            )
        return stacks

    def _borrowed_reference(self) -> list[np.ndarray]:
        try:
            lender = RunFolder(Path(source_index(self._run)["scored_by"]), own_parts_of(self._run))
            if settings_of(lender).preprocess == settings_of(self._run).preprocess:
                return Explainer(lender, RunScans(lender)).reference
        except UserError:
            pass
        raise UserError(
            "Maps compare a scan with those of low-scoring people. They need the folder that "
            "scored this one, with its scans and not as an export, or else "
            f"{_FEWEST_FOR_OWN_REFERENCE} undiagnosed people scored together."
        )

    def group_means(
        self, choice: MapChoice, advance: Callable[[int, int], None]
    ) -> dict[str, ScanMap]:
        """The mean scan and map of each stage or, without stages, of each kind of outcome.

        The groups are equally large, since noise cancels less in a smaller one, which would glow.
        """
        groups = {name: self._with_scans(one) for name, one in self._groups()}
        groups = {name: one for name, one in groups.items() if len(one) >= FEWEST_IN_A_MEAN}
        size = min(map(len, groups.values()), default=0)
        count = int(np.median([len(self._items.onto_slices(one)) for one in self.reference]))
        means, done = {}, 0
        for name, members in groups.items():
            pairs = []
            for participant in members[:size]:
                advance(done := done + 1, size * len(groups))
                stack, signed = self._signed(participant, choice)
                heights = matching_slices(count, len(signed))
                pairs.append(np.array([stack.slices, signed])[:, heights])
            slices, heat = np.mean(pairs, axis=0)  # still signed, so that noise cancels
            means[f"{name} (n={size})"] = ScanMap(slices, heat.clip(0), stack.to_source is not None)
        return means

    def _with_scans(self, people: pd.DataFrame) -> list[str]:
        found: list[str] = []
        for participant in self._shuffled(people):
            if len(found) < MOST_IN_A_MEAN:
                with suppress(MissingScan):
                    self._scans.stack(participant)
                    found.append(participant)
        return found

    def _make_signed(self, participant: str, choice: MapChoice) -> tuple[Stack, np.ndarray]:
        stack = self._scans.stack(participant)
        items, summary, maps = np.asarray(self._items.of(stack)), summary_of(self._run), []
        # Another cohort's scores are the mean of all the models'.
        for fold in (
            range(1, summary.folds + 1) if summary.is_external else [self._folds[participant]]
        ):
            with self._lock:
                extractor, typical, unit = self.prepare(int(fold), choice)
                maps.append(extractor.signed_maps(items, typical, choice.method) / unit)
        return stack, self._items.onto_slices(np.mean(maps, axis=0))

    def _groups(self) -> list[tuple[str, pd.DataFrame]]:
        people = tested(self._run.participants)
        if stages := summary_of(self._run).stages:
            return [(name, people[people.stage == name]) for name in stages]
        return [
            ("Undiagnosed, not flagged", people[~people.diagnosed & ~people.flagged]),
            ("Undiagnosed, flagged", people[~people.diagnosed & people.flagged]),
            ("Diagnosed", people[people.diagnosed]),
        ]

    def _shuffled(self, people: pd.DataFrame) -> list[str]:
        generator = np.random.default_rng(settings_of(self._run).seed)
        return generator.permutation(sorted(people.participant)).tolist()
