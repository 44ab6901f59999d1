"""Where adpu keeps what it can make again. All of it is patient data."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    chosen = os.environ.get("ADPU_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("adpu")
