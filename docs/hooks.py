"""MkDocs hooks: the reference comes from the code, and the cards from data_cards/."""

from pathlib import Path
from typing import Any

import typer
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import adpu
from adpu.cli import app

ROOT = Path(__file__).parent.parent
CARDS = "data_cards"


def on_config(config: MkDocsConfig) -> None:
    config.nav.append({"Data and model cards": _cards()})


def on_files(files: Files, config: MkDocsConfig) -> None:
    for card in _cards():
        files.append(File(card, str(ROOT), config.site_dir, config.use_directory_urls))


def on_page_markdown(markdown: str, **_: Any) -> str:
    # Links are written for the repository, where the cards lie beside docs/ and not inside it.
    markdown = markdown.replace(f"../{CARDS}/", f"{CARDS}/").replace("](../docs/", "](../")
    for name, write in (("commands", _commands), ("python", _python)):
        if (marker := f"<!-- generated: {name} -->") in markdown:
            markdown = markdown.replace(marker, write())
    return markdown


def _cards() -> list[str]:
    paths = sorted((ROOT / CARDS).glob("*.md"), key=lambda path: (path.stem != "model", path.stem))
    return [f"{CARDS}/{path.name}" for path in paths]


def _python() -> str:
    functions_first = sorted(adpu.__all__, key=lambda name: name[0].isupper())
    return "\n\n".join(f"::: adpu.{name}" for name in functions_first)


def _commands() -> str:
    sections = []
    for name, command in typer.main.get_command(app).commands.items():
        context = command.context_class(command, info_name=name)
        usage = " ".join(["adpu", name, *command.collect_usage_pieces(context)])
        records = filter(None, (one.get_help_record(context) for one in command.params))
        rows = [f"| `{option}` | {_cell(meaning)} |" for option, meaning in records]
        table = "\n".join(["| Option | Meaning |", "|---|---|", *rows])
        sections.append(f"## {name}\n\n{command.help}\n\n```text\n{usage}\n```\n\n{table}")
    return "\n\n".join(sections)


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|").replace("<", "&lt;")
