"""From a folder of scans and its labels to people with stacks: the start of every command."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from adpu import console
from adpu.cohort import assembly, checks, selection
from adpu.cohort.findings import Findings
from adpu.cohort.identity import duplicates
from adpu.cohort.identity.duplicates import report_overlap
from adpu.cohort.identity.folders import Folders, Side
from adpu.cohort.identity.ids import Pseudonyms, natural_key
from adpu.cohort.identity.matching import gather
from adpu.cohort.identity.slice_grouping import Inference, infer_people, people_to_use
from adpu.cohort.labels.diagnoses import Labeller
from adpu.cohort.labels.rows import LabelRow, read_labels, tables_inside
from adpu.cohort.labels.stage_roles import resolve_scale
from adpu.cohort.participants import Participant
from adpu.cohort.prepared import Cohort
from adpu.cohort.selection import Candidate
from adpu.cohort.settings import LabelSettings
from adpu.errors import UserError
from adpu.preprocess.pipeline import prepare_stacks
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.stack import Stack
from adpu.preprocess.volumes import DOUBTFUL_ORIENTATION
from adpu.scans.discovery import find_scans
from adpu.scans.settings import ScanSettings

Split = Literal["participant", "given"]
Purpose = Literal["train", "inspect", "predict", "evaluate"]


def prepare_cohort(
    mri_dir: Path,
    labels: Sequence[Path],
    *,
    scan_settings: ScanSettings,
    label_settings: LabelSettings,
    preprocess_settings: PreprocessSettings,
    split: Split = "participant",
    purpose: Purpose = "train",
    pseudonym_key: Path | None = None,
) -> Cohort:
    """Participants come in order of ID. It shows progress; notes and warnings are the caller's."""
    findings = Findings(strict=purpose != "inspect")
    for_training = purpose in ("train", "inspect")
    names = assembly.Names(Pseudonyms(pseudonym_key) if pseudonym_key else None)
    tables = read_labels(labels, label_settings)
    # Verdicts cover only some people, so they add to the folder's own labels.
    only_verdicts = all("verdict" in table.columns for table in tables)
    if only_verdicts and (inside := tables_inside(mri_dir)):
        found = f"the folder's {', '.join(path.name for path in inside)}"
        if purpose == "predict":
            findings.notes.append(
                f"predict doesn't read {found}. If it says whose scans these are, "
                "give it with --labels."
            )
        else:
            findings.notes.append(f"Labels come from {found}.")
            tables = read_labels([*inside, *labels], label_settings)
    checks.describe_tables(tables, label_settings, findings)
    with console.progress("Finding scans") as advance:
        inventory = find_scans(mri_dir, scan_settings, advance)
    findings.warnings += inventory.warnings

    in_table = any("stage" in table.columns for table in tables)
    named_stages = () if in_table else (*label_settings.positive, *label_settings.healthy)
    folders = Folders(inventory.scans, named_stages)
    roster = gather(inventory.scans, tables, folders, findings)
    entries = selection.all_entries(roster)
    folder_rows = [entry.rows[-1] for entry in entries]
    scale = resolve_scale(
        tables, folder_rows, label_settings, findings, names_must_exist=for_training
    )
    sessions = [entry.scan.session for entry in entries if entry.scan.session]
    labeller = Labeller(tables, scale, label_settings, sessions)

    def report_unmatched(rows: Sequence[LabelRow]) -> None:
        earlier = len(findings.mismatches["diagnosed_without_scan"])
        checks.report_unmatched(rows, labeller, label_settings, findings)
        if for_training and not label_settings.accept_missing_scans:
            missing = list(findings.mismatches["diagnosed_without_scan"])[earlier:]
            checks.require_scans_of_diagnosed([names.shown(one) for one in missing], findings)

    # Verdicts call people what an earlier run did: pseudonyms and inferred names come only later.
    late: list[LabelRow] = []
    unmatched: list[LabelRow] = []
    for row in roster.unmatched:
        (late if "verdict" in tables[row.source - 1].columns else unmatched).append(row)
    report_unmatched(unmatched)

    excluded = selection.exclude_left_blank(roster, tables)
    excluded |= selection.exclude_other_kind(entries, findings)
    sideless = selection.exclude_sideless(entries, findings) if split == "given" else None
    excluded |= sideless or {}
    excluded |= {entry.scan.name: entry.scan.exclusion for entry in entries if entry.scan.exclusion}
    sides: tuple[Side | None, ...] = (None,) if sideless is None else ("train", "test")

    people, people_known, inference = list(roster.people), True, Inference()
    if loose := [entry for entry in roster.loose if entry.scan.name not in excluded]:
        with console.progress("Sorting pictures into people") as advance:
            inference = infer_people(loose, scan_settings, advance)
        inferred, people_known, left_out = people_to_use(
            inference,
            findings,
            others_have_ids=any(selection.choose(one, None, excluded) for one in people),
            singly_allowed=split == "given" or purpose == "predict",
        )
        people += inferred
        excluded |= left_out

    candidates = [
        c for one in people for side in sides if (c := selection.choose(one, side, excluded))
    ]
    if purpose == "train" and candidates:  # before preprocessing, which can take hours
        provisional = [_participant(one, "", labeller)[0] for one in candidates]
        checks.require_both_groups(provisional, scale, findings)
    ready = _preprocess(candidates, excluded, scan_settings, preprocess_settings)
    if not ready and purpose != "inspect":
        raise UserError(f"{mri_dir} holds no usable scan. {checks.reasons(excluded)}")

    participants, stacks = _label(ready, labeller, names, late, findings)
    named = {one.id for one in participants}
    report_unmatched([row for row in late if row.participant not in named])
    marks = np.array([duplicates.signature(stack.slices) for stack in stacks], dtype=np.int8)
    marks = marks.reshape(len(stacks), *duplicates.SHAPE)
    kept = [candidate for candidate, _ in ready]
    groups = assembly.join_groups(
        [one.id for one in participants],
        _same_by_image(participants, marks) if people_known else _same_by_chain(kept, names),
    )
    participants = [replace(one, group=groups[one.id]) for one in participants]

    checks.report_people(people, kept, labeller, names, excluded, bool(tables), findings)
    if for_training and participants:
        checks.require_both_groups(participants, scale, findings)
    elif not participants:
        findings.stop("No scan is usable.")
    owners = {entry.scan.name: names.of(one) for one in people for entry in one.entries}
    shared = report_overlap(
        participants,
        [
            (groups.get(owners.get(entry.scan.name, "")), entry.scan)
            for entry in entries
            if entry.scan.name not in excluded
        ],
        findings,
        people_known=people_known,
        split_is_given=sideless is not None,
        inspecting=purpose == "inspect",
    )
    mismatches = assembly.list_mismatches(findings, names)
    stack_notes = {
        one.scans[0].name: stack.notes for one, stack in zip(participants, stacks, strict=True)
    }
    table = assembly.cohort_table(
        participants, [(owners.get(e.scan.name, ""), e) for e in entries], excluded, stack_notes
    )
    remarks = [stack.notes for stack in stacks]
    checks.report_scans(participants, remarks, excluded, findings, grave=[DOUBTFUL_ORIENTATION])
    resolved = {
        "positive": label_settings.positive or scale.in_order(scale.positive),
        "healthy": label_settings.healthy or scale.in_order(scale.healthy),
        "confirmed_healthy_column": max(
            (table.columns.get("confirmed_healthy", "") for table in tables), default=""
        ),
    }
    return Cohort(
        participants=tuple(participants),
        stacks=tuple(stacks),
        table=table,
        sources={scan.name: scan.files for scan in inventory.scans},
        warnings=(*findings.obstacles, *findings.warnings),
        notes=tuple(findings.notes),
        mismatches=mismatches,
        shared_participants=shared,
        people_known=people_known,
        label_settings=label_settings.model_copy(update=resolved),
        signatures=marks,
        inferred={
            entry.scan.name: (names.of(one), number)
            for one in inference.clear
            for number, entry in enumerate(one.entries, 1)
        },
        unplaced=frozenset(e.scan.name for one in inference.unclear for e in one.entries),
        obstacles=tuple(findings.obstacles),
        stray_files=inventory.stray_files,
    )


