"""The gate around a stand-in app, called directly with no network."""

import asyncio

import pytest
from adpu_review import auth

PASSWORD = "correct horse é&="
HOME = "127.0.0.1:8501"


async def serve_image(scope, receive, send):
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body", "body": b"image"})


def ask(app, path="/media/x.png", kind="http", form=None, **headers):
    """The status, or None for a refused websocket; the headers; and the body."""
    sent = []

    async def receive():
        return {"type": "http.request", "body": form or b""}

    async def send(message):
        sent.append(message)

    pairs = [(name.encode(), value.encode()) for name, value in ({"host": HOME} | headers).items()]
    scope = {"type": kind, "path": path, "method": "POST" if form else "GET", "headers": pairs}
    scope["query_string"] = b"run=a"
    asyncio.run(app(scope, receive, send))
    answered = {name.decode(): value.decode() for name, value in sent[0].get("headers", ())}
    return sent[0].get("status"), answered, sent[-1].get("body")


@pytest.mark.parametrize("host", [HOME, "localhost:9000", "[::1]:8501"])
def test_loopback_is_served_under_a_policy_that_names_no_other_site(host):
    status, headers, _ = ask(
        auth.AuthMiddleware(serve_image, None, 8501), host=host, origin=f"http://{host}"
    )
    assert (status, headers["cache-control"]) == (200, "no-store")
    assert headers["content-security-policy"].startswith("default-src 'self'")
    assert not {"*", "/"} & set(headers["content-security-policy"])


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "site.invalid:8501", "origin": "http://site.invalid:8501"},
        {"host": "127.0.0.1.site.invalid"},
        {"host": "["},
        {"origin": "http://site.invalid"},
        {"origin": "http://127.0.0.1:9000"},
        {"origin": "null"},
    ],
)
def test_other_sites_are_refused(headers):
    app = auth.AuthMiddleware(serve_image, None, 8501)
    assert ask(app, **headers)[0] == 403
    assert ask(app, kind="websocket", **headers)[0] is None


def test_behind_a_proxy_only_a_named_user_is_served():
    app = auth.AuthMiddleware(serve_image, None, 8501, "X-Remote-User")
    proxied = {"host": "hospital.invalid", "origin": "https://hospital.invalid"}
    assert ask(app, **proxied, **{"x-remote-user": "a"})[0] == 200
    assert ask(app)[0] == ask(app, **proxied, **{"x-remote-user": " "})[0] == 403
    assert ask(app, kind="websocket", **proxied)[0] is None
    assert ask(app, origin="https://site.invalid", **{"x-remote-user": "a"})[0] == 403


def test_nothing_is_served_before_login(monkeypatch):
    monkeypatch.setattr(auth, "SECONDS_AFTER_WRONG_PASSWORD", 0)
    app = auth.AuthMiddleware(serve_image, PASSWORD, 8501)
    for path in ("/", "/media/x.png", "/static/x.js", "/_stcore/health", "/login"):
        assert ask(app, path)[0] == ask(app, path, cookie="adpu_review_8501=é")[0] == 401
    assert ask(app, kind="websocket")[0] is None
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
