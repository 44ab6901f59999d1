"""Preprocessed stacks on disk, one file each, named by what they were made from.

An entry is a SHA-256 checksum of the rest, the length of the facts, the facts as JSON, and the
pixels. It holds no path and no name, and nothing in it can execute.
"""

import contextlib
import hashlib
import json
import os
import re
import struct
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from adpu.cache_folder import cache_folder
from adpu.errors import UserError
from adpu.preprocess.stack import Stack

_HEADER = struct.Struct("<32sQ")
_PIXEL = np.dtype("<f2")
_PLAIN = ("fingerprint", "dark_share", "quality", "measures", "weighting")
_TUPLES, _MATRICES = ("notes", "pictures", "slab"), ("to_source", "pose")
# Linux allows a process about 65,000 mappings, and a set of loose pictures can hold more.
_SMALLEST_MAPPED_BYTES = 64 * 1024


def load_stack(key: str) -> Stack | None:
    """The stack with this `cache_key`, or None if it is absent or damaged."""
    facts, pixels = _read(key)
    if "shape" not in facts:
        return None
    slices, tissue = np.split(pixels.view(_PIXEL), [np.prod(facts["shape"])])
    fields = {name: facts[name] for name in _PLAIN if name in facts}
    fields |= {name: tuple(facts[name]) for name in _TUPLES if facts.get(name)}
    fields |= {name: np.array(facts[name]) for name in _MATRICES if facts.get(name)}
    if len(tissue):
        fields["tissue"] = tissue.reshape(facts["tissue_shape"])
    return Stack(slices.reshape(facts["shape"]), cache_key=key, **fields)


def store_stack(key: str, stack: Stack) -> Stack:
    """Write the entry whole or not at all, and give the stack back mapped from it."""
    facts = {name: getattr(stack, name) for name in _PLAIN + _TUPLES}
    facts |= {name: np.array(getattr(stack, name)).tolist() for name in _MATRICES}
    facts |= {"shape": stack.slices.shape, "tissue_shape": getattr(stack.tissue, "shape", ())}
    images = (one for one in (stack.slices, stack.tissue) if one is not None)
    _write(key, facts, b"".join(image.astype(_PIXEL).tobytes() for image in images))
    stored = load_stack(key)
    if stored is None:
        raise _cache_error(f"Can't read back what was written to the cache in {cache_folder()}")
    return stored


def load_refusal(key: str) -> str | None:
    """Why there is no stack with this key, if that is known."""
    return _read(key)[0].get("refusal")


def store_refusal(key: str, reason: str) -> None:
    _write(key, {"refusal": reason}, b"")


def _read(key: str) -> tuple[dict[str, Any], np.ndarray]:
    """The facts and the pixels' bytes; both empty if the entry is absent or damaged."""
    content = np.empty(0, np.uint8)
    if re.fullmatch("[0-9a-f]{64}", key):
        with contextlib.suppress(OSError, RuntimeError):
            content = _map_file(_entry_path(key))
    if len(content) >= _HEADER.size:
        checksum, length = _HEADER.unpack_from(content.data)
        if checksum == _checksum(key, content[len(checksum) :].data):
            body = content[_HEADER.size :]
            return json.loads(body[:length].tobytes()), body[length:]
    return {}, content[:0]


def _write(key: str, facts: dict[str, Any], pixels: bytes) -> None:
    text = json.dumps(facts).encode()
    text += b" " * (-len(text) % 8)  # keeps the pixels aligned in memory
    body = struct.pack("<Q", len(text)) + text + pixels
    try:
        _publish(_entry_path(key), _checksum(key, body) + body)
    except OSError as error:
        problem = f"Can't write to the cache in {cache_folder()}: {error.strerror}"
        raise _cache_error(problem) from error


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
