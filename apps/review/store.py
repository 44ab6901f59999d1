"""What all reviewers' sessions share: the open runs, their scans and models, and open cases."""

import operator
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from adpu.errors import UserError
from adpu.present.maps import MapChoice
from adpu.runs.folder import RunFolder, summary_of, visits_with_measures

if TYPE_CHECKING:
    from adpu_review.case import Case

    from adpu.explain.maps import Explainer
    from adpu.present.person_page import PersonPages
    from adpu.runs.run_scans import RunScans


class RunStore:
    """The open runs. What needs torch is imported on first use, so the first page doesn't wait."""

    def __init__(self, runs: Sequence[RunFolder], mri_dir: Path | None = None) -> None:
        names = Counter(run.path.resolve().name for run in runs)
        self.runs = {
            name if names[name := run.path.resolve().name] == 1 else str(run.path): run
            for run in runs
        }
        self.cases: dict[str, Case] = {}  # by ticket
        self.places: dict[str, str | None] = {}
        self.visits = cache(visits_with_measures)
        self.sampling, self._opening, self._loading = (threading.Lock() for _ in range(3))
        self._written = {name: _last_written(run) for name, run in self.runs.items()}
        self._mri_dir = mri_dir
        self._once: Any = cache(operator.call)

    @property
    def with_people(self) -> tuple[RunFolder, ...]:
        return tuple(run for run in self.runs.values() if not summary_of(run).exported)

    def refresh(self) -> None:
        """Open again any run that a command such as `adpu flag` has changed."""
        for name, run in self.runs.items():
            if (written := _last_written(run)) != self._written[name]:
                self.runs[name], self._written[name] = RunFolder(run.path), written
                self._once.cache_clear()

    def scans(self, run: RunFolder) -> "RunScans":
        with self._opening:
            from adpu.runs.run_scans import RunScans

            return self._once(RunScans, run, self._mri_dir)

    def explainer(self, run: RunFolder) -> "Explainer":
        with self._loading:
            scans = self.scans(run)
            from adpu.explain.maps import Explainer

            return self._once(Explainer, run, scans)

    def pages(self, run: RunFolder) -> "PersonPages":
        with self._loading:
            scans = self.scans(run)
            from adpu.present.person_page import PersonPages

            return self._once(PersonPages, run, scans)

    def warm_up(self, stopping: threading.Event) -> None:
        """Load what the first run's scans need, then each fold's model in the worklist's order."""
        for run in self.with_people[:1]:
            with suppress(UserError):  # the page that needs them gives the message
                self.scans(run).shown(run.participants.participant[0])
                for fold in run.participants.fold.fillna(1).unique():
                    if not stopping.is_set():
                        self.explainer(run).prepare(int(fold), MapChoice.for_run(run))


def _last_written(run: RunFolder) -> tuple[int, int] | None:
    """Identify the run's summary, which every change to a run replaces."""
    with suppress(OSError):
        found = (run.path / "summary.json").stat()
        return found.st_ino, found.st_mtime_ns
    return None
