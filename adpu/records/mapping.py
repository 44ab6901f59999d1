"""`mapping.toml`: every decision on how tables are read, and the questions that are still open."""

import textwrap
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from adpu.errors import UserError

FILE_NAME = "mapping.toml"
OPEN, LEAVE_OUT = "?", "leave out"
Address = tuple[str, ...]  # of a line: its section's keys, then its own

_SECTIONS = {"columns": 4, "code_systems": 4, "date_formats": 4, "unreadable": 4, "values": 5}
_MOST_QUESTIONS_TOLD = 10
_FEW_PEOPLE, _FEW_CASES = 0.01, 0.05  # in a hospital's table, 1% could be everyone diagnosed
_WIDTH = 98
_PREAMBLE = f"""\
# How adpu reads your tables. Answer each QUESTION by replacing its "{OPEN}", correct anything else
# that is wrong, and give this file to --mapping.
# A line that starts with # is decided afresh each time. Remove the # to decide it yourself.
"""


@dataclass
class Decision:
    """A line of the mapping. Nothing in it may identify a person."""

    address: Address
    answer: str | None  # None while it is an open question
    choices: Sequence[str]
    remark: str = ""
    rows: Sequence[int] = ()  # the table's rows that depend on it, unless all do
    provisional: bool = False  # it holds for today's rows and options, and so isn't kept
    optional: bool = False  # it matters only if another question is answered one way

    @property
    def is_open(self) -> bool:
        return self.answer is None and not self.optional

    @property
    def line(self) -> str:
        return f"{_key(self.address[-1])} = {_key(self.answer or OPEN, quoted=True)}"


@dataclass(frozen=True)
class Question:
    text: str
    line: int  # in the mapping that `adpu inspect` writes
    choices: list[str]


