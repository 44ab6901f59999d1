"""Keeps what the image libraries say about a bad file out of every output."""

import contextlib
import logging
import warnings
from collections.abc import Iterator

from adpu.errors import UnusableScan

_LIBRARY_LOGGERS = ("pydicom", "nibabel.global")


@contextlib.contextmanager
def reading(what: str) -> Iterator[None]:
    """Turn any failure into UnusableScan, and silence the libraries meanwhile.

    Their warnings and errors quote paths and header values, either of which can be a name.
    """
    for name in _LIBRARY_LOGGERS:
        logging.getLogger(name).disabled = True
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except (UnusableScan, MemoryError):
        raise
    except FileNotFoundError:
        raise UnusableScan("unreadable: a file is missing, or is a link to nothing") from None
    except PermissionError:
        raise UnusableScan("unreadable: no permission to open the file") from None
    except Exception:
        raise UnusableScan(f"unreadable: the {what} is truncated or damaged") from None
