"""Remembers what each series' headers said, so that unchanged files aren't read again.

A file is known by a SHA-256 digest of its path, size, inode and times of change. The index lists
the first quarter of each digest, and holds each series' summary encrypted under the rest. So
names and birth dates can be recovered only by someone who can still reach the files themselves,
and a series that lost or changed a file has no key.
"""

import base64
import functools
import hashlib
import hmac
import json
import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import pydicom
from pydantic import TypeAdapter

from adpu.cache_folder import cache_folder
from adpu.scans.dicom.series import Summary
from adpu.scans.settings import ScanSettings

_TAG_LENGTH = 16  # of a digest's 64 hexadecimal digits
_SUMMARY = TypeAdapter(Summary)

Found = tuple[Summary, list[int]]  # a series, and its files' places in the list of files


class HeaderIndex:
    """One file in the cache for each folder of scans. Losing it costs only time."""

    def __init__(self, root: Path, files: Sequence[Path], settings: ScanSettings) -> None:
        folder = str(root.resolve())
        name = hashlib.sha256(os.fsencode(folder)).hexdigest()
        self._path = cache_folder() / "headers" / f"{name}.json"
        # Patterns are applied later, so that trying another one reads nothing.
        self._reader = _reader() + settings.model_dump_json(exclude={"series", "exclude_series"})
        # Taken before any file is read, so that a change during the reading shows next time.
        self._digests = [_digest(f"{folder}/{path}") for path in files]

    def recall(self) -> tuple[list[Found], list[int]]:
        """The unchanged series, and the places of the unchanged files that are no image."""
        places = {digest[:_TAG_LENGTH]: place for place, digest in enumerate(self._digests)}
        found = []
        with suppress(OSError, ValueError, TypeError, KeyError, RecursionError):
            stored = json.loads(self._path.read_bytes())
            if stored["reader"] == self._reader:
                for sealed, tags in stored["series"]:
                    with suppress(KeyError, ValueError):
                        own = [places[tag] for tag in tags]
                        found.append((_SUMMARY.validate_json(_unseal(sealed, self._key(own))), own))
                return found, [places[tag] for tag in stored["strays"] if tag in places]
        return [], []

    def store(self, found: Iterable[Found], strays: Iterable[int]) -> None:
        """Replace the index whole, so that a crash or another process can't leave half of one."""
        series = [
            (_seal(_SUMMARY.dump_json(summary), self._key(own)), self._tags(own))
            for summary, own in found
        ]
        content = {"reader": self._reader, "series": series, "strays": self._tags(strays)}
        with suppress(OSError):
            cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._path.parent) as scratch:
                partial = Path(scratch, "partial")
                partial.touch(mode=0o600)
                partial.write_text(json.dumps(content))
                partial.replace(self._path)

    def _tags(self, places: Iterable[int]) -> list[str]:
        return [self._digests[place][:_TAG_LENGTH] for place in places]

    def _key(self, places: Iterable[int]) -> bytes:
        secret = "".join(self._digests[place] for place in places)
        return hashlib.sha256((self._reader + secret).encode()).digest()


@functools.cache
def _reader() -> str:
    """Changes with any of the code that reads or judges a header."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest() + pydicom.__version__


def _digest(path: str) -> str:
    try:
        file = os.stat(path)  # noqa: PTH116 (making a Path would cost as much again)
    except OSError:
        return os.urandom(32).hex()
    # Copying tools put back the time of modification, but can't put back the time of change.
    state = f"{path} {file.st_size} {file.st_ino} {file.st_mtime_ns} {file.st_ctime_ns}"
    return hashlib.sha256(os.fsencode(state)).hexdigest()


def _seal(plain: bytes, key: bytes) -> str:
    """SIV mode: the text's HMAC both vouches for it and varies the SHAKE-256 key stream."""
    check = hmac.digest(key, plain, "sha256")
    return base64.b64encode(check + _masked(plain, key + check)).decode()


def _unseal(sealed: str, key: bytes) -> bytes:
    content = base64.b64decode(sealed)
    check, plain = content[:32], _masked(content[32:], key + content[:32])
    if not hmac.compare_digest(check, hmac.digest(key, plain, "sha256")):
        raise ValueError("damaged, or made from other files")
    return plain


def _masked(text: bytes, seed: bytes) -> bytes:
    stream = hashlib.shake_256(seed).digest(len(text))
    return (int.from_bytes(text) ^ int.from_bytes(stream)).to_bytes(len(text))
