"""One person on one printable page, with no script and no outside file."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from adpu.cohort.quality import TO_CHECK
from adpu.evaluate.cautions import NOT_DISEASE
from adpu.preprocess.notes import GRAVE, WIDE_VENTRICLES
from adpu.preprocess.stack import Stack
from adpu.present import figures, maps, outlines
from adpu.present.pages import data_url, page_template
from adpu.present.person import MEASURES, age_and_sex, curves_figure, flag_in_words, usual_range
from adpu.runs.files import read_csv
from adpu.runs.folder import RunFolder, summary_of, visits_with_measures
from adpu.runs.models import load_card
from adpu.runs.run_scans import MissingScan, RunScans

_PIXEL_MM = 0.3
_MOST_CURVES, _MOST_OTHER_VISITS = 4, 3
_SLICES_FOR_RESCAN_ERROR = 10  # it was measured on this many


class PersonPages:
    def __init__(self, run: RunFolder, scans: RunScans) -> None:
        self._summary, self._scans = summary_of(run), scans
        self._visits = visits_with_measures(run).groupby("participant")
        self._curves = load_card(run.path, 1).measure_curves
        self._notes = run.cohort.query("status == 'included'").groupby("participant").notes.first()
        self._refused = pd.Series(dtype=str)
        if (run.path / TO_CHECK).exists():
            listed = read_csv(run.path / TO_CHECK, {"measured": bool})
            self._refused = listed[~listed.measured].groupby("participant").reason.first()
        self._template = page_template("person.html", {})

    def unscored(self, name: str, reason: str) -> str:
        """Write the page of someone who has no usable scan."""
        return self._template.render(name=name, failure=reason, summary=self._summary)

    def render(self, person: pd.Series, scan: maps.ScanMap | None) -> str:
        """Write the page of someone who was scored. `scan` has their map, if there is one."""
        name = person.participant
        visits = self._visits_of(name)
        visit, curves = visits[visits.shown].iloc[0], self.curves(person)
        followed = _followed(visit)
        return self._template.render(
            name=name,
            failure=visit.failure,
            summary=self._summary,
            person=person,
            facts=age_and_sex(person),
            kind=visit.kind,
            notes=self._notes[name],
            refused=self._refused.get(name),
            finding=flag_in_words(person, self._summary),
            not_disease=NOT_DISEASE * (NOT_DISEASE in self._summary.warnings),
            pictures=self._pictures(name, scan),
            sides=maps.SIDES[self._scans.sides(name)],
            key=outlines.colour_key(outlines.FOR_READING),
            map_meaning=scan and maps.MAP_MEANING,
            measures=list(self._measure_rows(visit, person.sex)),
            curves=curves and data_url(figures.as_svg(curves), "svg+xml"),
            reference=curves and self._curves[_ranked(visit)[0]],
            followed=[MEASURES[one] for one in followed],
            changes=list(_change_rows(visits, followed))[-_MOST_OTHER_VISITS:],
        )

    def curves(self, person: pd.Series) -> Figure | None:
        """Plot the leading measures on their curves for age. None if none has a percentile."""
        visits = self._visits_of(person.participant)
        visit = visits[visits.shown].iloc[0]
        if not (names := _ranked(visit)[:_MOST_CURVES]):
            return None
        figure = curves_figure(names, visits[visits.failure == ""], person.sex, self._curves)
        return figures.marked(figure, figures.marks_of(self._summary))

    def _visits_of(self, name: str) -> pd.DataFrame:
        visits = self._visits.get_group(name)
        stacks = [self._scans.stack(name, session) for session in visits.session]
        return visits.assign(
            kind=[_kind(*pair) for pair in zip(stacks, visits.to_dict("records"), strict=True)],
            failure=["; ".join(sorted({*s.notes} & {*GRAVE} - {WIDE_VENTRICLES})) for s in stacks],
            thin=[s.to_source is None and len(s.slices) < _SLICES_FOR_RESCAN_ERROR for s in stacks],
        )

    def _pictures(self, name: str, scan: maps.ScanMap | None) -> dict[str, str]:
        pictures, stack = {}, self._scans.stack(name)
        with suppress(MissingScan):
            source, found, _ = self._scans.segmented(name, None)
            planes = found and outlines.outline_planes(
                source, found, outlines.FOR_READING, _PIXEL_MM
            )
            pictures = {k: data_url(outlines.jpeg(v), "jpeg") for k, v in (planes or {}).items()}
        plain = maps.ScanMap(stack.slices, 0 * stack.slices, self._scans.sides(name))
        for title, one in {"Scan": not pictures and plain, "Map": scan}.items():
            if one:
                picture = maps.slice_picture(one, (scan or plain).strongest_slice)
                pictures[title] = data_url(picture, "png")
        return pictures

    def _measure_rows(self, visit: pd.Series, sex: str) -> Iterator[dict[str, str]]:
        ranked = _ranked(visit)
        for name, measure in MEASURES.items():
            if pd.isna(value := visit.get(name)) or f"{name}_ml" in ranked:
                continue
            row = {"title": measure.title, "value": measure.text(value), "share": "", "usual": ""}
            if measure.unit and pd.notna(visit.intracranial_ml) and name != "intracranial_ml":
                row["share"] = f"{value / visit.intracranial_ml:.{3 if value < 10 else 1}%}"
            if name in ranked:
                low, _, high = usual_range(self._curves[name], np.array([visit.age]), sex)[:, 0]
                row["usual"] = f"{measure.text(low)} to {measure.text(high)}"
                row["percentile"] = visit[f"{name}_percentile"]
            yield row


def _kind(stack: Stack, visit: dict) -> str:
    """Describe a scan. A change is judged only between scans with the same description."""
    size = stack.quality.get("spacing_mm")
    extent = "whole head" + (f", voxels up to {size:.1f} mm" if size else "")
    if stack.to_source is None:
        extent = f"{len(stack.slices)} {'coronal ' * bool(stack.slab)}picture(s)"
    parts = (stack.weighting, extent, visit.get("scanner"), visit.get("protocol"))
    return ", ".join(filter(None, parts))


def _ranked(visit: pd.Series) -> list[str]:
    """List the measures that have a percentile. A scan that failed has none."""
    names = [name for name in MEASURES if pd.notna(visit.get(f"{name}_percentile"))]
    return [] if visit.failure else names


def _followed(visit: pd.Series) -> list[str]:
    return [name for name in MEASURES if pd.notna(visit.get(name))][:_MOST_CURVES]


def _against(change: float, error: float) -> str:
    return "beyond" if abs(change) > error else "within" if abs(change) <= error else ""


def _change_rows(visits: pd.DataFrame, names: list[str]) -> Iterator[dict[str, object]]:
    """Compare each other visit with the shown one, as the later less the earlier."""
    place = int(visits.shown.to_numpy().argmax())
    shown = visits.iloc[place]
    for number, (_, other) in enumerate(visits.iterrows()):
        if number == place:
            continue
        before, after = (other, shown) if number < place else (shown, other)
        obstacles = {
            "a scan failed": before.failure or after.failure,
            f"another kind of scan ({other.kind})": before.kind != after.kind,
            "too few pictures for a known rescan error": shown.thin,
        }
        obstacle = next((reason for reason, holds in obstacles.items() if holds), "")
        cells = []
        for name in names:
            change, error = after[name] / before[name] - 1, MEASURES[name].rescan_error
            text = f"{MEASURES[name].text(after[name] - before[name], '+')} ({change:+.0%})"
            cells.append(
                (text if pd.notna(change) else "–", "" if obstacle else _against(change, error))
            )
        years, way = (after.days - before.days) / 365.25, "earlier" if number < place else "later"
        yield {"visit": other, "years": years, "way": way, "cells": cells, "obstacle": obstacle}
