"""The codes in a table's rows, each checked against its system, description and status."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from adpu.records import code_systems, codes, parsing, statuses, wording
from adpu.records.codes import IN_DOUBT, UNRELATED, Codebook, Meanings
from adpu.records.mapped_table import MappedTable
from adpu.records.mapping import Decision
from adpu.records.rows import CodeUse
from adpu.records.tables import column_key

_ANSWERS = tuple(meaning for meaning in codes.MEANINGS if meaning != codes.EXCLUDED)
_IN_WORDS = "in words"  # stands for the code of a cell whose meaning the user gave
_MOST_CODES_SHOWN = 5


@dataclass
class _Column:
    position: int
    systems: list[str]  # by row
    meanings: list[Meanings]  # by row

    def rows_that_matter(self) -> list[int]:
        telling = {cell for cell in set(self.meanings) if any(m != UNRELATED for _, m in cell)}
        return list(itertools.compress(itertools.count(), map(telling.__contains__, self.meanings)))

    def doubt(self, row: int) -> None:
        own = self.meanings[row]
        self.meanings[row] = tuple((code, m if m == UNRELATED else IN_DOUBT) for code, m in own)


class CodedDiagnoses:
    """All of a table's columns of codes."""

    def __init__(self, mapped: MappedTable, codebook: Codebook) -> None:
        self._mapped, self._codebook = mapped, codebook
        self._columns: list[_Column] = []
        self._concepts: _Column | None = None  # OMOP's, beside which other codes are its sources
        self.unread = 0  # cells that hold no code
        headings = mapped.table.columns
        for position in sorted(
            mapped.roles["code"], key=lambda i: "concept" not in headings[i].lower()
        ):
            self._columns.append(self._read(position))
            if column_key(headings[position]) == "conditionconceptid":
                self._concepts = self._columns[-1]

    def rows_that_matter(self) -> list[int]:
        return sorted({row for column in self._columns for row in column.rows_that_matter()})

    def qualify(self) -> None:
        """Apply the descriptions, statuses and notes, once those columns are known."""
        roles = self._mapped.roles
        for position in roles.get("description", ()):
            before = [one for one in self._columns if one.position < position]
            nearest = max(before, key=lambda one: one.position, default=self._columns[0])
            self._compare(position, self._concepts or self._numbered_like(position) or nearest)
        for position in (*roles.get("status", ()), *roles.get("note", ())):
            own = [one] if (one := self._numbered_like(position)) else self._columns
            cases = sorted({row for column in own for row in column.rows_that_matter()})
            for row in statuses.rows_in_doubt(self._mapped, position, cases):
                for column in own:
                    column.doubt(row)
        for source in self._columns if self._concepts else ():
            for row in source.rows_that_matter():
                if {meaning for _, meaning in source.meanings[row]} <= {IN_DOUBT, UNRELATED}:
                    self._columns[0].doubt(row)

    def diagnoses(self) -> Iterator[tuple[int, str, bool]]:
        """Each row and meaning that matters, and whether the code names another dementia."""
        for column in self._columns:
            for row in column.rows_that_matter():
                for code, meaning in column.meanings[row]:
                    if meaning != UNRELATED:
                        named = self._codebook.names_another_dementia(code, column.systems[row])
                        yield row, meaning, named

    def uses(self) -> tuple[CodeUse, ...]:
        counts: Counter[tuple[str, str]] = Counter()
        for column in self._columns:
            for cell, count in Counter(column.meanings).items():
                for pair in cell:
                    counts[pair] += count
        return tuple(CodeUse(*pair, rows) for pair, rows in counts.items())

    def _read(self, position: int) -> _Column:
        mapped, count = self._mapped, len(self._mapped.table.lines)
        column = _Column(position, [code_systems.NO_DIAGNOSES] * count, [()] * count)
        named = mapped.roles.get("code_system", ())
        groups = mapped.rows_by_value(named[0], range(count)) if named else {"": range(count)}
        unclear: dict[str, list[int]] = defaultdict(list)
        for name, group in groups.items():
            by_cell = mapped.rows_by_value(position, group)
            by_cell = {cell: rows for cell, rows in by_cell.items() if not parsing.is_blank(cell)}
            if not by_cell or not (system := self._system(position, name, by_cell)):
                continue
            for cell, rows in by_cell.items():
                if (meanings := self._codebook.read(cell, system)) is None:
                    unclear[cell] += rows
                    continue
                self.unread += len(rows) * (not meanings and system != code_systems.NO_DIAGNOSES)
                for row in rows:
                    column.systems[row], column.meanings[row] = system, meanings
        for cell, rows in unclear.items():
            self._ask(column, position, cell, self._unless_mapped_by_omop(cell, sorted(rows)))
        return column

    def _system(self, position: int, name: str, by_cell: dict[str, list[int]]) -> str | None:
        """`name` is what the table's own column of systems says of these rows, if anything."""
        mapped, heading = self._mapped, self._mapped.headings[position]
        named = code_systems.systems_named(name) or code_systems.systems_named(heading)
        unknown_name = not (parsing.is_blank(name) or code_systems.systems_named(name))
        proposal = None if unknown_name else self._codebook.propose_system(by_cell, named)
        if self._concepts or (unknown_name and not any(map(self._codebook.could_matter, by_cell))):
            proposal = proposal or code_systems.LOCAL
        if name and wording.could_be_personal(name) and unknown_name:
            name = f"that of line {mapped.table.lines[next(iter(by_cell.values()))[0]]}"
        commonest = sorted(by_cell, key=lambda cell: -len(by_cell[cell]))[:_MOST_CODES_SHOWN]
        shown = [
            f"'{cell}' ({len(by_cell[cell]):,})"
            for cell in commonest
            if mapped.may_quote(position, cell, by_cell[cell])
        ]
        key = f"{heading}, where the system is {name}" if name else heading
        remark = (
            f"which system of codes is in the column '{key}'? Distinct cells: {len(by_cell):,}"
            f'{"".join(f"; {one}" for one in shown)}. A hospital\'s own is "local", with --code.'
        )
        address = mapped.address("code_systems", key)
        return mapped.settle(
            Decision(address, proposal, code_systems.SYSTEMS, remark * (not proposal))
        )

    def _unless_mapped_by_omop(self, cell: str, rows: list[int]) -> list[int]:
        """A source value that casts no doubt needs no reading where it has a known concept."""
        doubted = wording.is_doubted(cell) or IN_DOUBT in self._codebook.meanings_in_any_system(
            cell
        )
        if not (concepts := self._concepts) or doubted:
            return rows
        return [row for row in rows if all(m == UNRELATED for _, m in concepts.meanings[row])]

    def _compare(self, position: int, column: _Column) -> None:
        texts = self._mapped.table.column(position)
        naming = {text for text in set(texts) if re.search("(?i)alzh", text)}
        rows = {*column.rows_that_matter(), *(r for r, text in enumerate(texts) if text in naming)}
        for text, own in self._mapped.rows_by_value(position, sorted(rows)).items():
            if parsing.is_blank(text):
                continue
            verdicts: dict[tuple[Meanings, str], bool | None] = {}
            unclear = []
            for row in own:
                key = column.meanings[row], column.systems[row]
                if key not in verdicts:
                    verdicts[key] = self._codebook.agrees(dict(key[0]), key[1], text)
                if verdicts[key] is False:
                    column.doubt(row)
                elif verdicts[key] is None and not self._diagnosed_beside(column, row):
                    unclear.append(row)
            self._ask(column, position, text, unclear)

    def _diagnosed_beside(self, column: _Column, row: int) -> bool:
        others = (one.meanings[row] for one in self._columns if one is not column)
        return any(m == codes.DIAGNOSED for cell in others for _, m in cell) and not any(
            m == codes.DIAGNOSED for _, m in column.meanings[row]
        )

    def _ask(self, column: _Column, position: int, text: str, rows: Sequence[int]) -> None:
        if not rows:
            return
        problem = "Write its code, such as G30.9, or say what it means."
        if position != column.position:
            beside = sorted({code for row in rows for code, _ in column.meanings[row]})
            listed = ", ".join(beside[:_MOST_CODES_SHOWN]) or "none"
            problem = f"It may not agree with its code ({listed}). What does the row mean?"
        answer = self._mapped.settle_value(position, text, rows, _ANSWERS, None, problem)
        meaning = answer if answer in _ANSWERS else IN_DOUBT
        for row in rows:
            own = column.meanings[row] or ((_IN_WORDS, ""),)
            column.meanings[row] = tuple((code, meaning) for code, _ in own)

    def _numbered_like(self, position: int) -> _Column | None:
        """The column of codes that `status 2` or `DX2 name` is about."""
        headings = self._mapped.table.columns
        numbers = re.findall(r"\d+", headings[position])[-1:]
        own = [c for c in self._columns if re.findall(r"\d+", headings[c.position])[-1:] == numbers]
        return own[0] if numbers and len(own) == 1 else None
