"""The manual builds strictly, holds the generated reference, and loads nothing from outside."""

import re
import subprocess
import sys

import pytest
import typer

import adpu
from adpu.cli import app
from tests.docs.manual import ROOT


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    subprocess.run(build, cwd=ROOT, check=True)
    return folder


def test_the_reference_has_every_option_public_name_and_card(site):
    sections = (site / "reference/commands.html").read_text("utf-8").split('<h2 id="')[1:]
    listed = {text.split('"')[0]: set(re.findall(r"<code>(--[\w-]+)", text)) for text in sections}
    assert listed == {
        command: {option.opts[0] for option in one.params if option.opts[0].startswith("--")}
        for command, one in typer.main.get_command(app).commands.items()
    }
    python = (site / "reference/python.html").read_text("utf-8")
    assert [name for name in adpu.__all__ if f'id="adpu.{name}"' not in python] == []
    linked = re.findall(
        r'href="data_cards/([\w-]+)\.html"', (site / "index.html").read_text("utf-8")
    )
    assert set(linked) == {card.stem for card in ROOT.glob("data_cards/*.md")}


def test_no_page_or_style_loads_anything_from_another_host(site):
    outside = re.compile(
        r"""(?:\bsrc=|<link[^>]*\bhref=|url\(|@import )["']?(?:https?:)?//[\w.-]+"""
    )
    files = [*site.rglob("*.html"), *site.rglob("*.css")]
    assert len(files) > 30
    assert [found for file in files for found in outside.findall(file.read_text("utf-8"))] == []
