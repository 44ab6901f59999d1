"""A run's scans again: from the cache or, failing that, from the files that it was trained on."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from adpu.errors import UnusableScan, UserError
from adpu.preprocess.cache import load_stack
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
from adpu.scans.scan import Scan, Volume

_REMEDY = "If the scans have moved, give their new folder with --mri-dir."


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

    def stack(self, participant: str) -> Stack:
        """The very pixels that were scored."""
        key = self._entries[participant]["cache_key"]
        stack = load_stack(key) or self._reread(participant)[1]
        if stack.cache_key != key:
            raise MissingScan(
                f"The scan of {participant} would now be preprocessed differently. Undo any edit "
                "to the run's config.toml, or use the version of adpu that trained it."
            )
        return stack

    def volume(self, participant: str) -> Volume:
        """The scan on its own grid, which the cache doesn't keep."""
        from adpu.scans.reading import read_volume  # the readers take seconds to import

        scans, _ = self._reread(participant)
        try:
            return read_volume(scans[0], settings_of(self._run).scans)
        except UnusableScan as error:
            raise MissingScan(f"The scan of {participant} can't be read: {error}.") from error

    def _reread(self, participant: str) -> tuple[list[Scan], Stack]:
        from adpu.preprocess.pipeline import prepare_stacks
        from adpu.scans.volume_files import describe_volume

        entry, settings = self._entries[participant], settings_of(self._run)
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
