"""Whose each scan is, and which visit it is from."""
