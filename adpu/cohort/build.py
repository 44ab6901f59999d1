"""From a folder of scans and its labels to people with samples: the start of every command."""

import datetime
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from adpu.cohort import assembly, checks, conflicts, eligibility, selection
from adpu.cohort.case_definition import apply_case_definition
from adpu.cohort.demographics import Demographics
from adpu.cohort.diagnoses import Labeller
from adpu.cohort.findings import Findings
from adpu.cohort.identity import duplicates
from adpu.cohort.identity.folders import Folders, Side, side_of
from adpu.cohort.identity.ids import natural_key
from adpu.cohort.identity.matching import Person, Roster, gather
from adpu.cohort.identity.slice_grouping import Inference, infer_people, people_to_use
from adpu.cohort.participants import Cohort, Diagnosed, Participant
from adpu.cohort.pseudonyms import Pseudonyms, identifying_ids, of_the_same_form
from adpu.cohort.selection import Candidate
from adpu.cohort.settings import CohortSettings, Sources
from adpu.cohort.stage_roles import resolve_scale
from adpu.cohort.storage import storage_warnings
from adpu.cohort.view import with_slab, with_view
from adpu.console import progress
from adpu.errors import UserError
from adpu.preprocess.notes import GRAVE
from adpu.preprocess.stack import Stack
from adpu.records.codes import Codebook
from adpu.records.mapping import FILE_NAME, MappingFile
from adpu.records.reading import read_labels, tables_inside
from adpu.records.rows import LabelRow, LabelTable
from adpu.scans.discovery import find_scans
from adpu.scans.scan import Inventory

if TYPE_CHECKING:
    from adpu.preprocess.pipeline import Keep

Purpose = Literal["train", "inspect", "predict", "evaluate"]
_Stacks = dict[tuple[str, ...], Stack]  # by the names of a visit's scans


def build_cohort(
    sources: Sources,
    settings: CohortSettings,
    purpose: Purpose = "train",
    keep: "Keep | None" = None,
) -> Cohort:
    """It shows progress; notes and warnings are the caller's to show. `keep` gets segmentations."""
    steps = _Steps(sources, settings, purpose)
    tables = steps.read_tables()
    inventory = steps.find_scans()
    roster, labeller = steps.match(inventory, tables)
    roster = steps.reconcile(roster, labeller)
    selected = steps.select(roster, tables, labeller)
    ready, stacks = steps.preprocess(selected.candidates, labeller, keep)
    participants = steps.set_aside(steps.label(ready, stacks, roster, labeller), selected.people)
    steps.check(participants, selected.people, labeller)
    return steps.assemble(participants, inventory, roster, selected, labeller)


def fill_cache(
    sources: Sources, settings: CohortSettings, part: int, parts: int
) -> tuple[int, int]:
    """Preprocess every `parts`-th person, from the `part`-th. Returns the usable, and the tried."""
    steps = _Steps(sources, settings, "inspect")
    tables = steps.read_tables()
    roster, labeller = steps.match(steps.find_scans(), tables)
    roster = steps.reconcile(roster, labeller)
    own = steps.select(roster, tables, labeller).candidates[part - 1 :: parts]
    return len(steps.preprocess(own, labeller)[0]), len(own)


@dataclass(frozen=True)
class _Selected:
    people: list[Person]
    candidates: list[Candidate]
    people_known: bool
    inference: Inference


