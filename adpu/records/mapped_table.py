"""A table with the roles of its columns, and its own part of the mapping."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from zlib import crc32

from adpu.records import wording
from adpu.records.mapping import LEAVE_OUT, Address, Decision, MappingFile
from adpu.records.tables import Table

Roles = dict[str, list[int]]  # each role's columns

_FEW_PEOPLE, _FEW_CASES = 0.01, 0.05  # in a hospital's table, 1% could be everyone diagnosed
_SHARED_BY = 3  # people, before a value of an unknown kind is quoted


class MappedTable:
    """`name` is its section in the mapping. Unless `has_header`, line 1 may hold a person."""

    def __init__(self, table: Table, name: str, mapping: MappingFile, has_header: bool) -> None:
        self.table, self.name, self.mapping = table, name, mapping
        self.roles: Roles = {}
        self.headings = headings_of(table, has_header)
        self._decisions: list[Decision] = []

    def address(self, *keys: str) -> Address:
        return "tables", self.name, *keys

    def settle(self, decision: Decision) -> str | None:
        self._decisions.append(decision)
        return self.mapping.settle(decision)

    def settle_value(
        self,
        column: int,
        text: str,
        rows: Sequence[int],
        choices: Sequence[str],
        proposal: str | None,
        problem: str,
    ) -> str | None:
        """Decide what one value of a column means. `problem` is said if it stays a question."""
        address = self.address_of_value(column, text, rows)
        shown = f"'{text}'" if address[-1] == text else "the cell" if text else "a blank"
        remark = f"Rows: {len(rows):,}."
        if proposal is None:
            line, heading = self.table.lines[rows[0]], self.headings[column]
            remark = f"line {line}: can't use {shown} in the column '{heading}'. {problem} {remark}"
        return self.settle(Decision(address, proposal, (*choices, LEAVE_OUT), remark, rows))

    def address_of_value(self, column: int, text: str, rows: Sequence[int]) -> Address:
        """A private value goes by its line, and by a check that keeps its answer from another."""
        line, heading = self.table.lines[rows[0]], self.headings[column]
        private = self.address(
            "values", heading, f"line {line} ({crc32(text.encode()) % 2**16:04x})"
        )
        if text and (self.mapping.has_line(private) or not self.may_quote(column, text, rows)):
            return private
        return self.address("values", heading, text or "blank")

    def may_quote(self, column: int, text: str, rows: Sequence[int]) -> bool:
        """Whether a value is surely no name, date or record number."""
        if wording.is_plain(text):
            return True
        if wording.could_be_personal(text):
            return False
        labels = [i for role in ("status", "diagnosed", "code") for i in self.roles.get(role, ())]
        if column in labels and " " not in text:
            return True
        # A capital could start a name, unless the column is known to hold something else.
        known = column in (*labels, *self.roles.get("description", ()))
        unlike_a_name = text[known:] == text[known:].lower() or len(text) <= 2
        return unlike_a_name and len(self.people(rows)) >= _SHARED_BY

    def rows_by_value(self, column: int, rows: Iterable[int]) -> dict[str, list[int]]:
        texts, found = self.table.column(column), defaultdict(list)
        for row in rows:
            found[texts[row]].append(row)
        return found

    def people(self, rows: Iterable[int]) -> set[str]:
        whose = self.table.column((self.roles.get("participant") or self.roles["path"])[0])
        return set(map(whose.__getitem__, rows))

    def unused(self) -> list[int]:
        return sorted(set(range(len(self.headings))).difference(*self.roles.values()))

    def rows_left_out(self, cases: Iterable[int]) -> set[int]:
        """Rows whose people are left out: as answered, or as too few to be worth a question."""
        asked = [one for one in self._decisions if one.answer is None and one.rows]
        odd = self.people(row for one in asked for row in one.rows)
        everyone = self.people(range(len(self.table.lines))) if odd else ()
        labelled = self.roles.keys() & {"diagnosed", "stage", "code"}
        if are_few(len(odd), len(everyone), len(self.people(cases) if labelled else everyone)):
            for one in asked:
                one.answer, one.provisional = LEAVE_OUT, True
        return {row for one in self._decisions if one.answer == LEAVE_OUT for row in one.rows}


def are_few(odd: int, people: int, cases: int) -> bool:
    """Whether so few people are odd that they are left out and listed, and stop nothing."""
    return odd <= min(_FEW_PEOPLE * people, max(1, _FEW_CASES * cases))


def headings_of(table: Table, has_header: bool) -> list[str]:
    """What the mapping calls each column."""
    texts = [re.sub(r"\s+", " ", text) * has_header for text in table.columns]
    return [
        text if text and texts.count(text) == 1 else f"{text} (column {n})".removeprefix(" ")
        for n, text in enumerate(texts, 1)
    ]
