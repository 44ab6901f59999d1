"""Describes NIfTI, MGZ and Analyze files, and reads the voxels of those and of DICOM series."""

import gzip
import math
import os
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.freesurfer.mghformat import header_dtype as mgh_header_dtype
from nibabel.openers import ImageOpener

from adpu.errors import UnusableScan
from adpu.scans.dicom.volume import load_series
from adpu.scans.faults import check_slice_count, check_voxel_count, reading
from adpu.scans.scan import Acquisition, Scan, Volume, spacing_of
from adpu.scans.settings import ScanSettings

STATED_ORIENTATION = "orientation not stored; taken as"
SUFFIXES = (".nii", ".nii.gz", ".mgz", ".mgh", ".hdr", ".hdr.gz")
NO_ORIENTATION = (
    "no stored orientation: state where the three voxel axes point with --analyze-orientation"
)
_GZIP_START = b"\x1f\x8b"
_FORMATS = {nibabel.Nifti1Pair: "NIfTI", nibabel.MGHImage: "MGH", nibabel.AnalyzeImage: "Analyze"}
_MILLIMETRES_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns
_DIRECTIONS = {
    letter: sign * np.eye(3)[axis]
    for axis, letters in enumerate(("RL", "AP", "SI"))
    for letter, sign in zip(letters, (1, -1), strict=True)
}


def describe_volume(path: Path, settings: ScanSettings) -> tuple[Acquisition, tuple[str, ...]]:
    """The facts in the header, and notes on the geometry."""
    with reading("file"):
        image, affine, notes = _open(path, settings)
        _check_length(image)
    acquisition = Acquisition(
        spacing_mm=spacing_of(affine),
        shape=tuple(int(length) for length in image.shape[:3]),
        file_format=next(name for kind, name in _FORMATS.items() if isinstance(image, kind)),
        bit_depth=8 * image.get_data_dtype().itemsize,
    )
    return acquisition, notes


def read_volume(scan: Scan, settings: ScanSettings) -> Volume:
    """Read a DICOM series or a volume file, with its true affine. Raises UnusableScan."""
    if scan.kind == "dicom":
        volume = load_series(scan.files, settings)
    else:
        volume = _load_file(scan.files[0], settings)
    if volume.voxels.min() == volume.voxels.max():
        raise UnusableScan("blank: every voxel has the same value")
    return volume


def _load_file(path: Path, settings: ScanSettings) -> Volume:
    with reading("file"):
        image, affine, _ = _open(path, settings)
        voxels = image.get_fdata(dtype=np.float32).reshape(image.shape[:3])
    # SPM marks the background with NaN.
    return Volume(np.nan_to_num(voxels, copy=False, nan=0, posinf=0, neginf=0), affine)


def _open(path: Path, settings: ScanSettings) -> tuple[Any, np.ndarray, tuple[str, ...]]:
    if path.stat().st_size == 0:
        raise UnusableScan("empty file")
    with path.open("rb") as file:
        zipped = file.read(2) == _GZIP_START
    with gzip.open(path) if zipped else path.open("rb") as file:
        start = file.read(nibabel.Nifti2Header.sizeof_hdr)
    second = nibabel.Nifti2Header.may_contain_header(start)
    is_nifti = second or nibabel.Nifti1Header.may_contain_header(start)
    if is_nifti and zipped != (path.suffix.lower() in (".gz", ".mgz")):
        remedy = (
            "is compressed: rename it with" if zipped else "isn't compressed: rename it without"
        )
        raise UnusableScan(f"misnamed: it {remedy} .gz")
    if path.suffix.lower() in (".mgz", ".mgh"):
        # nibabel would unpack the whole file to reach its footer, and make up a missing geometry.
        mgh = np.frombuffer(start, mgh_header_dtype, 1)[0]
        if mgh["version"] == 1:
            check_voxel_count(mgh["dims"], settings)
        image = _single_file(nibabel.MGHImage, path)
        _check_voxels(image, settings)
        stored, sizes = (image.affine if mgh["goodRASFlag"] > 0 else None), mgh["delta"]
    else:
        kind = nibabel.Nifti2Image if second else nibabel.Nifti1Image
        is_pair = path.name.lower().endswith((".hdr", ".hdr.gz"))
        image = nibabel.load(path, mmap=False) if is_pair else _single_file(kind, path)
        _check_voxels(image, settings)
        stored, sizes = _nifti_geometry(start, image)
    if stored is not None:
        affine, notes = np.array(stored, dtype=float), _doubts(image.header)
    elif settings.analyze_orientation:
        affine = _stated_affine(settings.analyze_orientation, np.abs(sizes), image.shape[:3])
        notes = (f"{STATED_ORIENTATION} {settings.analyze_orientation}, as stated",)
    else:
        raise UnusableScan(NO_ORIENTATION)
    if not np.isfinite(affine).all() or abs(np.linalg.det(affine)) < 1e-9:
        raise UnusableScan("no geometry: the voxel size or orientation is zero or not a number")
    return image, affine, notes


