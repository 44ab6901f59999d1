"""Every visit of a cohort, and the tables that have a row for each."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from adpu.anatomy.measures import MEASURES, atrophy
from adpu.cohort.measurements import HEAD_SIZE, head_sizes_in, read_volumes
from adpu.cohort.participants import Cohort, Sample
from adpu.cohort.quality import measures_of
from adpu.cohort.settings import Sources
from adpu.learn.age_matching import Demographics
from adpu.learn.bags import bag_means
from adpu.preprocess.items import network_items
from adpu.preprocess.notes import ALREADY_STRIPPED, BRAIN_CUT_OFF, GRAVE, WIDE_VENTRICLES
from adpu.preprocess.settings import PreprocessSettings
from adpu.scans.scan import opaque_digest
from adpu.score.joining import MEASURED_HEAD_SIZE
from adpu.score.norms import AgeCurve
from adpu.score.people import People, with_owners_flags
from adpu.score.scale import to_score

_DOUBTS = set(GRAVE) - {WIDE_VENTRICLES}  # which is a finding, and no fault of the scan
_SHORTEST_FOLLOW_UP_DAYS = 150  # over less, a yearly change is only noise made larger
# The SD of a standard score between scans of one person, by the number of slices. From the rescans
# of OASIS-1, in docs/validation/results.md.
_RESCAN_SD = {1: 0.17, 10: 0.08}


def _scanner_of(visit: Sample) -> str:
    """Name a scanner and protocol without the user's words. The site stands in for a scanner."""
    facts, stripped = visit.covariates, ALREADY_STRIPPED in visit.stack.notes
    return opaque_digest(facts.scanner or facts.site, facts.protocol, stripped)


def _kinds_of(visit: Sample, settings: PreprocessSettings) -> list[str]:
    """List what sets a scan apart from a plain T1 in thin slices, in ways that move its score."""
    parts = (
        re.sub(r"^\d+ mm", "thick", one) for one in (visit.covariates.protocol or "").split(", ")
    )
    kinds = [one for one in parts if one in ("T2", "FLAIR", "after contrast", "thick slices")]
    if settings.sees == "brain":  # stripping takes some of the fluid with it
        notes = visit.stack.notes
        kinds += ["skull-stripped" if ALREADY_STRIPPED in notes else "with the skull"]
        kinds += ["part of the brain"] * (BRAIN_CUT_OFF in notes)
    return kinds


def _own_volumes(cohort: Cohort, sources: Sources) -> pd.DataFrame:
    everyone = (*cohort.participants, *cohort.diagnosed_later)
    sessions = {one.id: one.sample.session for one in everyone}
    volumes = read_volumes(sources.measures, sessions, cohort.pseudonyms)
    if HEAD_SIZE not in volumes:
        sizes = head_sizes_in(sources.labels, sessions, cohort.pseudonyms)
        volumes = volumes if sizes is None else volumes.assign(**{HEAD_SIZE: sizes})
    return volumes.loc[[one.id for one in cohort.participants]]


