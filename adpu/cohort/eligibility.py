"""Who and what is left out by the study's own rules, although the scans are sound."""

import datetime
from collections import Counter
from collections.abc import Sequence

from adpu.cohort.demographics import Demographics
from adpu.cohort.diagnoses import Labeller
from adpu.cohort.findings import Findings
from adpu.cohort.identity.matching import Entry, Person
from adpu.cohort.selection import Candidate
from adpu.cohort.settings import CohortSettings
from adpu.records import codes
from adpu.records.mapped_table import are_few

# By kind of mismatch: why nothing that the records say of someone can be relied on.
UNRELIABLE = {
    "row_not_understood": "a row about them is not understood",
    "scan_date_disagrees": "the sources disagree on a scan's date",
    "sex_disagrees": "the sources disagree on their sex",
    "age_disagrees": "the sources disagree on their age or birth date",
    "implausible_dates": "a scan or diagnosis is dated outside their lifetime",
}
DIAGNOSED_LATER = "diagnosed long after the scan"
_RULES = _LATER, _UNDATED, _CODE, _YOUNG, _OLD, _NO_AGE = (
    "scanned after --as-of",
    "no scan date to compare with --as-of",
    "has a code given to --exclude-code",
    "younger than --min-age",
    "older than --max-age",
    "no age to compare with --min-age or --max-age",
)
REASONS = (*_RULES, *UNRELIABLE.values(), DIAGNOSED_LATER)


def exclude_unknown_then(
    entries: Sequence[Entry], as_of: datetime.date, findings: Findings
) -> dict[str, str]:
    reasons = {}
    for scan in (entry.scan for entry in entries):
        if scan.acquisition.date is None or scan.acquisition.date_is_shifted:
            reasons[scan.name] = _UNDATED
        elif scan.acquisition.date > as_of:
            reasons[scan.name] = _LATER
    if entries and len(reasons) == len(entries):
        findings.stop(
            "No scan is dated on or before --as-of. Choose a later date or, if the scans carry no "
            "true dates, add a scan_date column to a table."
        )
    return reasons


def require_dated_labels(
    people: Sequence[Person], labeller: Labeller, findings: Findings
) -> set[str]:
    """A label with no date may have been learned later, and so bring the future into training.

    Returns the keys of those who have one, if they are few enough to leave out instead.
    """
    undated = [
        (person.key, row)
        for person in people
        for row in labeller.known_rows(person)
        if row.known_on is None and labeller.steers_training(row)
    ]
    keys = {key for key, _ in undated}
    labelled = sum(any(map(labeller.steers_training, labeller.known_rows(p))) for p in people)
    if are_few(len(keys), len(people), labelled):
        return keys
    first = undated[0][1]
    findings.stop(
        f"--as-of needs the date on which each diagnosis and exclusion was made, and "
        f"{len(undated):,} have none{', or only that of onset' * first.by_onset}; the first is "
        f"{f'in {first.place}' if first.source else 'a folder'}. Give their dates in a column "
        "called diagnosis_date."
    )
    return set()


def why_ineligible(
    one: Candidate, labeller: Labeller, demographics: Demographics, settings: CohortSettings
) -> str | None:
    if any(row.code == codes.EXCLUDED for row in labeller.known_rows(one.person)):
        return _CODE
    if not settings.min_age and settings.max_age is None:
        return None
    age = demographics.covariates(one.person, one.visits)[one.index].age
    if age is None:
        return _NO_AGE
    if age < (settings.min_age or 0):
        return _YOUNG
    # Someone of 80 years and 6 months is 80.
    return _OLD if settings.max_age is not None and int(age) > settings.max_age else None


def count_left_out(
    people: Sequence[Person], included: set[str], excluded: dict[str, str]
) -> dict[str, int]:
    """`included` holds scans' names. Each person counts once, under the last rule they met."""
    counts: Counter[str] = Counter()
    for person in people:
        names = {entry.scan.name for entry in person.entries}
        own = {excluded.get(name) for name in names}
        if names.isdisjoint(included):
            counts.update([reason for reason in REASONS if reason in own][-1:])
    return dict(counts)
