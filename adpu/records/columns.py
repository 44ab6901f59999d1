"""Which column of a label table holds what."""

import itertools
import re
from collections.abc import Callable

from adpu.errors import UserError
from adpu.records import parsing
from adpu.records.codes import holds_icd_code, is_doubted
from adpu.records.legends import legend_of
from adpu.records.settings import LabelSettings
from adpu.records.stages import CDR_VALUES, DEMENTIA_WORD, is_recognised
from adpu.records.tables import Table, column_key

Found = dict[str, list[int]]  # field to its columns

_CDR = "CDR, CDGLOBAL, CDR_global, global_CDR, CDRTOT, CDRGLOB"
# For each field, the usual column names, best first.
_USUAL = {
    "participant": "participant, participant_id, subject_id, subject, subj_id, subj, sub, PTID, "
    "patient_id, patient, patient_number, patient_no, MRN, medical_record_number, hospital_number, "
    "hospital_no, hospital_id, NHS_number, RID, OASISID, NACCID, person_id, person, case_id, PID, "
    "ID, participants, subjects, patients, IDs",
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
    "age": "age, age_at_scan, age_years, age_at_visit",
    "sex": "sex, gender, M/F, PTGENDER, gender_concept_id, gender_source_value",
    "site": "site, site_id, centre, center, hospital",
    "inferred": "inferred",
}
USUAL_NAMES = {field: tuple(names.split(", ")) for field, names in _USUAL.items()}
CDR_KEYS = frozenset(map(column_key, _CDR.split(", ")))
LABELS = frozenset({"diagnosed", "stage", "code"})
CONCEPT_ID = "conditionconceptid"  # OMOP's own numbers, which are no ICD codes

# Where most of what they hold is yes and no, these say who is diagnosed.
_YES_OR_NO_NAMES = ("diagnosis", "DX", "label", "AD", "Alzheimer", "Alzheimers", "dementia")
# Each of ADNI's phases filled in only one of these.
_ADNI_BY_PHASE = {
    "participant": ("PTID", "RID"),
    "stage": ("DIAGNOSIS", "DXCURREN", "DXCHANGE"),
    "session": ("VISCODE2", "VISCODE"),
    "date": ("EXAMDATE", "VISDATE"),
}
_CODE_HEADING = re.compile(rf"icd|snomed|(diag|dx|condition).*(code|cd|value)|{CONCEPT_ID}")
_MAYBE_CODE_HEADING = re.compile(r"diag|dx|cim|cie|^conditions?\d*$|^codes?\d*$")
_ABOUT_A_LABEL = re.compile(
    r"date|dt$|year|^age|age$|days|proc|pcs|prcdr|version|type|system|status|desc|name|text|title|"
    r"seq|rank|famil|mother|father|parent|sibling|^fh|^(mom|dad)"
)
_QUALIFIES_A_LABEL = re.compile(r"status|certain|sicherh|qualif")
_QUALIFIES_A_CODE = re.compile(r"desc|^diagnosis$|system|vocab|(^|code|icd|dx|diagnosis)type")
# Dates whose headings vary too much to list, and are known by these and by their cells.
_FOLLOW_UP = {
    "death_date": "death|deceas|died|^dod$",
    "follow_up_end": "follow.*(end|last)|(end|last).*follow|censor|last(seen|contact)|dereg|"
    "observation.*end|^enddate$",
}
# What brackets may add to a heading without changing its meaning: not `CDR (sum of boxes)`.
_CHANGED_BY_BRACKETS = re.compile(
    r"(age|cdr)\s*[(\[](?!(in )?y|\d|glob|score|(at )?(scan|mri|visit|baseline))", re.IGNORECASE
)
_CELLS_JUDGED = 2000

FLAGS = {
    "participant": "--id-column",
    "path": "--path-column",
    "diagnosed": "--diagnosed-column",
    "stage": "--stage-column",
    "confirmed_healthy": "--confirmed-healthy-column",
}


def named_by_user(settings: LabelSettings) -> dict[str, str]:
    names = {
        "participant": settings.id_column,
        "path": settings.path_column,
        "diagnosed": settings.diagnosed_column,
        "stage": settings.stage_column,
        "confirmed_healthy": settings.confirmed_healthy_column,
    }
    return {field: name for field, name in names.items() if name}


def expected_names(settings: LabelSettings) -> list[str]:
    usual = [name for names in USUAL_NAMES.values() for name in names]
    codes = ("code", "ICD", "ICD code", "ICD10", "condition_source_value")
    return [*usual, *codes, *named_by_user(settings).values()]