class MappingFile:
    """The user's answers, and all that was decided with or without them."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self.given = ""  # the user's file, as it was read
        self.decisions: dict[Address, Decision] = {}
        self._answers: dict[Address, str] = {}
        self._lines: dict[Address, int] = {}
        if path:
            self._read(path)

    def answer(self, address: Address, choices: Sequence[str]) -> str | None:
        """The user's answer on a line, if they gave one."""
        given = self._answers.get(address, OPEN).strip().casefold()
        if given == OPEN:
            return None
        if given not in map(str.casefold, choices):
            raise UserError(f"{self._place(address)}: write {_either(choices)}.")
        return next(choice for choice in choices if choice.casefold() == given)

    def settle(self, proposed: Decision) -> str | None:
        """Record a decision, with the user's answer in place of adpu's. None if it stays open."""
        if given := self.answer(proposed.address, proposed.choices):
            proposed.answer, proposed.provisional = given, False
        self.decisions[proposed.address] = proposed
        return proposed.answer

    def has_line(self, address: Address) -> bool:
        return address in self._answers

    def columns_by_table(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for address in self._answers:
            if address[0] == "tables" and address[2] == "columns":
                found.setdefault(address[1], set()).add(address[3])
        return found

    def questions(self) -> list[Question]:
        return [Question(_question(one), line, list(one.choices)) for line, one in self._open()]

    def require_answers(self) -> None:
        if not (asked := self._open()):
            return
        lines = [f"Open questions that could change a label, an age or a date: {len(asked):,}."]
        for number, one in asked[:_MOST_QUESTIONS_TOLD]:
            own = self._lines.get(one.address)
            where = f"line {own} of {self.path}" if own else f"line {number} of {FILE_NAME}"
            lines.append(
                f"- {_question(one)} \n  Edit {where}, {one.line}, to {_either(one.choices)}."
            )
        if any(one.address not in self._lines for _, one in asked):
            lines.append(
                f"adpu inspect, with these same options, writes {FILE_NAME}. Answer the questions "
                "there, and give it to --mapping."
            )
        raise UserError("\n".join(lines))

    def as_toml(self) -> str:
        return "".join(f"{line}\n" for line, _ in self._layout())

    def _open(self) -> list[tuple[int, Decision]]:
        return [(n, one) for n, (_, one) in enumerate(self._layout(), 1) if one and one.is_open]

    def _layout(self) -> Iterator[tuple[str, Decision | None]]:
        """The file's lines, with the decision that each states."""
        yield from ((line, None) for line in _PREAMBLE.splitlines())
        sections: dict[Address, list[Decision]] = {}
        for address, decision in self.decisions.items():
            sections.setdefault(address[:-1], []).append(decision)
        for section, decisions in sections.items():
            yield "", None
            yield f"[{'.'.join(map(_key, section))}]", None
            choices = max((one.choices for one in decisions), key=len)
            yield from _comment(f"Answers: {_either(choices)}.")
            for one in decisions:
                asked = f"QUESTION: {one.remark} Write {_either(one.choices)}."
                yield from _comment(asked if one.is_open else one.remark)
                yield "# " * bool(one.provisional and one.answer) + one.line, one

    def _read(self, path: Path) -> None:
        try:
            text = path.read_text(encoding="utf-8-sig")
            content = tomllib.loads(text)
        except OSError as error:
            raise UserError(f"Can't read {path}: {error.strerror}. Check --mapping.") from error
        except UnicodeDecodeError as error:
            raise UserError(f"{path} is not UTF-8 text, as TOML must be. Save it so.") from error
        except tomllib.TOMLDecodeError as error:
            raise UserError(
                f"{path} is not valid TOML: {error}. Correct that line; an answer needs straight "
                'quotation marks, as in "counts".'
            ) from error
        self.given, self._lines = text, _line_numbers(text)
        for address, value in _leaves(content):
            in_table = address[0] == "tables" and len(address) > 2
            depth = _SECTIONS.get(address[2]) if in_table else address[0] == "conflicts" and 2
            if len(address) != depth or not isinstance(value, str):
                raise UserError(
                    f"{self._place(address)}: this is no answer that adpu knows. Start from the "
                    f"{FILE_NAME} that adpu inspect writes, and keep answers in quotation marks."
                )
            self._answers[address] = value

    def _place(self, address: Address) -> str:
        line = self._lines.get(address)
        return f"{self.path}, {f'line {line}' if line else '.'.join(address)}"


def _leaves(value: Any, address: Address = ()) -> Iterator[tuple[Address, Any]]:
    if not isinstance(value, dict):
        yield address, value
        return
    for key, inner in value.items():
        yield from _leaves(inner, (*address, key))


def _line_numbers(text: str) -> dict[Address, int]:
    numbers: dict[Address, int] = {}
    heading = ""
    for number, line in enumerate(text.split("\n"), 1):
        if line.lstrip().startswith("["):
            heading = line
            continue
        with suppress(tomllib.TOMLDecodeError):  # a value that spans lines
            numbers |= {at: number for at, _ in _leaves(tomllib.loads(f"{heading}\n{line}"))}
    return numbers


def _key(text: str, quoted: bool = False) -> str:
    key = tomli_w.dumps({text: 0}).removesuffix(" = 0\n")
    return f'"{key}"' if quoted and not key.startswith('"') else key


def _comment(text: str) -> Iterator[tuple[str, None]]:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return ((f"# {line}", None) for line in textwrap.wrap(printable, _WIDTH))


def _question(decision: Decision) -> str:
    in_table = decision.address[0] == "tables"
    return f"{decision.address[1]}: {decision.remark}" if in_table else decision.remark


def _either(choices: Sequence[str]) -> str:
    *first, last = (f'"{choice}"' for choice in choices)
    return f"{', '.join(first)} or {last}" if first else last


def are_few(odd: int, people: int, cases: int) -> bool:
    """Whether so few people are odd that they are left out and listed, and stop nothing."""
    return odd <= min(_FEW_PEOPLE * people, max(1, _FEW_CASES * cases))
