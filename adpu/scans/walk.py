"""Lists the files below a folder."""

import os
from dataclasses import dataclass
from pathlib import Path

_NOT_DATA = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}


@dataclass(frozen=True)
class Listing:
    files: tuple[Path, ...]  # relative to the root, sorted
    closed_folders: int


def list_files(root: Path) -> Listing:
    """Follow links but not loops; leave out hidden files and folders that adpu wrote."""
    files: list[Path] = []
    closed = 0
    real_root = root.resolve()
    # A link to a folder above the root is a loop too, and would sweep in the root's neighbours.
    pending = [(Path(), real_root, frozenset({real_root, *real_root.parents}))]
    while pending:
        folder, real_folder, above = pending.pop()
        try:
            with os.scandir(root / folder) as found:
                entries = [e for e in found if e.name[0] != "." and e.name not in _NOT_DATA]
        except OSError:
            closed += 1
            continue
        if folder.parts and _written_by_adpu({entry.name for entry in entries}):
            continue
        for entry in entries:
            if _is_file_or_dead_link(entry):
                files.append(folder / entry.name)
            elif entry.is_dir():
                real = real_folder / entry.name
                real = real.resolve() if entry.is_symlink() else real
                if real not in above:
                    pending.append((folder / entry.name, real, above | {real}))
    return Listing(tuple(sorted(files, key=lambda path: path.parts)), closed)


def _is_file_or_dead_link(entry: os.DirEntry[str]) -> bool:
    if entry.is_symlink():
        return not os.path.exists(entry) or entry.is_file()  # noqa: PTH110 (never raises)
    return entry.is_file()


def _written_by_adpu(names: set[str]) -> bool:
    return "cohort.csv" in names and not names.isdisjoint({"summary.json", "config.toml"})
