"""The cache of preprocessed stacks: one file each, named by what it was made from.

An entry is a SHA-256 checksum of the rest, the length of the facts, the facts as JSON, and the
pixels. It holds no path and no name, and nothing in it can execute.
"""

import hashlib
import json
import math
import os
import re
import struct
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from adpu.cache_folder import cache_folder
from adpu.errors import UserError
from adpu.preprocess.stack import Stack

_HEADER = struct.Struct("<32sQ")
_PIXEL = np.dtype("<f2")
_PLAIN = ("fingerprint", "dark_share", "quality", "measures", "weighting")
_TUPLES, _MATRICES = ("notes", "pictures", "slab"), ("to_source", "pose")
# In order, with the fact that shapes each.
_IMAGES = {"slices": "shape"} | {name: f"{name}_shape" for name in ("tissue", "sulci", "overview")}
_SMALLEST_MAPPED_BYTES = 64 * 1024
_REMEDY = "Free some space, or set ADPU_CACHE_DIR to a folder of your own."


class _StoredImage(NamedTuple):
    path: Path
    start: int
    shape: list[int]

    def read(self) -> np.ndarray:
        try:
            pixels = _split(_map_file(self.path))[1].view(_PIXEL)
            return pixels[self.start :][: math.prod(self.shape)].reshape(self.shape)
        except (OSError, RuntimeError, ValueError, struct.error) as error:
            raise UserError(
                f"The cache in {self.path.parent} was emptied or damaged while it was in use. "
                "Run the command again, with --resume if it was training."
            ) from error


class _CachedStack(Stack):
    """Maps an image anew at each use, since Linux allows a process only about 65,000 mappings."""

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        return value.read() if isinstance(value, _StoredImage) else value


def load_stack(key: str) -> Stack | None:
    """Load the stack with this `cache_key`; None if it is absent or damaged."""
    facts = load_facts(key)
    if "shape" not in facts:
        return None
    fields = {name: facts[name] for name in _PLAIN if name in facts}
    fields |= {name: tuple(facts[name]) for name in _TUPLES if facts.get(name)}
    fields |= {name: np.array(facts[name]) for name in _MATRICES if facts.get(name)}
    path, start = _entry_path(key, "stack"), 0
    for name, fact in _IMAGES.items():
        if shape := facts.get(fact):
            fields[name] = _StoredImage(path, start, shape)
            start += math.prod(shape)
    return _CachedStack(cache_key=key, **fields)


def store_stack(key: str, stack: Stack) -> Stack:
    """Write the entry, and return the stack as loaded from it."""
    facts = {name: getattr(stack, name) for name in _PLAIN + _TUPLES}
    facts |= {name: np.array(getattr(stack, name)).tolist() for name in _MATRICES}
    images = {fact: getattr(stack, name) for name, fact in _IMAGES.items()}
    facts |= {fact: np.shape(image) for fact, image in images.items()}
    pixels = (image.astype(_PIXEL).tobytes() for image in images.values() if image is not None)
    store_facts(key, facts, pixels=b"".join(pixels))
    if stored := load_stack(key):
        return stored
    raise UserError(f"Can't read back what was written to the cache in {cache_folder()}. {_REMEDY}")


def load_facts(key: str, kind: str = "stack") -> dict[str, Any]:
    """Load an entry's facts; empty if the entry is absent or damaged."""
    if re.fullmatch("[0-9a-f]{64}", key):
        with suppress(OSError, RuntimeError):
            content = _map_file(_entry_path(key, kind))
            if content[:32].tobytes() == _checksum(key, content[32:].data):
                return json.loads(_split(content)[0].tobytes())
    return {}


def store_facts(key: str, facts: dict[str, Any], kind: str = "stack", pixels: bytes = b"") -> None:
    """Write an entry whole or not at all. One torn by a power cut fails its checksum."""
    text = json.dumps(facts).encode()
    text += b" " * (-len(text) % 8)  # keeps the pixels aligned in memory
    body, path = struct.pack("<Q", len(text)) + text + pixels, _entry_path(key, kind)
    try:
        cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        descriptor, name = tempfile.mkstemp(dir=path.parent, suffix=".partial")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(_checksum(key, body) + body)
            Path(name).replace(path)
        finally:
            Path(name).unlink(missing_ok=True)
    except OSError as error:
        problem = f"Can't write to the cache in {cache_folder()}: {error.strerror}"
        raise UserError(f"{problem}. {_REMEDY}") from error


def _entry_path(key: str, kind: str) -> Path:
    return cache_folder() / f"{kind}s" / f"{key}.{kind}"


def _checksum(key: str, body: bytes | memoryview) -> bytes:
    # With the key inside, one person's entry copied over another's counts as damage.
    return hashlib.sha256(key.encode() + body).digest()


def _split(content: np.ndarray) -> list[np.ndarray]:
    """The bytes of an entry's facts, and of its pixels."""
    return np.split(content[_HEADER.size :], [_HEADER.unpack_from(content.data)[1]])


def _map_file(path: Path) -> np.ndarray:
    size = path.stat().st_size
    if size < _SMALLEST_MAPPED_BYTES:
        return np.frombuffer(path.read_bytes(), np.uint8)
    # NumPy's memmap keeps a file descriptor open for as long as it lives; torch's closes it.
    content = torch.from_file(str(path), shared=False, size=size, dtype=torch.uint8).numpy()
    content.flags.writeable = False
    return content
