"""Reads one table with a header: its columns' roles, then its labels, then when they hold."""

import datetime
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from adpu.errors import UserError
from adpu.records import cells, columns, histories, legends, parsing, statuses
from adpu.records.coded import CodedDiagnoses
from adpu.records.codes import DIAGNOSED, EXCLUDED, Codebook
from adpu.records.histories import DIAGNOSIS_DATES, Values
from adpu.records.mapped_table import MappedTable
from adpu.records.mapping import Decision
from adpu.records.other_columns import settle_columns
from adpu.records.parsing import split_visit, stated_days
from adpu.records.rows import LabelRow, LabelTable
from adpu.records.settings import LabelSettings
from adpu.records.stages import DEMENTIA_WORD, StageScale, stage_key
from adpu.records.tables import column_key

_FIRST = ("participant", "path", "diagnosed", "stage")  # they decide which other cells matter
_UNUSED = ("note", "ignore")
_NO_VALUES = ("code", "code_system", "description", "status", *_UNUSED)
_EXPECTED = {"age": "one number of years", "age_at_scan": "one number of years", "sex": "F or M"}


@dataclass(frozen=True)
class Rules:
    settings: LabelSettings
    codebook: Codebook
    as_of: datetime.date | None


def read_columns(mapped: MappedTable, source: int, rules: Rules) -> LabelTable:
    table, roles, settings = mapped.table, mapped.roles, rules.settings
    if not table.lines:
        raise UserError(f"{table.name} has a header but no rows. Check that it was saved whole.")
    if not columns.has_people(roles):
        return _ask_for_ids(mapped)
    _list_known_columns(mapped)
    values = {role: cells.read_role(mapped, role, settings) for role in roles if role in _FIRST}
    coded = CodedDiagnoses(mapped, rules.codebook) if "code" in roles else None
    cases, strict = _cases(mapped, values, settings)
    telling = sorted({*cases, *coded.rows_that_matter()}) if coded else cases
    named = columns.LABELS & columns.named_by_user(settings).keys()
    spare = settle_columns(mapped, telling, rules.codebook, strict or bool(coded), bool(named))
    if coded:
        coded.qualify()
    doubted = _take_back(mapped, values, cases)
    for role in [role for role in roles if role not in (*_FIRST, *_NO_VALUES)]:
        needed = _needed(mapped, role, telling, rules)
        values[role] = cells.read_role(mapped, role, settings, needed)
    warnings = _warnings(mapped, values, spare, settings)
    if coded and coded.unread:
        warnings.append(f"has cells with no code, which are ignored: {coded.unread:,}")

    _split_visits(values)
    if future := histories.drop_future_dates(values):
        warnings.append(f"has dates in the future, which are not used: {len(future):,}")
    dated = bool(coded or roles.keys() & set(DIAGNOSIS_DATES))
    times = histories.times_of_diagnoses(values, len(table.lines)) if dated else {}
    cases = [row for row in cases if row not in doubted]
    if coded or (dated and "date" not in roles):
        rows = histories.history_rows(source, table.lines, values, times, rules.as_of)
    else:
        rows = histories.visit_rows(source, table.lines, values, times, cases)
    if coded:
        found = list(coded.diagnoses())
        rows += _code_rows(source, table.lines, values | times, found)
        cases += [row for row, meaning, _ in found if meaning in (DIAGNOSED, EXCLUDED)]
    odd = dict.fromkeys(mapped.rows_left_out(cases)) | {r: future[r] for r in cases if r in future}
    rows += _marked_rows(source, table.lines, values | times, sorted(doubted), odd)

    last_date = histories.end_of_records(times)
    if last_date and (undated := sum(map(_is_undated_diagnosis, rows))):
        warnings.append(f"has diagnoses with no date, which count for every scan: {undated:,}")
    return LabelTable(
        table.path,
        tuple(rows),
        {role: table.columns[own[0]] for role, own in roles.items() if role not in _UNUSED},
        legends.legend_of(table, roles["stage"][0]) if "stage" in roles else {},
        coded.uses() if coded else (),
        last_date,
        (_sources_of_fields(mapped, settings),),
        tuple(warnings),
    )


