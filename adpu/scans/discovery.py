"""Finds every scan below a folder, from headers alone."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib

from adpu.errors import UnusableScan, UserError
from adpu.scans import pictures, volume_files
from adpu.scans.choice import ScanOption, choose, matches
from adpu.scans.dicom.header import Header, read_header, read_identity
from adpu.scans.dicom.index import HeaderIndex
from adpu.scans.dicom.series import SeriesFacts, assess, place_series, series_key
from adpu.scans.faults import spacing_notes
from adpu.scans.layouts import place_files, without_bids_copies
from adpu.scans.scan import Inventory, Scan, opaque_name
from adpu.scans.settings import ScanSettings

_REMEDY = "Give --mri-dir the folder that holds the scans."
_FILES_PER_BATCH = 250
_FEWEST_FILES_FOR_WORKERS = 2000  # below this, starting them costs more than it saves
_MOST_WORKERS = 8
_VOXEL_FILE = re.compile(r"\.img(\.gz)?$", re.IGNORECASE)
_DOCUMENTS = (".json", ".tsv", ".csv", ".txt", ".xml", ".html", ".pdf", ".xlsx", ".bval", ".bvec")
_UNOPENED = {
    "archives were not opened; unpack those that hold scans": (
        (".zip", ".tar", ".tgz", ".tar.gz", ".tar.xz", ".tar.bz2", ".7z", ".rar", ".dcm.gz")
    ),
    "files are in a format that adpu does not read; convert them to NIfTI": (
        (".par", ".mnc", ".nrrd", ".mha", ".mhd", ".head")
    ),
}

_NOT_DATA = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}


def find_scans(
    root: Path,
    settings: ScanSettings,
    progress: Callable[[int, int], None] = lambda done, total: None,
    or_file: bool = False,
) -> Inventory:
    """One Scan per DICOM series, volume file or picture, in the order of their paths.

    A scan that can't or shouldn't be used comes back with its `exclusion` set. `progress` is
    called with the number of files examined and the total.
    """
    if or_file and root.is_file():
        ends = (".hdr", ".img") if root.suffix in (".hdr", ".img") else (root.suffix,)
        listed = [Path(one.name) for one in map(root.with_suffix, ends) if one.is_file()]
        root, closed_folders = root.parent, 0
    elif root.is_dir():
        listed, closed_folders = list_files(root)
    else:
        problem = "is a file, not a folder" if root.exists() else "does not exist"
        raise UserError(f"{root} {problem}. {_REMEDY}")
    files = without_bids_copies(listed)
    warnings = _folder_warnings(files, closed_folders, len(listed) - len(files))
    voxel_files = _voxel_files(files)
    if paired := set(voxel_files.values()):
        files = [path for path in files if path not in paired]

    series, loose, stray = _survey(root.absolute(), files, settings, progress)
    if not series and not loose:
        raise UserError(
            f"{root} holds no scans: no DICOM, NIfTI, MGZ, Analyze, PNG or JPEG image among its "
            f"{len(listed):,} files. {' '.join([*warnings, _REMEDY])}"
        )
    for place, scan in enumerate(loose):
        if voxels := voxel_files.get(scan.relative_path):
            loose[place] = replace(scan, files=(*scan.files, root.absolute() / voxels))
    candidates, id_warnings = place_series(root.absolute(), series)
    candidates = _without_previews(candidates + place_files(loose))
    warnings += id_warnings + _pattern_warnings(candidates, settings)
    return Inventory(tuple(choose(candidates, settings)), stray, tuple(warnings))


def _survey(
    root: Path, files: Sequence[Path], settings: ScanSettings, progress: Callable[[int, int], None]
) -> tuple[list[SeriesFacts], list[Scan], int]:
    """The DICOM series, the other scans and the count of stray files, reading only what is new."""
    index = HeaderIndex(root, files, settings)
    recalled, strays = index.recall()
    known, strays_before = {}, len(strays)
    for assessment, paths in recalled:
        with suppress(UnusableScan):  # then all of its files are read, and the fault reported
            whose = read_identity(root / paths[0])
            known[series_key(*whose)] = SeriesFacts(*whose, assessment, paths)
    headers: dict[tuple[str, ...], dict[Path, Header]] = defaultdict(dict)
    loose: list[Scan] = []
    shared: dict[Any, Any] = {}  # one copy of what a series' files have in common

    def read(paths: Sequence[Path]) -> None:
        examined = zip(paths, _examine_all(root, paths, settings), strict=True)
        for done, (path, found) in enumerate(examined, len(files) - len(paths) + 1):
            if isinstance(found, Header):
                patient, series = (shared.setdefault(x, x) for x in (found.patient, found.series))
                own = headers[series_key(patient, series)]
                own[path] = replace(found, patient=patient, series=series)
            elif found:
                loose.append(found)
            else:
                strays.append(path)
            if done % _FILES_PER_BATCH == 0:
                progress(done, len(files))

    seen = set(strays).union(*(one.files for one in known.values()))
    read([path for path in files if path not in seen])
    # A series that has gained a file is judged afresh, from all of its files.
    read([path for key in headers.keys() & known for path in known.pop(key).files])
    progress(len(files), len(files))
    for key, own in headers.items():
        own = dict(sorted(own.items(), key=lambda item: item[0].parts))
        first = next(iter(own.values()))
        known[key] = SeriesFacts(first.patient, first.series, assess(own, settings), list(own))
    if headers or (known and len(strays) > strays_before):
        index.store(((one.assessment, one.files) for one in known.values()), strays)
    return list(known.values()), loose, len(strays)


def _voxel_files(files: Sequence[Path]) -> dict[Path, Path]:
    """The .img file that belongs to each .hdr file."""
    headers = {str(path).lower(): path for path in files if ".hdr" in path.name.lower()}
    return {
        header: path
        for path in (files if headers else ())
        if _VOXEL_FILE.search(path.name)
        and (header := headers.get(_VOXEL_FILE.sub(r".hdr\1", str(path)).lower()))
    }


def _examine_all(
    root: Path, files: Sequence[Path], settings: ScanSettings
) -> Iterator[Header | Scan | None]:
    many = len(files) >= _FEWEST_FILES_FOR_WORKERS
    workers = min(joblib.cpu_count(), _MOST_WORKERS) if many else 1
    # joblib's workers need no `__main__` guard; without max_nbytes they use no shared memory.
    run = joblib.Parallel(
        workers, return_as="generator", max_nbytes=None, batch_size=_FILES_PER_BATCH
    )
    return run(joblib.delayed(_examine)(root, path, settings) for path in files)


def _examine(root: Path, path: Path, settings: ScanSettings) -> Header | Scan | None:
    """Describe a file. DICOM is known by its content, since exports seldom give it an extension."""
    file, name = root / path, path.name.lower()

    def scan(kind: Any, **facts: Any) -> Scan:
        return Scan(opaque_name(path.as_posix()), kind, (file,), path, **facts)

    if name.endswith(_DOCUMENTS):
        return None
    kind = "dicom"
    try:
        if name.endswith(pictures.SUFFIXES):
            kind = "picture"
            return scan(kind, acquisition=pictures.describe_picture(file, settings))
        if name.endswith(volume_files.SUFFIXES):
            kind = "volume"
            acquisition, notes = volume_files.describe_volume(file, settings)
            notes += spacing_notes(acquisition.spacing_mm or (0,))
            return scan(kind, acquisition=acquisition, notes=notes)
        if header := read_header(file):
            return header
        if _VOXEL_FILE.search(name):
            return scan("volume", exclusion="unreadable: the .img file has no header beside it")
        if name.endswith((".dcm", ".ima")) and file.stat().st_size < 132:
            return scan(kind, exclusion="empty file, or cut short before its header")
    except UnusableScan as error:
        return scan(kind, exclusion=str(error))
    return None


def _without_previews(candidates: list[ScanOption]) -> list[ScanOption]:
    """Object to pictures that only illustrate the volumes beside them."""
    volumes = [c.scan for c in candidates if c.scan.kind != "picture"]
    people = {scan.participant for scan in volumes} - {None}
    from_pacs = any(scan.kind == "dicom" and not scan.exclusion for scan in volumes)
    return [
        replace(candidate, objections=("a picture beside whole scans, taken for a preview",))
        if candidate.scan.kind == "picture" and (from_pacs or candidate.scan.participant in people)
        else candidate
        for candidate in candidates
    ]


def _folder_warnings(files: Sequence[Path], closed_folders: int, bids_copies: int) -> list[str]:
    counts = {
        "folders could not be opened, so any scans in them are missing": closed_folders,
        "files under BIDS derivatives or sourcedata were skipped in favour of the raw scans": (
            bids_copies
        ),
    }
    names = [path.name.lower() for path in files]
    for text, suffixes in _UNOPENED.items():
        counts[text] = sum(name.endswith(suffixes) for name in names)
    return [f"{count:,} of the {text}." for text, count in counts.items() if count]


def _pattern_warnings(candidates: Sequence[ScanOption], settings: ScanSettings) -> list[str]:
    flags = {"--series": settings.series, "--exclude-series": settings.exclude_series}
    return [
        f"Pattern {place} of {flag} matches no series name or file name."
        for flag, patterns in flags.items()
        for place, pattern in enumerate(patterns, 1)
        if not any(matches(pattern, candidate) for candidate in candidates)
    ]


def list_files(root: Path) -> tuple[list[Path], int]:
    """The files, sorted and relative to the root, and how many folders could not be opened.

    It follows links but not loops, and leaves out hidden files and folders that adpu wrote.
    """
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
        names = {entry.name for entry in entries}
        if folder.parts and "cohort.csv" in names and names & {"summary.json", "config.toml"}:
            continue
        for entry in entries:
            is_dead = entry.is_symlink() and not os.path.exists(entry)  # noqa: PTH110 (no raising)
            if is_dead or entry.is_file():
                files.append(folder / entry.name)
            elif entry.is_dir():
                real = real_folder / entry.name
                real = real.resolve() if entry.is_symlink() else real
                if real not in above:
                    pending.append((folder / entry.name, real, above | {real}))
    return sorted(files, key=lambda path: path.parts), closed