class _Steps:
    """The steps share what they tell the user, what people are called, and what is left out."""

    def __init__(self, sources: Sources, settings: CohortSettings, purpose: Purpose) -> None:
        self.sources, self.settings, self.purpose = sources, settings, purpose
        self.for_training = purpose in ("train", "inspect")
        self.given_split = self.for_training and settings.split == "given"
        # A trained run's date is no limit on the cohorts that it is later used on.
        dated = settings.as_of and self.for_training
        self.as_of = datetime.date.fromisoformat(settings.as_of) if dated else None
        self.findings = Findings(strict=purpose != "inspect")
        key = sources.pseudonym_key or sources.default_key
        self.names = assembly.Names(
            Pseudonyms.read(key) if key else None, bool(sources.pseudonym_key)
        )
        self.excluded: dict[str, str] = {}  # scan name to reason
        self.failed: set[str] = set()  # those of them that preprocessing refused
        self.preprocessing = settings.preprocess  # with the view, once that is decided
        self.mapping = MappingFile(sources.mapping)
        self.diagnosed_later: list[Participant] = []
        self.diagnosed_by: dict[str, list[str]] = defaultdict(list)
        self.demographics: Demographics

    def read_tables(self) -> list[LabelTable]:
        given, settings, notes = self.sources.labels, self.settings.labels, self.findings.notes
        codebook = Codebook(self.settings.codes, self.settings.exclude_codes)
        tables = read_labels(given, settings, codebook, self.as_of, self.mapping)
        # Verdicts cover only some people, so they add to the folder's own labels.
        only_verdicts = all("verdict" in table.columns for table in tables)
        if only_verdicts and (inside := tables_inside(self.sources.mri_dir)):
            found = f"the folder's {', '.join(path.name for path in inside)}"
            if self.purpose == "predict":
                notes.append(
                    f"predict doesn't read {found}. If it says whose scans these are, "
                    "give it with --labels."
                )
            else:
                notes.append(f"Labels come from {found}.")
                self.mapping = MappingFile(self.sources.mapping)
                paths = [*inside, *given]
                tables = read_labels(paths, settings, codebook, self.as_of, self.mapping)
        if self.findings.strict:
            self.mapping.require_answers()
        checks.describe_tables(tables, settings, self.findings)
        if self.purpose != "predict":
            checks.describe_codes(tables, self.settings, self.findings)
        return tables

    def find_scans(self) -> Inventory:
        with progress("Finding scans") as advance:
            inventory = find_scans(
                self.sources.mri_dir, self.settings.scans, advance, self.purpose == "predict"
            )
        self.findings.warnings += inventory.warnings
        return inventory

    def match(self, inventory: Inventory, tables: list[LabelTable]) -> tuple[Roster, Labeller]:
        settings = self.settings.labels
        in_table = any("stage" in table.columns for table in tables)
        folders = Folders(inventory.scans, () if in_table else settings.positive + settings.healthy)
        roster = gather(inventory.scans, tables, folders, self.findings)
        self._find_identifying_ids(roster)
        folder_rows = [entry.rows[-1] for entry in roster.entries]
        scale = resolve_scale(
            tables, folder_rows, settings, self.findings, names_must_exist=self.for_training
        )
        sessions = [entry.scan.session for entry in roster.entries if entry.scan.session]
        labeller = Labeller(tables, scale, settings, sessions, self.as_of)
        # Verdicts call people what an earlier run did; pseudonyms and inferred names come later.
        verdicts = {number for number, one in enumerate(tables, 1) if "verdict" in one.columns}
        self._report_unmatched([r for r in roster.unmatched if r.source not in verdicts], labeller)
        late = tuple(row for row in roster.unmatched if row.source in verdicts)
        return replace(roster, unmatched=late), labeller

    def _find_identifying_ids(self, roster: Roster) -> None:
        shown, unmatched = self.sources.shown_ids, {row.participant for row in roster.unmatched}
        found = identifying_ids(roster.people, [*shown, *filter(None, unmatched)])
        if self.sources.default_key:  # that run knew more of them than these few headers may tell
            ids = {one.identifier for one in roster.people if one.identifier}
            found |= ids - of_the_same_form({*ids, *shown}, shown)
        self.names.identifying = found

    def reconcile(self, roster: Roster, labeller: Labeller) -> Roster:
        """Apply the case definition, and leave out those whose records can't be relied on."""
        findings, people = self.findings, []
        dated, disputed = conflicts.settle_scan_dates(roster.people, self.mapping)
        found: dict[str, set[str]] = defaultdict(set, scan_date_disagrees=disputed)
        for person in dated:
            person, shortfall = apply_case_definition(person, self.settings, labeller.is_known)
            people.append(person)
            if shortfall:
                found[shortfall].add(person.key)
            if any(row.left_out for row in labeller.known_rows(person)):
                found["row_not_understood"].add(person.key)
        roster = replace(roster, people=tuple(people))
        if self.as_of:
            self.excluded |= eligibility.exclude_unknown_then(roster.entries, self.as_of, findings)
            then = [one for one in people if selection.choose(one, None, self.excluded)]
            found["row_not_understood"] |= eligibility.require_dated_labels(
                then, labeller, findings
            )
        unusable = self.excluded | {e.scan.name: "" for e in roster.entries if e.scan.exclusion}
        usable = [one for person in people if (one := selection.choose(person, None, unusable))]
        self.demographics = Demographics(labeller)
        found |= self.demographics.compare([(c.person, c.visits) for c in usable], self.mapping)
        for person in (one.person for one in usable):
            for kind in (kind for kind, keys in found.items() if person.key in keys):
                findings.mention(kind, self.names.of(person) or person.entries[0].scan.name)
                if kind in eligibility.UNRELIABLE:
                    self._leave_out(person, eligibility.UNRELIABLE[kind], unusable)
        for entry in roster.loose:
            if any(row.left_out for row in entry.rows):
                self.excluded[entry.scan.name] = eligibility.UNRELIABLE["row_not_understood"]
                findings.mention("row_not_understood", entry.scan.name)
        if findings.strict:
            self.mapping.require_answers()
        elif asked := self.mapping.questions():
            findings.stop(
                f"Open questions: {len(asked):,}. Answer them in {FILE_NAME}, and give it to "
                "--mapping. Until then, the rows that they concern may be missing or misread."
            )
        return roster

    def _leave_out(self, person: Person, reason: str, but: Collection[str]) -> None:
        self.excluded |= {e.scan.name: reason for e in person.entries if e.scan.name not in but}

    def select(self, roster: Roster, tables: list[LabelTable], labeller: Labeller) -> _Selected:
        entries, excluded, findings = roster.entries, self.excluded, self.findings
        entries = [entry for entry in entries if entry.scan.name not in excluded]
        excluded |= selection.exclude_left_blank(roster, tables)
        excluded |= selection.exclude_other_kind(entries, findings)
        singly_allowed = self.given_split or self.purpose == "predict"
        sideless = selection.exclude_sideless(entries, findings) if self.given_split else None
        self.given_split = sideless is not None
        excluded |= sideless or {}
        excluded |= {e.scan.name: e.scan.exclusion for e in entries if e.scan.exclusion}

        people, people_known, inference = list(roster.people), True, Inference()
        if loose := [entry for entry in roster.loose if entry.scan.name not in excluded]:
            with progress("Sorting pictures into people") as advance:
                inference = infer_people(loose, self.settings.scans, advance)
            have_ids = any(selection.choose(one, None, excluded) for one in people)
            inferred, people_known, left_out = people_to_use(
                inference, findings, others_have_ids=have_ids, singly_allowed=singly_allowed
            )
            people += inferred
            excluded |= left_out

        sides = selection.SIDES if self.given_split else (None,)
        chosen = [c for one in people for s in sides if (c := self._choose(one, s, labeller))]
        if self.purpose == "train" and chosen:  # before preprocessing, which can take hours
            labels = [(one.side, labeller.label(one.person, one.chosen)) for one in chosen]
            checks.require_both_groups(labels, labeller, findings)
        return _Selected(people, chosen, people_known, inference)

    def _choose(self, person: Person, side: Side | None, labeller: Labeller) -> Candidate | None:
        if not (one := selection.choose(person, side, self.excluded)):
            return None
        one = replace(one, index=labeller.index_of(person, one.visits))
        if self.purpose != "predict" and (
            reason := eligibility.why_ineligible(one, labeller, self.demographics, self.settings)
        ):
            own = (e.scan for e in person.entries if side in (None, side_of(e.scan)))
            self.excluded |= {scan.name: self.excluded.get(scan.name, reason) for scan in own}
            return None
        return one

    def preprocess(
        self, candidates: Sequence[Candidate], labeller: Labeller, keep: "Keep | None" = None
    ) -> tuple[list[Candidate], _Stacks]:
        """A scan that proves unusable is left out, and its visit's next best is tried."""
        # MONAI takes seconds to import, and a mistake in a table should not wait for that.
        from adpu.learn.hardware import choose_hardware, own_device
        from adpu.preprocess.pipeline import prepare_stacks

        ready, settings, excluded = list(candidates), self.settings, self.excluded
        stacks: _Stacks = {}
        device = str(choose_hardware(own_device(settings.device)).device)
        # Version 1 took any pictures for what it was told, and its models must go on doing so.
        if ready and (self.for_training or settings.preprocess.version > 1):
            firsts = [[entry.scan for entry in one.chosen.entries] for one in ready]
            self.preprocessing = with_view(firsts, settings, self.findings, device)
        while due := [(c.person, v) for c in ready for v in c.visits if v.scan_names not in stacks]:
            visits = [[entry.scan for entry in visit.entries] for _, visit in due]
            with progress("Preprocessing") as advance:
                results = prepare_stacks(
                    visits, settings.scans, self.preprocessing, advance, device, keep
                )
            for (person, visit), result in zip(due, results, strict=True):
                if not isinstance(result, Stack):
                    self.failed |= result.keys()
                elif why := selection.why_not_admitted(result, visit, settings.scans):
                    result = dict.fromkeys(visit.scan_names, why)
                else:
                    stacks[visit.scan_names] = result
                    continue
                excluded |= result
                if spare := selection.stand_in(person, visit.entries[0].scan):
                    excluded.pop(spare.name, None)
            ready = [c for one in ready if (c := self._choose(one.person, one.side, labeller))]
        if not ready and self.purpose != "inspect":
            reasons = checks.reasons(self.excluded)
            raise UserError(f"{self.sources.mri_dir} holds no usable scan. {reasons}")
        return ready, stacks

    def label(
        self, ready: Sequence[Candidate], stacks: _Stacks, roster: Roster, labeller: Labeller
    ) -> list[Participant]:
        participants = []
        if not self.names.pseudonyms:
            self.names.pseudonyms = Pseudonyms.from_scans(s.fingerprint for s in stacks.values())
        # Identical copies are numbered in this order, which no label folder affects.
        for one in sorted(ready, key=lambda one: one.visits[0].entries[0].own_parts):
            name = self.names.of(one.person, stacks[one.visits[0].scan_names].fingerprint)
            verdicts = [row for row in roster.unmatched if row.participant == name]
            labels = labeller.label(
                replace(one.person, rows=(*one.person.rows, *verdicts)), one.chosen
            )
            participants.append(
                assembly.participant_of(name, one, labels, stacks, labeller, self.demographics)
            )
            rows = labeller.known_rows(one.person)
            if labels.diagnosed is Diagnosed.YES:
                source = min((row.source for row in rows if labeller.diagnosis(row)), default=None)
                by = f"label table {source}" if source else "folders" if source == 0 else "verdicts"
                self.diagnosed_by[by].append(name)
            ageless = participants[-1].sample.covariates.age is None
            if ageless and any(row.birth_date or row.age for row in rows):
                self.findings.mention("age_not_known", name)
            for kind in labels.mismatches:
                self.findings.mention(kind, name)
        named = {one.id for one in participants}
        self._report_unmatched(
            [r for r in roster.unmatched if r.participant not in named], labeller
        )
        return sorted(
            participants, key=lambda one: (natural_key(one.id), one.id, one.side == "test")
        )

    def set_aside(
        self, participants: Sequence[Participant], people: Sequence[Person]
    ) -> list[Participant]:
        """Everyone but those diagnosed long after their scan. `predict` marks them instead."""
        if self.purpose == "predict":
            known = Diagnosed.YES
            return [replace(p, diagnosed=known) if p.diagnosed_later else p for p in participants]
        self.diagnosed_later = [one for one in participants if one.diagnosed_later]
        kept = [one for one in participants if not one.diagnosed_later]
        names = {one.id for one in self.diagnosed_later} - {one.id for one in kept}
        for person in people:
            if self.names.of(person) in names:
                self._leave_out(person, eligibility.DIAGNOSED_LATER, self.excluded)
        return kept

    def check(
        self, participants: Sequence[Participant], people: Sequence[Person], labeller: Labeller
    ) -> None:
        findings = self.findings
        checks.report_people(
            people, participants, labeller, self.demographics, self.names, self.excluded, findings
        )
        if self.purpose != "predict":
            findings.warnings += storage_warnings(participants)
        if self.as_of and not any(one.follow_up for one in participants):
            findings.warnings.append(
                "The tables hold nothing dated after --as-of, so there is nothing to test against."
            )
        elif self.as_of and not any("follow_up_end" in one.columns for one in labeller.tables):
            findings.notes.append(
                "No table has a follow_up_end column, so people are followed to the last date in "
                "the table of diagnoses, or else to their own last visit."
            )
        if not participants:
            findings.stop("No scan is usable.")
        elif self.for_training:
            checks.require_both_groups([(p.side, p) for p in participants], labeller, findings)

    def assemble(
        self,
        participants: Sequence[Participant],
        inventory: Inventory,
        roster: Roster,
        selected: _Selected,
        labeller: Labeller,
    ) -> Cohort:
        findings, names, excluded = self.findings, self.names, self.excluded
        marks = np.array([duplicates.signature(p.sample.stack.slices) for p in participants], "i1")
        marks = marks.reshape(len(participants), *duplicates.SHAPE)
        same = duplicates.find_duplicates(marks) if selected.people_known else []
        participants = assembly.join_groups(participants, same)
        owners = {e.scan.name: names.of(one) for one in selected.people for e in one.entries}
        owned = [(owners.get(entry.scan.name, ""), entry.scan) for entry in roster.entries]
        shared = duplicates.report_overlap(
            participants,
            [(owner, scan) for owner, scan in owned if scan.name not in excluded],
            findings,
            people_known=selected.people_known,
            sides_matter=self.given_split or self.purpose == "inspect",
        )
        mismatches = assembly.list_mismatches(findings, names)
        checks.report_scans(participants, excluded, findings, GRAVE)
        used = {scan.name for one in participants for scan in one.sample.scans}
        if left_out := eligibility.count_left_out(selected.people, used, excluded):
            counts = "; ".join(f"{reason} ({count:,})" for reason, count in left_out.items())
            findings.notes.append(f"People who are not eligible: {counts}.")
        return Cohort(
            participants=tuple(participants),
            table=assembly.cohort_table(participants, owned, excluded),
            sources={scan.name: scan.files for scan in inventory.scans},
            warnings=(*findings.obstacles, *findings.warnings),
            notes=tuple(findings.notes),
            mismatches=mismatches,
            shared_participants=shared,
            people_known=selected.people_known,
            label_settings=labeller.resolved_settings(),
            signatures=marks,
            inferred={
                entry.scan.name: (names.of(one), number)
                for one in selected.inference.clear
                for number, entry in enumerate(one.entries, 1)
            },
            unplaced=frozenset(e.scan.name for p in selected.inference.unclear for e in p.entries),
            obstacles=tuple(findings.obstacles),
            preprocess=with_slab(self.preprocessing, [one.sample for one in participants]),
            failed=frozenset(self.failed),
            stray_files=inventory.stray_files,
            left_out=left_out,
            codes=tuple(use for table in labeller.tables for use in table.codes),
            pseudonyms=names.pseudonyms if names.replaced or self.sources.default_key else None,
            replaced_ids=names.replaced,
            diagnosed_later=tuple(self.diagnosed_later),
            diagnosed_by={by: tuple(sorted(set(ids))) for by, ids in self.diagnosed_by.items()},
            mapping=self.mapping,
        )

    def _report_unmatched(self, rows: Sequence[LabelRow], labeller: Labeller) -> None:
        if self.purpose == "predict":
            return
        missing = checks.report_unmatched(rows, labeller, self.settings.labels, self.findings)
        if self.for_training and not self.settings.labels.accept_missing_scans:
            shown = list(dict.fromkeys(map(self.names.shown, missing)))
            checks.require_scans_of_diagnosed(shown, self.findings)
