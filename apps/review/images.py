"""A case's scans, map and curves, as the browser takes them."""

import base64
import gzip
import json
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

import nibabel
import numpy as np
from adpu_review import display
from adpu_review.case import Case
from PIL import Image
from scipy import ndimage
from starlette.responses import JSONResponse, Response

from adpu.present import maps
from adpu.present.person import person_figure
from adpu.runs.folder import RunFolder

if TYPE_CHECKING:
    from adpu.preprocess.viewing import Shown
    from adpu.score.norms import AgeCurve

Query = Mapping[str, str]

_MOST_STILLS = 100
_SIDES = {
    "known": (("R", "L"), ""),
    "assumed": (("R?", "L?"), "Left and right may be swapped: the files leave them in doubt."),
    "unknown": (("?", "?"), "Pictures don't record which side is left."),
}
_NO_WEBGL = "This browser has no WebGL, so these are still coronal slices, not three planes."
_RGBA = np.dtype([(channel, "u1") for channel in "RGBA"])


def scan(case: Case, query: Query) -> Response:
    """The case's own scan, or the one that is named to compare it with."""
    participant, session = case.scans()[query["of"]][1:]
    shown, problem = case.session.store.scans(case.session.run).shown(participant, session)
    problem = problem.replace(participant, "this person")  # the typical one stays unnamed
    sides, remark = _SIDES[shown.sides]
    if shown.affine is not None and query["webgl"] == "true":
        return _nifti(shown.slices, shown.affine, sides=sides, note=remark)
    size, centre = np.array(shown.slices.shape[:0:-1], float), np.array([0.5, 0.5])
    if problem:
        remark = (
            f"{problem} These are the network's own slices, not of diagnostic quality. {remark}"
        )
    elif shown.affine is not None:
        centre = np.linalg.inv(shown.affine)[2:0:-1, 3] / size
        size, remark = size * np.abs(shown.affine[[0, 2], [2, 1]]), f"{_NO_WEBGL} {remark}"
    numbers = _still_numbers(shown)
    content = {"slices": _pictures(shown.slices[numbers]), "start": numbers.index(shown.start)}
    places = {"size": size.tolist(), "centre": centre.tolist()}
    return JSONResponse(content | places | {"sides": sides, "note": remark})


def overlay(case: Case, query: Query) -> Response:
    case.require_unblinded()
    store, run = case.session.store, case.session.run
    choice = maps.MapChoice(query["method"], int(query["layer"]))
    heat = store.explainer(run).map_of(case.participant, choice).heat
    assert heat is not None
    shown, heat = store.scans(run).shown_with(case.participant, heat)
    if shown.affine is None or query["webgl"] != "true":
        return JSONResponse({"slices": _pictures(maps.colours(heat[_still_numbers(shown)]))})
    # Only the box that has colour, inside a clear rim, since the viewer continues the edges.
    box = next(iter(ndimage.find_objects((heat > 0).view(np.uint8))), np.s_[0:1, 0:1, 0:1])
    corner = nibabel.affines.from_matvec(np.eye(3), [side.start - 1 for side in box])
    return _nifti(maps.colours(np.pad(heat[box], 1)).view(_RGBA)[..., 0], shown.affine @ corner)


def curves(case: Case, _query: Query) -> Response:
    case.require_unblinded()
    drawn = person_figure(case.person, case.visits(), _curves_for_age(case.session.run))
    drawn.text(1, 0, ". ".join(case.session.marks), ha="right", va="bottom", fontsize=8)
    return Response(display.as_svg(drawn), media_type="image/svg+xml")


@cache
def _curves_for_age(run: RunFolder) -> "dict[str, AgeCurve]":
    from adpu.runs.models import load_card

    return load_card(run.path, 1).measure_curves


def _still_numbers(shown: "Shown") -> list[int]:
    step = 1 if shown.affine is None else -(-len(shown.slices) // _MOST_STILLS)
    return list(range(shown.start % step, len(shown.slices), step))


def _pictures(slices: np.ndarray) -> list[str]:
    files = (maps.png(Image.fromarray(one)) for one in slices)
    return [f"data:image/png;base64,{base64.b64encode(one).decode()}" for one in files]


def _nifti(voxels: np.ndarray, affine: np.ndarray, **about: object) -> Response:
    """With a new header, so that no free text of the original's comes along."""
    image = nibabel.as_closest_canonical(nibabel.Nifti1Image(voxels, affine))
    packed = gzip.compress(image.to_bytes(), compresslevel=1)
    headers = {"content-encoding": "gzip", "x-about": json.dumps(about)}
    return Response(packed, headers=headers, media_type="application/x-nifti")
