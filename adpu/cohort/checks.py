"""What the user should know about a cohort's labels, and what stops training on them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from adpu.cohort.assembly import Names
from adpu.cohort.findings import Findings
from adpu.cohort.identity.ids import id_key
from adpu.cohort.identity.matching import Person
from adpu.cohort.identity.visits import INDEX_RULE
from adpu.cohort.labels.diagnoses import Labeller, Labels
from adpu.cohort.labels.rows import LabelRow, LabelTable
from adpu.cohort.labels.stage_roles import stages_found
from adpu.cohort.labels.stages import StageScale
from adpu.cohort.participants import Diagnosed, Participant
from adpu.cohort.settings import LabelSettings

_MOST_IDS_IN_A_MESSAGE = 10
_MOST_REASONS_LISTED = 8


def describe_tables(
    tables: Sequence[LabelTable], settings: LabelSettings, findings: Findings
) -> None:
    for number, table in enumerate(tables, 1):
        title = f"Label table {number}" if len(tables) > 1 else "The label table"
        if table.columns.get("diagnosed") == "":
            findings.notes.append(
                f"{title} is a bare list, so its {len(table.rows):,} entries count as diagnosed."
            )
        else:
            used = (f"{name} from '{column}'" for name, column in table.columns.items())
            findings.notes.append(f"{title} gives {', '.join(used)}.")
        if any(row.inferred for row in table.rows):
            findings.notes.append(f"{title} holds people inferred from the images, not recorded.")
        if "verdict" in table.columns and not settings.verdicts_as_diagnosed:
            findings.notes.append(
                f"{title} holds verdicts, which are ignored without --verdicts-as-diagnosed."
            )
        for name, count in table.unread.items():
            if count:
                kind = "one number of years" if name == "age" else "F or M"
                findings.warnings.append(
                    f"{title} has cells for {name} that are not {kind}, "
                    f"which count as not recorded: {count:,}."
                )
    if settings.verdicts_as_diagnosed:
        if any("verdict" in table.columns for table in tables):
            findings.warnings.append(
                "People whose every verdict is 'diseased' train as diagnosed. Unless a verdict "
                "was blinded, the figures still count them as undiagnosed."
            )
        else:
            findings.warnings.append("--verdicts-as-diagnosed is set, but no table has verdicts.")


def report_unmatched(
    rows: Sequence[LabelRow], labeller: Labeller, settings: LabelSettings, findings: Findings
) -> None:
    def is_diagnosed(row: LabelRow) -> bool:
        return bool(labeller.diagnosis(row) or (settings.verdicts_as_diagnosed and row.verdict))

    seen = set()
    for row in sorted(rows, key=is_diagnosed, reverse=True):
        identifier = None if row.path else row.participant
        key = id_key(identifier) if identifier else row.place
        if key in seen:
            continue
        seen.add(key)
        if is_diagnosed(row):
            findings.mention("diagnosed_without_scan", identifier, row.place)
        elif row.participant or row.path:
            findings.mention("rows_without_scan", identifier, row.place)
        else:
            findings.mention("rows_without_id", None, row.place)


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
    scale: StageScale,
    findings: Findings,
) -> None:
    learners = [one for side, one in by_side if side != "test"]
    where = " in the train folder" if len(learners) < len(by_side) else ""
    statuses = {one.diagnosed for one in learners}
    if Diagnosed.YES not in statuses:
        remedy = (
            f"Say which stages count as diagnosed with --positive. {stages_found(scale)}"
            if scale.names
            else "Give --labels a list of the diagnosed IDs or a table with a column called "
            "diagnosed or stage (--diagnosed-column and --stage-column name others), or put the "
            "scans in folders called diagnosed and unlabelled."
        )
        findings.stop(f"Nobody with a usable scan{where} is diagnosed. {remedy}")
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
    names: Names,
    excluded: dict[str, str],
    findings: Findings,
) -> None:
    chosen = {scan.name for one in participants for scan in one.sample.scans}
    with_spare_scans = 0
    for person in people:
        scans = {entry.scan.name for entry in person.entries}
        if scans.isdisjoint(chosen):
            if labeller.label(person, person.entries).diagnosed is Diagnosed.YES:
                findings.mention("diagnosed_but_excluded", names.of(person) or min(scans))
            continue
        with_spare_scans += any(name not in chosen and name not in excluded for name in scans)
        named = any(row.source for entry in person.entries for row in entry.rows)
        if labeller.tables and not person.rows and not named:
            findings.mention("scans_without_row", names.of(person))
    if with_spare_scans:
        findings.notes.append(
            f"People with several scans: {with_spare_scans:,}. For each, {INDEX_RULE}."
        )


def report_scans(
    participants: Sequence[Participant],
    excluded: dict[str, str],
    findings: Findings,
    grave: Sequence[str],
) -> None:
    """Remarks on headers are warnings; those from preprocessing are notes unless in `grave`."""
    if excluded:
        findings.warnings.append(
            f"Scans that can't be used: {len(excluded):,}. {reasons(excluded)}"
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
