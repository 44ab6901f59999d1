"""Moved."""

from adpu.records.parsing import split_visit  # noqa: F401
