"""Turns chosen scans and their labels into participants, and into the rows of `cohort.csv`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from adpu.cohort.eligibility import Eligibility
from adpu.cohort.findings import Findings
from adpu.cohort.identity.copies import COPY
from adpu.cohort.identity.duplicates import groups_under_two_names
from adpu.cohort.identity.ids import natural_key
from adpu.cohort.identity.matching import Roster
from adpu.cohort.identity.paths import side_of
from adpu.cohort.identity.visits import Candidate, Stacks, days_between, shown_sessions
from adpu.cohort.participants import Participant, Sample
from adpu.cohort.pseudonyms import Names
from adpu.preprocess.stack import Stack
from adpu.scans.faults import THICK_SLICE_MM
from adpu.scans.names import WITH_AGENT
from adpu.scans.scan import Scan

COHORT_COLUMNS = (
    *("participant", "scan", "status", "reason", "diagnosed", "stage", "side", "notes"),
    "session",  # filled in for the scans of every visit that is used
)
OTHER_VISIT = "not the index scan: it is used as another visit of this person"
_SAME_VISIT = "not the index scan: another scan of the same visit is used"


def participant_of(
    one: Candidate,
    name: str,
    stacks: Stacks,
    roster: Roster,
    eligibility: Eligibility,
    findings: Findings,
) -> Participant:
    """Label a person, and mention what doesn't fit."""
    person, visits, labeller = one.person, one.visits, eligibility.labeller
    covariates, samples = eligibility.demographics.covariates(person, visits), []
    for visit, own, session in zip(visits, covariates, shown_sessions(visits), strict=True):
        stack, days = stacks[visit.scan_names], days_between(visits[0], visit)
        own = replace(own, protocol=_protocol(visit.scans[0], stack))
        samples.append(Sample(name, visit.scans, stack, own, session, days))
    judged = replace(person, rows=(*person.rows, *roster.verdicts.get(name, ())))
    labels = labeller.label(judged, one.chosen)
    for kind in labels.mismatches:
        findings.mention(kind, name)
    rows = labeller.known_rows(person)
    if covariates[one.index].age is None and any(row.birth_date or row.age for row in rows):
        findings.mention("age_not_known", name)
    return Participant(
        id=name,
        sample=samples[one.index],
        visits=tuple(samples),
        diagnosed=labels.diagnosed,
        group=person.suspected_with or name,
        stage=labels.stage,
        confirmed_healthy=labels.confirmed_healthy,
        side=one.side,
        unblinded=labels.unblinded,
        other_diagnoses=labels.other_diagnoses,
        follow_up=labeller.follow_up(person, one.chosen),
        diagnosed_later=labels.diagnosed_later,
    )


def _protocol(scan: Scan, stack: Stack) -> str | None:
    """What was recorded, after whatever sets the scan apart from a plain T1 in thin slices."""
    spacing = max(scan.acquisition.spacing_mm or (0,))
    parts = (
        stack.weighting != "T1" and stack.weighting,
        any(WITH_AGENT in note for note in scan.notes) and "after contrast",
        spacing > THICK_SLICE_MM and f"{spacing:.0f} mm slices",
        scan.acquisition.protocol,
    )
    return ", ".join(part for part in parts if part) or None


def mention_people(eligibility: Eligibility, names: Names, findings: Findings) -> None:
    """List the mismatches that were found before people had their names."""
    for person in eligibility.people:
        name = names.of(person) or person.scan_names[0]
        for kind in eligibility.mismatches[person.key]:
            findings.mention(kind, name)
        for other in names.all_of(person)[1:]:
            findings.mention("merged_id", other)
        if COPY in map(findings.excluded.get, person.scan_names):
            findings.mention("copied_scan", name)


def report_overlap(
    participants: Sequence[Participant],
    roster: Roster,
    names: Names,
    findings: Findings,
    sides_matter: bool,
) -> int:
    """Count the people who were met under two IDs or on both sides of a split, and say so."""
    groups = {one.id: one.group for one in participants}
    sides: dict[str, set[str | None]] = defaultdict(set)
    merged = set()
    for person in roster.people:
        if group := groups.get(names.of(person)):
            usable = (
                e for e in person.entries if findings.excluded.get(e.scan.name) in (None, COPY)
            )
            sides[group] |= {side_of(entry.scan) for entry in usable}
            merged |= {group} if person.other_ids else set()
    on_both = {group for group, own in sides.items() if {"train", "test"} <= own}
    alike = set(groups_under_two_names(participants)) if roster.people_known else set()
    if alike:
        findings.warnings.append(
            f"People who seem, from their images, to appear under more than one ID: "
            f"{len(alike):,}. When split by participant, each one's IDs share a fold."
        )
    if on_both and not sides_matter:
        findings.notes.append(
            f"The train and test folders are ignored; {len(on_both):,} people are in both."
        )
    elif on_both:
        tested = sum("test" in own for own in sides.values())
        counted = f"of the {tested:,} people in test are also in train"
        if not roster.people_known:
            counted = "runs of matching slices have pictures in both"
        findings.warnings.append(
            f"Test and train share their people: {len(on_both):,} {counted}. A score on the given "
            "split partly measures remembering them; --split participant doesn't."
        )
    elif sides_matter and roster.people_known and {"train", "test"} <= set().union(*sides.values()):
        findings.notes.append("Nobody was found in both train and test.")
    return len(alike | merged | (on_both if sides_matter else set()))


def cohort_table(
    participants: Sequence[Participant], roster: Roster, names: Names, excluded: dict[str, str]
) -> pd.DataFrame:
    """A row per scan: the included in participants' order, then the others."""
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
    owned = [(names.of(one), entry.scan) for one in roster.people for entry in one.entries]
    owned += [("", entry.scan) for entry in roster.loose]
    others = [(name, scan) for name, scan in owned if scan.name not in included]
    for name, scan in sorted(others, key=lambda other: (natural_key(other[0]), other[1].name)):
        reason = OTHER_VISIT if scan.name in sessions else excluded.get(scan.name, _SAME_VISIT)
        rows.append(row(name, scan, by_id.get(name), reason))
    return pd.DataFrame(rows, columns=list(COHORT_COLUMNS))
