"""One person on one printable page, with no script and no outside file."""

import numpy as np
import pandas as pd

from adpu.evaluate.cautions import NOT_DISEASE
from adpu.preprocess.viewing import WHITE_MATTER, Shown
from adpu.present import figures, maps
from adpu.present.pages import data_url, page_template
from adpu.present.person import age_and_sex, person_figure
from adpu.runs.folder import RunFolder, summary_of, visits_with_measures
from adpu.runs.models import load_card
from adpu.runs.run_scans import RunScans

_APART_MM = 3
_MOST_VISITS_SHOWN = 5
_SIDES = {
    "known": "The patient's right is on the left.",
    "assumed": "The patient's right is taken to be on the left.",
    "unknown": "These pictures don't record which side is left.",
}
_QUALITY = {
    "alignment": "Alignment",
    "confidence": "Confidence in the hippocampi",
    "coverage": "Coverage",
    "contrast": "Contrast",
    "spacing_mm": "Longest side of a voxel, mm",
}


class PersonPages:
    def __init__(self, run: RunFolder, scans: RunScans) -> None:
        self._summary, self._scans = summary_of(run), scans
        self._visits = visits_with_measures(run).groupby("participant")
        self._notes = (
            run.cohort[run.cohort.status == "included"].groupby("participant").notes.first()
        )
        self._curves = load_card(run.path, 1).measure_curves
        self._template = page_template("person.html", {})

    def render(self, person: pd.Series, heat: np.ndarray | None, why_no_map: str) -> str:
        name = person.participant
        visits, shown = self._visits.get_group(name), self._scans.shown(name)[0]
        if heat is not None:
            shown, heat = self._scans.shown_with(name, heat)
        step = 1 if shown.affine is None else max(1, round(_APART_MM / abs(shown.affine[1, 0])))
        numbers = np.unique((shown.start + step * np.arange(-1, 2)).clip(0, len(shown.slices) - 1))
        latest = visits.tail(_MOST_VISITS_SHOWN) if len(visits) > 1 else visits[:0]
        others = [self._scans.shown(name, session)[0] for session in latest.session]
        quality = self._scans.stack(name).quality
        return self._template.render(
            person=person,
            facts=age_and_sex(person),
            finding=self._finding(person),
            summary=self._summary,
            slices=[_picture(shown, number) for number in numbers],
            maps=[_picture(shown, number, heat) for number in numbers if heat is not None],
            map_note=why_no_map or maps.MAP_LIMITS,
            sides=_SIDES[shown.sides],
            curves=data_url(figures.as_svg(person_figure(person, visits, self._curves)), "svg+xml"),
            visits=list(
                zip(latest.itertuples(), (_picture(one, one.start) for one in others), strict=True)
            ),
            quality={title: quality[key] for key, title in _QUALITY.items() if key in quality},
            notes=self._notes[name],
            model_warnings=[one for one in self._summary.warnings if one == NOT_DISEASE],
        )

    def _finding(self, person: pd.Series) -> str:
        point = self._summary.operating_point
        if person.unusual:
            return "No flag either way: this scan is unlike those that the model learned from."
        if person.outside_age_range and pd.isna(person.age):
            return "No flag either way: scores are for age, and this person's was not given."
        if person.outside_age_range:
            return "No flag either way: the model learned from people of other ages."
        if point and point.withheld:
            return "No flag either way: the model was not shown to be better than chance."
        flag = "Flagged" if person.flagged else "Not flagged, which does not mean healthy"
        return f"{flag}. The score is {person.score:.2f}, and the threshold {person.threshold:.2f}."


def _picture(shown: Shown, number: int, heat: np.ndarray | None = None) -> str:
    picture = maps.overlay(
        maps.ScanMap(
            shown.slices[[number]] / WHITE_MATTER, None if heat is None else heat[[number]], False
        ),
        0,
        height=360,
    )
    if shown.affine is not None:  # voxels need not be square
        stretch = abs(shown.affine[0, 2] / shown.affine[2, 1])
        picture = picture.resize((round(picture.width * stretch), picture.height))
    return data_url(maps.png(picture), "png")
