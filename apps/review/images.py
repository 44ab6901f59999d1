"""A case's scan and map, as the browser's viewers take them."""

import base64
from collections.abc import Mapping

import numpy as np
from adpu_review.case import Case
from PIL import Image
from starlette.responses import JSONResponse, Response

from adpu.errors import UserError
from adpu.present import maps


def scan(case: Case, query: Mapping[str, str]) -> Response:
    stack = case.session.store.scans(case.session.run).stack(case.participant)
    oriented = stack.to_source is not None
    slices = (stack.slices[..., :: -1 if oriented else 1] * 170).clip(0, 255).astype(np.uint8)
    return JSONResponse(
        {
            "slices": _pictures(slices),
            "size": slices.shape[:0:-1],
            "start": len(slices) // 2,
            "centre": (0.5, 0.5),
            "sides": "RL" if oriented else "??",
            "note": "The scan as the network saw it, not at diagnostic quality.",
        }
    )


def overlay(case: Case, query: Mapping[str, str]) -> Response:
    session = case.session
    if case.blinded or case.participant not in session.blinding.seen():
        raise UserError("A blinded case has no map.")
    choice = maps.MapChoice(query["method"], int(query["layer"]))
    found = session.store.explainer(session.run).map_of(case.participant, choice)
    assert found.heat is not None
    heat = found.heat[..., :: -1 if found.oriented else 1]
    return JSONResponse({"slices": _pictures(maps.colours(heat))})


def _pictures(slices: np.ndarray) -> list[str]:
    files = (maps.png(Image.fromarray(one)) for one in slices)
    return [f"data:image/png;base64,{base64.b64encode(one).decode()}" for one in files]
