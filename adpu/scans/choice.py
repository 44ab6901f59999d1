"""Applies the user's patterns, and keeps one scan per visit."""

import fnmatch
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from adpu.scans.scan import Scan, opaque_digest
from adpu.scans.settings import ScanSettings


@dataclass(frozen=True, repr=False)
class Candidate:
    """A scan whose `exclusion` so far holds only faults that no setting can overrule."""

    scan: Scan
    names: tuple[str, ...]  # what patterns are matched against; free text
    objection: str | None = None  # why it would not be chosen unasked
    visit: Hashable | None = None  # of the candidates with one visit, one is kept
    rank: tuple[float, ...] = ()  # the lowest is kept, then the first by path
    rule: str = ""  # says in words how the rank is made


def matches(pattern: str, candidate: Candidate) -> bool:
    """Whether the pattern occurs in a name, in any letter case; `*` and `?` are wildcards.

    A pattern with a slash is tried on the path too.
    """
    names = candidate.names
    if "/" in pattern:
        names += (f"/{candidate.scan.relative_path.as_posix()}",)
    # Square brackets are common in series names, so they are not a character class here.
    wildcard = f"*{pattern.strip().casefold().replace('[', '[[]')}*"
    return any(fnmatch.fnmatchcase(name.casefold(), wildcard) for name in names)


def choose(candidates: Iterable[Candidate], settings: ScanSettings) -> list[Scan]:
    """Every candidate's scan in the order of their paths, with its final exclusion."""
    ordered = sorted(candidates, key=lambda c: (c.scan.relative_path.parts, c.scan.name))
    scans = [_judge(candidate, settings) for candidate in ordered]
    visits: dict[Hashable, list[int]] = defaultdict(list)
    for place, candidate in enumerate(ordered):
        if candidate.visit is not None and not scans[place].exclusion:
            visits[candidate.visit].append(place)
    for places in visits.values():
        places.sort(key=lambda place: ordered[place].rank)
        best = scans[places[0]].name
        for rank, place in enumerate(places):
            rule = ordered[place].rule
            lost = f"same visit as {best}, which is used: {rule} (--series chooses another)"
            scans[place] = replace(
                scans[place],
                exclusion=lost if rank else None,
                visit_key=opaque_digest("visit", best),
                fallback_rank=rank,
            )
    return scans


def _judge(candidate: Candidate, settings: ScanSettings) -> Scan:
    scan = candidate.scan
    if any(matches(pattern, candidate) for pattern in settings.exclude_series):
        return replace(scan, exclusion="left out by --exclude-series")
    if settings.series:
        asked_for = any(matches(pattern, candidate) for pattern in settings.series)
        return scan if asked_for else replace(scan, exclusion="not matched by --series")
    if candidate.objection is None:
        return scan
    if scan.exclusion:
        return replace(scan, exclusion=f"{candidate.objection}; {scan.exclusion}")
    return replace(scan, exclusion=f"{candidate.objection} (--series overrides this)")
