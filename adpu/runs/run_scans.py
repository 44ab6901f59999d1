"""A run's scans again: from the cache or, failing that, from the files that it was trained on."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from adpu.errors import UnusableScan, UserError
from adpu.preprocess import viewing
from adpu.preprocess.cache import load_stack
from adpu.preprocess.loading import IMAGE, ScanReader
from adpu.preprocess.pipeline import build_pipeline, prepare_stacks
from adpu.preprocess.stack import Stack
from adpu.runs.folder import (
    DEMO_COHORT,
    SOURCE_INDEX,
    RunFolder,
    damaged,
    settings_of,
    source_index,
    summary_of,
)
from adpu.scans.reading import read_volume
from adpu.scans.scan import Scan, Volume
from adpu.scans.volume_files import describe_volume

_REMEDY = "If the scans have moved, give their new folder with --mri-dir."
_SHOWN_KEPT = 16
_SIDES_IN_DOUBT = "left and right|orientation not stored"  # as the notes of stored runs put it


class MissingScan(UserError):
    """One person's scan is gone or changed. Paths can hold names, so the message has none."""


class RunScans:
    """`mri_dir` is where the run's folder of scans is now, if it has moved."""

    def __init__(self, run: RunFolder, mri_dir: Path | None = None) -> None:
        self._run, index = run, source_index(run)
        try:
            # Under the given split, a person on both sides is scored on their test scans.
            entries = sorted(index["participants"], key=lambda entry: entry["side"] == "test")
            self._entries: dict[str, dict[str, Any]] = {entry["id"]: entry for entry in entries}
            self._files, self._trained_from = index["files"], Path(index["mri_dir"])
        except (KeyError, TypeError) as error:
            raise damaged(run.path / SOURCE_INDEX) from error
        if not self._entries.keys() >= set(run.participants.participant):
            raise damaged(run.path / SOURCE_INDEX)
        own = [run.path / DEMO_COHORT / "scans"] if summary_of(run).synthetic else []
        self._folders = [*([mri_dir] if mri_dir else []), self._trained_from, *own]
        self._settings = settings_of(run)
        self._doubted = set(run.cohort.scan[run.cohort.notes.str.contains(_SIDES_IN_DOUBT)])
        self._own = lru_cache(_SHOWN_KEPT)(self._read_own)

    def stack(self, participant: str, session: str | None = None) -> Stack:
        """The very pixels that were scored: at the index visit, unless a session is named."""
        key = self._entry(participant, session)["cache_key"]
        stack = load_stack(key) or self._reread(participant, session)[1]
        if stack.cache_key != key:
            raise MissingScan(
                f"The scan of {participant} would now be preprocessed differently. Undo any edit "
                "to the run's config.toml, or use the version of adpu that trained it."
            )
        return stack

    def volume(self, participant: str) -> Volume:
        """The scan on its own grid, which the cache doesn't keep."""
        return self._volume(participant, self._reread(participant)[0])

    def shown(self, participant: str, session: str | None = None) -> tuple[viewing.Shown, str]:
        """The scan for a person to read or, failing that, the network's slices and the reason."""
        try:
            shown, problem = self._own(participant, session), ""
        except MissingScan as error:
            stack, problem = self.stack(participant, session), str(error)
            shown = viewing.show_stack(stack, self._settings.preprocess)
        doubted = self.sides_in_doubt(participant, session)
        return replace(shown, sides="assumed") if doubted else shown, problem

    def sides_in_doubt(self, participant: str, session: str | None = None) -> bool:
        """Whether a note on the volume says that left and right may be swapped."""
        return not self._doubted.isdisjoint(self._entry(participant, session)["scans"])

    def shown_with(self, participant: str, values: np.ndarray) -> tuple[viewing.Shown, np.ndarray]:
        """What `shown` gives, and values from the stack's grid on that grid."""
        shown, problem = self.shown(participant)
        to_source = np.eye(4) if problem else self.stack(participant).to_source
        if to_source is None:  # where pictures were cut is not cached
            scans, _ = self._reread(participant)
            pipeline = build_pipeline(self._settings.scans, self._settings.preprocess)
            to_source = pipeline({IMAGE: scans[0].files[0], "scans": scans})[IMAGE].affine.numpy()
        return shown, shown.place(values, to_source)

    def _read_own(self, participant: str, session: str | None) -> viewing.Shown:
        scans, stack = self._reread(participant, session)
        settings = self._settings.preprocess
        if scans[0].kind != "picture":
            return viewing.show_volume(self._volume(participant, scans), stack, settings)
        [pictures], _ = ScanReader(self._settings.scans, clear=np.asarray).get_data(scans)
        return viewing.show_pictures(pictures, stack, settings)

    def _volume(self, participant: str, scans: list[Scan]) -> Volume:
        try:
            return read_volume(scans[0], self._settings.scans)
        except UnusableScan as error:
            raise MissingScan(f"The scan of {participant} can't be read: {error}.") from error

    def _entry(self, participant: str, session: str | None) -> dict[str, Any]:
        entry = self._entries[participant]
        return next((one for one in entry.get("visits", ()) if one["session"] == session), entry)

    def _reread(self, participant: str, session: str | None = None) -> tuple[list[Scan], Stack]:
        entry, settings = self._entry(participant, session), self._settings
        problem = "is no longer where it was during training"
        for folder in self._folders:
            scans = [self._scan(name, entry["kind"], folder) for name in entry["scans"]]
            if not all(path.is_file() for scan in scans for path in scan.files):
                continue
            if entry["kind"] == "volume":  # its notes say if the orientation was merely stated
                with suppress(UnusableScan):
                    _, notes = describe_volume(scans[0].files[0], settings.scans)
                    scans = [replace(scans[0], notes=notes)]
            [stack] = prepare_stacks([scans], settings.scans, settings.preprocess)
            if isinstance(stack, Stack) and stack.fingerprint == entry["fingerprint"]:
                return scans, stack
            problem = "has changed since training, or can't be read"
        raise MissingScan(f"The scan of {participant} {problem}. {_REMEDY}")

    def _scan(self, name: str, kind: Any, folder: Path) -> Scan:
        try:
            below = [Path(file).relative_to(self._trained_from) for file in self._files[name]]
        except (KeyError, ValueError) as error:
            raise damaged(self._run.path / SOURCE_INDEX) from error
        return Scan(name, kind, tuple(folder / path for path in below), below[0])
