"""Reads a table's columns of codes, checking each against its system, description and status."""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from adpu.records import codes, parsing, qualifiers, wording
from adpu.records.codes import DIAGNOSED, IN_DOUBT, NO_DIAGNOSES, UNRELATED, Codebook, Meanings
from adpu.records.mapped_table import Column, MappedTable
from adpu.records.mapping import Decision
from adpu.records.rows import CodeUse

_ANSWERS = tuple(meaning for meaning in codes.MEANINGS if meaning != codes.EXCLUDED)
_IN_WORDS = "in words"  # stands for the code of a cell whose meaning the user gave
_MOST_CODES_SHOWN = 5


class _CodeColumn:
    """A column with each row's system, and the meaning of each of its codes."""

    def __init__(self, column: Column) -> None:
        self.column = column
        self.systems = [NO_DIAGNOSES] * len(column.cells)
        self.meanings: list[Meanings] = [()] * len(column.cells)

    def rows_that_matter(self) -> list[int]:
        telling = {cell for cell in set(self.meanings) if any(m != UNRELATED for _, m in cell)}
        return list(itertools.compress(itertools.count(), map(telling.__contains__, self.meanings)))

    def means(self, row: int) -> set[str]:
        return {meaning for _, meaning in self.meanings[row]} - {UNRELATED}

    def doubt(self, row: int) -> None:
        own = self.meanings[row]
        self.meanings[row] = tuple((code, m if m == UNRELATED else IN_DOUBT) for code, m in own)

    def ask(self, column: Column, text: str, rows: Sequence[int]) -> None:
        """Ask what rows mean that have this text, in this column or in its description."""
        if not rows:
            return
        problem = "Write its code, such as G30.9, or say what it means."
        if column is not self.column:
            beside = sorted({code for row in rows for code, _ in self.meanings[row]})
            listed = ", ".join(beside[:_MOST_CODES_SHOWN]) or "none"
            problem = f"It may not agree with its code ({listed}). What does the row mean?"
        answer = column.settle_value(text, rows, _ANSWERS, problem)
        meaning = answer if answer in _ANSWERS else IN_DOUBT
        for row in rows:
            own = self.meanings[row] or ((_IN_WORDS, ""),)
            self.meanings[row] = tuple((code, meaning) for code, _ in own)


