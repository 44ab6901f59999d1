import shutil

import pytest


@pytest.fixture
def run(small_run, tmp_path):
    return shutil.copytree(small_run, tmp_path / "run")


@pytest.fixture(scope="module")
def driver():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as started:
        yield started


@pytest.fixture(scope="module")
def chromium(driver):
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    return driver.chromium.launch(executable_path=program)
