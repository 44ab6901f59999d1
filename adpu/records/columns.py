"""The role of each column that a table's headings, the options or the mapping make plain."""

import itertools
import re
from collections.abc import Callable

from adpu.records import dates, parsing, wording
from adpu.records.code_systems import systems_named
from adpu.records.codes import holds_code
from adpu.records.legends import has_plain_heading, legend_of
from adpu.records.mapped_table import MappedTable, Roles
from adpu.records.settings import LabelSettings
from adpu.records.stages import is_recognised
from adpu.records.tables import Table, column_key

_CDR = "CDR, CDGLOBAL, CDR_global, global_CDR, CDRTOT, CDRGLOB"
# For each role, the usual headings, best first.
_USUAL = {
    "participant": "participant, participant_id, subject_id, subject, subject_reference, subj_id, "
    "subj, sub, PTID, patient_id, patient, patient_reference, patient_number, patient_no, MRN, "
    "medical_record_number, hospital_number, hospital_no, hospital_id, NHS_number, RID, OASISID, "
    "NACCID, person_id, person, case_id, PID, pat_id, ID, record_id, participants, subjects, "
    "patients, IDs",
    "alias": "person_source_value",
    "path": "path, file_path, relative_path, image_path, scan_path, file, filename, image, folder",
    "diagnosed": "diagnosed, is_diagnosed, diagnosed_AD, AD_diagnosed, labelled, labeled",
    "stage": f"stage, {_CDR}, DX, diagnosis, DXCURREN, DXCHANGE, research_group, group, DX_bl, "
    "label, class",
    "confirmed_healthy": "confirmed_healthy",
    "verdict": "verdict",
    "blinded": "blinded",
    "slice": "slice, slice_number, slice_index, slice_no",
    "session": "session, session_id, MRI_ID, OASIS_session_label, ADRC_ADRCCLINICALDATA_ID, "
    "VISCODE2, VISCODE, visit, visit_id, visit_number, visit_code, timepoint",
    "date": "label_date, EXAMDATE, VISDATE, visit_date, date_of_visit, assessment_date, date",
    "diagnosis_date": "diagnosis_date, date_of_diagnosis, date_diagnosed, diagnosed_on, dx_date, "
    "diag_date, code_date, condition_start_date, condition_start_datetime",
    "scan_date": "scan_date, date_of_scan, MRI_date, acq_date, acq_time, acquisition_date, "
    "study_date",
    "days": "days_to_visit, MR_Delay, days_from_entry",
    "birth_date": "birth_date, date_of_birth, DOB, born, birthday, birth_datetime, birth_year, "
    "year_of_birth, YOB",
    "age_at_scan": "age_at_scan, age_at_MRI, scan_age",
    "age": "age, age_years, age_at_visit, patient_age",
    "sex": "sex, gender, M/F, PTGENDER, gender_concept_id, gender_source_value, patient_sex, "
    "Geschlecht, sexe, sexo, geslacht",
    "site": "site, site_id, centre, center, hospital",
    "inferred": "inferred",
}
USUAL_NAMES = {role: tuple(names.split(", ")) for role, names in _USUAL.items()}
CDR_KEYS = frozenset(map(column_key, _CDR.split(", ")))
LABELS = frozenset({"diagnosed", "stage", "code"})
# Dates have too many headings to list, and are known by these and by their cells.
_DATE_HEADINGS = {
    "birth_date": "birth(?!p)|^dob|geburt|naissance|nacimiento|nascita|geboorte",
    "death_date": "death|deceas|died|^dod$|sterbe",
    "follow_up_end": "follow.*(end|last)|(end|last).*follow|censor|last(seen|contact)|dereg|"
    "observation.*end",
    "recorded_date": "^(date|diagnosis|dx)?(recorded|entered|noted|asserted|created|coded)|dischar",
    "onset_date": "onset",
    "scan_date": "^(dateof)?(scan|mri?|imaging)(date|time|$)",
    "diagnosis_date": "diag|^dx",
}
_DATE_OF_A_CODE = (
    r"^(date(of)?)?(start|from|admi\w*?|service|event|encounter|episode(start)?|contact|visit)?"
    r"(date|dt|time)*$|^(datum|fecha|dato)$"
)
DATES = ("date", *_DATE_HEADINGS)
ROLES = (
    *dict.fromkeys((*USUAL_NAMES, *DATES)),
    *("code", "code_system", "description", "status", "note", "ignore"),
)
FLAGS = {
    "participant": "--id-column",
    "path": "--path-column",
    "diagnosed": "--diagnosed-column",
    "stage": "--stage-column",
    "confirmed_healthy": "--confirmed-healthy-column",
}

