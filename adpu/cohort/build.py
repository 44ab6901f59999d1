"""Builds a cohort from a folder of scans and its labels: the start of every command."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from adpu.cohort import assembly, checks
from adpu.cohort.acquisition import acquisition_warnings
from adpu.cohort.eligibility import DIAGNOSED_LATER, Eligibility, count_left_out
from adpu.cohort.findings import Findings
from adpu.cohort.identity import duplicates
from adpu.cohort.identity.copies import merge_copies
from adpu.cohort.identity.ids import natural_key
from adpu.cohort.identity.matching import Roster, gather
from adpu.cohort.labelling import Labeller
from adpu.cohort.participants import Cohort, Diagnosed, Participant
from adpu.cohort.preprocessing import preprocess_visits, with_slab, with_view
from adpu.cohort.pseudonyms import Names, Pseudonyms, ids_to_hide, name_people
from adpu.cohort.screening import screen_scans
from adpu.cohort.settings import CohortSettings, Purpose, Sources
from adpu.cohort.stage_roles import resolve_scale
from adpu.cohort.tables import read_tables
from adpu.console import progress
from adpu.errors import UserError
from adpu.records.rows import LabelTable
from adpu.scans.discovery import find_scans

if TYPE_CHECKING:
    from adpu.preprocess.pipeline import Keep


def build_cohort(
    sources: Sources,
    settings: CohortSettings,
    purpose: Purpose = "train",
    keep: "Keep | None" = None,
    head_start: Callable[..., Any] | None = None,
) -> Cohort:
    """Read the tables, then find, choose, preprocess and label everyone's scans.

    It shows progress; notes and warnings are the caller's to show. `keep` gets segmentations.
    `head_start` is told the view, the visits and the number diagnosed, and may take the stacks.
    """
    settings = settings.for_purpose(purpose)
    tables, findings = read_tables(sources, settings, purpose)
    key_file = sources.pseudonym_key or sources.default_key
    key = Pseudonyms.read(key_file) if key_file else None
    roster, labeller = _match(sources, tables, settings, purpose, findings)
    is_hidden = ids_to_hide(roster, sources)
    if purpose != "predict":
        checks.report_unmatched(roster.unmatched, labeller, is_hidden, findings)

    roster = screen_scans(roster, tables, settings, findings, for_prediction=purpose == "predict")
    eligibility = Eligibility(roster, labeller, settings, findings)
    candidates = eligibility.candidates()
    if purpose == "train" and candidates:  # before preprocessing, which can take hours
        labels = [(one.side, labeller.label(one.person, one.chosen)) for one in candidates]
        checks.require_both_groups(labels, labeller, findings)

    # Version 1 took any pictures for what it was told, and its models must go on doing so.
    if candidates and (purpose in ("train", "inspect") or settings.preprocess.version > 1):
        settings = with_view(candidates, settings, findings)
    then = None
    if head_start and candidates:
        visits = [visit.scans for one in candidates for visit in one.visits]
        diagnosed = sum(one.diagnosed is Diagnosed.YES for _, one in labels)
        then = head_start(settings.preprocess, visits, diagnosed)
    candidates, stacks = preprocess_visits(
        candidates, {}, eligibility, settings, findings, keep, then
    )
    # Each ID gets its prediction, but no figure counts one person twice.
    if merged := merge_copies(roster, candidates, stacks, findings, purpose != "predict"):
        roster, eligibility = merged, Eligibility(merged, labeller, settings, findings)
        candidates, stacks = preprocess_visits(
            eligibility.candidates(), stacks, eligibility, settings, findings, keep, then
        )
    if not candidates and purpose != "inspect":
        reasons = checks.reasons(findings.excluded.values())
        raise UserError(f"{sources.mri_dir} holds no usable scan. {reasons}")

    names = name_people(eligibility.people, candidates, stacks, key, is_hidden)
    if names.replaced and not sources.pseudonym_key:
        findings.notes.append(
            f"People whose ID may hold a name or a date of birth: {len(names.replaced):,}. They "
            "are shown under pseudonyms, and the private index leads to their files."
        )
    assembly.mention_people(eligibility, names, findings)
    everyone = [
        assembly.participant_of(one, names.of(one.person), stacks, roster, eligibility, findings)
        for one in candidates
    ]
    everyone.sort(key=lambda one: (natural_key(one.id), one.id, one.side == "test"))
    if purpose == "predict":
        everyone = [_with_later_diagnosis(one) for one in everyone]
    participants = [one for one in everyone if not one.diagnosed_later]
    later = [one for one in everyone if one.diagnosed_later]
    lost = {one.id for one in later} - {one.id for one in participants}
    for person in (one for one in eligibility.people if names.of(one) in lost):
        findings.exclude(person.scan_names, DIAGNOSED_LATER)

    _check(participants, roster, eligibility, names, is_hidden, purpose, findings)
    signatures = duplicates.signatures_of(participants)
    alike = duplicates.find_duplicates(signatures) if roster.people_known else []
    participants = duplicates.group_lookalikes(participants, alike)
    sides_matter = roster.sides != (None,) or purpose == "inspect"
    shared = assembly.report_overlap(participants, roster, names, findings, sides_matter)
    mismatches = findings.list_mismatches()
    checks.report_scans(participants, findings)
    left_out = count_left_out(roster.people, participants, findings)
    return Cohort(
        participants=tuple(participants),
        table=assembly.cohort_table(participants, roster, names, findings.excluded),
        sources={entry.scan.name: entry.scan.files for entry in roster.entries},
        warnings=tuple(dict.fromkeys((*findings.obstacles, *findings.warnings))),
        notes=tuple(findings.notes),
        mismatches=mismatches,
        shared_participants=shared,
        people_known=roster.people_known,
        label_settings=labeller.resolved_settings(),
        signatures=signatures,
        inferred={
            name: (names.of(person) or person.key, number)
            for person in roster.inferred
            for number, name in enumerate(person.scan_names, 1)
        },
        unplaced=roster.unplaced,
        obstacles=tuple(dict.fromkeys(findings.obstacles)),
        preprocess=with_slab(settings.preprocess, participants),
        failed=frozenset(findings.failed),
        stray_files=roster.stray_files,
        left_out=left_out,
        codes=tuple(use for table in tables for use in table.codes),
        pseudonyms=names.key if names.replaced or sources.default_key else None,
        replaced_ids=names.replaced,
        diagnosed_later=tuple(later),
        diagnosed_by=_diagnosed_by(participants, eligibility, names),
        merged_ids=tuple(names.all_of(one) for one in roster.people if one.other_ids),
        mapping=findings.mapping,
    )


def fill_cache(
    sources: Sources, settings: CohortSettings, part: int, parts: int
) -> tuple[int, int]:
    """Preprocess every `parts`-th person, from the `part`-th. Returns the usable, and the tried."""
    tables, findings = read_tables(sources, settings, "inspect")
    roster, labeller = _match(sources, tables, settings, "inspect", findings)
    roster = screen_scans(roster, tables, settings, findings, for_prediction=False)
    eligibility = Eligibility(roster, labeller, settings, findings)
    if own := eligibility.candidates()[part - 1 :: parts]:
        settings = with_view(own, settings, findings)
    return len(preprocess_visits(own, {}, eligibility, settings, findings)[0]), len(own)


def _match(
    sources: Sources,
    tables: Sequence[LabelTable],
    settings: CohortSettings,
    purpose: Purpose,
    findings: Findings,
) -> tuple[Roster, Labeller]:
    """Find the scans, and give each person theirs and their rows."""
    with progress("Finding scans") as advance:
        inventory = find_scans(sources.mri_dir, settings.scans, advance, purpose == "predict")
    findings.warnings += inventory.warnings
    roster = gather(inventory, tables, settings.labels, findings)
    folder_rows = [entry.rows[-1] for entry in roster.entries]
    own_stages = purpose in ("train", "inspect")
    scale = resolve_scale(
        tables, folder_rows, settings.labels, findings, names_must_exist=own_stages
    )
    sessions = {entry.scan.session for entry in roster.entries if entry.scan.session}
    return roster, Labeller(tables, scale, settings.labels, sessions, settings.as_of_date)


def _with_later_diagnosis(one: Participant) -> Participant:
    """`predict` scores everyone, so it marks those whom training would set aside."""
    diagnosed = Diagnosed.YES if one.diagnosed_later else one.diagnosed
    return replace(one, diagnosed=diagnosed, diagnosed_later=False)


def _check(
    participants: Sequence[Participant],
    roster: Roster,
    eligibility: Eligibility,
    names: Names,
    is_hidden: Callable[[str], bool],
    purpose: Purpose,
    findings: Findings,
) -> None:
    labeller = eligibility.labeller
    checks.report_people(participants, eligibility, names, findings)
    if purpose != "predict":
        named = set(map(names.of, roster.people))
        strays = [row for name in roster.verdicts.keys() - named for row in roster.verdicts[name]]
        checks.report_unmatched(strays, labeller, is_hidden, findings)
        findings.warnings += acquisition_warnings(participants)
    if labeller.as_of:
        checks.report_follow_up(participants, labeller.tables, findings)
    if not participants:
        findings.stop("No scan is usable.")
    elif purpose in ("train", "inspect"):
        checks.require_both_groups([(one.side, one) for one in participants], labeller, findings)


def _diagnosed_by(
    participants: Sequence[Participant], eligibility: Eligibility, names: Names
) -> dict[str, tuple[str, ...]]:
    """For each source of labels, the people whom it is the first to diagnose."""
    labeller, found = eligibility.labeller, defaultdict(list)
    diagnosed = {one.id for one in participants if one.is_diagnosed}
    for person in (one for one in eligibility.people if names.of(one) in diagnosed):
        rows = filter(labeller.diagnosis, labeller.known_rows(person))
        source = min((row.source for row in rows), default=None)
        by = f"label table {source}" if source else "folders" if source == 0 else "verdicts"
        found[by].append(names.of(person))
    return {by: tuple(sorted(ids)) for by, ids in found.items()}
