"""Moved."""

from adpu.cohort.quality import TO_CHECK, measures_of, scans_to_check  # noqa: F401
