"""Gives columns the roles that their headings, the options or the mapping make plain."""

import re

from adpu.records import dates, parsing, wording
from adpu.records.codes import holds_code, systems_named
from adpu.records.legends import has_plain_heading, legend_of
from adpu.records.mapped_table import CHECKBOX, Column, MappedTable
from adpu.records.settings import LabelSettings
from adpu.records.stages import is_recognised
from adpu.records.tables import column_key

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
    "diag_date, code_date, condition_start_date, condition_start_datetime, "
    "condition_era_start_date",
    "scan_date": "scan_date, date_of_scan, MRI_date, acq_date, acq_time, acquisition_date, "
    "study_date",
    "days": "days_to_visit, MR_Delay, days_from_entry",
    "birth_date": "birth_date, date_of_birth, DOB, born, birthday, birth_datetime, birth_year, "
    "year_of_birth, YOB",
    "age_at_scan": "age_at_scan, age_at_MRI, scan_age",
    "age": "age, age_years, age_at_visit, patient_age, Alter, âge, edad, età, leeftijd",
    "sex": "sex, gender, M/F, PTGENDER, gender_concept_id, gender_source_value, patient_sex, "
    "Geschlecht, sexe, sexo, geslacht",
    "site": "site, site_id, centre, center, hospital",
    "inferred": "inferred",
}
USUAL_NAMES = {role: tuple(names.split(", ")) for role, names in _USUAL.items()}
CDR_KEYS = frozenset(map(column_key, _CDR.split(", ")))
LABELS = frozenset({"diagnosed", "stage", "code"})
# Dates have too many headings to list, and are known by these and by their cells.
DATE_HEADINGS = {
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
    r"^(date(of)?)?(start|from|admi\w*?|service|event|encounter|episode|epi\w*start|contact|visit)?"
    r"(date|dt|time)*$|^(datum|fecha|dato)$"
)
DATES = ("date", *DATE_HEADINGS)
DIAGNOSIS_DATES = ("diagnosis_date", "onset_date", "recorded_date")
ROLES = (
    *dict.fromkeys((*USUAL_NAMES, *DATES)),
    *("code", "code_system", "description", "status", "note", "ignore"),
)

# Where most of what they hold is yes and no, these say who is diagnosed.
_YES_OR_NO_KEYS = ("diagnosis", "dx", "label", "ad", "alzheimer", "alzheimers", "dementia")
# Each of ADNI's phases filled in only one of these.
_FILLED_IN_TURN = {
    "participant": ("ptid", "rid"),
    "stage": ("diagnosis", "dxcurren", "dxchange"),
    "session": ("viscode2", "viscode"),
    "date": ("examdate", "visdate"),
}
_CODE_HEADING = re.compile(
    r"icd|snomed|^read(v?[23])?(code)?$|ctv3|(diag|dx|dgns|condition).*(code|cd|value)|"
    r"^conditionconceptid$|^conceptcd$|^codecoding\d*code$"
)
_SYSTEM = re.compile(r"(code|coding|diagnosis|dx)*(system|vocabulary(id)?)")
_MAYBE_CODE_HEADING = re.compile(r"diag|dx|cim|cie|^conditions?\d*$|^[ck]odes?\d*$")
# A code under such a heading may be no diagnosis that was made in life, so it is asked about.
_NOT_MADE = re.compile(r"referr|reason|indication|\border|death|cause")
ABOUT_A_LABEL = re.compile(
    r"date|dt$|year|^age|age$|days|proc|pcs|prcdr|version|type|system|status|desc|name|text|title|"
    r"term|seq|rank|famil|mother|father|parent|sibling|^fh|^(mom|dad)"
)
# What brackets may add to a heading without changing its meaning: not `CDR (sum of boxes)`.
_CHANGED_BY_BRACKETS = re.compile(
    r"(age|cdr)\s*[(\[](?!(in )?y|\d|glob|score|(at )?(scan|mri|visit|baseline))", re.IGNORECASE
)
_RANKS = [column_key(name) for names in USUAL_NAMES.values() for name in names]


def expected_names(settings: LabelSettings) -> list[str]:
    """Headings by which a table's header is known."""
    codes = ("code", "ICD", "ICD code", "ICD10", "condition_source_value")
    return [*_RANKS, *codes, *settings.named_columns.values()]


def assign_roles(table: MappedTable, settings: LabelSettings) -> None:
    """Fill in `table.roles`: by the options first, then the mapping, then the usual headings."""
    roles, named = table.roles, settings.named_columns
    roles |= {role: [column] for role, name in named.items() if (column := table.find(name))}
    if "diagnosed" in roles and roles["diagnosed"][0].mostly(holds_code):
        roles["code"] = roles.pop("diagnosed")
    by_option = set(roles)
    for column in sorted(table.unused(), key=lambda one: [*_RANKS, one.key].index(one.key)):
        role = table.mapping.answer(column.address("columns"), ROLES)
        if role and role not in by_option:
            roles.setdefault(role, []).append(column)
    if "diagnosed" not in named and (codes := _code_columns(table)):
        roles["code"] = sorted([*roles.get("code", ()), *codes], key=lambda one: one.position)
    if "code" in roles and "code_system" not in roles:
        systems = list(filter(_names_systems, table.unused()))
        systems += [column for column in table.unused() if _SYSTEM.fullmatch(column.key)]
        roles |= {"code_system": systems[:1]} if systems else {}
    for role in USUAL_NAMES:
        # Every table needs its own ID; a label comes only from the column that the user named.
        wanted = role not in roles and (role not in named or role in ("participant", "path"))
        if wanted and (options := _usual_columns(table, role, "stage" in named)):
            best = next((column for column in options if column.filled), options[0])
            in_turn = _FILLED_IN_TURN.get(role, ()) if table.is_adni else ()
            together = [one for one in options if role == "birth_date" or one.key in in_turn]
            roles[role] = together if best in together else [best]
    if "verdict" not in roles:  # the day of a review dates no diagnosis
        _assign_dates(table)