def _ask_for_ids(mapped: MappedTable) -> LabelTable:
    """Nothing else can be judged before it is known whose each row is."""
    remedy = "Name one with --id-column or --path-column"
    if not (unused := mapped.unused()):
        raise UserError(f"{mapped.table.name} has no column of IDs or paths. {remedy}.")
    _list_known_columns(mapped)
    address = mapped.address("columns", mapped.headings[unused[0]])
    remark = f"no column is known to hold the participant or the path. {remedy}, or here."
    mapped.mapping.decisions[address] = Decision(address, None, ("participant", "path"), remark)
    return LabelTable(mapped.table.path, (), {})


def _list_known_columns(mapped: MappedTable) -> None:
    """Give every column its line in the mapping, in the table's order."""
    table = mapped.table
    known = {column: role for role, own in mapped.roles.items() for column in own}
    for column, heading in enumerate(mapped.headings):
        if table.columns[column] or any(table.column(column)):
            address, role = mapped.address("columns", heading), known.get(column, "ignore")
            decision = Decision(address, role, columns.ROLES, provisional=column not in known)
            mapped.mapping.decisions[address] = decision


def _cases(mapped: MappedTable, values: Values, settings: LabelSettings) -> tuple[list[int], bool]:
    """The rows whose yes or stage could diagnose, and whether any does so in adpu's own reading.

    A rating such as the CDR is not one that another column could call suspected.
    """
    rows = {row for row, said in enumerate(values.get("diagnosed", ())) if said}
    if "stage" not in values:
        return sorted(rows), bool(rows)
    names = set(values["stage"]) - {None}
    scale = StageScale.of(names, legends.legend_of(mapped.table, mapped.roles["stage"][0]))
    chosen = {key for name in settings.positive for key in scale.matching(name)}
    dementia = {n for n in names if stage_key(n) in scale.dementia() or DEMENTIA_WORD.search(n)}
    dementia -= {n for n in names if stage_key(n) in scale.ranked_between(0, 0)}
    in_words = any(not name.startswith("CDR") for name in dementia)
    telling = dementia | {name for name in names if stage_key(name) in chosen}
    staged = {row for row, name in enumerate(values["stage"]) if name in telling}
    return sorted(rows | staged), bool(rows) or in_words


def _take_back(mapped: MappedTable, values: Values, cases: Sequence[int]) -> set[int]:
    """Blank each yes and stage that its row's status or note casts doubt on."""
    doubted: set[int] = set()
    for column in (*mapped.roles.get("status", ()), *mapped.roles.get("note", ())):
        doubted |= statuses.rows_in_doubt(mapped, column, cases)
    for field in values.keys() & {"diagnosed", "stage"}:
        for row in doubted:
            values[field][row] = None
    return doubted


def _needed(
    mapped: MappedTable, role: str, telling: Sequence[int], rules: Rules
) -> Sequence[int] | None:
    """The rows in which an unreadable cell could change something; None for all."""
    if role in ("death_date", "follow_up_end") and not rules.as_of:
        return ()
    if role in DIAGNOSIS_DATES or (role == "date" and "code" in mapped.roles):
        return telling
    has_age = mapped.roles.keys() & {"age", "age_at_scan"}
    return () if role == "birth_date" and has_age else None


def _code_rows(
    source: int, lines: Sequence[int], given: Values, found: Sequence[tuple[int, str, bool]]
) -> list[LabelRow]:
    """A code with no date adds nothing to the same code with one."""
    rows = histories.rows_at(
        source,
        lines,
        [row for row, _, _ in found],
        given,
        code=[meaning for _, meaning, _ in found],
        another_dementia=[named for _, _, named in found],
        lasting=[True] * len(found),
    )
    dated = {(r.participant, r.path, r.code) for r in rows if r.date or r.days is not None}
    return [
        row
        for row in rows
        if row.date or row.days is not None or (row.participant, row.path, row.code) not in dated
    ]