def find_columns(table: Table, settings: LabelSettings, follow_up: bool = False) -> Found:
    """A column named by the user may be in another of their tables."""
    named = named_by_user(settings)
    found = {field: [i] for field, name in named.items() if (i := table.find(name)) is not None}
    keys = [column_key(column) for column in table.columns]

    def free(names: tuple[str, ...]) -> list[int]:
        present = (table.find(name) for name in names if column_key(name) in keys)
        return [i for i in present if i in unused(table, found)]

    if "diagnosed" in found and _mostly(table, found["diagnosed"][0], holds_icd_code):
        found["code"] = found.pop("diagnosed")
    elif "diagnosed" not in named and (codes := _code_columns(table, unused(table, found))):
        found["code"] = codes
    for field, names in USUAL_NAMES.items():
        # Every table needs its own ID; a label comes only from the column that the user named.
        if field in found or (field in named and field not in ("participant", "path")):
            continue
        options = [i for i in free(names) if not _CHANGED_BY_BRACKETS.match(table.columns[i])]
        if field == "diagnosed":
            other_stage = "stage" in named or bool(CDR_KEYS.union(["stage"]) & set(keys))
            options += [i for i in free(_YES_OR_NO_NAMES) if _is_yes_or_no(table, i, other_stage)]
        elif field == "stage":
            options = [i for i in options if not _is_yes_or_no_name(table, i)]
            if "code" in found:  # beside a code, `diagnosis` is its description
                options = [i for i in options if keys[i] in (*CDR_KEYS, "stage")]
        elif field == "days" and "etiv" in keys:
            options += free(("Delay",))  # OASIS-1's
        if options:
            found[field] = [next((i for i in options if _filled(table, i)), options[0])]
    if is_adni(table):
        for field, names in _ADNI_BY_PHASE.items():
            if field in found.keys() - named and keys[found[field][0]] in map(column_key, names):
                found[field] += free(names)
    for field, pattern in _FOLLOW_UP.items():
        # Beside a code, `end date` is the condition's.
        own = [
            i for i in _dates(table, found, pattern) if keys[i] != "enddate" or "code" not in found
        ]
        found |= {field: own[:1]} if own else {}
    if "code" in found:
        _date_codes(table, found)
    elif "date" in found:
        found.pop("diagnosis_date", None)
    elif "diagnosis_date" not in found and found.keys() & LABELS:
        own = _dates(table, found, "diag|dx")
        found |= {"diagnosis_date": own} if len(own) == 1 else {}
    if own := _qualifiers(table, found):
        found["status"] = own
    # What isn't needed is not read, so that a stray cell there stops nothing.
    idle = [*_FOLLOW_UP] * (not follow_up)
    idle += ["birth_date"] * ("age" in found and "diagnosis_date" not in found)
    return {field: own for field, own in found.items() if field not in idle}


def _dates(table: Table, found: Found, pattern: str) -> list[int]:
    """The unused columns of dates whose headings have this pattern."""
    headings = {i: column_key(table.columns[i]) for i in unused(table, found)}
    return [
        i
        for i, key in headings.items()
        if re.search(pattern, key)
        and _mostly(table, i, bool if re.search("date|datum|dt$", key) else parsing.looks_like_date)
    ]


def _qualifiers(table: Table, found: Found) -> list[int]:
    """The columns that could take back a row's diagnosis, as with `ruled out`."""
    patterns = [_QUALIFIES_A_LABEL] * bool(found.keys() & LABELS)
    patterns += [_QUALIFIES_A_CODE] * ("code" in found)
    return [
        i
        for i in unused(table, found)
        if any(pattern.search(column_key(table.columns[i])) for pattern in patterns)
        and any(map(is_doubted, set(table.column(i))))
    ]


def unused(table: Table, found: Found) -> list[int]:
    return sorted(set(range(len(table.columns))).difference(*found.values()))


def unused_labels(table: Table, found: Found) -> list[int]:
    """The columns that look as if they said who has the disease, but are not read."""

    def looks_like_label(column: int) -> bool:
        heading = table.columns[column].replace("_", " ")
        key = column_key(heading)
        if re.search("famil|mother|father|parent|sibling|^fh", key):
            return False
        if DEMENTIA_WORD.search(heading) or re.search("diagnos|^dx|cdr(?!s)", key):
            return _mostly(table, column, _could_be_label) and not _ABOUT_A_LABEL.search(
                re.sub("status|type", "", key)
            )
        return _mostly(table, column, is_recognised) and any(
            map(DEMENTIA_WORD.search, _filled(table, column))
        )

    return [column for column in unused(table, found) if looks_like_label(column)]


