"""Which column of a label table holds what."""

import re
from pathlib import Path

from adpu.cohort.labels import parsing
from adpu.cohort.labels.tables import Table, column_key
from adpu.cohort.settings import LabelSettings
from adpu.errors import UserError

# For each field, the usual column names, best first.
_USUAL = {
    "participant": "participant, participant_id, subject_id, subject, subj_id, subj, sub, PTID, "
    "patient_id, patient, patient_number, patient_no, MRN, medical_record_number, hospital_number, "
    "hospital_no, hospital_id, NHS_number, RID, OASISID, NACCID, person_id, case_id, PID, ID, "
    "participants, subjects, patients, IDs",
    "path": "path, file_path, relative_path, image_path, scan_path, file, filename, image, folder",
    "diagnosed": "diagnosed, is_diagnosed, diagnosed_AD, AD_diagnosed, labelled, labeled",
    "stage": "stage, CDR, CDGLOBAL, CDR_global, global_CDR, CDRTOT, CDRGLOB, DX, diagnosis, "
    "DXCURREN, DXCHANGE, research_group, group, DX_bl, label, class",
    "confirmed_healthy": "confirmed_healthy",
    "verdict": "verdict",
    "blinded": "blinded",
    "slice": "slice, slice_number, slice_index, slice_no",
    "session": "session, session_id, MRI_ID, VISCODE2, VISCODE, visit, visit_id, "
    "visit_number, visit_code, timepoint",
    "date": "label_date, EXAMDATE, VISDATE, visit_date, date_of_visit, assessment_date, "
    "diagnosis_date, date_of_diagnosis, date_diagnosed, date",
    "scan_date": "scan_date, date_of_scan, MRI_date, acq_date, acq_time, acquisition_date, "
    "study_date",
    "days": "days_to_visit, MR_Delay, days_from_entry, delay",
    "age": "age, age_at_scan, age_years, age_at_visit",
    "sex": "sex, gender, M/F, PTGENDER",
    "site": "site, site_id, centre, center, hospital",
    "inferred": "inferred",
}
USUAL_NAMES = {field: tuple(names.split(", ")) for field, names in _USUAL.items()}

# With nothing but yes and no in them, these say who is diagnosed.
_YES_OR_NO_NAMES = ("diagnosis", "DX", "label", "AD", "Alzheimer", "Alzheimers", "dementia")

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
    return [*usual, *named_by_user(settings).values()]


def find_columns(table: Table, settings: LabelSettings) -> dict[str, int]:
    """Field to position. A column named by the user may be in another of their tables."""
    named = named_by_user(settings)
    found = {field: i for field, name in named.items() if (i := table.find(name)) is not None}

    def free(names: tuple[str, ...]) -> list[int]:
        keys = {column_key(column) for column in table.columns}
        present = (table.find(name) for name in names if column_key(name) in keys)
        return [i for i in present if i is not None and i not in found.values()]

    yes_or_no = [i for i in free(_YES_OR_NO_NAMES) if _only_yes_or_no(table, i)]
    for field, names in USUAL_NAMES.items():
        # Every table needs its own ID; a label comes only from the column that the user named.
        if field in found or (field in named and field not in ("participant", "path")):
            continue
        options = free(names)
        if field == "diagnosed":
            options += yes_or_no
        elif field == "stage":
            options = [i for i in options if i not in yes_or_no]
        if options:
            found[field] = next((i for i in options if _filled(table, i)), options[0])
    return found


def require_key_column(table: Table, found: dict[str, int]) -> None:
    if "participant" not in found and "path" not in found:
        raise UserError(
            f"{table.path} has no column for the participant or the path. "
            f"{_header_of(table)}Name one with --id-column or --path-column."
        )


def _header_of(table: Table) -> str:
    """The first row is quoted only if it is surely a header: otherwise it may hold a name."""
    keys = {column_key(name) for names in USUAL_NAMES.values() for name in names}
    if not keys & {column_key(column) for column in table.columns}:
        return f"Line {table.header.line} was taken for its header. "
    return f"Its columns are: {', '.join(filter(None, table.columns[:30]))}. "


def is_bids_participants(path: Path) -> bool:
    return bool(re.fullmatch(r"participants\.tsv", path.name, re.IGNORECASE))


def _filled(table: Table, column: int) -> list[str]:
    return [row.cells[column] for row in table.rows if not parsing.is_missing(row.cells[column])]


def _only_yes_or_no(table: Table, column: int) -> bool:
    values = _filled(table, column)
    if is_adni(table) and all(parsing.number(value) is not None for value in values):
        return False  # there, 1 means cognitively normal
    return bool(values) and all(map(parsing.is_yes_or_no, values))


def is_adni(table: Table) -> bool:
    keys = {column_key(column) for column in table.columns}
    return bool(keys & {"rid", "ptid"}) and bool(keys & {"viscode", "viscode2", "phase"})
