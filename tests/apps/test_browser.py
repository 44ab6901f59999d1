"""The real command in a real browser, on loopback."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urljoin

import pandas as pd
import pytest

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")

PASSWORD = "a password for the test"
NOTE = "![x](/from-markdown.png) <img src=/from-html.png> **not bold** :smile: =1+1"
ODD_ID = "<i>*7*</i>_![x](from-id.png)"
PATIENCE_MS = 240_000  # a new server's first map waits for torch to load, on a busy machine too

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
def served(run, **variables):
    # A user's own Streamlit settings must change nothing.
    (run.parent / ".streamlit").mkdir(exist_ok=True)
    (run.parent / ".streamlit" / "config.toml").write_text("browser.gatherUsageStats = true\n")
    command = [sys.executable, "-c", WATCHED, "review", str(run), "--port", "0"]
    options = {"env": os.environ | variables, "cwd": run.parent, "text": True}
    with subprocess.Popen(command, stderr=subprocess.PIPE, **options) as server:
        try:
            first_line = server.stderr.readline()
            address = re.search(r"http://127\.0\.0\.1:\d+", first_line)
            assert address, first_line
            yield address[0]
        finally:
            server.send_signal(signal.SIGTERM)
            log = server.communicate(timeout=120)[1]
            print(log)  # pytest shows it if the test has already failed
    assert (server.returncode, log) == (0, "")


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def visiting(browser, address):
    """Checks afterwards that the page asked for nothing from elsewhere, blocked or not."""
    requests, complaints = [], []
    with browser.new_context(viewport={"width": 1500, "height": 1200}) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("websocket", lambda socket: requests.append(socket.url.replace("ws", "http", 1)))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(address)
        yield page
    assert f"{address}/_stcore/stream" in requests
    assert [url for url in requests if not url.startswith((f"{address}/", "data:", "blob:"))] == []
    assert [url for url in requests if "from-" in url and not url.startswith("data:")] == []
    assert [text for text in complaints if "Content Security Policy" in text] == []


def go_to(page, title):
    page.get_by_role("link", name=title).click()
    expect(page.get_by_role("heading", name=title, exact=True)).to_be_visible()


def open_cases(page, reviewer):
    go_to(page, "Cases")
    page.get_by_label("Your name", exact=True).fill(reviewer)
    page.keyboard.press("Enter")


def scan_of(page):
    expect(page.get_by_text("The scan as the network saw it")).to_be_visible()
    return page.locator("img[src*='/media/']").first


def test_a_review_from_the_rates_to_a_verdict_that_survives_a_restart(browser, run):
    summary = json.loads((run / "summary.json").read_text())
    top = pd.read_csv(run / "participants.csv").query("review_rank == 2").participant.item()
    for name in ("participants.csv", "private/sources.json"):
        (run / name).write_text((run / name).read_text().replace(top, ODD_ID))

    def percentages(stage):
        return "{rate:.0%} ({low:.0%} to {high:.0%})".format(**stage)

    with served(run) as address, visiting(browser, address) as page:
        rows = page.get_by_role("table", name="Stages").locator("tbody tr")
        expect(rows).to_have_count(3)
        rival = summary["rivals"]["unlabelled_as_healthy"]["stages"]
        for row, (name, stage) in zip(rows.all(), summary["stages"].items(), strict=True):
            assert row.locator("td").all_inner_texts() == [
                f"{name}: {'false alarm' if name == 'NonDemented' else 'detection'} rate",
                f"{stage['detected']} of {stage['n']}",
                percentages(stage),
                percentages(rival[name]),
            ]
        page.get_by_role("slider").press("ArrowLeft")
        expect(page.get_by_text("Exploratory")).to_be_visible()

        open_cases(page, "Reviewer A")
        page.get_by_role("button", name="Show the worklist").click()
        page.get_by_role("button", name="View", exact=True).nth(1).click()
        expect(page.locator(".adpu.title")).to_have_text(ODD_ID)
        expect(page.locator("[data-test-script-state=notRunning]")).to_be_visible()
        before, slider = (
            scan_of(page).get_attribute("src"),
            page.get_by_role("slider", name="Slice"),
        )
        slider.press("ArrowRight" if slider.input_value() == "1" else "ArrowLeft")
        expect(scan_of(page)).not_to_have_attribute("src", before)

        page.get_by_role("radiogroup", name="Your verdict").get_by_text("Diseased").click()
        page.get_by_label("Note").fill(NOTE)
        page.get_by_role("button", name="Save verdict").click()
        expect(page.get_by_text(f"Saved: {ODD_ID} is diseased (unblinded).")).to_be_visible()
        page.get_by_role("button", name="Export the verdicts").click()
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        assert pd.read_csv(download.value.path()).note.tolist() == [NOTE]

        for title, sign in {
            "Audit": "Draw the sample",
            "Stages": "MildDemented (n=10)",
            "Training": "Losses",
            "Compare": "To compare runs",
        }.items():
            go_to(page, title)
            expect(page.get_by_text(sign).first).to_be_visible()

    with served(run, ADPU_REVIEW_PASSWORD=PASSWORD) as address, visiting(browser, address) as page:
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        open_cases(page, "reviewer a")
        page.get_by_role("button", name="View", exact=True).nth(1).click()
        cells = page.get_by_role("table", name="Verdicts").locator("td")
        expect(cells).to_have_text(["diseased", "Reviewer A", re.compile(r"\d\d:\d\d"), "no", NOTE])

        image = urljoin(address, scan_of(page).get_attribute("src"))
        assert page.request.get(image).body().startswith(b"\x89PNG")
        with browser.new_context() as not_logged_in:
            assert not_logged_in.request.get(image).status == 401
