"""The gate around a stand-in app, called directly with no network."""

import asyncio
from functools import partial

import pytest
from adpu_review import auth

PASSWORD = "correct horse é&="
HOME = "127.0.0.1:8501"


async def serve_image(scope, receive, send):
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body", "body": b"image"})


def ask(app, path="/media/x.png", kind="http", form=None, query="run=a", **headers):
    """The status, or None for a refused websocket; the headers; and the body."""
    sent = []

    async def receive():
        return {"type": "http.request", "body": form or b""}

    async def send(message):
        sent.append(message)

    headers |= {"content-type": "application/x-www-form-urlencoded"} if form else {}
    pairs = [(name.encode(), value.encode()) for name, value in ({"host": HOME} | headers).items()]
    scope = {"type": kind, "path": path, "method": "POST" if form else "GET", "headers": pairs}
    scope["query_string"] = query.encode()
    asyncio.run(app(scope, receive, send))
    answered = {name.decode(): value.decode() for name, value in sent[0].get("headers", ())}
    return sent[0].get("status"), answered, sent[-1].get("body")


def logged_in(*options):
    """The gate, and a way to ask it with the cookie that its link gives."""
    app = auth.AuthMiddleware(serve_image, "secret", 8501, *options)
    status, headers, _ = ask(app, "/cases", query="token=secret&run=a", **{"x-remote-user": "a"})
    assert (status, headers["location"]) == (303, "./cases?run=a")  # the secret leaves the address
    return app, partial(ask, app, cookie=headers["set-cookie"].split(";")[0])


@pytest.mark.parametrize("host", [HOME, "localhost:9000", "[::1]:8501"])
def test_the_link_is_served_under_a_policy_that_names_no_other_site(host):
    status, headers, _ = logged_in()[1](host=host, origin=f"http://{host}")
    assert (status, headers["cache-control"]) == (200, "no-store")
    assert headers["content-security-policy"].startswith("default-src 'self'")
    assert not {"*", "/"} & set(headers["content-security-policy"])


@pytest.mark.parametrize("origin", ["http://site.invalid", "http://127.0.0.1:9000", "null"])
def test_other_sites_are_refused(origin):
    _, visit = logged_in()
    assert visit(origin=origin)[0] == 403
    assert visit(kind="websocket", origin=origin)[0] is None


def test_behind_a_proxy_only_a_named_user_with_the_secret_is_served():
    app, visit = logged_in("X-Remote-User")
    proxied = {"host": "hospital.invalid", "origin": "https://hospital.invalid"}
    assert visit(**proxied, **{"x-remote-user": "a"})[0] == 200
    assert ask(app, **{"x-remote-user": "a"})[0] == 401
    assert visit()[0] == visit(**proxied, **{"x-remote-user": " "})[0] == 403
    assert visit(kind="websocket", **proxied)[0] is None
    assert visit(origin="https://site.invalid", **{"x-remote-user": "a"})[0] == 403


def test_logging_in_again_from_a_second_tab_leads_to_the_page():
    _, visit = logged_in()
    for again in ({"form": b"password=secret"}, {"query": "run=a&token=secret"}):
        status, headers, _ = visit("/cases", **again)
        assert (status, headers["location"]) == (303, "./cases?run=a")


def test_nothing_is_served_before_login(monkeypatch):
    monkeypatch.setattr(auth, "SECONDS_AFTER_WRONG_PASSWORD", 0)
    app = auth.AuthMiddleware(serve_image, PASSWORD, 8501)
    for path in ("/", "/media/x.png", "/static/x.js", "/_stcore/health", "/login"):
        assert ask(app, path)[0] == ask(app, path, cookie="adpu_review_8501=é")[0] == 401
    assert ask(app, kind="websocket")[0] is None
    assert ask(app, query="token=")[0] == ask(app, query="token=wrong")[0] == 401
    for form, expected in ((b"password=wrong", 401), (b"\xff", 401), (b"x" * 5000, 413)):
        status, headers, _ = ask(app, "/login", form=form)
        assert status == expected and "set-cookie" not in headers

    _, headers, _ = ask(app, "//site.invalid/cases", form=b"password=correct+horse+%C3%A9%26%3D")
    assert headers["location"] == "./cases?run=a"
    assert "HttpOnly" in headers["set-cookie"] and "SameSite=strict" in headers["set-cookie"]
    cookie = headers["set-cookie"].split(";")[0]
    assert ask(app, cookie=cookie, host="server.invalid:8501")[2] == b"image"
    assert ask(app, cookie=cookie, origin="http://site.invalid")[0] == 403
    assert ask(auth.AuthMiddleware(serve_image, PASSWORD, 8501), cookie=cookie)[0] == 401
