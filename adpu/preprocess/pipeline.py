"""The MONAI pipeline from a scan's files to its slices, and running it through the cache."""

import hashlib
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import joblib
import torch
from monai.transforms import Compose, MapTransform, Orientationd
from threadpoolctl import threadpool_limits

from adpu.anatomy.segmentation import Segmentation
from adpu.errors import UnusableScan, UserError
from adpu.preprocess import transforms
from adpu.preprocess.cache import load_refusal, load_stack, store_refusal, store_stack
from adpu.preprocess.loading import IMAGE, LoadScand, UnusableScans, read_each
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.stack import Stack
from adpu.preprocess.version1 import steps
from adpu.preprocess.views import Slicesd, as_stack
from adpu.scans.scan import Scan, Volume
from adpu.scans.settings import ScanSettings
from adpu.scans.volume_files import STATED_ORIENTATION

_MOST_WORKERS = 8  # each holds a few copies of one scan in memory
# Given a visit's scans, their voxels as read, their segmentation, and whether that is sound.
Keep = Callable[[Sequence[Scan], Volume, Segmentation, bool], None]


class Preprocessing(Compose):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().__call__(*arguments, **options)
        except RuntimeError as error:  # MONAI's wrapping would hide the message
            if isinstance(error.__cause__, UserError | MemoryError):
                raise error.__cause__ from None
            raise


def build_pipeline(
    scan_settings: ScanSettings, settings: PreprocessSettings, device: str = "cpu"
) -> Compose:
    bias_field = transforms.EstimateBiasFieldd(settings)
    middle: list[MapTransform]
    if settings.version == 1:
        middle = [steps.AlignToTemplated(settings), bias_field, steps.MaskBraind(settings)]
    else:
        middle = [transforms.Segmentd(settings, device), bias_field]
    return Preprocessing(
        [
            LoadScand(scan_settings, settings, device),
            Orientationd(IMAGE, "RAS", labels=(("L", "R"), ("P", "A"), ("I", "S"))),
            transforms.RemoveBackgroundd(settings),
            *middle,
            steps.FittedSlicesd(settings) if settings.version == 1 else Slicesd(settings),
        ]
    )


def prepare_stacks(
    visits: Sequence[Sequence[Scan]],
    scan_settings: ScanSettings,
    settings: PreprocessSettings,
    progress: Callable[[int, int], None] = lambda done, total: None,
    device: str = "cpu",
    keep: Keep | None = None,
) -> list[Stack | dict[str, str]]:
    """A stack for each visit: its one volume, or its pictures in order.

    A visit with unusable scans gives {scan name: reason} instead; drop those and call again.
    With `keep`, the cache is not read, since it holds no segmentation.
    """
    pipeline = build_pipeline(scan_settings, settings, device)

    def prepare(scans: Sequence[Scan]) -> Stack | dict[str, str]:
        try:
            return _cached(scans, pipeline, settings, keep)
        except UnusableScans as error:
            return error.reasons
        except UnusableScan as error:
            return {scan.name: str(error) for scan in scans}

    # Threads, because torch, ITK, NumPy, zlib and hashlib release the interpreter's lock, and a new
    # process would spend seconds importing torch. The libraries' own threads would fight these.
    results, threads = [], torch.get_num_threads()
    workers = max(1, min(joblib.cpu_count(), _MOST_WORKERS, len(visits)))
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
    digests = read_each(scans, _digest)
    fingerprint = hashlib.sha256(b"".join(digests)).hexdigest()
    key = _cache_key(scans[0], fingerprint, settings)
    if not keep and (cached := load_stack(key)) and cached.measures:  # early entries have none
        return cached
    if not keep and (refusal := load_refusal(key)):
        raise UnusableScan(refusal)
    loaded = pipeline({IMAGE: scans[0].files[0], "scans": scans}, end=1)
    # A scan that is still being copied in must not be cached under its earlier content.
    if read_each(scans, _digest) != digests:
        raise UnusableScan("it changed while it was being read")
    found = stack = None
    try:
        prepared = pipeline(loaded, start=1, end=len(pipeline.transforms) - 1)
        found = prepared.get("segmentation")
        stack = as_stack(pipeline(prepared, start=len(pipeline.transforms) - 1))
    except UnusableScan as error:
        store_refusal(key, str(error))  # searching in vain for a brain is the slowest case
        raise
    finally:
        if keep and found:
            keep(scans, transforms.as_volume(loaded[IMAGE]), found, stack is not None)
    return store_stack(key, replace(stack, fingerprint=fingerprint))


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
        recipe = settings.model_dump(exclude={"crop", "view", "version"}, exclude_none=True)
        recipe["stated"] = [note for note in scan.notes if note.startswith(STATED_ORIENTATION)]
    if (view := settings.view_of(scan.kind != "picture")) != "axial":  # older keys have no view
        recipe["view"] = view
    identity = [settings.version, scan.kind, fingerprint, recipe]
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