# Where most of what they hold is yes and no, these say who is diagnosed.
_YES_OR_NO_NAMES = ("diagnosis", "DX", "label", "AD", "Alzheimer", "Alzheimers", "dementia")
_CHECKBOX = re.compile(r"(?P<field>.+?)(?:___(?P<code>.+)| ?\(choice=(?P<words>.+)\))")  # REDCap's
# Each of ADNI's phases filled in only one of these.
_FILLED_IN_TURN = {
    "participant": ("PTID", "RID"),
    "stage": ("DIAGNOSIS", "DXCURREN", "DXCHANGE"),
    "session": ("VISCODE2", "VISCODE"),
    "date": ("EXAMDATE", "VISDATE"),
}
_CODE_HEADING = re.compile(
    r"icd|snomed|^read(v?2)?(code)?$|ctv3|(diag|dx|condition).*(code|cd|value)|"
    r"^conditionconceptid$|^codecoding\d*code$"
)
_SYSTEM = re.compile(r"(code|coding|diagnosis|dx)*(system|vocabulary(id)?)")
_MAYBE_CODE_HEADING = re.compile(r"diag|dx|cim|cie|^conditions?\d*$|^[ck]odes?\d*$")
ABOUT_A_LABEL = re.compile(
    r"date|dt$|year|^age|age$|days|proc|pcs|prcdr|version|type|system|status|desc|name|text|title|"
    r"term|seq|rank|famil|mother|father|parent|sibling|^fh|^(mom|dad)"
)
# What brackets may add to a heading without changing its meaning: not `CDR (sum of boxes)`.
_CHANGED_BY_BRACKETS = re.compile(
    r"(age|cdr)\s*[(\[](?!(in )?y|\d|glob|score|(at )?(scan|mri|visit|baseline))", re.IGNORECASE
)
_CELLS_JUDGED = 2000


def named_by_user(settings: LabelSettings) -> dict[str, str]:
    names = {
        "participant": settings.id_column,
        "path": settings.path_column,
        "diagnosed": settings.diagnosed_column,
        "stage": settings.stage_column,
        "confirmed_healthy": settings.confirmed_healthy_column,
    }
    return {role: name for role, name in names.items() if name}


def expected_names(settings: LabelSettings) -> list[str]:
    usual = [name for names in USUAL_NAMES.values() for name in names]
    codes = ("code", "ICD", "ICD code", "ICD10", "condition_source_value")
    return [*usual, *codes, *named_by_user(settings).values()]


def has_header(table: Table, settings: LabelSettings) -> bool:
    """Whether the first row is surely of headings, so that it can be quoted."""
    if set(map(column_key, expected_names(settings))) & set(map(column_key, table.columns)):
        return True
    first = "".join(column[0] for column in table.body if column)
    return bool(re.search(r"\d", first)) and not re.search(r"\d{3}|\b\d", " ".join(table.columns))


def assign_roles(mapped: MappedTable, settings: LabelSettings) -> None:
    """The options come first, then the mapping, then the usual headings."""
    table, roles, named = mapped.table, mapped.roles, named_by_user(settings)
    roles |= {role: [i] for role, name in named.items() if (i := table.find(name)) is not None}
    if "diagnosed" in roles and mostly(table, roles["diagnosed"][0], holds_code):
        roles["code"] = roles.pop("diagnosed")
    by_option = set(roles)
    for column in sorted(mapped.unused(), key=lambda i: _rank(table.columns[i])):
        address = mapped.address("columns", mapped.headings[column])
        if (role := mapped.mapping.answer(address, ROLES)) and role not in by_option:
            roles.setdefault(role, []).append(column)
    if "diagnosed" not in named and (codes := _code_columns(table, mapped.unused())):
        roles["code"] = sorted([*roles.get("code", ()), *codes])
    if "code" in roles and "code_system" not in roles:
        systems = [column for column in mapped.unused() if _names_systems(table, column)]
        systems += [i for i in mapped.unused() if _SYSTEM.fullmatch(column_key(table.columns[i]))]
        roles |= {"code_system": systems[:1]} if systems else {}
    for role in USUAL_NAMES:
        # Every table needs its own ID; a label comes only from the column that the user named.
        if role not in roles and (role not in named or role in ("participant", "path")):
            options = _usual_columns(mapped, role, "stage" in named)
            filled = [column for column in options if filled_cells(table, column)] or options
            in_turn = role == "birth_date" or (is_adni(table) and role in _FILLED_IN_TURN)
            names = set(map(column_key, _FILLED_IN_TURN.get(role, USUAL_NAMES[role])))
            if in_turn and filled and column_key(table.columns[filled[0]]) in names:
                roles[role] = [i for i in options if column_key(table.columns[i]) in names]
            elif filled:
                roles[role] = filled[:1]
    if "verdict" not in roles:  # the day of a review dates no diagnosis
        _assign_dates(mapped)