def _single_file(kind: Any, path: Path) -> Any:
    """Open exactly this file, where `nibabel.load` would look for a.nii when given a.Nii."""
    return kind.from_file_map(kind.make_file_map({"image": str(path)}), mmap=False)


def _check_voxels(image: Any, settings: ScanSettings) -> None:
    shape = image.shape
    if math.prod(shape[3:]) > 1:
        raise UnusableScan(f"a series of {math.prod(shape[3:])} volumes, not one T1 scan")
    check_voxel_count(shape, settings)
    check_slice_count(min(shape[:3]) if len(shape) >= 3 else 1)
    if image.get_data_dtype().kind not in "iuf":
        raise UnusableScan("colour or complex voxels, not a grey T1 scan")


def _nifti_geometry(start: bytes, image: Any) -> tuple[np.ndarray | None, np.ndarray]:
    """The stored affine, if there is one, and the voxel sizes, both in millimetres."""
    # Unchecked, since nibabel turns a voxel size of 0 into 1.
    header = type(image.header)(start[: image.header.sizeof_hdr], check=False)
    sizes = header["pixdim"][1:4].astype(float)
    if not isinstance(header, nibabel.Nifti1Header):
        return None, sizes
    unit = _MILLIMETRES_PER_UNIT.get(int(header["xyzt_units"]) % 8, 1.0)
    if image.header["sform_code"] or (image.header["qform_code"] and sizes.all()):
        return np.diag([unit, unit, unit, 1]) @ image.affine, sizes * unit
    return None, sizes * unit


def _doubts(header: Any) -> tuple[str, ...]:
    """Where a NIfTI header contradicts itself, or looks as if a program had lost its geometry."""
    if not (isinstance(header, nibabel.Nifti1Header) and header["sform_code"]):
        return ()
    sform = header.get_sform()
    sizes = np.linalg.norm(sform[:3, :3], axis=0)
    doubts = {
        "the header's two orientations disagree on left and right; the sform is used": (
            header["qform_code"] and np.linalg.det(sform) * header["pixdim"][0] < 0
        ),
        "the header's two voxel sizes disagree, so sizes may be wrong; the sform is used": (
            not np.allclose(sizes, header["pixdim"][1:4], rtol=0.02)
        ),
        "the header has 1 mm voxels and no position, as if reset, so sizes may be wrong": (
            np.array_equal(sform, np.eye(4))
        ),
    }
    return tuple(doubt for doubt, applies in doubts.items() if applies)


def _stated_affine(letters: str, sizes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The affine of an orientation that the user states, with the volume's middle at zero."""
    axes = np.column_stack([_DIRECTIONS[letter] for letter in letters]) * sizes
    return nibabel.affines.from_matvec(axes, -axes @ (np.array(shape) - 1) / 2)


def _check_length(image: Any) -> None:
    proxy = image.dataobj
    needed = int(proxy.offset) + math.prod(map(int, proxy.shape)) * proxy.dtype.itemsize
    path = Path(image.file_map["image"].filename)
    if not path.exists():
        raise UnusableScan("unreadable: the header has no .img file beside it")
    if path.suffix.lower() == ".gz" and path.stat().st_size > 4:
        with path.open("rb") as file:  # a whole gzip file ends with its unpacked length
            file.seek(-4, os.SEEK_END)
            if int.from_bytes(file.read(), "little") == needed:
                return
    with ImageOpener(str(path)) as file:
        file.seek(needed - 1)
        if not file.read(1):
            raise UnusableScan("truncated: the file is shorter than its header says")
