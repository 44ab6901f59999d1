"""What the browser fetches and saves for a case, outside Streamlit's reruns."""

import re
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from adpu_review import images
from adpu_review.case import Case
from adpu_review.store import RunStore
from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from adpu.errors import UserError
from adpu.runs.verdicts import WITHDRAWN, Verdict


class _Form(BaseModel):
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

    return [
        route("scan", images.scan),
        route("map", images.overlay),
        route("curves", images.curves),
        route("verdict", save, "POST"),
        Route("/browser/niivue.js", _niivue),
        Mount("/browser", StaticFiles(directory=Path(__file__).with_name("browser"))),
    ]


def _niivue(_request: Request) -> Response:
    return Response(_niivue_module(), media_type="text/javascript")


@cache
def _niivue_module() -> str:
    """NiiVue, from ipyniivue's bundle. That exports a notebook widget alone, so add the class."""
    package = find_spec("ipyniivue")  # importing it would load IPython
    assert package and package.origin
    bundle = (Path(package.origin).parent / "static" / "widget.js").read_text("utf-8")
    [name] = re.findall(r'"Creating new Niivue instance".{1,99}?=new ([\w$]+)\(', bundle)
    return f"{bundle}\nexport {{{name} as Niivue}};"


def save(case: Case, form: Any) -> Response:
    session, fields = case.session, _Form.model_validate(form).model_dump()
    given = Verdict(case.participant, reviewer=session.reviewer, blinded=case.blinded, **fields)
    stored = session.blinding.record(session.run, given)
    if stored.verdict == WITHDRAWN:
        message = f"Withdrawn: your verdict on {stored.participant}."
    else:
        blinded = "blinded" if stored.blinded else "unblinded"
        message = f"Saved: {stored.participant} is {stored.verdict} ({blinded})."
    if not stored.blinded and case.participant in session.blinding.answers(session.run):
        message += " Your blinded answer still stands in the audit."
    return PlainTextResponse(message)
