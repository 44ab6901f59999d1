"""What all reviewers' sessions share: the open runs, their models, and who has seen what."""

import threading
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from adpu.errors import UserError
from adpu.present.maps import MapChoice
from adpu.runs import verdicts
from adpu.runs.folder import RunFolder, summary_of
from adpu.workflows.audit import draw_sample

if TYPE_CHECKING:
    from adpu.explain.maps import Explainer
    from adpu.runs.run_scans import RunScans

_SECONDS_BEFORE_WARMING = 1.0  # the browser is still fetching the first page's scripts


class RunStore:
    """Whatever needs torch is imported on first use, so that the first page doesn't wait."""

    def __init__(self, runs: Sequence[RunFolder], mri_dir: Path | None = None) -> None:
        names = Counter(run.path.resolve().name for run in runs)
        self.runs = {
            name if names[name := run.path.resolve().name] == 1 else str(run.path): run
            for run in runs
        }
        self._with_people = [run for run in runs if not summary_of(run).exported]
        self._mri_dir = mri_dir
        self._scans: dict[RunFolder, RunScans] = {}
        self._explainers: dict[RunFolder, Explainer] = {}
        self._warming: dict[RunFolder, threading.Thread] = {}
        self._loading, self._drawing = threading.RLock(), threading.Lock()
        self._closed = False

    def scans(self, run: RunFolder) -> "RunScans":
        with self._loading:
            if run not in self._scans:
                from adpu.runs.run_scans import RunScans

                self._scans[run] = RunScans(run, self._mri_dir)
            return self._scans[run]

    def explainer(self, run: RunFolder) -> "Explainer":
        with self._loading:
            if run not in self._explainers:
                from adpu.explain.maps import Explainer

                self._explainers[run] = Explainer(run, self.scans(run))
            return self._explainers[run]

    def warm_up(self, run: RunFolder) -> None:
        """Get each fold's model ready in the background, in the worklist's order."""

        def work() -> None:
            with suppress(UserError):  # the page that needs the model gives the message
                for fold in run.participants.fold.fillna(1).unique():
                    if not self._closed:
                        self.explainer(run).prepare(int(fold), MapChoice())

        thread = threading.Timer(_SECONDS_BEFORE_WARMING, work)
        if run in self._with_people and self._warming.setdefault(run, thread) is thread:
            thread.start()

    def close(self) -> None:
        """Python aborts if it exits while a thread is inside torch."""
        self._closed = True
        for thread in self._warming.values():
            thread.join()

    def draw_audit(self, run: RunFolder, size: int) -> None:
        with self._drawing:
            draw_sample(run, size)

    # A score seen in one run gives away the score in another, so blinding spans the open runs.

    def reveal(self, participants: Collection[str], reviewer: str) -> None:
        """Call this before showing the reviewer any of these people's scores or maps."""
        for run in self._with_people:
            if new := set(participants) - verdicts.seen_by(run.path, reviewer):
                verdicts.record_sightings(run.path, sorted(new), reviewer)

    def seen_by(self, reviewer: str) -> set[str]:
        return set().union(*(verdicts.seen_by(run.path, reviewer) for run in self._with_people))

    def awaiting_audit(self, reviewer: str) -> set[str]:
        """The sampled people on whom this reviewer can still give a first, blinded verdict."""
        waiting: set[str] = set()
        for run in self._with_people:
            if design := verdicts.load_design(run.path):
                waiting |= set(design.order) - {one.participant for one in own(run, reviewer)}
        return waiting - self.seen_by(reviewer)


def own(run: RunFolder, reviewer: str) -> list[verdicts.Verdict]:
    key = verdicts.reviewer_key(reviewer)
    given = verdicts.read_verdicts(run.path)
    return [one for one in given if verdicts.reviewer_key(one.reviewer) == key]
