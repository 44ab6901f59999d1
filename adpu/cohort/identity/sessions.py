"""Moved."""

from adpu.cohort.identity.ids import session_key  # noqa: F401
from adpu.records.parsing import DAYS_IN_A_YEAR  # noqa: F401
