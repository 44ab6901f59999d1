"""Applies the user's patterns, and keeps one scan per visit."""

import fnmatch
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from adpu.scans.scan import Scan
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
    judged = [replace(c, scan=_judge(c, settings)) for c in ordered]
    kept: dict[Hashable, Candidate] = {}
    for candidate in judged:
        if candidate.visit is not None and not candidate.scan.exclusion:
            best = kept.setdefault(candidate.visit, candidate)
            if candidate.rank < best.rank:
                kept[candidate.visit] = candidate
    scans = []
    for candidate in judged:
        scan, chosen = candidate.scan, kept.get(candidate.visit, candidate).scan
        if not scan.exclusion and chosen is not scan:
            reason = f"same visit as {chosen.name}, which is used: {candidate.rule}"
            scan = replace(scan, exclusion=f"{reason} (--series chooses another)")
        scans.append(scan)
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
