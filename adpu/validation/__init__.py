"""Checks of adpu itself: the paper's suites, and speed."""
