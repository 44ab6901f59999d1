"""What the user should know about a cohort's labels, and what stops training on them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import median

from adpu.cohort.eligibility import REASONS, Eligibility, rule_met
from adpu.cohort.findings import Findings
from adpu.cohort.identity.ids import id_key
from adpu.cohort.identity.visits import Visit
from adpu.cohort.labelling import Labeller, Labels
from adpu.cohort.participants import Diagnosed, Participant
from adpu.cohort.pseudonyms import Names
from adpu.cohort.stage_roles import stages_found, ways_to_diagnose
from adpu.preprocess.notes import GRAVE
from adpu.records.rows import LabelRow, LabelTable

_MOST_IDS_IN_A_MESSAGE = 10
_MOST_REASONS_LISTED = 8
_FEWEST_FOR_AN_AGE = 3  # or it would be one person's


def report_unmatched(
    rows: Sequence[LabelRow],
    labeller: Labeller,
    is_hidden: Callable[[str], bool],
    findings: Findings,
) -> None:
    """List the people in the tables who have no scan, and stop if a case's ID may be mistyped."""
    by_person: dict[str, list[LabelRow]] = defaultdict(list)
    for row in filter(labeller.is_known, rows):
        key = id_key(row.participant) if row.participant and not row.path else row.place
        by_person[key].append(row)
    # A hospital's records are mostly of people who were never scanned.
    registers = {n for n, table in enumerate(labeller.tables, 1) if "code" in table.columns}
    missing, unscanned = [], 0
    for own in by_person.values():
        cases = list(filter(labeller.trains_as_diagnosed, own))
        row = min(cases, key=lambda row: row.source in registers, default=own[0])
        identifier = None if row.path else row.participant
        routine = identifier and row.source in registers
        if routine and not cases:
            unscanned += 1
            continue
        # Someone with no scan has no pseudonym worth looking up, so their row is named instead.
        name = identifier if identifier and not is_hidden(identifier) else row.place
        kind = "rows_without_scan" if row.participant or row.path else "rows_without_id"
        findings.mention("diagnosed_without_scan" if cases else kind, name)
        missing += [name] if cases and not routine else []
    if unscanned:
        findings.notes.append(f"Other people with codes but no scan: {unscanned:,}.")
    if missing and not labeller.settings.accept_missing_scans:
        more = "; and more" if len(missing) > _MOST_IDS_IN_A_MESSAGE else ""
        findings.stop(
            f"No scan was found for {len(missing):,} of the diagnosed IDs or paths in the labels. "
            "A mistyped ID would leave a known case among the unlabelled. Correct the table, "
            "or go on with --accept-missing-scans.",
            f"They are: {'; '.join(missing[:_MOST_IDS_IN_A_MESSAGE])}{more}.",
        )


def require_both_groups(
    by_side: Sequence[tuple[str | None, Labels | Participant]],
    labeller: Labeller,
    findings: Findings,
) -> None:
    learners = [one for side, one in by_side if side != "test"]
    where = " in the train folder" if len(learners) < len(by_side) else ""
    statuses = {one.diagnosed for one in learners}
    if Diagnosed.YES not in statuses:
        details, remedy = "", ways_to_diagnose(labeller.tables)
        if labeller.scale.written:
            remedy = "Say which stages count as diagnosed with --positive."
            details = stages_found(labeller.scale)
        findings.stop(f"Nobody with a usable scan{where} is diagnosed. {remedy}", details)
    elif not any(
        one.diagnosed is Diagnosed.UNKNOWN and not one.confirmed_healthy for one in learners
    ):
        findings.stop(
            f"Nobody with a usable scan{where} is unlabelled, so there is no one to search among. "
            "Add scans of people whose diagnosis is unknown."
        )


