"""A table's columns with their roles, and the table's own part of the mapping."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from zlib import crc32

from adpu.records import parsing, wording
from adpu.records.mapping import LEAVE_OUT, Address, Decision, MappingFile, are_few
from adpu.records.tables import Table, column_key

CHECKBOX = re.compile(r"(?P<field>.+?)(?:___(?P<code>.+)| ?\(choice=(?P<words>.+)\))")  # REDCap's

_CELLS_JUDGED = 2000
_SHARED_BY = 3  # people, before a value of an unknown kind is quoted


class Column:
    """A column of a table. `name` is what the mapping calls it."""

    def __init__(self, table: "MappedTable", position: int, name: str) -> None:
        self.table, self.position, self.name = table, position, name
        self.heading, self.cells = table.sheet.columns[position], table.sheet.column(position)
        self.key = column_key(self.heading)
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)", " ", self.heading)
        self.words = " ".join(re.findall(r"[^\W_]+", spaced.casefold()))

    @cached_property
    def filled(self) -> list[str]:
        """The first few thousand cells that hold a value."""
        texts = itertools.filterfalse(parsing.is_missing, filter(None, self.cells))
        return list(itertools.islice(texts, _CELLS_JUDGED))

    def mostly(self, test: Callable[[str], object], share: float = 0.5) -> bool:
        fits = sum(bool(test(text)) for text in self.filled)
        return fits > 0 and fits >= share * len(self.filled)

    def rows_by_value(self, rows: Iterable[int]) -> dict[str, list[int]]:
        found = defaultdict(list)
        for row in rows:
            found[self.cells[row]].append(row)
        return found

    def address(self, section: str, aspect: str = "") -> Address:
        return "tables", self.table.name, section, self.name + aspect

    def settle_value(
        self,
        text: str,
        rows: Sequence[int],
        choices: Sequence[str],
        problem: str,
        proposal: str | None = None,
    ) -> str | None:
        """Decide what one value means. `problem` is said if it stays a question."""
        address = self.address_of_value(text, rows)
        shown = f"'{text}'" if address[-1] == text else "the cell" if text else "a blank"
        remark = f"Rows: {len(rows):,}."
        if proposal is None:
            remark = f"{self.cannot_use(shown, rows[0])} {problem} {remark}"
        return self.table.settle(Decision(address, proposal, (*choices, LEAVE_OUT), remark, rows))

    def cannot_use(self, shown: str, row: int) -> str:
        return f"line {self.table.lines[row]}: can't use {shown} in the column '{self.name}'."

    def address_of_value(self, text: str, rows: Sequence[int]) -> Address:
        """A value's place in the mapping. A private one goes by its line and a checksum."""
        check = crc32(text.encode()) % 2**16
        private = (*self.address("values"), f"line {self.table.lines[rows[0]]} ({check:04x})")
        if text and (self.table.mapping.has_line(private) or not self.may_quote(text, rows)):
            return private
        return *self.address("values"), text or "blank"

    def may_quote(self, text: str, rows: Sequence[int]) -> bool:
        """Whether a value is surely no name, date or record number."""
        if wording.is_plain(text):
            return True
        if wording.could_be_personal(text):
            return False
        is_label = self in self.table.with_role("status", "diagnosed", "code")
        if is_label and " " not in text:
            return True
        # A capital could start a name, unless the column is known to hold something else.
        known = is_label or self in self.table.with_role("description")
        unlike_a_name = text[known:] == text[known:].lower() or len(text) <= 2
        return unlike_a_name and len(self.table.people(rows)) >= _SHARED_BY


class MappedTable:
    """A table as it is being understood. `name` is its section in the mapping."""

    def __init__(self, sheet: Table, name: str, names: Sequence[str], mapping: MappingFile):
        self.sheet, self.name, self.mapping = sheet, name, mapping
        self.lines, self.rows = sheet.lines, range(len(sheet.lines))
        self.columns = [Column(self, position, own) for position, own in enumerate(names)]
        self.keys = {column.key for column in self.columns}
        self.roles: dict[str, list[Column]] = {}
        self._decisions: list[Decision] = []
        marks = {"viscode", "viscode2", "phase", "dxcurren", "dxchange"}
        self.is_adni = bool(self.keys & {"rid", "ptid"} and self.keys & marks)
        self.is_redcap = any(map(CHECKBOX.fullmatch, sheet.columns)) or any(
            re.match("redcap|recordid$|eventname$|repeatinst", key) for key in self.keys
        )

    def find(self, name: str) -> Column | None:
        position = self.sheet.find(name) if column_key(name) in self.keys else None
        return None if position is None else self.columns[position]

    def with_role(self, *roles: str) -> list[Column]:
        return [column for role in roles for column in self.roles.get(role, ())]

    def unused(self) -> list[Column]:
        used = self.with_role(*self.roles)
        return [column for column in self.columns if column not in used]

    def people(self, rows: Iterable[int]) -> set[str]:
        return set(map(self.with_role("participant", "path")[0].cells.__getitem__, rows))

    def settle(self, decision: Decision) -> str | None:
        self._decisions.append(decision)
        return self.mapping.settle(decision)

    def rows_left_out(self, cases: Iterable[int]) -> set[int]:
        """Rows whose people are left out: as answered, or as too few to be worth a question."""
        asked = [one for one in self._decisions if one.answer is None and one.rows]
        odd = self.people(row for one in asked for row in one.rows)
        everyone = self.people(self.rows) if odd else ()
        labelled = self.people(cases) if self.with_role("diagnosed", "stage", "code") else everyone
        if are_few(len(odd), len(everyone), len(labelled)):
            for one in asked:
                one.answer, one.provisional = LEAVE_OUT, True
        return {row for one in self._decisions if one.answer == LEAVE_OUT for row in one.rows}
