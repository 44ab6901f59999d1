"""Reads one table with a header: its columns' roles, then its labels, then when they hold."""

import datetime
import re
from collections.abc import Sequence

from adpu.errors import UserError
from adpu.records import cells, columns, histories, legends, parsing, qualifiers
from adpu.records.coded import CodedDiagnoses
from adpu.records.codes import DIAGNOSED, EXCLUDED, Codebook
from adpu.records.columns import DIAGNOSIS_DATES
from adpu.records.histories import Values
from adpu.records.mapped_table import Column, MappedTable
from adpu.records.mapping import Decision
from adpu.records.rows import LabelTable
from adpu.records.settings import LabelSettings
from adpu.records.stages import DEMENTIA_WORD, StageScale, stage_key
from adpu.records.tables import column_key

_FIRST = ("participant", "path", "diagnosed", "stage")  # they decide which other cells matter
_UNUSED = ("note", "ignore")
_NO_VALUES = ("code", "code_system", "description", "status", *_UNUSED)
_EXPECTED = {"age": "one number of years", "age_at_scan": "one number of years", "sex": "F or M"}


def read_columns(
    table: MappedTable,
    source: int,
    settings: LabelSettings,
    codebook: Codebook,
    as_of: datetime.date | None,
) -> LabelTable:
    """A table's typed rows. What is unclear becomes a question in its mapping."""
    roles, order = table.roles, settings.date_order
    if not table.rows:
        name = table.sheet.name
        raise UserError(f"{name} has a header but no rows. Check that it was saved whole.")
    _list_columns(table)
    if not table.with_role("participant", "path"):
        return _ask_for_ids(table)
    values = {role: cells.read_role(table, role, order) for role in roles if role in _FIRST}
    coded, legend = CodedDiagnoses(table, codebook), {}
    if "stage" in roles:
        legend = legends.legend_of(roles["stage"][0])
    cases, strict = _cases(values, legend, settings)
    telling = sorted({*cases, *coded.rows_that_matter()})
    named = bool(columns.LABELS & settings.named_columns.keys())
    spare = qualifiers.settle_columns(table, telling, codebook, strict or "code" in roles, named)
    coded.qualify()
    doubted = _take_back(table, values, cases)
    for role in [role for role in roles if role not in (*_FIRST, *_NO_VALUES)]:
        values[role] = cells.read_role(table, role, order, _needed(table, role, telling, as_of))
    warnings = _warnings(table, values, spare, settings)
    _split_visits(values)
    future = histories.drop_future_dates(values)

    values |= {"source": [source] * len(table.rows), "line": list(table.lines)}
    dated = table.with_role("code", *DIAGNOSIS_DATES)
    times = histories.times_of_diagnoses(values) if dated else {}
    cases = [row for row in cases if row not in doubted]
    if "code" in roles or (dated and "date" not in roles):
        rows = histories.history_rows(values, times, as_of)
    else:
        rows = histories.visit_rows(values, times, cases)
    found = coded.diagnoses()
    cases += [row for row, meaning, _ in found if meaning in (DIAGNOSED, EXCLUDED)]
    odd = dict.fromkeys(table.rows_left_out(cases)) | {r: future[r] for r in cases if r in future}
    rows += histories.code_rows(values | times, found)
    rows += histories.marked_rows(values | times, sorted(doubted), odd)

    last_date = histories.end_of_records(times)
    undated = [row for row in rows if last_date and row.may_diagnose and not row.is_timed]
    counts = {
        "has cells with no code, which are ignored": coded.unread,
        "has dates in the future, which are not used": len(future),
        "has diagnoses with no date, which count for every scan": len(undated),
    }
    warnings += [f"{text}: {count:,}" for text, count in counts.items() if count]
    used = {role: own for role, own in roles.items() if role not in _UNUSED}
    note = ", ".join(f"{role} from {_shown(own, settings)}" for role, own in used.items())
    if (others := sum(map(bool, table.sheet.columns)) - len(table.with_role(*used))) > 0:
        note += f". Other columns, which give nothing: {others}"
    headings = {role: own[0].heading for role, own in used.items()}
    path, notes = table.sheet.path, [f"gives {note}"]
    return LabelTable(path, rows, headings, notes, warnings, legend, coded.uses(), last_date)


def _list_columns(table: MappedTable) -> None:
    """Give every column its line in the mapping, in the table's order."""
    known = {column: role for role, own in table.roles.items() for column in own}
    for column in (one for one in table.columns if one.heading or any(one.cells)):
        address, role = column.address("columns"), known.get(column, "ignore")
        decision = Decision(address, role, columns.ROLES, provisional=column not in known)
        table.mapping.decisions[address] = decision


