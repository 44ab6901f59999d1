"""The visit and its day, as OASIS writes them into IDs and sessions."""

import re

OASIS_ID = re.compile(r"oas(?:is)?([1-4])_?(\d{4})(?:_(mr\d+))?")


def split_visit(identifier: str) -> tuple[str, str | None]:
    """OASIS writes the visit into the ID: `OAS1_0001_MR2` is `OAS1_0001` at `MR2`."""
    match = OASIS_ID.fullmatch(identifier.casefold())
    if match and match[3]:
        return identifier[: match.start(3) - 1], identifier[match.start(3) :]
    return identifier, None


def stated_days(session: str) -> float | None:
    """Days from entry, as OASIS-3 writes them: `d0129`."""
    match = re.search(r"(?:^|[-_])d(\d{4})$", session.casefold())
    return float(match[1]) if match else None
