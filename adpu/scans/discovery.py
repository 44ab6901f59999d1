"""Finds every scan below a folder, from headers alone."""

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
from adpu.scans.choice import Candidate, choose, matches
from adpu.scans.dicom.header import Header, read_header, read_identity
from adpu.scans.dicom.index import HeaderIndex
from adpu.scans.dicom.series import Summary, place_series, series_key, summarise
from adpu.scans.layouts import place_files, without_bids_copies
from adpu.scans.limits import spacing_notes
from adpu.scans.scan import Inventory, Scan, opaque_name
from adpu.scans.settings import ScanSettings
from adpu.scans.walk import Listing, list_files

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


def find_scans(
    root: Path,
    settings: ScanSettings,
    progress: Callable[[int, int], None] | None = None,
    or_file: bool = False,
) -> Inventory:
    """One Scan per DICOM series, volume file or picture, in the order of their paths.

    A scan that can't or shouldn't be used comes back with its `exclusion` set. `progress` is
    called with the number of files examined and the total.
    """
    if or_file and root.is_file():
        pair = [
            root.with_suffix(end) for end in (".hdr", ".img") if root.suffix in (".hdr", ".img")
        ]
        own = [Path(one.name) for one in pair or [root] if one.is_file()]
        root, listing = root.parent, Listing(tuple(own), 0)
    elif root.is_dir():
        listing = list_files(root)
    else:
        problem = "is a file, not a folder" if root.exists() else "does not exist"
        raise UserError(f"{root} {problem}. Give --mri-dir the folder that holds the scans.")
    files = without_bids_copies(listing.files)
    warnings = _folder_warnings(files, listing.closed_folders, len(listing.files) - len(files))

    voxel_files = _voxel_files(files)
    if paired := set(voxel_files.values()):
        files = [path for path in files if path not in paired]

    series, loose, stray = _survey(root.absolute(), files, settings, progress)
    loose = [
        replace(scan, files=(*scan.files, root.absolute() / voxel_files[scan.relative_path]))
        if scan.relative_path in voxel_files
        else scan
        for scan in loose
    ]
    if not series and not loose:
        raise UserError(
            " ".join(
                [
                    f"{root} holds no scans: no DICOM, NIfTI, MGZ, Analyze, PNG or JPEG image "
                    f"among its {len(listing.files):,} files.",
                    *warnings,
                    "Give --mri-dir the folder that holds the scans.",
                ]
            )
        )

    candidates, id_warnings = place_series(
        root.absolute(), [(summary, [files[place] for place in own]) for summary, own in series]
    )
    candidates = _without_previews(candidates + place_files(loose))
    warnings += id_warnings + _pattern_warnings(candidates, settings)
    return Inventory(tuple(choose(candidates, settings)), stray, tuple(warnings))


def _survey(
    root: Path,
    files: Sequence[Path],
    settings: ScanSettings,
    progress: Callable[[int, int], None] | None,
) -> tuple[list[tuple[Summary, list[int]]], list[Scan], int]:
    """The DICOM series, the other scans and the count of stray files, reading only what is new."""
    index = HeaderIndex(root, files, settings)
    recalled, strays = index.recall()
    known = {}
    for assessment, own_places in recalled:
        with suppress(UnusableScan):  # then all of its files are read, and the fault reported
            whose = read_identity(root / files[own_places[0]])
            known[series_key(*whose)] = Summary(*whose, assessment), own_places
    headers: dict[tuple[str, ...], dict[int, Header]] = defaultdict(dict)
    loose: list[Scan] = []
    shared: dict[Any, Any] = {}  # one copy of what a series' files have in common

    def read(places: list[int]) -> None:
        examined = _examine_all(root, [files[place] for place in places], settings, advance)
        for found, place in zip(examined, places, strict=True):
            if isinstance(found, Header):
                patient, series = (shared.setdefault(x, x) for x in (found.patient, found.series))
                own = headers[series_key(patient, series)]
                own[place] = replace(found, patient=patient, series=series)
            elif found:
                loose.append(found)
            else:
                strays.append(place)

    def advance(left: int) -> None:
        if progress:
            progress(len(files) - left, len(files))

    strays_before = len(strays)
    read(sorted(set(range(len(files))).difference(strays, *(own for _, own in known.values()))))
    # A series that has gained a file is judged afresh, from all of its files.
    if grown := [place for key in headers.keys() & known for place in known.pop(key)[1]]:
        read(sorted(grown))
    for key, own in headers.items():
        places = sorted(own)
        known[key] = summarise({files[place]: own[place] for place in places}, settings), places
    if headers or (known and len(strays) > strays_before):
        index.store(((one.assessment, own) for one, own in known.values()), strays)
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
    root: Path, files: Sequence[Path], settings: ScanSettings, advance: Callable[[int], None]
) -> Iterator[Header | Scan | None]:
    """`advance` is told how many files are left."""
    if not files:
        advance(0)
        return
    batches = [files[at : at + _FILES_PER_BATCH] for at in range(0, len(files), _FILES_PER_BATCH)]
    many = len(files) >= _FEWEST_FILES_FOR_WORKERS
    # joblib's workers need no `__main__` guard; without max_nbytes they use no shared memory.
    parallel = joblib.Parallel(
        min(joblib.cpu_count(), _MOST_WORKERS) if many else 1,
        return_as="generator",
        max_nbytes=None,
    )
    left = len(files)
    for found in parallel(joblib.delayed(_examine_batch)(root, b, settings) for b in batches):
        yield from found
        left -= len(found)
        advance(left)


def _examine_batch(
    root: Path, batch: Sequence[Path], settings: ScanSettings
) -> list[Header | Scan | None]:
    return [_examine(root, path, settings) for path in batch]


def _examine(root: Path, path: Path, settings: ScanSettings) -> Header | Scan | None:
    """DICOM is known by its content, since exports seldom give it an extension."""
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


def _without_previews(candidates: list[Candidate]) -> list[Candidate]:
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


def _pattern_warnings(candidates: Sequence[Candidate], settings: ScanSettings) -> list[str]:
    flags = {"--series": settings.series, "--exclude-series": settings.exclude_series}
    return [
        f"Pattern {place} of {flag} matches no series name or file name."
        for flag, patterns in flags.items()
        for place, pattern in enumerate(patterns, 1)
        if not any(matches(pattern, candidate) for candidate in candidates)
    ]
