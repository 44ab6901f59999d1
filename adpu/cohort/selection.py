"""Which scans stand for each person, and why the others are left out."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from adpu.cohort.findings import Findings
from adpu.cohort.identity.folders import Side, side_of
from adpu.cohort.identity.matching import Entry, Person, Roster
from adpu.cohort.identity.visits import Visit, visits_of
from adpu.preprocess.stack import Stack
from adpu.records.rows import LabelTable
from adpu.scans.choice import BY_SERIES
from adpu.scans.scan import Scan
from adpu.scans.settings import ScanSettings

SIDES: tuple[Side | None, ...] = ("train", "test")


@dataclass(frozen=True)
class Candidate:
    """A person, or under the given split one side of a person, with the scans chosen so far."""

    person: Person
    side: Side | None
    visits: tuple[Visit, ...]
    index: int = 0

    @property
    def chosen(self) -> Visit:
        return self.visits[self.index]


def choose(person: Person, side: Side | None, excluded: dict[str, str]) -> Candidate | None:
    usable = [
        entry
        for entry in person.entries
        if entry.scan.name not in excluded and (side is None or side_of(entry.scan) == side)
    ]
    return Candidate(person, side, tuple(visits_of(usable))) if usable else None


def stand_in(person: Person, failed: Scan) -> Scan | None:
    """The next best scan of the same visit."""
    spares = [
        entry.scan
        for entry in person.entries
        if entry.scan.visit_key == failed.visit_key
        and entry.scan.fallback_rank > failed.fallback_rank
    ]
    return min(spares, key=lambda scan: scan.fallback_rank, default=None)


def why_not_admitted(stack: Stack, visit: Visit, settings: ScanSettings) -> str | None:
    """Judge a scan by the weighting that its pixels show, which its name may not have told."""
    asked_for = any(note.startswith(BY_SERIES) for note in visit.entries[0].scan.notes)
    if stack.weighting in (None, "T1", *settings.admit) or asked_for:
        return None
    return f"not T1-weighted: it looks like {stack.weighting} (the admit setting overrides this)"


def exclude_other_kind(entries: Sequence[Entry], findings: Findings) -> dict[str, str]:
    """Pictures and volumes are never mixed: a network would learn the format, not the disease."""
    kinds: dict[bool, list[Entry]] = defaultdict(list)
    for entry in entries:
        if not entry.scan.exclusion:
            kinds[entry.scan.kind == "picture"].append(entry)
    if len(kinds) < 2:
        return {}
    in_table = Counter(
        is_picture
        for is_picture, own in kinds.items()
        for e in own
        if any(r.source for r in e.rows)
    )
    if in_table:
        keep_pictures = in_table[True] > in_table[False]
    else:
        keep_pictures = len(kinds[False]) == 1 and len(kinds[True]) > 1
    dropped, kept = ("volume", "pictures") if keep_pictures else ("picture", "volumes")
    findings.warnings.append(
        f"The folder holds both pictures and volumes. The {kept} are used, and the others "
        f"({len(kinds[not keep_pictures]):,}) are left out."
    )
    return {entry.scan.name: f"a {dropped} among {kept}" for entry in kinds[not keep_pictures]}


def exclude_left_blank(roster: Roster, tables: Sequence[LabelTable]) -> dict[str, str]:
    """Pictures to which a table of participants gives none: leftovers, not people of their own."""
    naming = {row.source for table in tables for row in table.rows if row.path and row.participant}
    return {
        entry.scan.name: "its row in the table has no participant ID"
        for entry in roster.loose
        if any(row.source in naming for row in entry.rows)
    }


def exclude_sideless(entries: Sequence[Entry], findings: Findings) -> dict[str, str] | None:
    """For the given split: the scans on neither side. None if there is no such split."""
    sides = {entry.scan.name: side_of(entry.scan) for entry in entries}
    if not {"train", "test"} <= set(sides.values()):
        findings.stop(
            "--split given needs scans in folders called train and test. "
            "Arrange them so, or use --split participant."
        )
        return None
    return {name: "in neither train nor test" for name, side in sides.items() if side is None}
