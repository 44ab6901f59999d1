"""What stands between the network and Streamlit. Every request passes it, images included."""

import asyncio
import hashlib
import hmac
import secrets
from pathlib import Path
from urllib.parse import parse_qs, quote

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SECONDS_AFTER_WRONG_PASSWORD = 1.0
_LARGEST_FORM_BYTES = 4096
_HEADERS = {
    # The browser itself then refuses any outside request, whatever a later Streamlit tries.
    "content-security-policy": "default-src 'self' data: blob: 'unsafe-inline' "
    "'wasm-unsafe-eval'; frame-ancestors 'none'; form-action 'self'; base-uri 'self'",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-dns-prefetch-control": "off",
}
_BY_ADDRESS = "Open the address that adpu review printed."
_BY_PROXY = "Open this app through its proxy, which must pass on the Host and the user's name."
_WRONG = "That password is wrong, or the link is from an earlier start."
_LOGIN = (Path(__file__).with_name("browser") / "login.html").read_text()


class AuthMiddleware:
    def __init__(
        self, app: ASGIApp, password: str, port: int, user_header: str | None = None
    ) -> None:
        self._app, self._password, self._user_header = app, password, user_header
        self._cookie = f"adpu_review_{port}"  # browsers share a host's cookies between its ports
        self._token = secrets.token_urlsafe(32)  # so stopping the server logs everyone out
        self._one_attempt = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if not scope["path"].startswith("/static/"):  # keeps images off the browser's disk
                    headers["cache-control"] = "no-store"
            await send(message)

        connection = HTTPConnection(scope)
        own_site = self._is_own_site(connection)
        is_form = connection.headers.get("content-type") == "application/x-www-form-urlencoded"
        logs_in = "token" in connection.query_params or is_form  # the login has the only form
        if own_site and self._is_logged_in(connection) and not logs_in:
            await self._app(scope, receive, send_guarded)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        elif own_site:
            response = await self._log_in(Request(scope, receive))
            await response(scope, receive, send_guarded)
        else:
            refusal = PlainTextResponse(_BY_PROXY if self._user_header else _BY_ADDRESS, 403)
            await refusal(scope, receive, send_guarded)

    def _is_own_site(self, connection: HTTPConnection) -> bool:
        host, origin = connection.headers.get("host", ""), connection.headers.get("origin")
        # Besides keeping other sites out, this stops Streamlit from judging a foreign origin,
        # which it does by asking an outside service for this machine's address.
        if origin not in (None, f"http://{host}", f"https://{host}"):
            return False
        if self._user_header:  # no other site can add one to a page's address or its websocket
            names = connection.headers.getlist(self._user_header)
            return len(names) == 1 and bool(names[0].strip())
        return True  # a site that points its own name here (DNS rebinding) lacks the cookie

    def _is_logged_in(self, connection: HTTPConnection) -> bool:
        return _same(connection.cookies.get(self._cookie, ""), self._token)

    async def _log_in(self, request: Request) -> Response:
        """Take the password from the link or the form. Another tab may have logged in already."""
        given = request.query_params.get("token")
        if request.method == "POST":
            form = b""
            async for chunk in request.stream():
                if len(form := form + chunk) > _LARGEST_FORM_BYTES:
                    return HTMLResponse(_LOGIN.format(problem="That is too long."), 413)
            given = parse_qs(form.decode(errors="replace")).get("password", [""])[0]
        if not self._is_logged_in(request):
            if given is None:
                return HTMLResponse(_LOGIN.format(problem=""), 401)
            async with self._one_attempt:  # in turn, so that guessing in parallel is no faster
                if not _same(given.strip(), self._password):
                    await asyncio.sleep(SECONDS_AFTER_WRONG_PASSWORD)
                    return HTMLResponse(_LOGIN.format(problem=_WRONG), 401)
        # Back to the page that was asked for, by a relative address that can't lead off the site.
        page = quote(request.scope["path"].rpartition("/")[2])
        query = request.url.remove_query_params("token").query
        response = RedirectResponse(f"./{page}?{query}".removesuffix("?"), 303)
        encrypted = request.headers.get("origin", "").startswith("https:")
        response.set_cookie(
            self._cookie, self._token, httponly=True, samesite="strict", secure=encrypted
        )
        return response


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(*(hashlib.sha256(one.encode()).digest() for one in (given, secret)))
