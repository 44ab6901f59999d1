"""One person on one printable page, with no script and no outside file."""

from contextlib import suppress

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from adpu.cohort.quality import TO_CHECK
from adpu.evaluate.cautions import NOT_DISEASE
from adpu.preprocess.notes import GRAVE, WIDE_VENTRICLES
from adpu.preprocess.stack import Stack
from adpu.present import figures, maps
from adpu.present.outlines import FOR_READING, colour_key, jpeg, outline_planes
from adpu.present.pages import data_url, page_template
from adpu.present.person import MEASURES, age_and_sex, curves_figure, flag_in_words, usual_range
from adpu.runs.files import read_csv
from adpu.runs.folder import RunFolder, summary_of, visits_with_measures
from adpu.runs.models import load_card
from adpu.runs.run_scans import MissingScan, RunScans

_PIXEL_MM = 0.3
_MOST_CURVES = 4
_VISIT = ["participant", "session"]
_SLICES_FOR_RESCAN_ERROR = 10  # it was measured on this many
_WORDS = {"NOT_DISEASE": NOT_DISEASE, "MAP": maps.MAP_MEANING, "KEY": colour_key(FOR_READING)}


class PersonPages:
    def __init__(self, run: RunFolder, scans: RunScans) -> None:
        self._summary, self._scans = summary_of(run), scans
        self._visits = visits_with_measures(run).groupby("participant")
        self._curves = load_card(run.path, 1).measure_curves
        self._notes = run.cohort.query("status == 'included'").groupby(_VISIT).notes.first()
        self._refused = pd.Series(dtype=str)
        if (run.path / TO_CHECK).exists():
            listed = read_csv(run.path / TO_CHECK, {"measured": bool})
            self._refused = listed[~listed.measured].groupby("participant").reason.first()
        self._template = page_template("person.html", {"data_url": data_url})
        self._template.globals.update(_WORDS, summary=self._summary, MEASURES=MEASURES)

    def unscored(self, name: str, reason: str) -> str:
        """Write the page of someone who has no usable scan."""
        return self._template.render(name=name, failure=reason)

    def render(self, person: pd.Series, session: str, scan: maps.ScanMap | None) -> str:
        """Write the page of one of a person's visits. `scan` has its map, if there is one."""
        name, visits = person.participant, self._visits_of(person.participant, session)
        visit, curves = visits[visits.shown].iloc[0], self.curves(person, session)
        person = visit[["age", "score", "flagged"]].combine_first(person)
        ranked = {one: self._curves[one] for one in _ranked(visit)}
        return self._template.render(
            name=name,
            person=person,
            facts=age_and_sex(person),
            finding=flag_in_words(person, self._summary),
            visits=visits.to_dict("records"),
            notes=self._notes.get((name, session), visit.notes),
            refused=self._refused.get(name),
            pictures=self._pictures(name, session, scan),
            sides=maps.SIDES[self._scans.sides(name, session)],
            ranked=ranked,
            usual={k: usual_range(v, np.array([visit.age]), person.sex) for k, v in ranked.items()},
            curves=curves and figures.as_svg(curves),
        )

    def curves(self, person: pd.Series, session: str) -> Figure | None:
        """Plot the leading measures on their curves for age. None if none has a percentile."""
        visits = self._visits_of(person.participant, session)
        visit = visits[visits.shown].iloc[0]
        if not (names := _ranked(visit)[:_MOST_CURVES]):
            return None
        figure = curves_figure(names, visits[visits.failure == ""], person.sex, self._curves)
        return figures.marked(figure, figures.marks_of(self._summary))

    def _visits_of(self, name: str, shown: str) -> pd.DataFrame:
        visits = self._visits.get_group(name)
        stacks = [self._scans.stack(name, session) for session in visits.session]
        return visits.assign(
            shown=visits.session == shown,
            notes=["; ".join(stack.notes) for stack in stacks],
            kind=[_kind(*pair) for pair in zip(stacks, visits.to_dict("records"), strict=True)],
            failure=["; ".join(sorted({*s.notes} & {*GRAVE} - {WIDE_VENTRICLES})) for s in stacks],
            thin=[s.to_source is None and len(s.slices) < _SLICES_FOR_RESCAN_ERROR for s in stacks],
        )

    def _pictures(self, name: str, session: str, scan: maps.ScanMap | None) -> dict[str, str]:
        pictures, slices = {}, self._scans.stack(name, session).slices
        with suppress(MissingScan):
            source, found, _ = self._scans.segmented(name, session)
            if found:
                planes = outline_planes(source, found, FOR_READING, _PIXEL_MM)
                pictures = {title: data_url(jpeg(one), "jpeg") for title, one in planes.items()}
        if not pictures:
            plain = maps.ScanMap(slices, np.zeros(slices.shape), self._scans.sides(name, session))
            index = (scan or plain).strongest_slice
            pictures["Scan"] = data_url(maps.slice_picture(plain, index), "png")
        if scan:
            pictures["Map"] = data_url(maps.slice_picture(scan, scan.strongest_slice), "png")
        return pictures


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
