"""What all reviewers' sessions share: the open runs, their scans and models, and open cases."""

import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from adpu.errors import UserError
from adpu.present.maps import MapChoice
from adpu.runs.folder import RunFolder, summary_of, visits_with_measures
from adpu.workflows.audit import draw_sample

if TYPE_CHECKING:
    from adpu_review.case import Case

    from adpu.explain.maps import Explainer
    from adpu.runs.run_scans import RunScans


class RunStore:
    """Whatever needs torch is imported on first use, so that the first page doesn't wait."""

    def __init__(self, runs: Sequence[RunFolder], mri_dir: Path | None = None) -> None:
        names = Counter(run.path.resolve().name for run in runs)
        self.runs = {
            name if names[name := run.path.resolve().name] == 1 else str(run.path): run
            for run in runs
        }
        self._written = {name: _last_written(run) for name, run in self.runs.items()}
        self.cases: dict[str, Case] = {}  # by ticket
        self.places: dict[str, str | None] = {}
        self._mri_dir = mri_dir
        self._scans: dict[RunFolder, RunScans] = {}
        self._explainers: dict[RunFolder, Explainer] = {}
        self._warming = threading.Thread(target=self._warm_up)
        self._opening, self._loading, self._drawing = (threading.Lock() for _ in range(3))
        self._closed = False
        self.visits = cache(visits_with_measures)

    @property
    def with_people(self) -> tuple[RunFolder, ...]:
        return tuple(run for run in self.runs.values() if not summary_of(run).exported)

    def refresh(self) -> None:
        """Open again any run that a command such as `adpu flag` has changed."""
        for name, run in self.runs.items():
            if (written := _last_written(run)) != self._written[name]:
                self.runs[name], self._written[name] = RunFolder(run.path), written
                self._scans.pop(run, None)
                self._explainers.pop(run, None)

    def scans(self, run: RunFolder) -> "RunScans":
        with self._opening:
            if run not in self._scans:
                from adpu.runs.run_scans import RunScans

                self._scans[run] = RunScans(run, self._mri_dir)
            return self._scans[run]

    def explainer(self, run: RunFolder) -> "Explainer":
        scans = self.scans(run)
        with self._loading:
            if run not in self._explainers:
                from adpu.explain.maps import Explainer

                self._explainers[run] = Explainer(run, scans)
            return self._explainers[run]

    def start(self) -> None:
        self._warming.start()

    def close(self) -> None:
        """Python aborts if it exits while a thread is inside torch."""
        self._closed = True
        self._warming.join()

    def draw_audit(self, run: RunFolder, size: int) -> None:
        with self._drawing:
            draw_sample(run, size)

    def _warm_up(self) -> None:
        """What the first run's scans need, and then each fold's model in the worklist's order."""
        for run in self.with_people[:1]:
            with suppress(UserError):  # the page that needs them gives the message
                self.scans(run).shown(run.participants.participant[0])
                for fold in run.participants.fold.fillna(1).unique():
                    if not self._closed:
                        self.explainer(run).prepare(int(fold), MapChoice.for_run(run))


def _last_written(run: RunFolder) -> tuple[int, int] | None:
    """Every change to a run replaces its summary."""
    with suppress(OSError):
        found = (run.path / "summary.json").stat()
        return found.st_ino, found.st_mtime_ns
    return None
