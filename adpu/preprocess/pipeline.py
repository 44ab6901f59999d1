"""The MONAI pipeline from a scan's files to its slices, and running it through the cache."""

import hashlib
import json
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any, Protocol

import joblib
import torch
from monai.transforms import Compose, Orientationd
from threadpoolctl import threadpool_limits

from adpu.anatomy.measures import VOLUMES
from adpu.anatomy.networks import Networks
from adpu.anatomy.segmentation import Segmentation
from adpu.errors import UnusableScan, UserError
from adpu.preprocess.cache import load_facts, load_stack, store_facts, store_stack
from adpu.preprocess.loading import (
    IMAGE,
    LoadScand,
    RemoveBackgroundd,
    UnusableScans,
    as_volume,
    read_each,
)
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.stack import Stack
from adpu.preprocess.version1.steps import FittedSlicesd, FitTemplated
from adpu.preprocess.views import Segmentd, Slicesd, as_stack
from adpu.scans.scan import Scan, Volume
from adpu.scans.settings import ScanSettings
from adpu.scans.volume_files import STATED_ORIENTATION

_MOST_WORKERS = 16  # each holds a few copies of one scan in memory
_QUICKLY_HASHED_BYTES = 2**20
_COARSEST_CLOCK_SECONDS = 3  # a disk may give two writes within this time the same stamp


class Keep(Protocol):
    """Takes the segmentations, which the cache of stacks doesn't hold. Any thread may call it."""

    def has(self, scans: Sequence[Scan], key: str) -> bool:
        """Say whether this visit's is kept already, so that its cache entry may be used."""

    def add(self, key: str, scan: Volume, found: Segmentation) -> None:
        """Keep a segmentation, sound or not, with the voxels as they were read."""


class Preprocessing(Compose):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().__call__(*arguments, **options)
        except RuntimeError as error:  # MONAI's wrapping would hide the message
            if isinstance(error.__cause__, UserError | MemoryError | RuntimeError):
                raise error.__cause__ from None
            raise


def build_pipeline(
    scan_settings: ScanSettings, settings: PreprocessSettings, device: str = "cpu"
) -> Compose:
    # Emulated bf16 is slow, and a GPU waits for the scans to be read even in fp32.
    halved = settings.bf16 and device == "cpu" and torch.cpu._is_avx512_bf16_supported()
    networks, first_version = Networks(device, halved), settings.version == 1
    return Preprocessing(
        [
            LoadScand(scan_settings, settings, networks),
            Orientationd(IMAGE, "RAS", labels=(("L", "R"), ("P", "A"), ("I", "S"))),
            RemoveBackgroundd(IMAGE),
            FitTemplated(settings) if first_version else Segmentd(networks),
            FittedSlicesd(settings) if first_version else Slicesd(settings),
        ]
    )


