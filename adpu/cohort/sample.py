"""Moved."""

from adpu.cohort.participants import Covariates, Sample  # noqa: F401
