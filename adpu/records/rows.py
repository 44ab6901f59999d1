"""A label table as typed rows, before any is matched to a scan."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from adpu.records.codes import DIAGNOSED


@dataclass(slots=True, unsafe_hash=True)  # never changed; frozen, millions take too long to make
class LabelRow:
    """What one row says; None where it doesn't. `source` counts tables from 1; folders are 0."""

    source: int
    line: int
    participant: str | None = None
    alias: str | None = None  # the hospital's own ID, where `participant` is OMOP's
    path: str | None = field(default=None, repr=False)
    session: str | None = None
    date: datetime.date | None = field(default=None, repr=False)
    recorded: datetime.date | None = field(default=None, repr=False)  # if a row has several dates
    by_onset: bool = False  # `date` is when the illness began, and not when anyone knew
    lasting: bool = False  # the label holds from its date on, and not only at that visit
    scan_date: datetime.date | None = field(default=None, repr=False)
    days: float | None = None  # from entry to the study
    slice: float | None = None
    diagnosed: bool | None = None
    stage: str | None = None
    code: str | None = None  # what a diagnosis code means; one of `codes.MEANINGS`
    another_dementia: bool = False  # the code names one, such as vascular dementia
    in_doubt: bool = False  # it had a yes or a stage, which its status takes back
    left_out: bool = False  # it isn't understood, so its person is left out
    confirmed_healthy: bool | None = None
    verdict: bool | None = None
    blinded: bool | None = None
    birth_date: datetime.date | None = field(default=None, repr=False)
    death_date: datetime.date | None = field(default=None, repr=False)
    follow_up_end: datetime.date | None = field(default=None, repr=False)
    age: float | None = None  # at the row's date, or at any time
    age_at_scan: float | None = None
    sex: str | None = None
    site: str | None = None
    inferred: bool | None = None

    @property
    def known_on(self) -> datetime.date | None:
        return self.recorded or (None if self.by_onset else self.date)

    @property
    def is_timed(self) -> bool:
        return self.date is not None or self.days is not None

    @property
    def may_diagnose(self) -> bool:
        return bool(self.diagnosed or self.verdict or self.code == DIAGNOSED)

    @property
    def place(self) -> str:
        return f"table {self.source}, line {self.line}"


@dataclass(frozen=True)
class CodeUse:
    code: str
    meaning: str
    rows: int


@dataclass(frozen=True)
class LabelTable:
    """A table as it was read. Its notes and warnings lack their subject, and quote no cell."""

    path: Path
    rows: list[LabelRow]
    columns: dict[str, str]  # field to the column that holds it; empty text in a bare list
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    descriptions: dict[str, str] = field(default_factory=dict)  # of stage codes
    codes: tuple[CodeUse, ...] = ()
    last_date: datetime.date | None = field(default=None, repr=False)  # of any diagnosis in it


def fields_in_tables(tables: Sequence[LabelTable]) -> set[str]:
    """The labels that tables give. A table of verdicts only repeats a run's, for some people."""
    given = {name for table in tables if "verdict" not in table.columns for name in table.columns}
    return (given & {"diagnosed", "stage"}) | ({"diagnosed"} if "code" in given else set())
