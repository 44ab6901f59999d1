"""Scans in, cached stacks out."""

import hashlib
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import joblib

from adpu.errors import UnusableScan
from adpu.preprocess.cache import load_refusal, load_stack, store_refusal, store_stack
from adpu.preprocess.intensity import above_background
from adpu.preprocess.pictures import stack_pictures
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.stack import PREPROCESSING_VERSION, Stack
from adpu.preprocess.volumes import stack_volume
from adpu.scans.reading import read_picture, read_volume
from adpu.scans.scan import Scan
from adpu.scans.settings import ScanSettings
from adpu.scans.volume_files import STATED_ORIENTATION

__all__ = ["load_stack", "prepare_stacks"]

_MOST_WORKERS = 8  # each holds a few copies of one scan in memory
_Read = TypeVar("_Read")


def prepare_stacks(
    groups: Sequence[Sequence[Scan]],
    scan_settings: ScanSettings,
    settings: PreprocessSettings,
    progress: Callable[[int, int], None] | None = None,
) -> list[Stack | dict[str, str]]:
    """A stack for each group: one person's single volume, or their pictures in order.

    A group with unusable scans gives {scan name: reason} instead; drop those and call again.
    `progress(done, total)` is called from the calling thread.
    """
    for group in groups:
        if not group or (len(group) > 1 and any(scan.kind != "picture" for scan in group)):
            raise ValueError("each group must be one volume, or one or more pictures")
    results: list[Stack | dict[str, str]] = []
    # Threads, because ITK, NumPy, zlib and hashlib release the interpreter's lock, and a new
    # process would spend seconds importing torch.
    with ThreadPoolExecutor(min(joblib.cpu_count(), _MOST_WORKERS)) as pool:
        try:
            for result in pool.map(lambda group: _prepare(group, scan_settings, settings), groups):
                results.append(result)
                if progress:
                    progress(len(results), len(groups))
        finally:
            pool.shutdown(cancel_futures=True)
    return results


def _prepare(
    group: Sequence[Scan], scan_settings: ScanSettings, settings: PreprocessSettings
) -> Stack | dict[str, str]:
    digests, reasons = _for_each(group, _digest)
    if reasons:
        return reasons
    fingerprint = hashlib.sha256(b"".join(digests)).hexdigest()
    key = _cache_key(group[0], fingerprint, settings)
    if cached := load_stack(key):
        return cached
    if refusal := load_refusal(key):
        return {group[0].name: refusal}

    images, reasons = _for_each(group, lambda scan: _read(scan, scan_settings))
    if reasons:
        return reasons
    # A scan that is still being copied in must not be cached under its earlier content.
    if _for_each(group, _digest)[0] != digests:
        return {scan.name: "it changed while it was being read" for scan in group}
    if group[0].kind == "picture":
        return store_stack(key, stack_pictures(images, settings, fingerprint))
    try:
        return store_stack(key, stack_volume(images.pop(), settings, fingerprint))
    except UnusableScan as error:
        store_refusal(key, str(error))  # searching in vain for a brain is the slowest case
        return {group[0].name: str(error)}


def _read(scan: Scan, settings: ScanSettings) -> Any:
    if scan.kind == "picture":
        return above_background(read_picture(scan, settings))
    return read_volume(scan, settings)


def _for_each(
    group: Sequence[Scan], read: Callable[[Scan], _Read]
) -> tuple[list[_Read], dict[str, str]]:
    """What could be read, and the reason for each scan that could not."""
    values, reasons = [], {}
    for scan in group:
        try:
            values.append(read(scan))
        except UnusableScan as error:
            reasons[scan.name] = str(error)
    return values, reasons


def _digest(scan: Scan) -> bytes:
    """Sorted, so that renaming the files of a series changes nothing."""
    digests = []
    for path in scan.files:
        try:
            with path.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise UnusableScan(f"it can't be read: {error.strerror}") from None
    return b"".join(sorted(digests))


def _cache_key(scan: Scan, fingerprint: str, settings: PreprocessSettings) -> str:
    """Only the settings that reach this kind of scan, so that a change spares the other kinds."""
    if scan.kind == "picture":
        recipe = settings.model_dump(include={"height", "width", "crop"})
    else:
        recipe = settings.model_dump(exclude={"crop"})
        recipe["stated"] = [note for note in scan.notes if note.startswith(STATED_ORIENTATION)]
    identity = [PREPROCESSING_VERSION, scan.kind, fingerprint, recipe]
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