def _rank(heading: str) -> int:
    keys = [column_key(name) for names in USUAL_NAMES.values() for name in names]
    return keys.index(column_key(heading)) if column_key(heading) in keys else len(keys)


def _usual_columns(mapped: MappedTable, role: str, stage_is_named: bool) -> list[int]:
    table, coded = mapped.table, "code" in mapped.roles
    keys = [column_key(heading) for heading in table.columns]

    def free(names: tuple[str, ...]) -> list[int]:
        present = (table.find(name) for name in names if column_key(name) in keys)
        return [i for i in present if i in mapped.unused()]

    options = [
        i for i in free(USUAL_NAMES[role]) if not _CHANGED_BY_BRACKETS.match(table.columns[i])
    ]
    if role == "diagnosed":
        if boxes := [i for i in mapped.unused() if _ticks_alzheimers(table, i)]:
            return boxes
        other_stage = stage_is_named or bool(CDR_KEYS.union(["stage"]) & set(keys))
        options += [i for i in free(_YES_OR_NO_NAMES) if _is_yes_or_no(table, i, other_stage)]
        return [i for i in options if has_plain_heading(table, i)]
    if role == "stage":
        yes_or_no = set(map(column_key, _YES_OR_NO_NAMES))
        options = [i for i in options if not (keys[i] in yes_or_no and _is_yes_or_no(table, i))]
        # Beside a code, `diagnosis` is its description.
        return [i for i in options if not coded or keys[i] in (*CDR_KEYS, "stage")]
    if role == "days" and "etiv" in keys:
        return options + free(("Delay",))  # OASIS-1's
    if role == "date" and not (mapped.roles.keys() & LABELS or is_adni(table)):
        return [i for i in options if keys[i] != "examdate"]
    if role == "scan_date" and not (mapped.roles.keys() & LABELS or is_adni(table)):
        return options + free(("exam_date", "examination_date"))  # in a radiology sheet
    return [] if role == "session" and coded else options


def _assign_dates(mapped: MappedTable) -> None:
    table, roles = mapped.table, mapped.roles
    headings = dict(_DATE_HEADINGS)
    if "code" in roles:
        headings["date"] = _DATE_OF_A_CODE
    else:  # beside a code, it is the end of the condition
        headings["follow_up_end"] += "|^enddate$"
    for role, pattern in headings.items():
        if role in ("recorded_date", "onset_date", "diagnosis_date") and not roles.keys() & LABELS:
            continue
        own = [
            column
            for column in mapped.unused()
            if re.search(pattern, column_key(table.columns[column])) and holds_dates(table, column)
        ]
        keys = [column_key(table.columns[column]) for column in own]
        own = [i for i, key in zip(own, keys, strict=True) if not _repeats_a_date(key, keys)]
        # Of several dates of recording the last counts. Other rivals are for the user to settle.
        if own and role not in roles and (len(own) == 1 or role == "recorded_date"):
            roles[role] = own


def _repeats_a_date(key: str, keys: list[str]) -> bool:
    """OMOP gives each date twice: as `death_date` and as `death_datetime`."""
    return key.endswith("datetime") and key.removesuffix("time") in keys


