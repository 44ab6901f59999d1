"""Decides whether a PatientID can stand for a person, and reads age and dates."""

import datetime
import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from adpu.records.parsing import CAPPED_AGE
from adpu.scans.dicom.header import Patient, Series
from adpu.scans.scan import FIRST_MRI_YEAR, opaque_digest

_PLACEHOLDER = re.compile(
    r"|0+|x+|anon(ym[a-z]*)?(patient|id)?|unknown|none|null|na|noid|removed|deidentified|"
    r"patient(id|name)?|subject|sub|test|dummy|volunteer|case"
)
_IDS_UNDER_A_STUDY_NAME = 3  # a name on this many IDs is a project's, not a person's
_UNITS_PER_YEAR = {"Y": 1, "": 1, "M": 12, "W": 52.18, "D": 365.25}
_OLDEST_YEARS = 115
_DUMMY_DATES = {datetime.date(year, 1, 1) for year in (1980, 1990, 1999, 2000, 2001)}

NO_ID = "PatientID is blank or a placeholder, so the person is not known"
SHARED_ID = "PatientID is shared by different patients, so the person is not known"
NAME_AS_ID = "PatientID holds the patient's name, so a code stands in for it"
SECOND_ID = "another PatientID has the same name, sex and birth date, so the two are one person"
BIRTH_DATE_IN_ID = "PatientID holds the date of birth, so a pseudonym stands in for it"


@dataclass(frozen=True)
class Identity:
    participant: str | None
    caveat: str | None = None
    same_as: str | None = None  # the first of this person's IDs, if they have several


def identify(records: Iterable[tuple[Patient, Series]]) -> dict[str, Identity]:
    """What each PatientID is worth, judged from every series that carries it."""
    by_id = defaultdict(list)
    ids_by_name = defaultdict(set)
    for patient, series in records:
        by_id[patient.id].append((patient, series))
        ids_by_name[patient.name].add(patient.id)

    identities = {}
    ids_by_person = defaultdict(set)
    for id_, own in by_id.items():
        patients = {patient for patient, _ in own}
        names = {p.name for p in patients if len(ids_by_name[p.name]) < _IDS_UNDER_A_STUDY_NAME}
        if _PLACEHOLDER.fullmatch("".join(_tokens(id_))):
            identities[id_] = Identity(None, NO_ID)
        elif _are_different_people(own):
            identities[id_] = Identity(None, SHARED_ID)
        elif any(_holds_name(id_, name) for name in names):
            # Salted with a UID: a digest of the name alone could be undone with a list of names.
            code = opaque_digest(min(series.uid for _, series in own), id_)
            identities[id_] = Identity(f"patient-{code}", NAME_AS_ID)
        elif any(holds_birth_date(id_, birth_date(patient)) for patient in patients):
            identities[id_] = Identity(id_, BIRTH_DATE_IN_ID)
        else:
            identities[id_] = Identity(id_)
            for patient in (p for p in patients if p.name in names and _is_fully_named(p)):
                ids_by_person[_name_parts(patient.name), patient.birth_date, patient.sex].add(id_)
    for first, *others in map(sorted, ids_by_person.values()):
        for id_ in others:
            identities[id_] = replace(identities[id_], caveat=SECOND_ID, same_as=first)
    return identities


def _is_fully_named(patient: Patient) -> bool:
    """Whether name and birth date are real enough that nobody else would have both."""
    born = birth_date(patient)
    named = len(_name_parts(patient.name)) > 1 and not re.search(r"\d", patient.name)
    return named and born is not None and (born.month, born.day) not in ((1, 1), (7, 1))


def scan_date(series: Series) -> datetime.date | None:
    """The day of a scan. None for an anonymiser's dummy."""
    date = _date(series.date)
    if not date or date.year < FIRST_MRI_YEAR or series.dates_are == "REMOVED":
        return None
    return None if date.year == datetime.MAXYEAR or date in _DUMMY_DATES else date


def age_at_scan(patient: Patient, series: Series) -> float | None:
    """The stated age, or else whole years from the birth date, which more would give away."""
    stated = re.fullmatch(r"(\d+) ?([YMWD]?)", patient.age)
    age = round(int(stated[1]) / _UNITS_PER_YEAR[stated[2]], 1) if stated else 0
    born, scanned = birth_date(patient), scan_date(series)
    # A birth date may have been left as it was when the other dates were moved.
    if not age and born and scanned and series.dates_are != "MODIFIED":
        age = scanned.year - born.year - ((scanned.month, scanned.day) < (born.month, born.day))
    return float(age) if 0 < age <= _OLDEST_YEARS else None


def _date(text: str) -> datetime.date | None:
    try:
        return datetime.date.fromisoformat(text.replace(".", "-"))
    except ValueError:
        return None


def birth_date(patient: Patient) -> datetime.date | None:
    date = _date(patient.birth_date)
    return date if date and date.year > 1901 else None  # anonymisers write 1900 or 1901


def _tokens(text: str) -> list[str]:
    plain = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.findall(r"[^\W\d_]+|\d+", "".join(plain).casefold())


def _name_parts(name: str) -> tuple[str, ...]:
    return tuple(token for token in _tokens(name) if not _PLACEHOLDER.fullmatch(token))


def _are_different_people(records: list[tuple[Patient, Series]]) -> bool:
    patients = {patient for patient, _ in records}
    births = {born for patient in patients if (born := birth_date(patient))}
    if len(births) > 1 or {"F", "M"} <= {patient.sex for patient in patients}:
        return True
    birth_years = [
        scanned.year - age
        for patient, series in records
        if (scanned := scan_date(series)) and (age := age_at_scan(patient, series))
        if age < CAPPED_AGE
    ]
    if birth_years and max(birth_years) - min(birth_years) > 2:
        return True
    id_ = "".join(_tokens(records[0][0].id))
    # Names that only add a visit to the ID, or that are placeholders, say nothing either way.
    names = {_name_parts(p.name) for p in patients if id_ not in "".join(_tokens(p.name))} - {()}
    return any(
        # With one birth date, a changed surname or spelling is still the same person.
        one.isdisjoint(other) if births else not (one <= other or other <= one)
        for one, other in itertools.combinations(map(set, names), 2)
    )


def _holds_name(id_: str, name: str) -> bool:
    """Whether an ID holds a name. One with digits is only a study's code, put in both fields."""
    if re.search(r"\d", name):
        return False
    parts = _name_parts(name)
    words = [token for token in _tokens(id_) if not token.isdigit()]
    return any(
        (len(part) > 2 and part in words) or (len(part) > 3 and part in "".join(words))
        for part in parts
    ) or (len(parts) > 1 and "".join(words) in ("".join(parts), "".join(reversed(parts))))


def holds_birth_date(id_: str, born: datetime.date | None) -> bool:
    digits, plain = re.sub(r"\D", "", id_), "".join(_tokens(id_))
    return born is not None and (
        any(f"{born:{one}}" in digits for one in ("%y%m%d", "%d%m%y", "%m%d%y", "%d%m%Y", "%m%d%Y"))
        or any(f"{born:{one}}".casefold() in plain for one in ("%d%b%y", "%d%b%Y"))
    )
