"""Remembers what each series' files amount to, so that only one of them is read again.

It holds no ID, name, date, path or free text: those come from that one file. A file is known by a
digest of its path, size, inode and times of change.
"""

import gzip
import hashlib
import os
import tempfile
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import pydicom
from pydantic import BaseModel

from adpu import __version__
from adpu.cache_folder import cache_folder
from adpu.scans.dicom.series import Assessment
from adpu.scans.settings import ScanSettings

_FORMAT = 1  # raise it if the same files give another Assessment within one release
Assessed = tuple[Assessment, Sequence[Path]]  # a series, and its files


class _Stored(BaseModel):
    reader: str
    series: list[tuple[Assessment, list[str]]]
    strays: list[str]


class HeaderIndex:
    """The cache's one file for a folder of scans. Losing it costs only time."""

    def __init__(self, root: Path, files: Sequence[Path], settings: ScanSettings) -> None:
        folder = str(root.resolve())
        name = hashlib.sha256(os.fsencode(folder)).hexdigest()
        self._path = cache_folder() / "headers" / f"{name}.json.gz"
        self._reader = f"{_FORMAT} {__version__} {pydicom.__version__} {settings.max_voxels}"
        # Taken before any file is read, so that a change during the reading shows next time.
        self._digests = {path: _digest(f"{folder}/{path}") for path in files}

    def recall(self) -> tuple[list[Assessed], list[Path]]:
        """The unchanged series, and the unchanged files that are no image."""
        paths = {digest: path for path, digest in self._digests.items()}
        with suppress(OSError, ValueError, EOFError, zlib.error):  # gzip's checksum shows damage
            stored = _Stored.model_validate_json(gzip.decompress(self._path.read_bytes()))
            if stored.reader == self._reader:
                found: list[Assessed] = [
                    (assessment, [paths[digest] for digest in own])
                    for assessment, own in stored.series
                    if paths.keys() >= set(own)
                ]
                return found, [paths[digest] for digest in stored.strays if digest in paths]
        return [], []

    def store(self, found: Iterable[Assessed], strays: Iterable[Path]) -> None:
        """Replace the index whole, so that a crash or another process can't leave half of one."""
        content = _Stored(
            reader=self._reader,
            series=[(one, [self._digests[path] for path in own]) for one, own in found],
            strays=[self._digests[path] for path in strays],
        )
        with suppress(OSError):
            cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._path.parent) as scratch:
                partial = Path(scratch, "partial")
                partial.touch(mode=0o600)
                partial.write_bytes(gzip.compress(content.model_dump_json().encode(), 1))
                partial.replace(self._path)


def _digest(path: str) -> str:
    try:
        file = os.stat(path)  # noqa: PTH116 (making a Path would cost as much again)
    except OSError:
        return os.urandom(8).hex()
    # Copying tools put back the time of modification, but can't put back the time of change.
    state = f"{path} {file.st_size} {file.st_ino} {file.st_mtime_ns} {file.st_ctime_ns}"
    return hashlib.sha256(os.fsencode(state)).hexdigest()[:16]