def _marked_rows(
    source: int,
    lines: Sequence[int],
    given: Values,
    doubted: Sequence[int],
    odd: Mapping[int, datetime.date | None],
) -> list[LabelRow]:
    """Rows that say whose diagnosis is in doubt, and who is left out. `odd` has any future date."""
    dates = given.get("date") or [None] * len(lines)
    when = [future or dates[row] for row, future in odd.items()]
    return [
        *histories.rows_at(source, lines, doubted, given, in_doubt=[True] * len(doubted)),
        *histories.rows_at(source, lines, list(odd), given, date=when, left_out=[True] * len(odd)),
    ]


def _is_undated_diagnosis(row: LabelRow) -> bool:
    return bool(row.diagnosed or row.code == DIAGNOSED) and not row.date and row.days is None


def _split_visits(values: Values) -> None:
    """OASIS writes the visit into the ID or the session, and OASIS-3 its day too."""
    split = {text: split_visit(text or "") for text in set(values.get("participant", ()))}
    if any(visit for _, visit in split.values()):
        ids = values["participant"]
        pairs = zip(ids, values.get("session", [None] * len(ids)), strict=True)
        values["session"] = [split[one][1] or session for one, session in pairs]
        values["participant"] = [one and split[one][0] for one in ids]
    if sessions := values.get("session"):
        named = {text: text and (split_visit(text)[1] or text) for text in set(sessions)}
        implied = {text: stated_days(text or "") for text in named}
        if "days" in values:  # OASIS-1 gives a delay for rescans alone
            implied |= {text: 0.0 for text, name in named.items() if name == "MR1"}
        pairs = zip(values.get("days", [None] * len(sessions)), sessions, strict=True)
        values["days"] = [implied[session] if days is None else days for days, session in pairs]
        values["session"] = [named[session] for session in sessions]


def _warnings(
    mapped: MappedTable, values: Values, spare_labels: Sequence[int], settings: LabelSettings
) -> list[str]:
    warnings = []
    if spare_labels:
        warnings.append(
            f"has more that looks like a label and is not read: "
            f"{_shown(mapped, spare_labels, settings)}. --diagnosed-column and --stage-column "
            "choose the columns"
        )
    for role in sorted(_EXPECTED.keys() & values.keys()):
        texts = mapped.table.column(mapped.roles[role][0])
        unread = {text for text, value in zip(texts, values[role], strict=True) if value is None}
        unread = {text for text in unread if not parsing.is_missing(text)}
        if count := sum(map(unread.__contains__, texts)):
            warnings.append(
                f"has cells for {role} that are not {_EXPECTED[role]}, "
                f"which count as not recorded: {count:,}"
            )
    return warnings


def _sources_of_fields(mapped: MappedTable, settings: LabelSettings) -> str:
    used = {role: own for role, own in mapped.roles.items() if role not in _UNUSED}
    listed = ", ".join(f"{role} from {_shown(mapped, own, settings)}" for role, own in used.items())
    others = sum(map(bool, mapped.table.columns)) - sum(map(len, used.values()))
    return f"gives {listed}" + f". Other columns, which give nothing: {others}" * (others > 0)


def _shown(mapped: MappedTable, positions: Sequence[int], settings: LabelSettings) -> str:
    """A heading that isn't a usual one, or the user's own choice, could hold anything."""
    usual = set(map(column_key, (*columns.expected_names(settings), "AD", "dementia", "delay")))
    headings = {i: re.sub(r"\s*[(\[].*", "", mapped.table.columns[i]) for i in positions}
    return " and ".join(
        f"'{text}'" if column_key(text) in usual else f"column {i + 1}"
        for i, text in headings.items()
    )
