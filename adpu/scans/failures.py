"""Keeps what the image libraries say about a bad file out of every output."""

import contextlib
import logging
import warnings
from collections.abc import Iterator

from adpu.errors import UnusableScan

_LIBRARY_LOGGERS = (logging.getLogger("pydicom"), logging.getLogger("nibabel.global"))
_SILENT = logging.CRITICAL + 1


@contextlib.contextmanager
def reading(what: str) -> Iterator[None]:
    """Turn any failure into UnusableScan, and silence the libraries.

    Their warnings and errors quote paths and header values, either of which can be a name.
    """
    for logger in _LIBRARY_LOGGERS:
        if logger.level != _SILENT:
            logger.setLevel(_SILENT)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except UnusableScan:
        raise
    except MemoryError:
        raise UnusableScan(f"unreadable: the {what} needs more memory than there is") from None
    except FileNotFoundError:
        raise UnusableScan("unreadable: a file is missing, or is a link to nothing") from None
    except PermissionError:
        raise UnusableScan("unreadable: no permission to open the file") from None
    except Exception:
        raise UnusableScan(f"unreadable: the {what} is truncated or damaged") from None
