"""Applies the user's patterns, and keeps one scan per visit."""

import fnmatch
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from adpu.scans.names import NOT_KNOWN, T2_OR_FLAIR, WITH_AGENT, kind_of, objections_to_name
from adpu.scans.scan import Scan, opaque_digest
from adpu.scans.settings import ScanSettings

BY_SERIES = "admitted by --series"
_ADMITS = {"agent": WITH_AGENT, "T2": T2_OR_FLAIR, "FLAIR": T2_OR_FLAIR}
_FAULTY_RIVAL = "another scan of this visit, which might have been preferred, is left out as faulty"


@dataclass(frozen=True, repr=False)
class ScanOption:
    """A scan whose `exclusion` so far holds only faults that no setting can overrule."""

    scan: Scan
    names: tuple[str, ...]  # what patterns are matched against; free text
    objections: tuple[str, ...] = ()  # why it would not be chosen unasked
    visit: Hashable | None = None  # of the candidates with one visit, one is kept
    rank: tuple[float, ...] = ()  # the lowest is kept, then the first by path
    rule: str = "the first by name"  # says in words how the rank is made


def matches(pattern: str, candidate: ScanOption) -> bool:
    """Whether the pattern occurs in a name, in any letter case; `*` and `?` are wildcards.

    A pattern with a slash is tried on the path too.
    """
    names = candidate.names
    if "/" in pattern:
        names += (f"/{candidate.scan.relative_path.as_posix()}",)
    # Square brackets are common in series names, so they are not a character class here.
    wildcard = f"*{pattern.strip().casefold().replace('[', '[[]')}*"
    return any(fnmatch.fnmatchcase(name.casefold(), wildcard) for name in names)


def choose(candidates: Iterable[ScanOption], settings: ScanSettings) -> list[Scan]:
    """Every candidate's scan in the order of their paths, with its final exclusion."""
    ordered = sorted(candidates, key=lambda c: (c.scan.relative_path.parts, c.scan.name))
    waivers = {pattern: _waivers(pattern, ordered) for pattern in settings.series}
    scans = [_judge(candidate, settings, waivers) for candidate in ordered]
    visits: dict[Hashable, list[int]] = defaultdict(list)
    for place, candidate in enumerate(ordered):
        if candidate.visit is not None and not scans[place].exclusion:
            visits[candidate.visit].append(place)
    with_faults = {
        candidate.visit
        for candidate, scan in zip(ordered, scans, strict=True)
        if scan.exclusion and scan.exclusion == candidate.scan.exclusion
    }
    for visit, places in visits.items():
        places.sort(key=lambda place: (len(_kinds(ordered[place].objections)), ordered[place].rank))
        best = scans[places[0]].name
        for rank, place in enumerate(places):
            why = f"{best} is preferred, by {ordered[place].rule} (--series chooses another)"
            scans[place] = replace(
                scans[place],
                exclusion=f"same visit as a better scan: {why}" if rank else None,
                notes=scans[place].notes + (_FAULTY_RIVAL,) * (visit in with_faults),
                visit_key=opaque_digest("visit", best),
                fallback_rank=rank,
            )
    return scans


def _kinds(objections: Iterable[str]) -> frozenset[str]:
    # A pattern that matches is itself the evidence that a bare header lacks.
    return frozenset(map(kind_of, objections)) - {NOT_KNOWN}


def _waivers(pattern: str, candidates: Sequence[ScanOption]) -> set[frozenset[str]]:
    """The sets of objections that the user must have meant to overrule with this pattern.

    Those that it spells out, as `flair` does, and those of its least objectionable matches: so
    `mprage` admits scans with a contrast agent only in a folder that has no plain MPRAGE.
    """
    read = [c for c in candidates if c.scan.acquisition.file_format and matches(pattern, c)]
    found = {_kinds(candidate.objections) for candidate in read}
    if not pattern.strip("* "):
        return found
    spelt = _kinds(objections_to_name(pattern))
    return {own for own in found if not any(other - spelt < own - spelt for other in found)}


def _judge(
    candidate: ScanOption, settings: ScanSettings, waivers: Mapping[str, set[frozenset[str]]]
) -> Scan:
    scan, objections = candidate.scan, candidate.objections
    if any(matches(pattern, candidate) for pattern in settings.exclude_series):
        return replace(scan, exclusion="left out by --exclude-series")
    asked_by = [pattern for pattern in settings.series if matches(pattern, candidate)]
    if settings.series and not asked_by:
        return replace(scan, exclusion="not matched by --series")
    kinds = _kinds(objections)
    if not objections or (asked_by and not kinds):
        return scan
    if any(kinds in waivers[pattern] for pattern in asked_by):
        notes = (f"{BY_SERIES}, though it is {kind}" for kind in sorted(kinds))
        return replace(scan, notes=(*scan.notes, *notes))
    if kinds and kinds <= {_ADMITS[contrast] for contrast in settings.admit}:
        # It sorts after every plain T1 of its visit.
        return replace(
            scan, notes=(*scan.notes, *sorted(kinds)), preference=(math.inf, *scan.preference)
        )
    if scan.exclusion:
        return replace(scan, exclusion=f"{objections[0]}; {scan.exclusion}")
    remedy = "a --series pattern for such scans alone" if asked_by else "--series"
    return replace(scan, exclusion=f"{objections[0]} ({remedy} overrides this)")