def _could_be_label(text: str) -> bool:
    in_words = is_recognised(text) or DEMENTIA_WORD.search(text) or parsing.is_yes_or_no(text)
    return bool(in_words) or parsing.number(text) in CDR_VALUES


def _could_be_code(text: str) -> bool:
    return holds_icd_code(text) or bool(re.fullmatch(r"\d{8,18}", text))  # SNOMED's


def _code_columns(table: Table, columns: list[int]) -> list[int]:
    def holds_codes(column: int) -> bool:
        key = column_key(table.columns[column])
        if _ABOUT_A_LABEL.search(key):
            return False
        if _CODE_HEADING.search(key):
            return _mostly(table, column, lambda text: bool(re.search(r"\w\w\w", text)), 0)
        return bool(_MAYBE_CODE_HEADING.search(key)) and _mostly(table, column, _could_be_code)

    found = list(filter(holds_codes, columns))
    # In a study's own table, a bare `code` such as P01 is more likely the person's or the site's.
    keys = set(map(column_key, table.columns))
    has_label = keys & {*CDR_KEYS, "stage", "diagnosed", "group"}
    if has_label and [column_key(table.columns[i]) for i in found] == ["code"]:
        return found if any(re.match("G30|F00|331", t) for t in _filled(table, found[0])) else []
    return found


def _date_codes(table: Table, found: Found) -> None:
    """In a table of codes, the date is that of the diagnosis, whatever it is called."""
    found.pop("session", None)
    headings = {i: column_key(table.columns[i]) for i in unused(table, found)}
    plain = found.pop("date", None)
    if "diagnosis_date" in found or not (dates := plain or _dates(table, found, "")):
        return
    starts = [i for i in dates if re.search("start|onset|admi|from|service", headings.get(i, ""))]
    if len(dates) > 1 and len(starts) != 1:
        raise UserError(
            f"{table.name} has several columns that could date its codes "
            f"({', '.join(table.columns[i] for i in dates)}). If one dates them all, call it "
            "diagnosis_date; otherwise give each diagnosis a row of its own."
        )
    found["diagnosis_date"] = starts or dates


def require_key_column(table: Table, found: Found) -> None:
    if "participant" not in found and "path" not in found:
        raise UserError(
            f"{table.name} has no column for the participant or the path. "
            f"{_header_of(table)}Name one with --id-column or --path-column."
        )


def _header_of(table: Table) -> str:
    """The first row is quoted only if it is surely a header: otherwise it may hold a name."""
    keys = set(map(column_key, expected_names(LabelSettings())))
    if not keys & {column_key(column) for column in table.columns}:
        return f"Line {table.header.line} was taken for its header. "
    return f"Its columns are: {', '.join(filter(None, table.columns[:30]))}. "


def _filled(table: Table, column: int) -> list[str]:
    texts = filter(None, table.column(column))
    return list(itertools.islice(itertools.filterfalse(parsing.is_missing, texts), _CELLS_JUDGED))


def _mostly(table: Table, column: int, test: Callable[[str], bool], share: float = 0.5) -> bool:
    texts = _filled(table, column)
    return any(fits := list(map(test, texts))) and sum(fits) >= share * len(texts)


def _is_yes_or_no(table: Table, column: int, other_stage: bool) -> bool:
    """A stray cell doesn't change what a column is: it stops the command when it is read."""
    numbers = set(map(parsing.number, _filled(table, column)))
    if None not in numbers and is_adni(table):
        return False  # there, 1 means cognitively normal
    if None not in numbers and numbers - {0, 1} and not other_stage:
        return False  # numbered stages
    coded = None not in numbers and legend_of(table, column)
    return bool(coded) or _mostly(table, column, parsing.is_yes_or_no, 0.25)


def _is_yes_or_no_name(table: Table, column: int) -> bool:
    named = column_key(table.columns[column]) in map(column_key, _YES_OR_NO_NAMES)
    return named and _is_yes_or_no(table, column, False)


def is_adni(table: Table) -> bool:
    keys = {column_key(column) for column in table.columns}
    marks = {"viscode", "viscode2", "phase", "dxcurren", "dxchange"}
    return bool(keys & {"rid", "ptid"}) and bool(keys & marks)
