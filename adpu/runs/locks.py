"""Locks an output folder for one command, also on network disks, and tries the disk beforehand."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

from adpu.errors import UserError
from adpu.runs.files import LEASE, LOCK, PROBE, make_private_folder, require_unused, write_bytes

LEASE_SECONDS = 20.0


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Keep the new or empty folder `out` for one command. One that fails can be given it again."""
    require_unused(out)
    is_new = not out.exists()
    try:
        with locked(out):
            require_unused(out)  # another command may have finished meanwhile
            try:
                yield
            finally:
                (out / LOCK).unlink(missing_ok=True)
    finally:
        if is_new:
            with suppress(OSError):  # it holds results
                out.rmdir()


@contextmanager
def locked(run: Path) -> Iterator[None]:
    """Keep other adpu processes out of a folder. The lock ends if this process dies."""
    make_private_folder(run)
    try:
        lock = _acquire(run)
    except Timeout as error:
        raise UserError(
            f"Another adpu process is writing to {run}. Wait for it, or choose another --out."
        ) from error
    except OSError as error:
        raise UserError(f"Can't lock {run}: {error.strerror}. Check its permissions.") from error
    try:
        yield
    finally:
        lock.release()


def _acquire(run: Path) -> BaseFileLock:
    try:
        lock: BaseFileLock = FileLock(run / LOCK, timeout=0, mode=0o600, fallback_to_soft=False)
        lock.acquire()
    except Timeout:
        raise
    except OSError:  # Lustre without flock, or NFS without its lock service
        lock = SoftFileLease(run / LEASE, lease_duration=LEASE_SECONDS, mode=0o600)
        lock.acquire(timeout=1.5 * LEASE_SECONDS)
    return lock


def try_disk(folder: Path, remedy: str = "Choose another with --out.") -> list[str]:
    """Do what a run will do where `folder` is to be, and leave nothing. Returns any warning."""
    try:
        nearest = next(
            one for one in (folder.absolute(), *folder.absolute().parents) if one.exists()
        )
        with (
            tempfile.TemporaryDirectory(
                prefix=PROBE, dir=nearest, ignore_cleanup_errors=True
            ) as probe,
            locked(Path(probe)),
        ):
            write_bytes(Path(probe, "file"), bytes(2**20))
            is_private = not Path(probe).stat().st_mode & 0o077
    except (OSError, UserError) as error:
        reason = getattr(error.__cause__ or error, "strerror", error)
        raise UserError(f"Can't write in {folder}: {reason}. {remedy}") from error
    if is_private:
        return []
    return [
        f"The disk of {folder} ignores file permissions, so adpu can't keep other users out. "
        "Make sure that the share's own access list does."
    ]