def report_people(
    participants: Sequence[Participant], eligibility: Eligibility, names: Names, findings: Findings
) -> None:
    """Say who has no usable scan, no row, or several scans."""
    labeller, excluded = eligibility.labeller, findings.excluded
    chosen = {scan.name for one in participants for scan in one.sample.scans}
    with_spare_scans = 0
    lost: dict[bool, list[float | None]] = {True: [], False: []}  # ages, by whether diagnosed
    for person in eligibility.people:
        if not chosen.isdisjoint(scans := person.scan_names):
            with_spare_scans += any(name not in chosen and name not in excluded for name in scans)
            if labeller.tables and not any(row.source for row in person.all_rows):
                findings.mention("scans_without_row", names.of(person))
        elif not rule_met(map(excluded.get, scans)):
            visit = Visit(person.entries)
            if diagnosed := labeller.label(person, visit).diagnosed is Diagnosed.YES:
                findings.mention("diagnosed_but_excluded", names.of(person) or min(scans))
            if person.identifier:
                lost[diagnosed].append(eligibility.demographics.covariates(person, [visit])[0].age)
    if lost[True] or (lost[False] and any(one.is_diagnosed for one in participants)):
        findings.notes.append(_losses(lost, participants))
    if with_spare_scans:
        findings.notes.append(
            f"People with several scans: {with_spare_scans:,}. Every visit is scored, but training "
            "and the figures use one index scan each: the earliest usable one or, given a date of "
            "diagnosis, the first at which it holds."
        )


def _losses(lost: dict[bool, list[float | None]], participants: Sequence[Participant]) -> str:
    """Say who has no usable scan, since losing mostly the old or the diagnosed biases a study."""

    def described(diagnosed: bool, name: str) -> str:
        kept = [one.sample.covariates.age for one in participants if one.is_diagnosed == diagnosed]
        text = f"{len(lost[diagnosed]):,} of {len(lost[diagnosed]) + len(kept):,} {name}"
        ages = [[age for age in group if age is not None] for group in (lost[diagnosed], kept)]
        if min(map(len, ages)) < _FEWEST_FOR_AN_AGE:
            return text
        return text + " (median age {:.0f}, against {:.0f} in the rest)".format(*map(median, ages))

    groups = described(True, "diagnosed"), described(False, "undiagnosed")
    return f"People with no usable scan: {' and '.join(groups)}."


def report_follow_up(
    participants: Sequence[Participant], tables: Sequence[LabelTable], findings: Findings
) -> None:
    if not any(one.follow_up for one in participants):
        findings.warnings.append(
            "The tables hold nothing dated after --as-of, so there is nothing to test against."
        )
    elif not any("follow_up_end" in table.columns for table in tables):
        findings.notes.append(
            "No table has a follow_up_end column, so people are followed to the last date in "
            "the table of diagnoses, or else to their own last visit."
        )


def report_scans(participants: Sequence[Participant], findings: Findings) -> None:
    """Count the unusable scans by reason, and the remarks on those that are used."""
    if faults := [why for why in findings.excluded.values() if why not in REASONS]:
        findings.warnings.append(f"Scans that can't be used: {len(faults):,}. {reasons(faults)}")
    from_headers = [[n for scan in one.sample.scans for n in scan.notes] for one in participants]
    stack_notes = [list(one.sample.stack.notes) for one in participants]
    for notes, where in ((from_headers, findings.warnings), (stack_notes, findings.notes)):
        counts = count_by_kind(note for own in notes for note in dict.fromkeys(own))
        for note, count in counts.most_common(_MOST_REASONS_LISTED):
            text = f"For {count:,} of the people included: {note.rstrip('.')}."
            (findings.warnings if note in GRAVE else where).append(text)


def reasons(texts: Iterable[str]) -> str:
    counts = count_by_kind(texts)
    listed = [f"{reason} ({n:,})" for reason, n in counts.most_common(_MOST_REASONS_LISTED)]
    return f"Reasons: {'; '.join(listed)}{'; and others' if len(counts) > len(listed) else ''}."


def count_by_kind(texts: Iterable[str]) -> Counter[str]:
    """Count texts, taking as one those that differ only in their numbers or after a colon."""
    kinds: dict[str, list[str]] = defaultdict(list)
    for text in texts:
        kinds[re.sub(r"(?<!\w)\d[\d.,]*", "…", re.split("[:;] ", text)[0])].append(text)
    return Counter(
        {own[0] if len(set(own)) == 1 else kind: len(own) for kind, own in kinds.items()}
    )