def _preprocess(
    candidates: Sequence[Candidate],
    excluded: dict[str, str],
    scan_settings: ScanSettings,
    settings: PreprocessSettings,
) -> list[tuple[Candidate, Stack]]:
    """A scan that proves unusable joins `excluded`, and its person's next one is tried."""
    ready = []
    while candidates:
        groups = [[entry.scan for entry in one.chosen] for one in candidates]
        with console.progress("Preprocessing") as advance:
            results = prepare_stacks(groups, scan_settings, settings, advance)
        again = []
        for one, result in zip(candidates, results, strict=True):
            if isinstance(result, Stack):
                ready.append((one, result))
            else:
                excluded |= result
                again.append(selection.choose(one.person, one.side, excluded))
        candidates = [one for one in again if one]
    return ready


def _participant(
    candidate: Candidate, name: str, labeller: Labeller
) -> tuple[Participant, frozenset[str]]:
    labels = labeller.label(candidate.person, candidate.chosen)
    participant = Participant(
        id=name,
        scans=tuple(entry.scan for entry in candidate.chosen),
        diagnosed=labels.diagnosed,
        group=name,
        stage=labels.stage,
        confirmed_healthy=labels.confirmed_healthy,
        covariates=labels.covariates,
        side=candidate.side,
        unblinded=labels.unblinded,
    )
    return participant, labels.mismatches


def _label(
    ready: Sequence[tuple[Candidate, Stack]],
    labeller: Labeller,
    names: assembly.Names,
    rows_by_name: Sequence[LabelRow],
    findings: Findings,
) -> tuple[list[Participant], list[Stack]]:
    labelled = []
    # Identical copies are numbered in this order, which no label folder affects.
    for candidate, stack in sorted(ready, key=lambda pair: pair[0].chosen[0].own_parts):
        name = names.of(candidate.person, stack.fingerprint)
        own = [row for row in rows_by_name if row.participant == name]
        person = replace(candidate.person, rows=(*candidate.person.rows, *own))
        participant, mismatches = _participant(replace(candidate, person=person), name, labeller)
        labelled.append((participant, stack))
        for kind in mismatches:
            findings.mention(kind, name)
    labelled.sort(key=lambda pair: (natural_key(pair[0].id), pair[0].id, pair[0].side == "test"))
    return [participant for participant, _ in labelled], [stack for _, stack in labelled]


def _same_by_image(participants: Sequence[Participant], marks: np.ndarray) -> list[tuple[str, str]]:
    return [(participants[i].id, participants[j].id) for i, j in duplicates.find_duplicates(marks)]


def _same_by_chain(pictures: Sequence[Candidate], names: assembly.Names) -> list[tuple[str, str]]:
    first_of: dict[str, str] = {}
    return [
        (names.of(one.person), first_of.setdefault(chain, names.of(one.person)))
        for one in pictures
        if (chain := one.person.suspected_with)
    ]
