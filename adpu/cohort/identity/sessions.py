"""Moved."""

from adpu.cohort.identity.ids import is_safe_to_show, session_key  # noqa: F401
from adpu.records.parsing import DAYS_IN_A_YEAR  # noqa: F401
