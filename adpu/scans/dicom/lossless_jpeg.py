"""Decodes lossless JPEG in a process of its own.

On damaged data GDCM can abort the whole process, or return wrong pixels and only say so on stderr.
This file is also the script that the child runs, so it imports nothing from adpu.
"""

import io
import json
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydicom import dcmread
from pydicom.pixels import pixel_array

# A few spare bytes at the end of a frame are only padding.
_DAMAGE = re.compile(rb"Corrupt JPEG data: (?!\d extraneous bytes)")


def decode_apart(files: Sequence[Path]) -> dict[Path, np.ndarray]:
    """Each file's stored values. Raises ValueError if any file is damaged."""
    if not files:
        return {}
    child = subprocess.run(
        [sys.executable, "-P", __file__],
        input=json.dumps([str(path) for path in files]).encode(),
        capture_output=True,
        check=False,
    )
    if child.returncode or _DAMAGE.search(child.stderr):
        raise ValueError("damaged JPEG data")
    stream = io.BytesIO(child.stdout)
    return {path: np.load(stream, allow_pickle=False) for path in files}


if __name__ == "__main__":
    for name in json.load(sys.stdin):
        saved = io.BytesIO()  # NumPy can't save straight into a pipe
        np.save(saved, pixel_array(dcmread(name, force=True), decoding_plugin="gdcm"))
        sys.stdout.buffer.write(saved.getbuffer())
