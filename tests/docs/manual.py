"""The manual's pages, and the code that they show."""

import json
import re
import shlex
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("data_cards/*.md")),
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "CHANGELOG.md",
]
_BLOCK = re.compile(r"^(<!-- not run: .+? -->\n)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)


class Block(NamedTuple):
    language: str
    code: str
    runs: bool


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    if page.suffix == ".ipynb":
        cells = [
            one for one in json.loads(page.read_bytes())["cells"] if one["cell_type"] == "code"
        ]
        return [Block("python", "".join(cell["source"]), True) for cell in cells]
    return [
        Block(language, code, language in ("sh", "python") and not excuse)
        for excuse, language, code in _BLOCK.findall(page.read_text("utf-8"))
    ]


def inline_code(page):
    return re.findall(r"`([^`]+)`", _BLOCK.sub("", page.read_text("utf-8")))


def shell_lines(code):
    lines = (shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines())
    return [words for words in lines if words]
