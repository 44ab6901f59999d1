"""What a reviewer may see. Every page and download gets people and verdicts from here.

Until a reviewer has answered for a person in an audit sample, that person is *hidden*: no score,
map, measure, stage or other reviewer's verdict is given out, nor any figure made of such verdicts.
Whatever is given out is recorded, so that a later verdict is known for what it is. A score seen in
one run gives away the score in another, so all of this spans the open runs of real people.
"""

from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from adpu.evaluate.demographics import typical_peer
from adpu.evaluate.estimates import Audit
from adpu.runs import verdicts
from adpu.runs.files import csv_text
from adpu.runs.folder import RunFolder
from adpu.runs.verdicts import Verdict


@dataclass(frozen=True)
class Blinding:
    runs: tuple[RunFolder, ...]
    reviewer: str  # from someone who has given no name, every sample is hidden

    def seen(self) -> set[str]:
        return set().union(*(verdicts.seen_by(run.path, self.reviewer) for run in self.runs))

    def awaited(self, run: RunFolder) -> set[str]:
        """Find those in this run's sample on whom the reviewer can still give a blinded verdict."""
        design = verdicts.load_design(run.path)
        return set(design.order) - self.answers(run).keys() - self.seen() if design else set()

    def hidden(self) -> set[str]:
        return set().union(*map(self.awaited, self.runs))

    def reveal(self, participants: Collection[str]) -> None:
        """Record a sighting, before showing these people's scores, maps, measures or stages."""
        for run in self.runs:
            if new := set(participants) - verdicts.seen_by(run.path, self.reviewer):
                verdicts.record_sightings(run.path, sorted(new), self.reviewer)

    def people(self, run: RunFolder) -> pd.DataFrame:
        """Give those who may be revealed, with the verdict that the reviewers agree on."""
        people = run.participants[~run.participants.participant.isin(self.hidden())]
        agreed = verdicts.agreed_verdicts(verdicts.read_verdicts(run.path))
        words = people.participant.map(agreed).map(verdicts.VERDICT_TITLES)
        return people.assign(verdict=words.fillna(""))

    def typical(self, run: RunFolder, person: pd.Series) -> pd.Series | None:
        """Pick a typical peer from outside every sample, since being one implies a low score."""
        designs = filter(None, (verdicts.load_design(one.path) for one in self.runs))
        sampled = [name for design in designs for name in design.order]
        return typical_peer(person, run.participants[~run.participants.participant.isin(sampled)])

    def own(self, run: RunFolder) -> list[Verdict]:
        key = verdicts.reviewer_key(self.reviewer)
        given = verdicts.read_verdicts(run.path)
        return [one for one in given if verdicts.reviewer_key(one.reviewer) == key]

    def answers(self, run: RunFolder) -> dict[str, str]:
        """Give the reviewer's own verdicts that count in the audit."""
        return verdicts.agreed_verdicts([one for one in self.own(run) if one.blinded])

    def consult(self, run: RunFolder, participants: Collection[str] | None = None) -> list[Verdict]:
        """Give everyone's verdicts on these people, or on all, but for the hidden."""
        hidden = self.hidden()
        given = [one for one in verdicts.read_verdicts(run.path) if one.participant not in hidden]
        given = [one for one in given if participants is None or one.participant in participants]
        if others := {one.participant for one in set(given) - set(self.own(run))}:
            verdicts.record_sightings(run.path, sorted(others), self.reviewer, of_verdicts=True)
        return given

    def audit(self, run: RunFolder) -> Audit | None:
        """Give the audit's results, unless any of its sample is hidden: even a count tells."""
        design = verdicts.load_design(run.path)
        if not design or self.hidden() & set(design.order):
            return None
        self.consult(run, design.order)
        return verdicts.audit_results(run.path)

    def export(self, run: RunFolder, participants: Collection[str] | None = None) -> str:
        """Write the verdicts as CSV. It holds stages, so it reveals everyone in it."""
        table = verdicts.verdicts_table(run, self.consult(run, participants))
        self.reveal(table.participant.tolist())
        return csv_text(table)

    def record(self, run: RunFolder, verdict: Verdict) -> Verdict:
        if verdict.participant in self.seen():
            self.reveal([verdict.participant])  # it may be on record in another run alone
        return verdicts.record_verdicts(run.path, [verdict])[0]
