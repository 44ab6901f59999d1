"""IDs and sessions' names: which spellings are one, how they sort, and which are safe to show."""

import functools
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from adpu.records.parsing import DAYS_IN_A_YEAR, OASIS_ID

_ADNI = re.compile(r"(?:adni)?(\d{3})_?s_?(\d{4,5})")
_PLAIN = re.compile(r"(?!oas|adni)([a-z]*)0*([0-9]+)", re.IGNORECASE | re.ASCII)
NUMBERED_PERSON = re.compile(r"(?:subj(?:ect)?|participant|pat(?:ient)?|person|case)-(\d+)")
_DATE = re.compile(r"(?<!\d)((19|20)\d\d\D?[01]\d\D?[0-3]\d|[0-3]\d\D?[0-3]\d\D?(19|20)\d\d)")
_AS_NAMES_ARE_WRITTEN = re.compile(r"\w[^\t\n\r<>=*!$%&|;:?{}\\\"]*")
_GIVEN_BY_ADPU = re.compile(r"^(unnamed|inferred|picture|patient|p)-[0-9a-f-]+$")
_WORDS_IN_CODES = frozenset(
    {"sub", "subj", "subject", "participant", "patient", "pat", "person", "case", "scan", "mri"}
    | {"mrn", "ses", "run", "mpr", "mprage", "brain", "head", "anat", "img", "image", "vol"}
    | {"oas", "oasis", "adni", "ixi", "aibl", "nacc", "miriad", "synthetic"}
)

_BASELINE = ("bl", "baseline", "sc", "scmri", "screening", "init", "initial", "pre")
_EVENTS = "op|operative|surgery|treatment|therapy|test|intervention"
_SAFE_WORDS = (
    rf"{'|'.join(_BASELINE)}|(pre|post)[-_]?({_EVENTS})?|mr|v|visit|session|tp|t|wave|fu|"
    r"follow[-_ ]?up|test|retest|m|month|y|year|w|week"
)


@functools.lru_cache(2**19)
def id_key(identifier: str) -> str:
    """One key for every spelling of an ID: `sub-007`, `007` and `7`, or `P_01` and `p1`."""
    if plain := _PLAIN.fullmatch(identifier):  # a hospital's millions, without the rules below
        return f"{plain[1].lower()}-{plain[2]}" if plain[1] else plain[2]
    text = _spelling(identifier)
    if known := OASIS_ID.fullmatch(text):
        text = f"oas{known[1]}-{known[2]}"
    elif known := _ADNI.fullmatch(text):
        text = f"{known[1]}s{known[2]}"
    elif re.fullmatch(r"[\d ]+|\d{3}-\d{3}-\d{4}|\d{1,3}(,\d{3})+", text):  # grouped digits
        text = re.sub(r"\D", "", text)
    runs = re.findall(r"\d+|[^\W\d_]+", text)
    return "-".join(run.lstrip("0") or "0" for run in runs) or text


def _spelling(identifier: str) -> str:
    text = unicodedata.normalize("NFKC", identifier).strip().casefold()
    text = re.sub(r"^sub[-_]|(?<=^oas\d_\d{4})_mr\d+$", "", text)
    return re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", text)  # a number that went through a float


def natural_key(text: str) -> tuple[tuple[int, str], ...]:
    """A key that sorts `2` before `10`."""
    runs = re.findall(r"[0-9]+|[^0-9]+", text.casefold())
    return tuple(
        (len(run.lstrip("0")), run.lstrip("0")) if run[0] in "0123456789" else (10**6, run)
        for run in runs
    )


def looks_like_code(text: str) -> bool:
    """Whether a text is like `P017` or `sub-04_T1w`, and could not be a name or hold a date."""
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,40}", text) or _DATE.search(text):
        return False
    words = re.findall("[a-z]+", text.casefold())
    unknown = [word for word in words if len(word) > 1 and word not in _WORDS_IN_CODES]
    return bool(re.search(r"\d", text)) and len("".join(unknown)) <= 2


def could_identify(identifiers: Collection[str]) -> set[str]:
    """The IDs that seem to hold a name or a date. A study's IDs share their words; names don't."""

    def words(text: str) -> set[str]:
        parts = re.split(r"[\W_]+", re.sub(_GIVEN_BY_ADPU, "", text))
        found = (re.fullmatch(r"\d*([^\W\d]+)\d*", part) for part in parts)
        return {match[1].casefold() for match in found if match} - _WORDS_IN_CODES

    worded = [text for text in identifiers if not text.isdigit()]  # a hospital's millions aren't
    uses = Counter(word for text in worded for word in words(text))
    shared = max(2, min(10, len(identifiers) // 4))

    def is_telling(text: str) -> bool:
        own = [word for word in words(text) if uses[word] < shared]
        spoken = [word for word in own if len(word) > 1 and re.search("[aeiouy]|[^a-z]", word)]
        year = re.search(r"(?<!\d)19\d\d(?!\d)", text)
        dated = _DATE.search(text) and (own or re.search(r"\d\d[-./]\d\d[-./]\d\d", text))
        named = spoken and (year or len(own) > 1 or len(spoken[0]) > 3 or not text.isascii())
        return bool(dated or (named and (year or _AS_NAMES_ARE_WRITTEN.fullmatch(text))))

    return set(filter(is_telling, worded))


class Register:
    """The IDs that scans carry, against which a table's IDs are looked up.

    Where scans carry both `07` and `007`, these stay two people, and a row must match exactly.
    """

    def __init__(self, identifiers: Iterable[str]) -> None:
        self._spellings: dict[str, set[str]] = defaultdict(set)
        self._by_number: dict[str, set[str]] = defaultdict(set)  # 7 for subject7; ADNI's RID
        for identifier in identifiers:
            text, key = _spelling(identifier), id_key(identifier)
            adni = _ADNI.fullmatch(text)
            self._spellings[key].add(key if adni or OASIS_ID.fullmatch(text) else text)
            if adni:
                self._by_number[id_key(adni[2])].add(key)
            elif numbered := NUMBERED_PERSON.fullmatch(key):
                self._by_number[numbered[1]].add(key)

    def key(self, identifier: str) -> str:
        key = id_key(identifier)
        if key not in self._spellings:
            return min(meant) if len(meant := self._by_number.get(key, ())) == 1 else key
        return key if len(self._spellings[key]) == 1 else f"{key}={_spelling(identifier)}"


def _plain(session: str) -> str:
    return re.sub(r"[\W_]+", "", re.sub(r"^ses[-_]|[.,]0$", "", session.casefold()))


def session_key(session: str) -> tuple[int, Any]:
    """A key that sorts visits, and is one for `ses-01` and `visit 1`, or `bl` and `M00`."""
    text = _plain(session)
    if text in _BASELINE or re.fullmatch(f"pre({_EVENTS})|test", text):
        return 0, 0
    if months := re.fullmatch(r"(?:m|month)0*(\d{1,3})", text):
        return 0, int(months[1])
    return 1, natural_key(re.sub(r"^(mr|v|visit|session|ses|tp)(?=\d)", "", text))


def planned_days(session: str) -> float | None:
    """When a visit such as `bl` or `M06` was due."""
    group, months = session_key(session)
    return round(months * DAYS_IN_A_YEAR / 12) if group == 0 else None


def is_safe_to_show(session: str) -> bool:
    """Whether a session is a usual word and a small number, and so holds no name or date."""
    pattern = rf"(ses[-_])?(({_SAFE_WORDS})?[-_ ]?\d{{0,3}}|d\d{{4}})"
    return bool(re.fullmatch(pattern, session.casefold()))
