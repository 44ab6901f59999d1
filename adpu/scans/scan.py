"""What is known about a scan from its headers and its place in the folder."""

import datetime
import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

FIRST_MRI_YEAR = 1980
SEXES: dict[str, Literal["F", "M"]] = {"F": "F", "M": "M"}


@dataclass(frozen=True)
class Acquisition:
    """Facts for the confound checks and quality control. None means not recorded."""

    age: float | None = None
    sex: Literal["F", "M"] | None = None
    scanner: str | None = None
    protocol: str | None = None
    date: datetime.date | None = None
    spacing_mm: tuple[float, float, float] | None = None
    shape: tuple[int, ...] | None = None
    file_format: str | None = None  # such as DICOM, lossy DICOM, NIfTI or JPEG
    bit_depth: int | None = None  # stored per voxel, or per channel of a colour picture
    field_strength: float | None = None  # nominal, in tesla
    birth_date: datetime.date | None = field(default=None, repr=False)  # to compare with tables
    date_is_modified: bool = False  # by the header's own account

    @property
    def date_is_shifted(self) -> bool:
        """Whether an anonymiser moved it and kept the intervals, as BIDS does to 1925 or before."""
        return self.date is not None and (self.date_is_modified or self.date.year < FIRST_MRI_YEAR)

    @property
    def true_date(self) -> datetime.date | None:
        return None if self.date_is_shifted else self.date


@dataclass(frozen=True)
class Scan:
    """One DICOM series, one volume file or one picture.

    `files`, `relative_path` and the acquisition's dates can identify a patient, so they reach no
    output but the run's private index. `name` is an opaque, stable stand-in for them.
    """

    name: str
    kind: Literal["dicom", "volume", "picture"]
    files: tuple[Path, ...] = field(repr=False)
    relative_path: Path = field(repr=False)  # of the first file, below the folder searched
    participant: str | None = None  # from PatientID or a known layout; never a guess
    session: str | None = None
    acquisition: Acquisition = Acquisition()
    exclusion: str | None = None
    notes: tuple[str, ...] = ()
    # Acceptable scans of one visit share a `visit_key`. The one used has rank 0; the rest are
    # excluded, and ranked 1, 2, ... to stand in for it if its voxels prove unusable.
    visit_key: str = ""
    fallback_rank: int = 0
    # Ranks volume files that only the cohort can tell to be of one visit. Lower is better.
    preference: tuple[float, ...] = ()
    same_as: str | None = None  # another PatientID of the same person


@dataclass(frozen=True)
class Volume:
    """Voxels (i, j, k) as float32, and the affine from voxel indices to RAS+ millimetres."""

    voxels: np.ndarray
    affine: np.ndarray


@dataclass(frozen=True)
class Inventory:
    """Every scan below a folder, usable or not, in the order of their paths."""

    scans: tuple[Scan, ...]
    stray_files: int  # files that are no image: reports, tables, DICOMDIR and the like
    warnings: tuple[str, ...] = ()  # about the folder as a whole; they hold no path and no name


def opaque_digest(*identity: object) -> str:
    """A digest that is the same for the same identity, and shows nothing of it."""
    return hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]


def opaque_name(*identity: object) -> str:
    return f"scan-{opaque_digest(*identity)}"


def spacing_of(affine: np.ndarray) -> tuple[float, float, float]:
    x, y, z = np.linalg.norm(affine[:3, :3], axis=0).round(4).tolist()
    return x, y, z