class CodedDiagnoses:
    """All of a table's columns of codes, of which there may be none."""

    def __init__(self, table: MappedTable, codebook: Codebook) -> None:
        self._table, self._codebook = table, codebook
        self._columns: list[_CodeColumn] = []
        self._concepts: _CodeColumn | None = None  # OMOP's, beside which others are its sources
        self.unread = 0  # cells that hold no code
        for column in sorted(table.with_role("code"), key=lambda one: "concept" not in one.key):
            self._columns.append(self._read(column))
            if column.key == "conditionconceptid":
                self._concepts = self._columns[-1]

    def rows_that_matter(self) -> set[int]:
        return {row for one in self._columns for row in one.rows_that_matter()}

    def qualify(self) -> None:
        """Apply the descriptions, statuses and notes, once those columns are known."""
        for column in self._table.with_role("description") if self._columns else ():
            before = [one for one in self._columns if one.column.position < column.position]
            nearest = max(before, key=lambda one: one.column.position, default=self._columns[0])
            self._compare(column, self._concepts or self._numbered_like(column) or nearest)
        for column in self._table.with_role("status", "note"):
            own = [one] if (one := self._numbered_like(column)) else self._columns
            cases = sorted({row for one in own for row in one.rows_that_matter()})
            for row, one in itertools.product(qualifiers.rows_in_doubt(column, cases), own):
                one.doubt(row)
        for source in self._columns if self._concepts else ():
            for row in source.rows_that_matter():
                if source.means(row) == {IN_DOUBT}:
                    self._columns[0].doubt(row)

    def diagnoses(self) -> list[tuple[int, str, bool]]:
        """Each row and meaning that matters, and whether the code names another dementia."""
        return [
            (row, meaning, self._codebook.names_another_dementia(code, one.systems[row]))
            for one in self._columns
            for row in one.rows_that_matter()
            for code, meaning in one.meanings[row]
            if meaning != UNRELATED
        ]

    def uses(self) -> tuple[CodeUse, ...]:
        cells = (cell for one in self._columns for cell in one.meanings)
        counts = Counter(itertools.chain.from_iterable(cells))
        return tuple(CodeUse(*pair, rows) for pair, rows in counts.items())

    def _read(self, column: Column) -> _CodeColumn:
        read, everything = _CodeColumn(column), self._table.rows
        named = self._table.with_role("code_system")
        unclear: dict[str, list[int]] = defaultdict(list)
        for name, group in (
            named[0].rows_by_value(everything).items() if named else [("", everything)]
        ):
            cells = column.rows_by_value(group)
            cells = {cell: rows for cell, rows in cells.items() if not parsing.is_blank(cell)}
            if not cells or not (system := self._system(column, name, cells)):
                continue
            for cell, rows in cells.items():
                if (meanings := self._codebook.read(cell, system)) is None:
                    unclear[cell] += rows
                    continue
                self.unread += len(rows) * (not meanings and system != NO_DIAGNOSES)
                for row in rows:
                    read.systems[row], read.meanings[row] = system, meanings
        for cell, rows in unclear.items():
            # OMOP's source value needs no reading beside a known concept, unless it casts doubt.
            marked = IN_DOUBT in self._codebook.meanings_in_any_system(cell)
            if self._concepts and not (marked or wording.is_doubted(cell)):
                rows = list(itertools.filterfalse(self._concepts.means, rows))
            read.ask(column, cell, sorted(rows))
        return read

    def _system(self, column: Column, name: str, cells: dict[str, list[int]]) -> str | None:
        """Decide the system of these cells. `name` is what the table calls it, if anything."""
        named = codes.systems_named(name) or codes.systems_named(column.name)
        unknown_name = not (parsing.is_blank(name) or codes.systems_named(name))
        proposal = None if unknown_name else self._codebook.propose_system(cells, named)
        if self._concepts or (unknown_name and not any(map(self._codebook.could_matter, cells))):
            proposal = proposal or codes.LOCAL
        if unknown_name and wording.could_be_personal(name):
            name = f"that of line {self._table.lines[next(iter(cells.values()))[0]]}"
        commonest = sorted(cells, key=lambda cell: -len(cells[cell]))[:_MOST_CODES_SHOWN]
        shown = [f"; '{c}' ({len(cells[c]):,})" for c in commonest if column.may_quote(c, cells[c])]
        address = column.address("code_systems", name and f", where the system is {name}")
        remark = (
            f"which system of codes is in the column '{address[-1]}'? Distinct cells: "
            f'{len(cells):,}{"".join(shown)}. A hospital\'s own is "local", with --code.'
        )
        decision = Decision(address, proposal, codes.SYSTEMS, "" if proposal else remark)
        return self._table.settle(decision)

    def _compare(self, description: Column, coded: _CodeColumn) -> None:
        agrees = functools.cache(self._codebook.agrees)
        naming = {text for text in set(description.cells) if re.search("(?i)alzh", text)}
        rows = {row for row, text in enumerate(description.cells) if text in naming}
        for text, own in description.rows_by_value(
            sorted({*rows, *coded.rows_that_matter()})
        ).items():
            unclear = []
            for row in () if parsing.is_blank(text) else own:
                holds = agrees(tuple(dict(coded.meanings[row])), coded.systems[row], text)
                diagnosing = [one for one in self._columns if DIAGNOSED in one.means(row)]
                if holds is False:
                    coded.doubt(row)
                elif holds is None and (coded in diagnosing or not diagnosing):
                    unclear.append(row)
            coded.ask(description, text, unclear)

    def _numbered_like(self, column: Column) -> _CodeColumn | None:
        """The column of codes that `status 2` or `DX2 name` is about."""
        number = re.findall(r"\d+", column.heading)[-1:]
        own = [c for c in self._columns if re.findall(r"\d+", c.column.heading)[-1:] == number]
        return own[0] if number and len(own) == 1 else None