def lacks_date_like(roles: Roles, heading: str) -> bool:
    """Whether a heading is that of a person's date for which no one column could be chosen."""
    lacking = {"birth_date", "death_date", "follow_up_end"} - roles.keys()
    return any(re.search(_DATE_HEADINGS[role], column_key(heading)) for role in lacking)


def holds_dates(table: Table, column: int) -> bool:
    """Under a heading that says so, any long number is one: spreadsheets count the days."""
    said = re.search("(?<!up)date|datum|dt$", column_key(table.columns[column]))
    return mostly(
        table,
        column,
        lambda text: dates.looks_like_date(text) or (said and re.search(r"\d{4}", text)),
    )


def _code_columns(table: Table, columns: list[int]) -> list[int]:
    def holds_codes(column: int) -> bool:
        heading = table.columns[column]
        key = column_key(heading)
        if ABOUT_A_LABEL.search(key) or wording.is_doubted(heading.replace("_", " ")):
            return False
        if _CODE_HEADING.search(key):
            return any(re.search(r"\w\w\w", text) for text in filled_cells(table, column))
        return bool(_MAYBE_CODE_HEADING.search(key)) and mostly(table, column, holds_code)

    found = list(filter(holds_codes, columns))
    # In a study's own table, a bare `code` such as P01 is more likely the person's or the site's.
    has_label = set(map(column_key, table.columns)) & {*CDR_KEYS, "stage", "diagnosed", "group"}
    if has_label and [column_key(table.columns[i]) for i in found] == ["code"]:
        cells = filled_cells(table, found[0])
        return found if any(re.match("G30|F00|331", text) for text in cells) else []
    return found


def _names_systems(table: Table, column: int) -> bool:
    """Whether a column says, row by row, which system a code is of."""
    key = column_key(table.columns[column])
    return bool(
        re.search("system|vocab|version|(^|code|icd|dx|diagnosis)type", key)
        and not re.search("status|categor|severity|site", key)
        and mostly(table, column, systems_named, share=0)
    )


def filled_cells(table: Table, column: int) -> list[str]:
    """The first few thousand."""
    texts = filter(None, table.column(column))
    return list(itertools.islice(itertools.filterfalse(parsing.is_missing, texts), _CELLS_JUDGED))


def mostly(table: Table, column: int, test: Callable[[str], object], share: float = 0.5) -> bool:
    texts = filled_cells(table, column)
    fits = sum(bool(test(text)) for text in texts)
    return fits > 0 and fits >= share * len(texts)


def _is_yes_or_no(table: Table, column: int, other_stage: bool = False) -> bool:
    """A stray cell doesn't change what a column is: it becomes a question when it is read."""
    numbers = set(map(parsing.number, filled_cells(table, column)))
    if None not in numbers and is_adni(table):
        return False  # there, 1 means cognitively normal
    if None not in numbers and numbers - {0, 1} and not other_stage:
        return False  # numbered stages
    coded = None not in numbers and legend_of(table, column)
    return bool(coded) or mostly(table, column, parsing.is_yes_or_no, 0.25)


def _ticks_alzheimers(table: Table, column: int) -> bool:
    """REDCap gives each choice a column, as in `diagnosis___ad`; a lone box may be numbered."""
    if not (box := _CHECKBOX.fullmatch(table.columns[column])):
        return False
    field, choice = column_key(box["field"]), box["code"] or box["words"]
    names = set(map(column_key, (*USUAL_NAMES["diagnosed"], *_YES_OR_NO_NAMES)))
    alone = sum(heading.startswith(box["field"]) for heading in table.columns) == 1
    if is_recognised(choice) and wording.ALZHEIMER_WORD.search(choice):
        return field in names
    return alone and choice in ("1", "Yes") and field in names - {"diagnosis", "dx", "label"}


def is_redcap(table: Table) -> bool:
    """REDCap writes 0 for a box that wasn't on that row's form."""
    return any(
        _CHECKBOX.fullmatch(heading)
        or re.match("redcap|recordid$|eventname$|repeatinst", column_key(heading))
        for heading in table.columns
    )


def is_adni(table: Table) -> bool:
    keys = {column_key(column) for column in table.columns}
    marks = {"viscode", "viscode2", "phase", "dxcurren", "dxchange"}
    return bool(keys & {"rid", "ptid"}) and bool(keys & marks)


def has_people(roles: Roles) -> bool:
    return bool(roles.keys() & {"participant", "path"})