def _ask_for_ids(table: MappedTable) -> LabelTable:
    """Ask whose each row is, before which nothing else can be judged."""
    remedy = "Name one with --id-column or --path-column"
    if not (unused := table.unused()):
        raise UserError(f"{table.sheet.name} has no column of IDs or paths. {remedy}.")
    address = unused[0].address("columns")
    remark = f"no column is known to hold the participant or the path. {remedy}, or here."
    table.mapping.decisions[address] = Decision(address, None, ("participant", "path"), remark)
    return LabelTable(table.sheet.path, [], {})


def _cases(
    values: Values, legend: dict[str, str], settings: LabelSettings
) -> tuple[list[int], bool]:
    """The rows whose yes or stage could diagnose, and whether any does so in adpu's own reading.

    A rating such as the CDR is not one that another column could call suspected.
    """
    rows = {row for row, said in enumerate(values.get("diagnosed", ())) if said}
    names = set(values.get("stage", ())) - {None}
    scale = StageScale.of(names, legend)
    chosen = {key for name in settings.positive for key in scale.matching(name)}
    dementia = {n for n in names if stage_key(n) in scale.dementia() or DEMENTIA_WORD.search(n)}
    dementia -= {n for n in names if stage_key(n) in scale.ranked_between(0, 0)}
    in_words = any(not name.startswith("CDR") for name in dementia)
    telling = dementia | {name for name in names if stage_key(name) in chosen}
    staged = {row for row, name in enumerate(values.get("stage", ())) if name in telling}
    return sorted(rows | staged), bool(rows) or in_words


def _take_back(table: MappedTable, values: Values, cases: Sequence[int]) -> set[int]:
    """Blank each yes and stage that its row's status or note casts doubt on."""
    own = table.with_role("status", "note")
    doubted = {row for column in own for row in qualifiers.rows_in_doubt(column, cases)}
    for field in values.keys() & {"diagnosed", "stage"}:
        for row in doubted:
            values[field][row] = None
    return doubted


def _needed(
    table: MappedTable, role: str, telling: Sequence[int], as_of: datetime.date | None
) -> Sequence[int]:
    """The rows in which an unreadable cell could change something."""
    spare = {
        "death_date": not as_of,
        "follow_up_end": not as_of,
        "birth_date": table.with_role("age", "age_at_scan"),
        "onset_date": table.with_role("diagnosis_date", "recorded_date"),  # often only a year
    }
    dates_a_code = role in DIAGNOSIS_DATES or (role == "date" and "code" in table.roles)
    return () if spare.get(role) else telling if dates_a_code else table.rows


def _split_visits(values: Values) -> None:
    """Take out the visit that OASIS writes into an ID or a session, and OASIS-3's day."""
    split = {text: parsing.split_visit(text or "") for text in set(values.get("participant", ()))}
    if any(visit for _, visit in split.values()):
        ids = values["participant"]
        pairs = zip(ids, values.get("session", [None] * len(ids)), strict=True)
        values["session"] = [split[one][1] or session for one, session in pairs]
        values["participant"] = [one and split[one][0] for one in ids]
    if sessions := values.get("session"):
        named = {text: text and (parsing.split_visit(text)[1] or text) for text in set(sessions)}
        implied = {text: parsing.stated_days(text or "") for text in named}
        if "days" in values:  # OASIS-1 gives a delay for rescans alone
            implied |= {text: 0.0 for text, name in named.items() if name == "MR1"}
        pairs = zip(values.get("days", [None] * len(sessions)), sessions, strict=True)
        values["days"] = [implied[session] if days is None else days for days, session in pairs]
        values["session"] = [named[session] for session in sessions]


def _warnings(
    table: MappedTable, values: Values, spare_labels: Sequence[Column], settings: LabelSettings
) -> list[str]:
    warnings = [
        f"has more that looks like a label and is not read: {_shown(spare_labels, settings)}. "
        "--diagnosed-column and --stage-column choose the columns"
    ] * bool(spare_labels)
    for role in sorted(_EXPECTED.keys() & values.keys()):
        texts = table.roles[role][0].cells
        unread = {text for text, value in zip(texts, values[role], strict=True) if value is None}
        unread = {text for text in unread if not parsing.is_missing(text)}
        if count := sum(map(unread.__contains__, texts)):
            warnings.append(
                f"has cells for {role} that are not {_EXPECTED[role]}, "
                f"which count as not recorded: {count:,}"
            )
    return warnings


def _shown(own: Sequence[Column], settings: LabelSettings) -> str:
    """Name columns for a note: by number, unless the heading is a usual one or the user's own."""
    usual = set(map(column_key, (*columns.expected_names(settings), "AD", "dementia", "delay")))
    headings = {one.position + 1: re.sub(r"\s*[(\[].*", "", one.heading) for one in own}
    return " and ".join(
        f"'{text}'" if column_key(text) in usual else f"column {number}"
        for number, text in headings.items()
    )
