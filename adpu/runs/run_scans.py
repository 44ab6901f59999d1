"""A run's scans again: from the cache or, failing that, from the files that it was trained on."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from adpu.anatomy.segmentation import Segmentation
from adpu.errors import UnusableScan, UserError
from adpu.preprocess import viewing
from adpu.preprocess.cache import load_stack
from adpu.preprocess.items import network_items
from adpu.preprocess.loading import IMAGE, ScanReader, as_volume
from adpu.preprocess.pipeline import build_pipeline, prepare_stacks
from adpu.preprocess.stack import Stack
from adpu.runs import folder
from adpu.runs.folder import SOURCE_INDEX, RunFolder, damaged
from adpu.scans.scan import Scan, Volume
from adpu.scans.volume_files import describe_volume, read_volume

_REMEDY = "If the scans have moved, give their new folder with --mri-dir."
_SHOWN_KEPT, _SEGMENTED_KEPT = 16, 2
_SIDES_IN_DOUBT = "left and right|orientation not stored"  # as the notes of stored runs put it


class MissingScan(UserError):
    """One person's scan is gone or changed. Paths can hold names, so the message has none."""


class Segmented(NamedTuple):
    scan: Volume
    found: Segmentation | None  # None for axial pictures, and for runs of release 0.1
    stack_to_source: np.ndarray


class RunScans:
    """Each visit's scan and slices. `mri_dir` is where the scans are now, if they have moved."""

    def __init__(self, run: RunFolder, mri_dir: Path | None = None) -> None:
        self._run, index = run, folder.source_index(run)
        try:
            # Under the given split, a person on both sides is scored on their test scans.
            entries = sorted(index["participants"], key=lambda entry: entry["side"] == "test")
            self._entries: dict[str, dict[str, Any]] = {entry["id"]: entry for entry in entries}
            self._files, self._trained_from = index["files"], Path(index["mri_dir"])
        except (KeyError, TypeError) as error:
            raise damaged(run.path / SOURCE_INDEX) from error
        if not self._entries.keys() >= set(run.participants.participant):
            raise damaged(run.path / SOURCE_INDEX)
        own = [run.path / folder.DEMO_COHORT / "scans"] if folder.summary_of(run).synthetic else []
        self._folders = [*([mri_dir] if mri_dir else []), self._trained_from, *own]
        self._settings = folder.settings_of(run)
        self._doubted = set(run.cohort.scan[run.cohort.notes.str.contains(_SIDES_IN_DOUBT)])
        self._shown = lru_cache(_SHOWN_KEPT)(self._show)
        self.segmented = lru_cache(_SEGMENTED_KEPT)(self._segment)

    def stack(self, participant: str, session: str | None = None) -> Stack:
        """Give the very pixels that were scored: at the index visit, unless a session is named."""
        key = self._entry(participant, session)["cache_key"]
        stack = load_stack(key) or self._reread(participant, session)[1]
        if stack.cache_key != key:
            raise MissingScan(
                f"The scan of {participant} would now be preprocessed differently. Undo any edit "
                "to the run's config.toml, or use the version of adpu that trained it."
            )
        return network_items(self._settings.preprocess).backdrop(stack)

    def has(self, participant: str) -> bool:
        with suppress(MissingScan):
            return bool(self.stack(participant))
        return False

    def sides(self, participant: str, session: str | None = None) -> str:
        """Say whether left and right are "known", "assumed" or "unknown" in a scan."""
        entry = self._entry(participant, session)
        if entry["kind"] != "picture":
            return "known" if self._doubted.isdisjoint(entry["scans"]) else "assumed"
        return "assumed" if self._settings.preprocess.view == "coronal" else "unknown"

    def volume(self, participant: str) -> Volume:
        """Read the scan on its own grid, which the cache doesn't keep."""
        return self._volume(participant, self._reread(participant)[0])

    def shown(self, participant: str, session: str | None = None) -> tuple[viewing.Shown, str]:
        """Give the scan for a person to read or, failing that, the network's slices and why."""
        try:
            return self._shown(participant, session), ""
        except MissingScan as error:
            has_sides = self.sides(participant, session) != "unknown"
            return viewing.show_stack(self.stack(participant, session), has_sides), str(error)

    def as_shown(self, participant: str, values: np.ndarray) -> np.ndarray:
        """Resample values from the stack's grid onto that of `shown`."""
        shown, problem = self.shown(participant)
        to_source = np.eye(4) if problem else self.stack(participant).to_source
        if to_source is None:  # where pictures were cut is not cached
            to_source = self.segmented(participant, None).stack_to_source
        return shown.place(values, to_source)

    def _segment(self, participant: str, session: str | None) -> Segmented:
        """Preprocess a visit again, for what the cache doesn't hold."""
        scans, _ = self._reread(participant, session)
        pipeline = build_pipeline(self._settings.scans, self._settings.preprocess)
        last = len(pipeline.transforms) - 1
        try:
            uncut = pipeline({IMAGE: scans[0].files[0], "scans": scans}, end=last)
            to_source = pipeline(uncut, start=last)[IMAGE].affine.numpy()
        except UnusableScan as error:  # it only just passed, on a machine that rounds otherwise
            raise MissingScan(f"The scan of {participant} has no outlines: {error}.") from error
        return Segmented(as_volume(uncut[IMAGE]), uncut.get("segmentation"), to_source)

    def _show(self, participant: str, session: str | None) -> viewing.Shown:
        scans, stack = self._reread(participant, session)
        if scans[0].kind != "picture":
            volume = self._volume(participant, scans)
            return viewing.show_volume(volume, stack, self._settings.preprocess)
        [pictures], _ = ScanReader(self._settings.scans, clear=np.asarray).get_data(scans)
        return viewing.show_pictures(pictures, stack)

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
        for place in self._folders:
            scans = [self._scan(name, entry["kind"], place) for name in entry["scans"]]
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

    def _scan(self, name: str, kind: Any, place: Path) -> Scan:
        try:
            below = [Path(file).relative_to(self._trained_from) for file in self._files[name]]
        except (KeyError, ValueError) as error:
            raise damaged(self._run.path / SOURCE_INDEX) from error
        return Scan(name, kind, tuple(place / path for path in below), below[0])
