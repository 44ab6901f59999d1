"""A run's maps: of one person, or the mean of a group."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property, lru_cache, partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from adpu.errors import UserError
from adpu.evaluate.summary import TrainingSummary
from adpu.explain.cam import HEAD_ABOVE, CamExtractor, Typical, matching_slices
from adpu.preprocess.items import network_items
from adpu.present.maps import FEWEST_IN_A_MEAN, FULL_COLOUR, SIDES, GroupMeans, MapChoice, ScanMap
from adpu.present.person import BOTH_SIDES, MEASURES
from adpu.runs import folder
from adpu.runs.folder import RunFolder, settings_of, summary_of
from adpu.runs.models import load_classifier
from adpu.runs.run_scans import RunScans
from adpu.score.people import People, in_age_range, tested

REFERENCE_PEOPLE = 24
MOST_IN_A_MEAN = 20
_FEWEST_FOR_OWN_REFERENCE = 20
_MAPS_KEPT = 128
_GROUP_MEASURES = BOTH_SIDES | {one: MEASURES[one] for one in ("occupancy", "ventricles", "brain")}
_SlicesAndMap = tuple[np.ndarray, np.ndarray]


class Explainer:
    """A run's maps, each from the model that gave the person's score. Threads may share one."""

    def __init__(self, run: RunFolder, scans: RunScans) -> None:
        self._run, self._scans, self._settings = run, scans, settings_of(run)
        if self._settings.transform_check is not None:
            raise UserError(
                "This run has no maps, since adpu can't know where your transform moves pixels."
            )
        self._is_external = not isinstance(summary_of(run), TrainingSummary)
        self._items = network_items(self._settings.preprocess)
        masks = self._items.medial_temporal()
        self._region, self._seen = masks and masks[0], masks and masks[1]
        # Someone in no test fold was scored by the run's only model.
        self._folds = run.participants.set_index("participant").fold.fillna(1).astype(int)
        self._classifier = cache(partial(load_classifier, run))
        self._typical = cache(lambda extractor: extractor.typical(self.reference))
        self._lock = threading.RLock()
        self._prepared = cache(self._prepare)
        self._signed = lru_cache(_MAPS_KEPT)(self._make_signed)

    def map_of(self, participant: str, choice: MapChoice, session: str | None = None) -> ScanMap:
        slices, signed = self._signed(participant, choice, session)
        return ScanMap(slices, signed.clip(0), self._scans.sides(participant, session), self._seen)

    def medial_temporal_share(self, scan: ScanMap) -> tuple[float, float] | None:
        """Give that region's share of a map in the brain, and chance's. None for axial slices."""
        if self._region is None or self._seen is None:
            return None
        brain = self._seen & (scan.slices > HEAD_ABOVE)
        share = scan.heat[brain & self._region].sum() / max(scan.heat[brain].sum(), 1e-9)
        return float(share), float((brain & self._region).sum() / max(brain.sum(), 1))

    def prepare(self, fold: int, choice: MapChoice) -> tuple[CamExtractor, Typical, float]:
        """Load a fold's model, and find its typical activations and unit. This is slow, once."""
        with self._lock:
            return self._prepared(fold, choice)

    def _prepare(self, fold: int, choice: MapChoice) -> tuple[CamExtractor, Typical, float]:
        layer = min(choice.layer, self._settings.network.stages)
        extractor, shared = (CamExtractor(self._classifier(n), layer) for n in (fold, 1))
        typical = self._typical(shared if extractor.is_frozen else extractor)
        return extractor, typical, extractor.unit(self.reference, typical, choice.method)

    @cached_property
    def reference(self) -> list[np.ndarray]:
        """The items of some of the lower-scoring half of the undiagnosed. No stage is used."""
        people = self._run.participants.sort_values(["score", "participant"])
        ranked = people[~people.diagnosed & in_age_range(people)]
        if self._is_external and len(ranked) < _FEWEST_FOR_OWN_REFERENCE:
            return self._borrowed_reference()
        lower = ranked.head(max(4, len(ranked) // 2))
        chosen = self._sample(lower, REFERENCE_PEOPLE)
        if len(chosen) < max(min(len(lower), REFERENCE_PEOPLE) / 2, 1):
            # Nobody is named, since that would give away a low score.
            raise UserError(
                "Maps compare a scan with those of low-scoring people, and most of those are gone "
                "or changed. If the scans have moved, give their new folder with --mri-dir."
            )
        return [np.asarray(self._items.of(self._scans.stack(name))) for name in chosen]

    def _borrowed_reference(self) -> list[np.ndarray]:
        with suppress(UserError):
            path = Path(folder.source_index(self._run)["scored_by"])
            lender = RunFolder(path, folder.own_parts_of(self._run))
            if settings_of(lender).preprocess == self._settings.preprocess:
                return Explainer(lender, RunScans(lender)).reference
        raise UserError(
            "Maps compare a scan with those of low-scoring people. They need the folder that "
            "scored this one, with its scans and not as an export, or else "
            f"{_FEWEST_FOR_OWN_REFERENCE} undiagnosed people scored together."
        )

    def group_means(self, choice: MapChoice, advance: Callable[[int, int], None]) -> GroupMeans:
        """Average the scans and maps of each stage or, without stages, of each outcome.

        The samples are equally large, since noise cancels less in a smaller one, which would glow.
        """
        count = int(np.median([len(self._items.onto_slices(one)) for one in self.reference]))
        groups = self._groups()
        found = {name: self._sample(people, MOST_IN_A_MEAN) for name, people in groups.items()}
        samples = {name: one for name, one in found.items() if len(one) >= FEWEST_IN_A_MEAN}
        size, means = min(map(len, samples.values()), default=1), dict[str, np.ndarray]()
        for name, sample in samples.items():
            pairs: list[np.ndarray] = []
            for participant in sample[:size]:
                advance(len(means) * size + len(pairs) + 1, len(samples) * size)
                pair = np.array(self._signed(participant, choice, None))
                pairs.append(pair[:, matching_slices(count, pair.shape[1])])
            means[name] = np.mean(pairs, axis=0)  # still signed, so that noise cancels
        # The strongest mean sets the scale, unless that would stretch mere noise until it glows.
        unit = max([size**-0.5, *(heat.max() / FULL_COLOUR for _, heat in means.values())])
        marked = {self._scans.sides(name) for one in samples.values() for name in one[:size]}
        sides = max(marked, key=list(SIDES).index, default="unknown")
        maps = {
            name: ScanMap(slices, heat.clip(0) / unit, sides, self._seen)
            for name, (slices, heat) in means.items()
        }
        left_out = ", ".join(f"{name} ({len(found[name])})" for name in found if name not in maps)
        notes = [
            f"Each mean is of {size} people, drawn at random from those of the diagnosed's ages. "
            "Beneath it are the medians of its whole group.",
            self._what_is_seen(),
            left_out and f"Left out, with fewer than {FEWEST_IN_A_MEAN} people: {left_out}.",
            SIDES[sides][1],
        ]
        measures = {name: list(self._describe(groups[name], maps[name])) for name in maps}
        return GroupMeans(maps, measures, list(filter(None, notes)))

    def _what_is_seen(self) -> str:
        if self._settings.preprocess.sees == "brain":
            return "The network sees the medial temporal lobes, and sulcal fluid at three depths."
        if self._seen is None:
            return "The network sees these slices whole, and nothing above or below them."
        what = (
            "the segmenter's tissue map" if self._settings.preprocess.shows_tissue else "the scan"
        )
        return f"The network sees only {what} inside the dashed lines, so nothing else can light."

    def _describe(self, people: People, mean: ScanMap) -> Iterator[str]:
        age = f", age {people.age.median():.0f}" if people.age.notna().any() else ""
        yield f"{len(people):,} people{age}, score {people.score.median():.2f}"
        visits = folder.visits_with_measures(self._run)
        own = visits[visits.shown.astype(bool) & visits.participant.isin(people.participant)]
        for name, measure in _GROUP_MEASURES.items():
            if name in own and own[name].notna().any():
                yield f"{measure.title}: {measure.text(own[name].median())}"
        if share := self.medial_temporal_share(mean):
            yield "Medial temporal share of the map: {:.0%}\n(chance gives {:.0%})".format(*share)

    def _make_signed(self, name: str, choice: MapChoice, session: str | None) -> _SlicesAndMap:
        stack, maps = self._scans.stack(name, session), []
        items = np.asarray(self._items.of(stack))
        every_fold = range(1, summary_of(self._run).folds + 1)  # score another cohort together
        for fold in every_fold if self._is_external else [self._folds[name]]:
            with self._lock:
                extractor, typical, unit = self.prepare(int(fold), choice)
                maps.append(extractor.signed_maps(items, typical, choice.method) / unit)
        slices, signed = stack.slices.astype("f4"), self._items.onto_slices(np.mean(maps, axis=0))
        if self._settings.preprocess.sees == "brain":  # a band of depth reaches beyond the skull
            signed = signed * (slices > HEAD_ABOVE)
        return slices, signed

    def _groups(self) -> dict[str, pd.DataFrame]:
        people = tested(self._run.participants)
        people = people[in_age_range(people)]  # or the groups would differ most in age
        if stages := summary_of(self._run).stages:
            return {name: people[people.stage == name] for name in stages}
        return {
            "Undiagnosed, not flagged": people[~people.diagnosed & ~people.flagged],
            "Undiagnosed, flagged": people[~people.diagnosed & people.flagged],
            "Diagnosed": people[people.diagnosed],
        }

    def _sample(self, people: People, most: int) -> list[str]:
        """Draw people at random from those whose scans are still there."""
        order = np.random.default_rng(self._settings.seed).permutation(sorted(people.participant))
        return list(islice(filter(self._scans.has, order[: 2 * most].tolist()), most))
