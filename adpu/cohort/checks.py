"""What the user should know about a cohort's labels, and what stops training on them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import median

from adpu.cohort import eligibility
from adpu.cohort.assembly import Names
from adpu.cohort.demographics import Demographics
from adpu.cohort.diagnoses import Labeller, Labels
from adpu.cohort.findings import Findings, Mention
from adpu.cohort.identity.ids import id_key
from adpu.cohort.identity.matching import Person
from adpu.cohort.identity.visits import Visit
from adpu.cohort.participants import Diagnosed, Participant
from adpu.cohort.settings import CohortSettings, LabelSettings
from adpu.cohort.stage_roles import stages_found
from adpu.records import codes
from adpu.records.rows import LabelRow, LabelTable

_MOST_IDS_IN_A_MESSAGE = 10
_MOST_REASONS_LISTED = 8
_FEWEST_FOR_AN_AGE = 3  # or it would be one person's
_WAYS_TO_LABEL = (
    "Give --labels a list of the diagnosed IDs or a table with a column called diagnosed, stage or "
    "code (--diagnosed-column and --stage-column name others), or put the scans in folders called "
    "diagnosed and unlabelled."
)


def describe_tables(
    tables: Sequence[LabelTable], settings: LabelSettings, findings: Findings
) -> None:
    for number, table in enumerate(tables, 1):
        title = f"Label table {number}" if len(tables) > 1 else "The label table"
        findings.notes += [f"{title} {note}." for note in table.notes]
        findings.warnings += [f"{title} {warning}." for warning in table.warnings]
        if any(row.inferred for row in table.rows):
            findings.notes.append(f"{title} holds people inferred from the images, not recorded.")
        if "verdict" in table.columns and not settings.verdicts_as_diagnosed:
            findings.notes.append(
                f"{title} holds verdicts, which are ignored without --verdicts-as-diagnosed."
            )
    if settings.verdicts_as_diagnosed:
        if any("verdict" in table.columns for table in tables):
            findings.warnings.append(
                "People whose every verdict is 'diseased' train as diagnosed. Unless a verdict "
                "was blinded, the figures still count them as undiagnosed."
            )
        else:
            findings.warnings.append("--verdicts-as-diagnosed is set, but no table has verdicts.")


def describe_codes(
    tables: Sequence[LabelTable], settings: CohortSettings, findings: Findings
) -> None:
    coded = any("code" in table.columns for table in tables)
    uses = [use for table in tables for use in table.codes]
    for flag, given, meaning in (
        ("--code", settings.codes, codes.DIAGNOSED),
        ("--exclude-code", settings.exclude_codes, codes.EXCLUDED),
    ):
        if given and not any(use.meaning == meaning for use in uses):
            why = "no code in the tables starts so" if coded else "no table has diagnosis codes"
            findings.warnings.append(f"{flag} has no effect, since {why}.")
    if not coded and (settings.min_codes > 1 or settings.other_dementia_overrules):
        findings.warnings.append("The case definition has no effect, since no table has codes.")
    if coded:
        which = ", ".join(settings.codes) or "those of Alzheimer's disease"
        findings.notes.append(f"The codes that diagnose are {which}. adpu inspect lists all seen.")
    if doubted := sum(use.rows for use in uses if use.meaning == codes.IN_DOUBT):
        findings.warnings.append(
            "Codes that are suspected, ruled out, a relative's or not yet understood, and so "
            f"don't count: {doubted:,}."
        )
    if any(table.last_date for table in tables):
        findings.notes.append(
            f"A scan counts as diagnosed from {settings.labels.window_days:,} days before the "
            "first diagnosis (--label-window-days). The first such scan is the index scan, and "
            "earlier visits are not trained on."
        )
    if any("code" in table.columns and not table.last_date for table in tables):
        findings.warnings.append("A table's codes have no dates, so they count for every scan.")


def report_unmatched(
    rows: Sequence[LabelRow], labeller: Labeller, settings: LabelSettings, findings: Findings
) -> list[Mention]:
    """Returns the diagnosed who ought to have had a scan."""

    def is_diagnosed(row: LabelRow) -> bool:
        return bool(labeller.diagnosis(row) or (settings.verdicts_as_diagnosed and row.verdict))

    # A hospital's records are mostly of people who were never scanned.
    registers = {n for n, table in enumerate(labeller.tables, 1) if "code" in table.columns}
    # One row stands for each person: the first that diagnoses them, if any does.
    firsts: dict[str, tuple[LabelRow, bool]] = {}
    for row in filter(labeller.is_known, rows):
        key = id_key(row.participant) if row.participant and not row.path else row.place
        diagnosed = is_diagnosed(row)
        if key not in firsts or (
            diagnosed and (not firsts[key][1] or firsts[key][0].source in registers)
        ):
            firsts[key] = row, diagnosed
    missing, unscanned = [], 0
    for row, diagnosed in firsts.values():
        identifier = None if row.path else row.participant
        routine = bool(identifier) and row.source in registers
        if diagnosed:
            findings.mention("diagnosed_without_scan", identifier, row.place)
            missing += [Mention(identifier, row.place)] * (not routine)
        elif routine:
            unscanned += 1
        elif row.participant or row.path:
            findings.mention("rows_without_scan", identifier, row.place)
        else:
            findings.mention("rows_without_id", None, row.place)
    if unscanned:
        findings.notes.append(f"Other people with codes but no scan: {unscanned:,}.")
    return missing


def require_scans_of_diagnosed(missing: Sequence[str], findings: Findings) -> None:
    if missing:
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
        details, remedy = "", _WAYS_TO_LABEL
        if any("code" in table.columns for table in labeller.tables):
            remedy = "Check --code, --id-column, and the dates of the codes and the scans."
        elif labeller.scale.written:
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
    people: Sequence[Person],
    participants: Sequence[Participant],
    labeller: Labeller,
    demographics: Demographics,
    names: Names,
    excluded: dict[str, str],
    findings: Findings,
) -> None:
    chosen = {scan.name for one in participants for scan in one.sample.scans}
    with_spare_scans = 0
    lost: dict[bool, list[float | None]] = {True: [], False: []}  # ages, by whether diagnosed
    for person in people:
        scans = {entry.scan.name for entry in person.entries}
        if scans.isdisjoint(chosen):
            eligible = not any(excluded.get(name) in eligibility.REASONS for name in scans)
            visit = Visit.of(person.entries)
            diagnosed = labeller.label(person, visit).diagnosed is Diagnosed.YES
            if eligible and person.identifier:
                lost[diagnosed].append(demographics.covariates(person, [visit])[0].age)
            if eligible and diagnosed:
                findings.mention("diagnosed_but_excluded", names.of(person) or min(scans))
            continue
        with_spare_scans += any(name not in chosen and name not in excluded for name in scans)
        named = any(row.source for entry in person.entries for row in entry.rows)
        if labeller.tables and not person.rows and not named:
            findings.mention("scans_without_row", names.of(person))
    if lost[True] or (lost[False] and any(one.is_diagnosed for one in participants)):
        findings.notes.append(_losses(lost, participants))
    if with_spare_scans:
        findings.notes.append(
            f"People with several scans: {with_spare_scans:,}. Every visit is scored, but training "
            "and the figures use one index scan each: the earliest usable one or, given a date of "
            "diagnosis, the first at which it holds."
        )
    if not names.replaces_all and (replaced := len(names.replaced)):
        findings.notes.append(
            f"People whose ID may hold a name or a date of birth: {replaced:,}. They are shown "
            "under pseudonyms, and the private index leads to their files."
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


def report_scans(
    participants: Sequence[Participant],
    excluded: dict[str, str],
    findings: Findings,
    grave: Sequence[str],
) -> None:
    """Remarks on headers are warnings; those from preprocessing are notes unless in `grave`."""
    if unusable := {name: why for name, why in excluded.items() if why not in eligibility.REASONS}:
        findings.warnings.append(
            f"Scans that can't be used: {len(unusable):,}. {reasons(unusable)}"
        )
    from_headers = [
        [note for scan in one.sample.scans for note in scan.notes] for one in participants
    ]
    stack_notes = [list(one.sample.stack.notes) for one in participants]
    for notes, where in ((from_headers, findings.warnings), (stack_notes, findings.notes)):
        counts = count_by_kind(note for own in notes for note in dict.fromkeys(own))
        for note, count in counts.most_common(_MOST_REASONS_LISTED):
            text = f"For {count:,} of the people included: {note.rstrip('.')}."
            (findings.warnings if note in grave else where).append(text)


def reasons(excluded: dict[str, str]) -> str:
    counts = count_by_kind(excluded.values())
    listed = [f"{reason} ({n:,})" for reason, n in counts.most_common(_MOST_REASONS_LISTED)]
    return f"Reasons: {'; '.join(listed)}{'; and others' if len(counts) > len(listed) else ''}."


def count_by_kind(texts: Iterable[str]) -> Counter[str]:
    """Texts that differ only in their numbers or after a colon count as one, without that part."""
    kinds: dict[str, list[str]] = defaultdict(list)
    for text in texts:
        kinds[re.sub(r"(?<!\w)\d[\d.,]*", "…", re.split("[:;] ", text)[0])].append(text)
    return Counter(
        {own[0] if len(set(own)) == 1 else kind: len(own) for kind, own in kinds.items()}
    )