class Visits:
    """The participants' index visits in their order, and then their other visits."""

    def __init__(
        self,
        cohort: Cohort,
        settings: PreprocessSettings,
        last_step: Callable[[Any], Any] | None = None,
        sources: Sources | None = None,
    ) -> None:
        people, items = cohort.participants, network_items(settings)
        owned = list(enumerate(cohort.samples))
        owned += [(n, v) for n, one in enumerate(people) for v in one.visits if v != one.sample]
        self.samples = [sample for _, sample in owned]
        self.owner = np.array([n for n, _ in owned])  # each one's row among the participants
        self.index = np.arange(len(people))
        self.stacks = [items.of(sample.stack) for sample in self.samples]
        if last_step:
            self.stacks = list(map(last_step, self.stacks))
        self.of_item = np.repeat(np.arange(len(owned)), [len(stack) for stack in self.stacks])
        facts = [sample.covariates for sample in self.samples]
        self.scanners = [_scanner_of(one) for one in self.samples]
        self.demographics = Demographics(
            np.array([one.age for one in facts], float),
            np.array([one.sex and one.sex == "M" for one in facts], float),
            np.array(self.scanners),
        )
        self.diagnosed = cohort.diagnosed
        self.kinds = [_kinds_of(one, settings) for one in self.samples]
        self.measures = measures_of(self.samples)
        self.volumes = pd.DataFrame(index=self.index)
        if sources and sources.measures:
            measured = self.measures.intracranial_ml.to_numpy()[self.index]
            self.volumes = _own_volumes(cohort, sources).assign(**{MEASURED_HEAD_SIZE: measured})
        self.is_coronal = settings.view == "coronal"
        self._error_is_known = settings.shows_tissue and settings.sees == "lobes"
        # What the anatomy says before any learning; axial slices show only the general loss.
        if settings.shows_tissue:
            self.atrophy = atrophy(self.measures)
        elif self.is_coronal:
            self.atrophy = -self.measures.medial_temporal.to_numpy()
        else:
            self.atrophy = np.array([sample.stack.dark_share for sample in self.samples])
        self._in_time = sorted(
            range(len(owned)),
            key=lambda n: (owned[n][0], people[owned[n][0]].visits.index(owned[n][1])),
        )

    def means(self, per_item: np.ndarray) -> np.ndarray:
        return bag_means(per_item, self.of_item)

    def measure_curves(self, diagnosed: np.ndarray) -> dict[str, AgeCurve]:
        """Fit what is usual among the undiagnosed, at all their ages."""
        curves = {}
        for name, values in self.measures[list(MEASURES)].items():
            peers = self.index[~diagnosed & values[self.index].notna().to_numpy()]
            if len(peers):
                curves[str(name)] = AgeCurve.fit(values.to_numpy()[peers], self.demographics[peers])
        return curves

    def measures_table(self, curves: Mapping[str, AgeCurve]) -> pd.DataFrame:
        table = self.measures.round(4)
        for name in MEASURES:
            curve, values = curves.get(name), self.measures[name].to_numpy()
            found = curve.percentile(values, self.demographics).round(1) if curve else np.nan
            table[f"{name}_percentile"] = found
        doubted = [bool(_DOUBTS.intersection(one.stack.notes)) for one in self.samples]
        table.loc[doubted, table.columns.str.endswith("_percentile")] = np.nan
        return table.iloc[self._in_time]

    def scores_table(self, standard: np.ndarray, people: People) -> pd.DataFrame:
        days = np.array([sample.days for sample in self.samples], float)
        table = self.measures[["participant", "session"]].assign(
            days=days, age=self.demographics.age.round(1), score=to_score(standard)
        )
        table = with_owners_flags(table, people)
        for name in ("scanner", "protocol"):
            table[name] = [getattr(sample.covariates, name) or "" for sample in self.samples]
        return table.iloc[self._in_time]

    def change_per_year(self, standard: np.ndarray) -> dict[str, np.ndarray]:
        """Fit a line through each participant's scores, and give its slope's 95% interval."""
        days = pd.Series([sample.days for sample in self.samples], dtype=float)
        own, scores = days.groupby(self.owner), to_score(standard)
        years = (days - own.transform("mean")) / 365.25
        weights = years / (years**2).groupby(self.owner).transform("sum")
        slopes = (weights * scores).groupby(self.owner).sum()
        slopes = slopes.where(own.max() - own.min() >= _SHORTEST_FOLLOW_UP_DAYS).to_numpy()
        counts = [len(sample.stack.slices) for sample in self.samples]
        reach = 1.96 * np.interp(counts, list(_RESCAN_SD), list(_RESCAN_SD.values()))
        errors = (to_score(standard + reach) - to_score(standard - reach)) / 2
        margins = np.sqrt(((weights * errors) ** 2).groupby(self.owner).sum().to_numpy())
        margins = margins if self._error_is_known else np.nan
        ends = {"": slopes, "_low": slopes - margins, "_high": slopes + margins}
        return {f"change_per_year{end}": values for end, values in ends.items()}
