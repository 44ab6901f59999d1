"""The errors that adpu reports by name, without a traceback."""


class UserError(Exception):
    """The user's mistake. The message names the file or setting, the cause and the remedy."""


class UnusableScan(UserError):
    """One scan can't be used; the others can.

    The message becomes the scan's `reason` in `cohort.csv`, so it holds no path and no name.
    """


class TrainingError(Exception):
    """Training broke down, so there is no result to report."""
