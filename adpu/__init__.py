"""Positive-unlabelled learning on brain MRI. For research, not diagnosis.

The names in `__all__` are the public interface, and keep working in later releases.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from adpu.errors import TrainingError, UserError

if TYPE_CHECKING:
    from adpu.api import Run, inspect, load_run, measure, preprocessing, train

# Read when torch is imported. Idle threads otherwise spin, which on a shared machine takes the
# cores from those that have work.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

__version__ = "0.2.0"
__all__ = [
    "Run",
    "TrainingError",
    "UserError",
    "inspect",
    "load_run",
    "measure",
    "preprocessing",
    "train",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, because torch takes seconds to import and `adpu --help` must not.
    if name in __all__:
        return getattr(importlib.import_module("adpu.api"), name)
    raise AttributeError(f"module 'adpu' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*globals(), *__all__]
