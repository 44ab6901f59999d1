"""Whole heads in Chromium, behind a hospital's HTTPS proxy."""

import base64
import io
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from adpu.preprocess.notes import DOUBTFUL_ORIENTATION
from adpu.runs import verdicts
from adpu.runs.files import write_csv
from adpu.runs.folder import RunFolder
from tests.apps.browsing import served, type_keys, visiting, wait_for_case
from tests.docs.manual import ROOT, blocks

YELLOW, CYAN = (240, 228, 66), (0, 229, 229)


@pytest.fixture(scope="module")
def run(head_run, tmp_path_factory):
    """The sides of the second person's scan are in doubt."""
    run = shutil.copytree(head_run, tmp_path_factory.mktemp("viewer") / "run")
    cohort, second = RunFolder(run).cohort, RunFolder(run).participants.participant[1]
    cohort.loc[cohort.participant == second, "notes"] = DOUBTFUL_ORIENTATION
    write_csv(run / "cohort.csv", cohort)
    return run


@contextmanager
def proxied(address, folder):
    """nginx as the manual sets it up, on loopback."""
    if not (nginx := shutil.which("nginx", path="/usr/sbin:/usr/bin")):
        pytest.skip("nginx is not installed")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key -out cert"
    subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
    (folder / "reviewers.htpasswd").write_text("reader-1:{PLAIN}secret\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    [location] = [b.code for b in blocks(ROOT / "docs/how-to/review.md") if b.language == "nginx"]
    scratch = "".join(
        f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; error_log stderr notice; events {{}} http {{"
        f"access_log off; {scratch} server {{ listen 127.0.0.1:{port} ssl; ssl_certificate cert;"
        f"ssl_certificate_key key; {location.replace('http://127.0.0.1:8501', address)} }} }}"
    )
    command = [nginx, "-p", folder, "-c", folder / "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as proxy:
        try:
            assert any("nginx/" in line for line in proxy.stderr)  # said once it listens
            yield f"https://127.0.0.1:{port}"
        finally:
            proxy.terminate()


def on_screen(page, plane="coronal"):
    """A plane's pixels, as RGB."""
    address = page.locator(f"#own .{plane} canvas").evaluate("canvas => canvas.toDataURL()")
    picture = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
    return np.asarray(picture.convert("RGB"), int)


def where(pixels, colour):
    """The rows and columns of a colour, as shares of the picture."""
    return np.argwhere(np.abs(pixels - colour).max(axis=2) < 30) / pixels.shape[:2]


def test_a_head_is_reviewed_behind_a_proxy_under_the_login(chromium, run, tmp_path):
    first, second = RunFolder(run).participants.participant[:2]
    login = {"username": "reader-1", "password": "secret"}
    options = {"ignore_https_errors": True, "http_credentials": login}
    with (
        served(run, "--user-header", "X-Remote-User") as (inner, token),
        proxied(inner, tmp_path) as address,
    ):
        forged = {"X-Remote-User": "reader-2"}
        with visiting(chromium, address, extra_http_headers=forged, **options) as page:
            page.goto(f"{address}/cases?reviewer=reader-2&{token}")
            page.get_by_role("button", name="Show the worklist").click()
            wait_for_case(page, first)
            pane, sides = page.locator("#own"), page.locator("#own .coronal b")
            expect(pane).to_have_attribute("data-mm", re.compile(r"^2[678],-?[01],-?[01]$"))
            expect(sides).to_have_text(["R", "L"])
            expect(pane).to_have_attribute("data-layers", "map")
            type_keys(page, "m")
            with_crosshair = on_screen(page)
            type_keys(page, "x v")
            plain = on_screen(page)
            assert np.ptp(plain, axis=2).max() == 0 < np.ptp(with_crosshair, axis=2).max()
            assert 0.15 < (plain > 60).mean() < 0.7  # a brain, on black

            type_keys(page, "l")
            expect(pane).to_have_attribute("data-layers", "outlines")
            for plane in ("coronal", "axial", "sagittal"):
                assert all(len(where(on_screen(page, plane), one)) for one in (YELLOW, CYAN)), plane
            rows, columns = where(on_screen(page), YELLOW).T
            assert 0.5 < rows.mean() < 0.8 and 0.3 < (columns < 0.5).mean() < 0.7
            canvas = page.locator("#own .coronal canvas")
            box = canvas.bounding_box()
            hippocampus = columns[columns > 0.5].mean() * box["width"], rows.mean() * box["height"]
            canvas.click(position=dict(zip("xy", hippocampus, strict=True)))
            x, _, z = map(int, pane.get_attribute("data-mm").split(","))
            assert -34 < x < -18 and abs(z) < 8  # the screen's right is the patient's left
            type_keys(page, "ArrowUp")
            expect(pane).to_have_attribute("data-mm", re.compile(r",[1-3],"))

            link = page.get_by_role("link", name="printable page").evaluate("link => link.href")
            assert f"<h1>{first}, age" in page.request.get(link).text()
            type_keys(page, "l e 2 3 Enter")
            wait_for_case(page, second)
            expect(sides).to_have_text(["R?", "L?"])
            expect(page.locator("#remark")).to_contain_text("may be swapped")
            radiological = on_screen(page)
            type_keys(page, "f")
            expect(sides).to_have_text(["L?", "R?"])
            assert np.abs(on_screen(page)[:, ::-1] - radiological).mean() < 0.5
            assert np.abs(on_screen(page) - radiological).mean() > 1

        with chromium.new_context(ignore_https_errors=True) as stranger:
            assert stranger.request.get(address).status == 401
            assert stranger.request.get(inner).status == 403
            assert stranger.request.get(inner, headers=forged).status == 401
    assert verdicts.read_verdicts(run) == [
        verdicts.Verdict(first, "other_dementia", "reader-1", False, mta_right=2, mta_left=3)
    ]
