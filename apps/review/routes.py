"""What the browser fetches and saves for a case, outside Streamlit's reruns."""

import gzip
import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from adpu_review import display
from adpu_review.case import Case
from adpu_review.store import RunStore
from nibabel import affines
from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from adpu.errors import UserError
from adpu.present import figures, maps
from adpu.runs.verdicts import VERDICT_TITLES, WITHDRAWN, Verdict

Query = Mapping[str, str]


class VerdictForm(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    verdict: str
    note: str = Field("", max_length=2000)
    mta_right: int | None = None
    mta_left: int | None = None
    other_disease: bool = False


def routes(store: RunStore) -> list[BaseRoute]:
    def route(name: str, answer: Callable[[Case, Any], Response], method: str = "GET") -> Route:
        async def endpoint(request: Request) -> Response:
            if not (case := store.cases.get(request.path_params["ticket"])):
                return PlainTextResponse("The app was restarted. Reload the page.", 404)
            try:
                given = await request.json() if method == "POST" else request.query_params
                return await run_in_threadpool(answer, case, given)
            except UserError as error:
                return PlainTextResponse(str(error), 409)
            except (KeyError, ValueError):
                return PlainTextResponse("The request is not one that the app makes.", 400)

        return Route(f"/case/{{ticket}}/{name}", endpoint, methods=[method])

    fetched = {"scan": scan, "map": heat, "outlines": outlines, "curves": curves, "page": page}
    files = Mount("/browser", StaticFiles(directory=display.BROWSER))
    return [*map(route, fetched, fetched.values()), route("verdict", save, "POST"), files]


def scan(case: Case, query: Query) -> Response:
    """Send the case's own scan, or the one that is named to compare it with."""
    _, participant, session = case.scans()[query["of"]]
    scans = case.session.store.scans(case.session.run)
    shown, problem = scans.shown(participant, session)
    sides, note = maps.SIDES[scans.sides(participant, session)]
    if problem:
        problem = problem.replace(participant, "this person")  # the typical one stays unnamed
        note = f"{problem} These are the network's own slices, not of diagnostic quality. {note}"
    mm, origin = np.ones(3), np.array([shown.start, *np.divide(shown.slices.shape[1:], 2)])
    if planes := shown.affine is not None:
        mm, origin = affines.voxel_sizes(shown.affine), np.linalg.inv(shown.affine)[:3, 3]
    return _voxels(shown.slices, mm=mm, origin=origin, planes=planes, sides=sides, note=note)


def heat(case: Case, query: Query) -> Response:
    case.require_unblinded()
    store, run = case.session.store, case.session.run
    choice = maps.MapChoice(query["method"], int(query["layer"]))
    found = store.explainer(run).map_of(case.participant, choice)
    levels = store.scans(run).as_shown(case.participant, found.heat / maps.FULL_COLOUR)
    return _voxels(255 * levels.clip(0, 1), colours=(255 * maps.COLOURS).round())


def outlines(case: Case, _query: Query) -> Response:
    case.require_unblinded()
    scans = case.session.store.scans(case.session.run)
    from adpu.preprocess.viewing import probability_of  # these two need torch
    from adpu.present.outlines import COLOURS, FOR_READING

    if not (found := scans.segmented(case.participant, None).found):
        raise UserError("This scan was not segmented, so it has no outlines.")
    shown, _ = scans.shown(case.participant)
    layers = [
        probability_of(one, found, shown.to_source, shown.slices.shape) for one in FOR_READING
    ]
    return _voxels(255 * np.clip(layers, 0, 1), colours=[COLOURS[one] for one in FOR_READING])


def curves(case: Case, _query: Query) -> Response:
    case.require_unblinded()
    with display.drawing:
        if drawn := case.session.store.pages(case.session.run).curves(
            case.person, case.index_session
        ):
            return Response(figures.as_svg(drawn), media_type="image/svg+xml")
    return Response(status_code=204)


def page(case: Case, _query: Query) -> Response:
    case.require_unblinded()
    store, run = case.session.store, case.session.run
    try:
        found = store.explainer(run).map_of(case.participant, maps.MapChoice.for_run(run))
    except UserError:
        found = None
    with display.drawing:
        return HTMLResponse(store.pages(run).render(case.person, case.index_session, found))


def save(case: Case, form: Any) -> Response:
    session, fields = case.session, VerdictForm.model_validate(form).model_dump()
    given = Verdict(case.participant, reviewer=session.reviewer, blinded=case.blinded, **fields)
    stored = session.blinding.record(session.run, given)
    if stored.verdict == WITHDRAWN:
        message = f"Withdrawn: your verdict on {stored.participant}."
    else:
        blinded = "blinded" if stored.blinded else "unblinded"
        message = f"Saved: {stored.participant} is {VERDICT_TITLES[stored.verdict]} ({blinded})."
    if not stored.blinded and case.participant in session.blinding.answers(session.run):
        message += " Your blinded answer still stands in the audit."
    return PlainTextResponse(message)


def _voxels(values: np.ndarray, **about: object) -> Response:
    """Send a line of JSON and then the bytes, as browser/requests.js reads them."""
    line = json.dumps(about | {"shape": values.shape}, default=np.ndarray.tolist)
    packed = gzip.compress(f"{line}\n".encode() + values.astype(np.uint8).tobytes(), 1)
    return Response(packed, 200, {"content-encoding": "gzip"}, "application/octet-stream")
