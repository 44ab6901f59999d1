"""Preprocessed stacks on disk, one file each, named by what they were made from.

An entry is a SHA-256 checksum of the rest, the length of the facts, the facts as JSON, and the
pixels. It holds no path and no name, and nothing in it can execute.
"""

import hashlib
import json
import os
import re
import struct
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import torch

from adpu.errors import UserError
from adpu.preprocess.stack import Stack

_HEADER = struct.Struct("<32sQ")
_PIXEL = np.dtype("<f2")
# Linux allows a process about 65,000 mappings, and a set of loose pictures can hold more.
_SMALLEST_MAPPED_BYTES = 64 * 1024


def cache_folder() -> Path:
    chosen = os.environ.get("ADPU_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("adpu")


def load_stack(key: str) -> Stack | None:
    """The stack with this `cache_key`, or None if it is absent or damaged."""
    if not re.fullmatch("[0-9a-f]{64}", key):
        return None
    try:
        content = _map_file(_entry_path(key))
    except (OSError, RuntimeError):
        return None
    if len(content) < _HEADER.size:
        return None
    checksum, length = _HEADER.unpack_from(content.data)
    if checksum != _checksum(key, content[len(checksum) :].data):
        return None
    pixels_start = _HEADER.size + length
    facts = json.loads(content[_HEADER.size : pixels_start].tobytes())
    return Stack(
        slices=content[pixels_start:].view(_PIXEL).reshape(facts["shape"]),
        fingerprint=facts["fingerprint"],
        dark_share=facts["dark_share"],
        to_source=None if facts["to_source"] is None else np.array(facts["to_source"]),
        quality=facts["quality"],
        notes=tuple(facts["notes"]),
        cache_key=key,
    )


def store_stack(key: str, stack: Stack) -> Stack:
    """Write the entry whole or not at all, and give the stack back mapped from it."""
    facts: dict[str, Any] = {
        "shape": stack.slices.shape,
        "fingerprint": stack.fingerprint,
        "dark_share": stack.dark_share,
        "to_source": None if stack.to_source is None else stack.to_source.tolist(),
        "quality": stack.quality,
        "notes": stack.notes,
    }
    text = json.dumps(facts).encode()
    text += b" " * (-len(text) % 8)  # keeps the pixels aligned in memory
    body = struct.pack("<Q", len(text)) + text + stack.slices.astype(_PIXEL).tobytes()
    try:
        _publish(_entry_path(key), _checksum(key, body) + body)
    except OSError as error:
        raise _cache_error(
            f"Can't write to the cache in {cache_folder()}: {error.strerror}"
        ) from error
    stored = load_stack(key)
    if stored is None:
        raise _cache_error(
            f"Can't read back what was just written to the cache in {cache_folder()}"
        )
    return stored


def _cache_error(problem: str) -> UserError:
    return UserError(f"{problem}. Free some space, or set ADPU_CACHE_DIR to a folder of your own.")


def _entry_path(key: str) -> Path:
    return cache_folder() / "stacks" / f"{key}.stack"


def _checksum(key: str, body: bytes | memoryview) -> bytes:
    # With the key inside, one person's entry copied over another's counts as damage.
    digest = hashlib.sha256(key.encode())
    digest.update(body)
    return digest.digest()


def _map_file(path: Path) -> np.ndarray:
    size = path.stat().st_size
    if size < _SMALLEST_MAPPED_BYTES:
        return np.frombuffer(path.read_bytes(), np.uint8)
    # NumPy's memmap keeps a file descriptor open for as long as it lives; torch's closes it.
    content = torch.from_file(str(path), shared=False, size=size, dtype=torch.uint8).numpy()
    content.flags.writeable = False
    return content


def _publish(path: Path, content: bytes) -> None:
    cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    # No fsync: an entry torn by a power cut fails its checksum and is made again.
    descriptor, name = tempfile.mkstemp(dir=path.parent, suffix=".partial")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
