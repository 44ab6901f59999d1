"""Who is in the study: the case definition, records that can be relied on, and limits of age."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from adpu.cohort.demographics import CovariateSources
from adpu.cohort.findings import Findings
from adpu.cohort.identity.copies import COPY
from adpu.cohort.identity.matching import Roster, Subject
from adpu.cohort.identity.paths import Side, side_of
from adpu.cohort.identity.visits import Candidate, visits_of
from adpu.cohort.labelling import Labeller
from adpu.cohort.participants import Participant
from adpu.cohort.settings import CohortSettings
from adpu.records.codes import DIAGNOSED, EXCLUDED
from adpu.records.mapping import FILE_NAME, are_few
from adpu.records.rows import LabelRow

# By kind of mismatch: why nothing that the records say of someone can be relied on.
UNRELIABLE = {
    "row_not_understood": "a row about them is not understood",
    "scan_date_disagrees": "the sources disagree on a scan's date",
    "sex_disagrees": "the sources disagree on their sex",
    "age_disagrees": "the sources disagree on their age or birth date",
    "implausible_dates": "a scan or diagnosis is dated outside their lifetime",
}
DIAGNOSED_LATER = "diagnosed long after the scan"
_RULES = AFTER_AS_OF, NO_DATE, _CODE, _YOUNG, _OLD, _NO_AGE = (
    "scanned after --as-of",
    "no scan date to compare with --as-of",
    "has a code given to --exclude-code",
    "younger than --min-age",
    "older than --max-age",
    "no age to compare with --min-age or --max-age",
)
REASONS = (COPY, *_RULES, *UNRELIABLE.values(), DIAGNOSED_LATER)  # for leaving out a sound scan


class Eligibility:
    """Everyone's records under the case definition, once compared with their scans' headers.

    Those whose records can't be relied on are left out in `findings`.
    """

    def __init__(
        self, roster: Roster, labeller: Labeller, settings: CohortSettings, findings: Findings
    ) -> None:
        self.labeller, self._settings, self._findings = labeller, settings, findings
        self._sides = roster.sides
        self.mismatches: dict[str, list[str]] = defaultdict(list)  # the kinds, by person's key
        self.people = [self._under_case_definition(person) for person in roster.people]
        usable = [one for person in self.people if (one := self._usable(person, None))]
        self.demographics = CovariateSources(usable, labeller, findings.mapping)
        undated = self._undated([one.person for one in usable]) if labeller.as_of else set()
        for person in (one.person for one in usable):
            kinds = self.mismatches[person.key]
            kinds += self.demographics.mismatches[person.key]
            if person.key in undated or any(row.left_out for row in labeller.known_rows(person)):
                kinds.append("row_not_understood")
            for kind in filter(UNRELIABLE.__contains__, kinds):
                findings.exclude(person.scan_names, UNRELIABLE[kind])
        if findings.strict:
            findings.mapping.require_answers()
        elif asked := findings.mapping.questions():
            findings.stop(
                f"Open questions: {len(asked):,}. Answer them in {FILE_NAME}, and give it to "
                "--mapping. Until then, the rows that they concern may be missing or misread."
            )

    def candidates(self) -> list[Candidate]:
        found = (self.candidate(person, side) for person in self.people for side in self._sides)
        return list(filter(None, found))

    def candidate(self, person: Subject, side: Side | None) -> Candidate | None:
        """A person's usable visits and their index visit. None if they have none, or may not."""
        if not (one := self._usable(person, side)):
            return None
        one = replace(one, index=self.labeller.index_of(person, one.visits))
        if reason := self._why_ineligible(one):
            own = (e.scan.name for e in person.entries if side in (None, side_of(e.scan)))
            self._findings.exclude(own, reason)
        return None if reason else one

    def _usable(self, person: Subject, side: Side | None) -> Candidate | None:
        entries = [e for e in person.entries if e.scan.name not in self._findings.excluded]
        entries = [entry for entry in entries if side is None or side_of(entry.scan) == side]
        return Candidate(person, side, visits_of(entries)) if entries else None

    def _why_ineligible(self, one: Candidate) -> str | None:
        youngest, oldest = self._settings.min_age, self._settings.max_age
        if any(row.code == EXCLUDED for row in self.labeller.known_rows(one.person)):
            return _CODE
        if not youngest and oldest is None:
            return None
        if (age := self.demographics.covariates(one.person, one.visits)[one.index].age) is None:
            return _NO_AGE
        if age < (youngest or 0):
            return _YOUNG
        return _OLD if oldest is not None and int(age) > oldest else None  # 80 and a half is 80

    def _under_case_definition(self, person: Subject) -> Subject:
        """Drop the codes that fall short. Those known by `--as-of` are judged with no later one."""
        is_known, rows = self.labeller.is_known, person.all_rows
        then, in_the_end = self._shortfall(filter(is_known, rows)), self._shortfall(rows)
        if then:
            self.mismatches[person.key].append(then)

        def holds(row: LabelRow) -> bool:
            shortfall = then if is_known(row) else in_the_end
            return row.code != DIAGNOSED or shortfall in (None, "another_dementia_later")

        if all(map(holds, rows)):
            return person
        entries = (replace(e, rows=tuple(filter(holds, e.rows))) for e in person.entries)
        return replace(person, rows=tuple(filter(holds, person.rows)), entries=tuple(entries))

    def _shortfall(self, rows: Iterable[LabelRow]) -> str | None:
        """The kind of mismatch between someone's codes and the case definition."""
        coded = [row for row in rows if row.code]
        if not (own := [row for row in coded if row.code == DIAGNOSED]):
            return None
        days, others = _days(own), _days(row for row in coded if row.another_dementia)
        if max(1, len(days)) < self._settings.min_codes:
            return "too_few_codes"
        if not (others and days and max(others) > max(days)):
            return None
        return "overruled" if self._settings.other_dementia_overrules else "another_dementia_later"

    def _undated(self, people: Sequence[Subject]) -> set[str]:
        """The keys of a few with a label that may have been learned after `--as-of`. Many stop."""
        labeller = self.labeller
        labels = [
            (person.key, row)
            for person in people
            for row in filter(labeller.steers_training, labeller.known_rows(person))
        ]
        undated = [(key, row) for key, row in labels if row.known_on is None]
        if are_few(len(dict(undated)), len(people), len(dict(labels))):
            return set(dict(undated))
        first = undated[0][1]
        self._findings.stop(
            f"--as-of needs the date on which each diagnosis and exclusion was made, and "
            f"{len(undated):,} have none{', or only that of onset' * first.by_onset}; the first is "
            f"{f'in {first.place}' if first.source else 'a folder'}. Give their dates in a column "
            "called diagnosis_date."
        )
        return set()


def _days(rows: Iterable[LabelRow]) -> set[float]:
    """The distinct days of the rows that have one. An onset is the same on every row."""
    days = ((row.known_on or row.date) if row.by_onset else row.date or row.days for row in rows)
    return {day if isinstance(day, float) else day.toordinal() for day in days if day is not None}


def rule_met(reasons: Iterable[str | None]) -> str | None:
    """Of the reasons for leaving out someone's scans, the last that is a rule of the study."""
    own = set(reasons)
    return next((rule for rule in reversed(REASONS) if rule in own), None)


def count_left_out(
    people: Sequence[Subject], participants: Sequence[Participant], findings: Findings
) -> dict[str, int]:
    """Count and note the people whom a rule leaves out, each under one rule."""
    included = {scan.name for one in participants for scan in one.sample.scans}
    lost = (one.scan_names for one in people if included.isdisjoint(one.scan_names))
    counts = Counter(filter(None, (rule_met(map(findings.excluded.get, own)) for own in lost)))
    if listed := "; ".join(f"{reason} ({count:,})" for reason, count in counts.items()):
        findings.notes.append(f"People who are not eligible: {listed}.")
    return dict(counts)
