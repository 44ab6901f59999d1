"""The real command on loopback, and a browser that visits it."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import expect

PATIENCE_MS = 300_000  # a new server's first scan waits for its imports, on a busy machine too
expect.set_options(timeout=PATIENCE_MS)

# Runs the command with every outgoing connection or name look-up stopped and reported.
WATCHED = """
import sys
from adpu.cli import main

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        print("Outgoing:", event, arguments, file=sys.stderr)
        raise OSError("no network")

sys.addaudithook(watch)
sys.exit(main())
"""


@contextmanager
def served(run, *options, **variables):
    # A user's own Streamlit settings must change nothing.
    (run.parent / ".streamlit").mkdir(exist_ok=True)
    (run.parent / ".streamlit" / "config.toml").write_text("browser.gatherUsageStats = true\n")
    command = [sys.executable, "-c", WATCHED, "review", str(run), "--port", "0", *options]
    place = {"env": os.environ | variables, "cwd": run.parent, "text": True}
    with subprocess.Popen(command, stderr=subprocess.PIPE, **place) as server:
        try:
            first_line = server.stderr.readline()
            address = re.search(r"(http://127\.0\.0\.1:\d+)(?:/\?(token=\w+))?", first_line)
            assert address, first_line
            yield address.groups()
        finally:
            server.send_signal(signal.SIGTERM)
            log = server.communicate(timeout=120)[1]
            print(log)  # pytest shows it if the test has already failed
    assert (server.returncode, log) == (0, "")


@contextmanager
def visiting(browser, address, **options):
    """Checks afterwards that the page asked for nothing from elsewhere, blocked or not."""
    requests, complaints, errors = [], [], []
    with browser.new_context(viewport={"width": 1280, "height": 800}, **options) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("websocket", lambda socket: requests.append(socket.url.replace("ws", "http", 1)))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert f"{address}/_stcore/stream" in requests
    assert [url for url in requests if not url.startswith((f"{address}/", "data:", "blob:"))] == []
    assert [url for url in requests if "from-" in url and not url.startswith("data:")] == []
    assert [text for text in complaints if "Content Security Policy" in text] == errors == []


def settle(page):
    """Streamlit leaves a page's old widgets in place until its rerun ends, and input to one of
    those is lost. So wait for a sign of the new page, and then for this."""
    expect(page.locator("[data-test-script-state=notRunning]")).to_be_visible()


def go_to(page, title):
    page.get_by_role("link", name=title, exact=True).click()
    expect(page.get_by_role("heading", name=title, exact=True)).to_be_visible()
    settle(page)


def give_name(page, name):
    expect(page.get_by_label("Your name", exact=True)).to_be_visible()
    settle(page)
    page.get_by_label("Your name", exact=True).fill(name)
    page.keyboard.press("Enter")


def wait_for_case(page, participant):
    expect(page.locator("#who")).to_have_text(participant)
    expect(page.locator("#own[data-shown]")).to_be_visible()
    expect(page.locator("#answer:not([inert])")).to_be_visible()
    settle(page)


def type_keys(page, keys):
    for key in keys.split():
        page.keyboard.press(key)
