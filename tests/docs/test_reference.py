"""What the manual says of commands, settings and files is what the code has."""

import re
import shlex
import tomllib
import typing

import pytest
import typer
from pydantic import BaseModel

import adpu
from adpu.cli import app
from adpu.settings import Settings, read_settings
from tests.docs.manual import PAGES, ROOT, blocks, inline_code, name_of, shell_lines

COMMANDS = typer.main.get_command(app).commands
OPTIONS = {name for one in COMMANDS.values() for option in one.params for name in option.opts}
OTHER_PROGRAMS_OPTIONS = {"--build-arg", "--containall", "--gpus", "--platform", "--shm-size"}


def adpu_calls(words):
    """Also those inside a line for Docker, Apptainer or torchrun."""
    for place, word in enumerate(words[:-1]):
        if re.fullmatch(r"(.*/)?adpu(\.sif)?", word) and re.fullmatch("[a-z]+", words[place + 1]):
            yield COMMANDS[words[place + 1]], words[place + 2 :]
        elif word.endswith("train.sbatch"):
            yield COMMANDS["train"], words[place + 1 :]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_command_option_and_config_shown_exists(page):
    for block in blocks(page):
        assert block.language, "name the block's language, or it goes unchecked"
        if block.language == "toml":
            read_settings(tomllib.loads(block.code))
        for words in shell_lines(block.code) if block.language == "sh" else ():
            for command, arguments in adpu_calls(words):
                command.make_context(command.name, arguments)
    # In prose, required arguments may be left out, and values may be placeholders.
    for text in inline_code(page):
        if text.startswith("--"):
            assert set(re.findall(r"--[\w-]+", text)) <= OPTIONS | OTHER_PROGRAMS_OPTIONS
        elif text.startswith("adpu "):
            for command, arguments in adpu_calls(shlex.split(text)):
                command.make_parser(command.context_class(command)).parse_args(arguments)


def settings_in_code(model, section=""):
    for name, field in type(model).model_fields.items():
        value = getattr(model, name)
        if isinstance(value, BaseModel):
            yield from settings_in_code(value, name)
        else:
            yield (section, name), list(value) if isinstance(value, tuple) else value, field


def settings_on_page():
    section = ""
    for line in (ROOT / "docs/reference/settings.md").read_text("utf-8").splitlines():
        if heading := re.fullmatch(r"## `\[(\w+)\]`", line):
            section = heading[1]
        elif line.startswith("| `"):
            names, defaults = (re.findall("`(.+?)`|unset", cell) for cell in line.split("|")[1:3])
            for name, default in zip(names, defaults, strict=True):
                yield (
                    (section, name),
                    tomllib.loads(f"x = {default}")["x"] if default else None,
                    line,
                )


def test_the_settings_page_has_every_setting_with_its_default_and_choices():
    code, page = list(settings_in_code(Settings())), list(settings_on_page())
    assert {key: value for key, value, _ in page} == {key: value for key, value, _ in code}
    rows = {key: line for key, _, line in page}
    for key, _, field in code:
        if typing.get_origin(field.annotation) is typing.Literal:
            for choice in typing.get_args(field.annotation):
                assert re.search(f'`"?{choice}"?`', rows[key]), (key, choice)


def test_every_page_and_script_that_is_pointed_to_exists():
    sources = [path for top in ("adpu", "apps", "studies") for path in ROOT.glob(f"{top}/**/*.py")]
    named = {
        ROOT / path
        for file in (*sources, *PAGES)
        for path in re.findall(
            r"(?<!/)\b(?:docs|studies)/[\w/-]+\.(?:md|py)", file.read_text("utf-8")
        )
    }
    for page in PAGES:
        named |= {
            page.parent / to for to in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text("utf-8"))
        }
    assert [path for path in named if not path.exists()] == []


def test_the_modules_that_the_contributing_guide_names_exist():
    named = [text for text in inline_code(ROOT / "CONTRIBUTING.md") if text.endswith(".py")]
    assert named
    assert [
        name for name in named if not any((top / name).is_file() for top in (ROOT, ROOT / "adpu"))
    ] == []


def test_the_citation_is_of_this_version():
    assert f"\nversion: {adpu.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
