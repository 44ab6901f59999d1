"""What the name of a session says: which visit it is, when it was, and whether it can be shown."""

import re
from typing import Any

from adpu.cohort.identity.ids import natural_key
from adpu.records.parsing import DAYS_IN_A_YEAR

_BASELINE = ("bl", "baseline", "sc", "scmri", "screening", "init", "initial", "pre")
_EVENTS = "op|operative|surgery|treatment|therapy|test|intervention"
_SAFE_WORDS = (
    rf"{'|'.join(_BASELINE)}|(pre|post)[-_]?({_EVENTS})?|mr|v|visit|session|tp|t|wave|fu|"
    r"follow[-_ ]?up|test|retest|m|month|y|year|w|week"
)


def _plain(session: str) -> str:
    return re.sub(r"[\W_]+", "", re.sub(r"^ses[-_]|[.,]0$", "", session.casefold()))


def session_key(session: str) -> tuple[int, Any]:
    """Equal for `ses-01`, `MR1` and `visit 1`, or for `bl` and `M00`; earlier visits sort first."""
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
    """A usual word and a small number can hold neither a name nor a date."""
    pattern = rf"(ses[-_])?(({_SAFE_WORDS})?[-_ ]?\d{{0,3}}|d\d{{4}})"
    return bool(re.fullmatch(pattern, session.casefold()))
