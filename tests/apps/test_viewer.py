"""Whole heads in Chromium: with WebGL, without it, and behind a hospital's HTTPS proxy."""

import io
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager

import nibabel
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

NO_WEBGL = "HTMLCanvasElement.prototype.getContext = () => null"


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


def on_screen(page):
    return np.asarray(Image.open(io.BytesIO(page.locator("#own").screenshot())).convert("L")) > 60


def blue_pixels(page):
    picture = Image.open(io.BytesIO(page.locator("#own").screenshot())).convert("RGB")
    red, _, blue = np.asarray(picture, int)[60:-40, 40:300].transpose(2, 0, 1)
    return (blue - red > 40).sum()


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
            with page.expect_response("**/scan?*") as reply:
                page.get_by_role("button", name="Show the worklist").click()
            wait_for_case(page, first)
            expect(page.locator("#own")).to_have_attribute("data-shown", "volume")
            sent = nibabel.Nifti1Image.from_bytes(page.request.get(reply.value.url).body())
            assert nibabel.aff2axcodes(sent.affine) == ("R", "A", "S")
            type_keys(page, "m")
            before = on_screen(page)
            assert 0.15 < before.mean() < 0.7  # a brain, on black
            place = page.locator("#own .volume")
            expect(place).to_have_attribute("data-mm", "27,0,0")
            sides = page.locator("#own .open .sides").first.locator("b")
            expect(sides).to_have_text(["R", "L"])
            page.locator("#own .open canvas").first.focus()
            type_keys(page, "v")
            assert (on_screen(page) == before).all()
            with_crosshair = blue_pixels(page)
            type_keys(page, "x")
            assert blue_pixels(page) == 0 < with_crosshair
            type_keys(page, "x ArrowUp")
            expect(place).to_have_attribute("data-mm", re.compile(r"^2[678],[1-3],"))
            expect(place.locator("> div")).to_have_count(2)  # the next case is being loaded
            type_keys(page, "d 2 3 Enter")
            wait_for_case(page, second)
            expect(sides).to_have_text(["R?", "L?"])
            expect(page.locator("#remark")).to_contain_text("may be swapped")
            loaded_ahead = on_screen(page)
            page.reload()
            wait_for_case(page, second)
            type_keys(page, "m")
            assert (on_screen(page) != loaded_ahead).mean() < (before != loaded_ahead).mean() / 5

        with visiting(chromium, address, **options) as page:
            page.add_init_script(NO_WEBGL)
            page.goto(f"{address}/cases?{token}")
            wait_for_case(page, second)
            expect(page.locator("#remark")).to_contain_text("This browser has no WebGL")
            expect(page.locator("#own b")).to_have_text(["R?", "L?"])
            type_keys(page, "f")
            expect(page.locator("#own b")).to_have_text(["L?", "R?"])

        with chromium.new_context(ignore_https_errors=True) as stranger:
            assert stranger.request.get(address).status == 401
            assert stranger.request.get(inner).status == 403
            assert stranger.request.get(inner, headers=forged).status == 401
    assert verdicts.read_verdicts(run) == [
        verdicts.Verdict(first, "diseased", "reader-1", False, mta_right=2, mta_left=3)
    ]