def _usual_columns(table: MappedTable, role: str, stage_is_named: bool) -> list[Column]:
    unused, coded = table.unused(), "code" in table.roles
    radiology = not (table.with_role(*LABELS) or table.is_adni)  # where an exam is a scan

    def free(*names: str) -> list[Column]:
        return [column for name in names if (column := table.find(name)) and column in unused]

    options = [c for c in free(*USUAL_NAMES[role]) if not _CHANGED_BY_BRACKETS.match(c.heading)]
    if role == "diagnosed":
        other_stage = stage_is_named or bool(table.keys & {*CDR_KEYS, "stage"})
        options += [one for one in free(*_YES_OR_NO_KEYS) if _is_yes_or_no(one, other_stage)]
        return list(filter(_ticks_alzheimers, unused)) or list(filter(has_plain_heading, options))
    if role == "stage" and coded:  # beside a code, `diagnosis` is its description
        return [column for column in options if column.key in (*CDR_KEYS, "stage")]
    if role == "stage":
        return [one for one in options if not (one.key in _YES_OR_NO_KEYS and _is_yes_or_no(one))]
    if role == "days" and "etiv" in table.keys:
        return options + free("Delay")  # OASIS-1's
    if role == "date" and radiology:
        return [column for column in options if column.key != "examdate"]
    if role == "scan_date" and radiology:
        return options + free("exam_date", "examination_date")
    return [] if role == "session" and coded else options


def _assign_dates(table: MappedTable) -> None:
    headings = dict(DATE_HEADINGS)
    if "code" in table.roles:
        headings["date"] = _DATE_OF_A_CODE
    else:  # beside a code, it is the end of the condition
        headings["follow_up_end"] += "|^enddate$"
    for role, pattern in headings.items():
        if role in table.roles or (role in DIAGNOSIS_DATES and not table.with_role(*LABELS)):
            continue
        own = [one for one in table.unused() if re.search(pattern, one.key) and holds_dates(one)]
        # OMOP gives each date twice: as `death_date` and as `death_datetime`.
        own = [one for one in own if not any(one.key == f"{other.key}time" for other in own)]
        # Of several dates of recording the last counts. Other rivals are for the user to settle.
        if len(own) == 1 or (own and role == "recorded_date"):
            table.roles[role] = own


def holds_dates(column: Column) -> bool:
    """Whether most cells are dates. Under a heading that says so, any long number is one."""
    said = re.search("(?<!up)date|datum|dt$", column.key)
    return column.mostly(lambda t: dates.looks_like_date(t) or (said and re.search(r"\d{4}", t)))


def _code_columns(table: MappedTable) -> list[Column]:
    def holds_codes(column: Column) -> bool:
        about_something_else = ABOUT_A_LABEL.search(column.key) or _NOT_MADE.search(column.words)
        if about_something_else or wording.is_doubted(column.words):
            return False
        if _CODE_HEADING.search(column.key):
            return any(re.search(r"\w\w\w", text) for text in column.filled)
        return bool(_MAYBE_CODE_HEADING.search(column.key)) and column.mostly(holds_code)

    found = list(filter(holds_codes, table.unused()))
    # In a study's own table, a bare `code` such as P01 is more likely the person's or the site's.
    has_label = table.keys & {*CDR_KEYS, "stage", "diagnosed", "group"}
    if has_label and [column.key for column in found] == ["code"]:
        return found if any(re.match("G30|F00|331", text) for text in found[0].filled) else []
    return found


def _names_systems(column: Column) -> bool:
    """Whether a column says, row by row, which system a code is of."""
    return bool(
        re.search("system|vocab|version|(^|code|cd|icd|dx|diagnosis)type", column.key)
        and not re.search("status|categor|severity|site", column.key)
        and column.mostly(systems_named, share=0)
    )


def _is_yes_or_no(column: Column, other_stage: bool = False) -> bool:
    """Whether a column is of yes and no. A stray cell becomes a question when it is read."""
    numbers = set(map(parsing.number, column.filled))
    if None not in numbers:
        # In ADNI, 1 means cognitively normal; elsewhere, more numbers than two are stages.
        if column.table.is_adni or (numbers - {0, 1} and not other_stage):
            return False
        if legend_of(column):
            return True
    return column.mostly(parsing.is_yes_or_no, 0.25)


def _ticks_alzheimers(column: Column) -> bool:
    """Whether it is REDCap's box for the disease: `diagnosis___ad`, or a lone numbered one."""
    if not (box := CHECKBOX.fullmatch(column.heading)):
        return False
    field, choice = column_key(box["field"]), box["code"] or box["words"]
    names = {*map(column_key, USUAL_NAMES["diagnosed"]), *_YES_OR_NO_KEYS}
    alone = sum(one.heading.startswith(box["field"]) for one in column.table.columns) == 1
    if is_recognised(choice) and wording.ALZHEIMER_WORD.search(choice):
        return field in names
    return alone and choice in ("1", "Yes") and field in names - {"diagnosis", "dx", "label"}
