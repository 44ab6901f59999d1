"""Chosen scans and their labels become participants, and the rows of `cohort.csv`."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from adpu.cohort.demographics import Demographics
from adpu.cohort.diagnoses import Labeller, Labels
from adpu.cohort.findings import MISMATCHES, Findings, Mention
from adpu.cohort.follow_up import follow_up
from adpu.cohort.identity.folders import side_of
from adpu.cohort.identity.ids import natural_key
from adpu.cohort.identity.matching import Person
from adpu.cohort.identity.visits import Visit, days_between, shown_sessions
from adpu.cohort.participants import Participant
from adpu.cohort.pseudonyms import Pseudonyms
from adpu.cohort.sample import Sample
from adpu.cohort.selection import Candidate
from adpu.preprocess.stack import Stack
from adpu.scans.limits import THICK_SLICE_MM
from adpu.scans.names import WITH_AGENT
from adpu.scans.scan import Scan

COHORT_COLUMNS = (
    *("participant", "scan", "status", "reason", "diagnosed", "stage", "side", "notes"),
    "session",  # filled in for the scans of every visit that is used
)
OTHER_VISIT = "not the index scan: it is used as another visit of this person"
_SAME_VISIT = "not the index scan: another scan of the same visit is used"


@dataclass
class Names:
    """What each person is called in every output."""

    pseudonyms: Pseudonyms | None
    replaces_all: bool  # under the user's own key
    identifying: set[str] = field(default_factory=set)  # the IDs that are replaced in any case
    replaced: dict[str, str] = field(default_factory=dict)  # each pseudonym's ID
    _by_key: dict[str, str] = field(default_factory=dict)
    _uses: Counter[str] = field(default_factory=Counter)

    def of(self, person: Person, fingerprint: str = "") -> str:
        """Someone with no ID is named after their scan's content, which no folder name affects."""
        if person.key not in self._by_key:
            if person.identifier is None and not fingerprint:
                return ""
            name = stated = person.identifier or f"unnamed-{fingerprint[:10]}"
            if self.replaces_all or stated in self.identifying:
                assert self.pseudonyms
                name = self.pseudonyms.of(stated)
            self._uses[name] += 1
            unique = name if self._uses[name] == 1 else f"{name}-{self._uses[name]}"
            self._by_key[person.key] = unique
            if name != stated:
                self.replaced[unique] = stated
        return self._by_key[person.key]

    def shown(self, mention: Mention) -> str:
        """Someone with no scan has no pseudonym worth looking up, so their row is named instead."""
        secret = self.replaces_all or mention.identifier in self.identifying
        if mention.place and (secret or not mention.identifier):
            return mention.place
        return mention.identifier or "unnamed"


def participant_of(
    name: str,
    candidate: Candidate,
    labels: Labels,
    stacks: Mapping[tuple[str, ...], Stack],
    labeller: Labeller,
    demographics: Demographics,
) -> Participant:
    person, visits = candidate.person, candidate.visits
    covariates = demographics.covariates(person, visits)
    facts = zip(visits, covariates, shown_sessions(visits), strict=True)
    samples = tuple(
        Sample(
            name,
            tuple(entry.scan for entry in visit.entries),
            stacks[visit.scan_names],
            replace(own, protocol=_protocol(own.protocol, visit, stacks)),
            session,
            days_between(visits[0], visit),
        )
        for visit, own, session in facts
    )
    return Participant(
        id=name,
        sample=samples[candidate.index],
        visits=samples,
        diagnosed=labels.diagnosed,
        group=person.suspected_with or name,
        stage=labels.stage,
        confirmed_healthy=labels.confirmed_healthy,
        side=candidate.side,
        unblinded=labels.unblinded,
        other_diagnoses=labels.other_diagnoses,
        follow_up=follow_up(labeller.all_rows(person), candidate.chosen.date, labeller),
        diagnosed_later=labels.diagnosed_later,
    )


def _protocol(
    stated: str | None, visit: Visit, stacks: Mapping[tuple[str, ...], Stack]
) -> str | None:
    """What was recorded, after whatever sets the scan apart from a plain T1 in thin slices."""
    scan, weighting = visit.entries[0].scan, stacks[visit.scan_names].weighting
    spacing = max(scan.acquisition.spacing_mm or (0,))
    parts = (
        weighting != "T1" and weighting,
        any(WITH_AGENT in note for note in scan.notes) and "after contrast",
        spacing > THICK_SLICE_MM and f"{spacing:.0f} mm slices",
        stated,
    )
    return ", ".join(part for part in parts if part) or None


def join_groups(
    participants: Sequence[Participant], same: Iterable[tuple[int, int]]
) -> list[Participant]:
    """Each group is named after the first ID among those suspected of being one person."""
    joined = DisjointSet(one.group for one in participants)
    for first, second in same:
        joined.merge(participants[first].group, participants[second].group)
    names: dict[str, str] = {}
    return [replace(p, group=names.setdefault(joined[p.group], p.id)) for p in participants]


def list_mismatches(findings: Findings, names: Names) -> dict[str, tuple[str, ...]]:
    listed = {}
    for kind, text in MISMATCHES.items():
        if mentions := findings.mismatches.get(kind):
            listed[kind] = tuple(sorted(set(map(names.shown, mentions)), key=natural_key))
            # Leaving the undiagnosed out of the labels is the ordinary case.
            where = findings.notes if kind == "scans_without_row" else findings.warnings
            where.append(f"{text}: {len(listed[kind]):,}.")
    return listed


def cohort_table(
    participants: Sequence[Participant],
    owned: Iterable[tuple[str, Scan]],
    excluded: dict[str, str],
) -> pd.DataFrame:
    """A row per scan in `owned`: the included in participants' order, then the others."""
    by_id = {participant.id: participant for participant in participants}
    visits = [visit for one in participants for visit in one.visits]
    notes = {visit.scans[0].name: visit.stack.notes for visit in visits}
    sessions = {scan.name: visit.session for visit in visits for scan in visit.scans}

    def row(name: str, scan: Scan, owner: Participant | None, reason: str) -> tuple:
        return (
            name,
            scan.name,
            "excluded" if reason else "included",
            reason,
            owner is not None and owner.is_diagnosed,
            owner.stage.name if owner and owner.stage and not reason else "",
            side_of(scan) or "",
            "; ".join((*scan.notes, *notes.get(scan.name, ()))),
            sessions.get(scan.name, ""),
        )

    rows = [row(one.id, scan, one, "") for one in participants for scan in one.sample.scans]
    included = {scan.name for one in participants for scan in one.sample.scans}
    others = [(name, scan) for name, scan in owned if scan.name not in included]
    for name, scan in sorted(others, key=lambda other: (natural_key(other[0]), other[1].name)):
        reason = OTHER_VISIT if scan.name in sessions else excluded.get(scan.name, _SAME_VISIT)
        rows.append(row(name, scan, by_id.get(name), reason))
    return pd.DataFrame(rows, columns=list(COHORT_COLUMNS))