def prepare_stacks(
    visits: Sequence[Sequence[Scan]],
    scan_settings: ScanSettings,
    settings: PreprocessSettings,
    progress: Callable[[int, int], None] = lambda done, total: None,
    device: str = "cpu",
    keep: Keep | None = None,
    then: Callable[[Stack], None] | None = None,
) -> list[Stack | dict[str, str]]:
    """Make a stack of each visit, which is one volume or its pictures in order.

    A visit with unusable scans gives {scan name: reason} instead; drop those and call again.
    Each core takes a visit at a time, and `then` hands on its stack, so some are read while a GPU
    works on others.
    """
    pipeline = build_pipeline(scan_settings, settings, device)

    def prepare(scans: Sequence[Scan]) -> Stack | dict[str, str]:
        try:
            stack = _cached(scans, pipeline, settings, keep)
        except UnusableScans as error:
            return error.reasons
        except UnusableScan as error:
            return {scan.name: str(error) for scan in scans}
        if then:
            then(stack)
        return stack

    # Threads, because torch, ITK, NumPy, zlib and hashlib release the interpreter's lock, and a new
    # process would spend seconds importing torch. The libraries' own threads would fight these.
    results, threads = [], torch.get_num_threads()
    workers = max(1, min(joblib.cpu_count() + (device != "cpu"), _MOST_WORKERS, len(visits)))
    pool = ThreadPoolExecutor(workers, "scan", torch.set_num_threads, (max(1, threads // workers),))
    with threadpool_limits(1, "blas"), pool:
        try:
            for result in pool.map(prepare, visits):
                results.append(result)
                progress(len(results), len(visits))
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)
    return results


def _cached(
    scans: Sequence[Scan], pipeline: Compose, settings: PreprocessSettings, keep: Keep | None
) -> Stack:
    fingerprint = _fingerprint(scans)
    key = _cache_key(scans[0], fingerprint, settings)
    if not keep or keep.has(scans, key):
        if (cached := load_stack(key)) and _is_complete(cached):
            return cached
        if refusal := load_facts(key).get("refusal"):
            raise UnusableScan(refusal)
    loaded = pipeline({IMAGE: scans[0].files[0], "scans": scans}, end=1)
    # A scan that is still being copied in must not be cached under its earlier content.
    if _fingerprint(scans) != fingerprint:
        raise UnusableScan("it changed while it was being read")
    try:
        last = len(pipeline.transforms) - 1
        prepared = pipeline(loaded, start=1, end=last)
        if keep and (found := prepared.get("segmentation")):
            keep.add(key, as_volume(loaded[IMAGE]), found)
        stack = as_stack(pipeline(prepared, start=last))
    except UnusableScan as error:
        store_facts(key, {"refusal": str(error)})  # a vain search for a brain is the slowest case
        raise
    return store_stack(key, replace(stack, fingerprint=fingerprint))


def _is_complete(stack: Stack) -> bool:
    """Whether the entry has every measure of its kind, which an early one may not."""
    volumes = [name in stack.measures for name in VOLUMES]
    lacks_sulci = any(volumes) and stack.tissue is not None and stack.sulci is None
    return bool(stack.measures) and any(volumes) == all(volumes) and not lacks_sulci


def _fingerprint(scans: Sequence[Scan]) -> str:
    """Hash the files' content. Large files are read again only when the disk says they changed."""
    key = None
    with suppress(OSError):  # `_digest` says what is wrong
        files = [(str(path), path.stat()) for scan in scans for path in scan.files]
        age = time.time() - max(max(one.st_mtime, one.st_ctime) for _, one in files)
        size = sum(one.st_size for _, one in files)
        if size > _QUICKLY_HASHED_BYTES and age > _COARSEST_CLOCK_SECONDS:
            key = _hash([(p, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for p, s in files])
    if key and (known := load_facts(key, "fingerprint")):
        return known["fingerprint"]
    fingerprint = hashlib.sha256(b"".join(read_each(scans, _digest))).hexdigest()
    with suppress(UserError):  # a cache that is filled already may be read-only
        if key:
            store_facts(key, {"fingerprint": fingerprint}, "fingerprint")
    return fingerprint


def _digest(scan: Scan) -> bytes:
    """Hash each file. They are sorted, so that renaming the files of a series changes nothing."""
    digests = []
    for path in scan.files:
        try:
            with path.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise UnusableScan(f"it can't be read: {error.strerror}") from None
    return b"".join(sorted(digests))


def _cache_key(scan: Scan, fingerprint: str, settings: PreprocessSettings) -> str:
    """Hash the content with only those settings that reach this kind of scan."""
    if scan.kind == "picture":
        recipe = settings.model_dump(include={"height", "width", "crop"})
    else:
        recipe = settings.model_dump(
            exclude={"crop", "view", "version", "sees", "bf16"}, exclude_none=True
        )
        recipe["stated"] = [note for note in scan.notes if note.startswith(STATED_ORIENTATION)]
    if (view := settings.view_of(scan.kind != "picture")) != "axial":  # older keys have no view
        recipe["view"] = view
    if settings.bf16 and settings.version > 1 and (scan.kind, view) != ("picture", "axial"):
        recipe["bf16"] = True
    return _hash([settings.version, scan.kind, fingerprint, recipe])


def _hash(identity: object) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
