"""Reads the few facts that adpu needs from one DICOM file, without its pixels."""

import functools
import math
import os
import struct
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

import pydicom
from pydicom.datadict import tag_for_keyword
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.dataset import Dataset, FileDataset
from pydicom.filereader import read_partial
from pydicom.multival import MultiValue
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from adpu.errors import UnusableScan
from adpu.scans.contrast import is_agent
from adpu.scans.faults import reading
from adpu.scans.suitability import ScanDescription, describe

_LAST_IMAGE_TAG = 0x0028FFFF  # vendors' bulky private groups come after it
_PIXEL_DATA_TAG = 0x7FE00008
_END_OF_FRAGMENTS = b"\xfe\xff\xdd\xe0\0\0\0\0"
_STARTS_WITHOUT_PREAMBLE = (b"\x02\x00\x00\x00", b"\x02\x00\x01\x00", b"\x08\x00")
_FRAME_GROUPS = {
    "PlanePositionSequence": ("ImagePositionPatient",),
    "PlaneOrientationSequence": ("ImageOrientationPatient",),
    "PixelMeasuresSequence": ("PixelSpacing", "SliceThickness", "SpacingBetweenSlices"),
    "PixelValueTransformationSequence": ("RescaleSlope", "RescaleIntercept"),
    "MREchoSequence": ("EffectiveEchoTime",),
    "MRImageFrameTypeSequence": ("FrameType", "ComplexImageComponent"),
    "MRTimingAndRelatedParametersSequence": ("RepetitionTime", "FlipAngle"),
    "MRModifierSequence": ("InversionTimes",),
}


class Tags:
    """A dataset's values as plain text and numbers; malformed ones count as not recorded."""

    def __init__(self, dataset: Dataset, overrides: dict[str, tuple[Any, ...]] | None = None):
        self._elements = {int(tag): element for tag, element in dataset.items()}
        self._overrides = overrides or {}
        encoding = dataset.original_character_set
        self._encoding = (encoding,) if isinstance(encoding, str) else tuple(encoding)

    def values(self, keyword: str) -> tuple[Any, ...]:
        if keyword in self._overrides:
            return self._overrides[keyword]
        element = self._elements.get(tag_for_keyword(keyword) or 0)
        if isinstance(element, RawDataElement):
            tag, vr, _, stored, _, implicit, little_endian, *_ = element
            return _decode(int(tag), vr, stored, implicit, little_endian, self._encoding)
        return () if element is None else _as_tuple(element.value)

    def text(self, keyword: str) -> str:
        return " ".join(map(str, self.values(keyword))).strip()

    def codes(self, keyword: str) -> tuple[str, ...]:
        return tuple(str(value).strip().upper() for value in self.values(keyword))

    def numbers(self, keyword: str) -> tuple[float, ...]:
        try:
            numbers = tuple(map(float, self.values(keyword)))
        except (TypeError, ValueError):
            return ()
        return numbers if all(map(math.isfinite, numbers)) else ()

    def number(self, *keywords: str) -> float | None:
        return next((number for keyword in keywords for number in self.numbers(keyword)), None)


@dataclass(frozen=True, slots=True, repr=False)
class Patient:
    """Who a header names. It has no repr, and goes no further than telling people apart."""

    id: str
    name: str
    birth_date: str
    sex: str
    age: str


@dataclass(frozen=True, slots=True, repr=False)
class Series:
    """What the files of a series usually have in common."""

    uid: str
    study_uid: str
    number: float
    date: str
    dates_are: str  # UNMODIFIED, MODIFIED or REMOVED, if an anonymiser says
    description: ScanDescription
    bit_depth: int | None
    lossy: bool


@dataclass(frozen=True, slots=True)
class Frame:
    """One slice. Geometry is in DICOM's LPS+ millimetres, and empty where not recorded."""

    position: tuple[float, ...]
    orientation: tuple[float, ...]  # along a row, then down a column
    pixel_spacing: tuple[float, ...]  # between rows, then between columns
    stated_step: float | None
    size: tuple[int, int]  # rows, columns
    image_type: tuple[str, ...]
    echo: float | None
    repetition: float | None
    inversion: float | None
    flip_degrees: float | None
    slope: float
    intercept: float


@dataclass(frozen=True, slots=True)
class Header:
    patient: Patient
    series: Series
    instance_uid: str = field(repr=False)
    instance_number: int | None
    frames: tuple[Frame, ...]
    transfer_syntax: str
    photometric: str
    truncated: bool


def read_header(path: Path) -> Header | None:
    """Read an image's header. None for a report, DICOMDIR, raw data or a file that isn't DICOM."""
    with reading("DICOM file"), path.open("rb") as file:
        start = file.read(132)
        if start[128:] == b"DICM":
            return _parse(file)
        if not start.startswith(_STARTS_WITHOUT_PREAMBLE):
            return None
        try:
            with reading("file"):
                return _parse(file)
        except UnusableScan:
            return None  # two bytes are too little to call it a damaged scan


def read_identity(path: Path) -> tuple[Patient, Series]:
    """Read whose an image is and of which series, without its frames, which are slow."""
    with reading("DICOM file"), path.open("rb") as file:
        dataset = _read_until(file, _LAST_IMAGE_TAG)
        tags = Tags(dataset)
        return _patient(tags), _series(dataset, tags)


def _kind(dataset: Dataset, tags: Tags) -> UID:
    return UID(tags.text("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID") or "")


def _patient(tags: Tags) -> Patient:
    return Patient(
        id=tags.text("PatientID"),
        name=tags.text("PatientName"),
        birth_date=tags.text("PatientBirthDate"),
        sex=tags.text("PatientSex").upper(),
        age=tags.text("PatientAge").upper(),
    )


def _parse(file: BinaryIO) -> Header | None:
    dataset = _read_until(file, _LAST_IMAGE_TAG)
    tags = Tags(dataset)
    kind = _kind(dataset, tags)
    if kind and "Image Storage" not in kind.name and not tags.number("BitsAllocated"):
        return None
    if not tags.text("SeriesInstanceUID"):
        raise UnusableScan("unreadable: the DICOM file is truncated, or names no series")
    count = int(tags.number("NumberOfFrames") or 1)
    frames: tuple[Frame, ...] = ()
    if count > 1 or "Enhanced" in kind.name:
        dataset = _read_until(file, _PIXEL_DATA_TAG - 1)
        frames = _enhanced_frames(dataset)
    if not frames:
        first = _frame(tags)
        frames = (first if count == 1 else replace(first, position=()),)
    bits = count * math.prod(frames[0].size) * int(tags.number("BitsAllocated") or 0)
    return Header(
        patient=_patient(tags),
        series=_series(dataset, tags),
        instance_uid=tags.text("SOPInstanceUID"),
        instance_number=next(map(int, tags.numbers("InstanceNumber")), None),
        frames=frames,
        transfer_syntax=sys.intern(_transfer_syntax(dataset)),
        photometric=tags.text("PhotometricInterpretation").upper(),
        truncated=not bits or not _holds_pixels(file, bits // 8),
    )


def _transfer_syntax(dataset: FileDataset) -> str:
    implicit, _ = dataset.original_encoding
    found = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
    return str(dataset.file_meta.get("TransferSyntaxUID") or found)


def _read_until(file: BinaryIO, last_tag: int) -> FileDataset:
    file.seek(0)
    return read_partial(file, lambda tag, _vr, _length: int(tag) > last_tag, force=True)


def _holds_pixels(file: BinaryIO, byte_count: int) -> bool:
    """Whether a file is whole. Nearly all end with their pixels, which two small reads confirm."""
    size = file.seek(-len(_END_OF_FRAGMENTS), os.SEEK_END) + len(_END_OF_FRAGMENTS)
    if file.read() == _END_OF_FRAGMENTS:
        return True
    if size > byte_count + 4:
        file.seek(size - byte_count - 4)
        if file.read(4) == struct.pack("<I", byte_count):
            return True
    file.seek(0)
    try:
        with reading("DICOM file"):
            element = pydicom.dcmread(file, force=True)["PixelData"]
    except UnusableScan:
        return False
    return element.is_undefined_length or len(element.value or b"") >= byte_count


def _series(dataset: Dataset, tags: Tags) -> Series:
    said = describe(tags.text, tags.number("MagneticFieldStrength"))
    modality = said.modality or ("MR" if "MR Image" in _kind(dataset, tags).name else "")
    agent = said.agent or _agent_in_sequence(dataset)
    return Series(
        uid=tags.text("SeriesInstanceUID"),
        study_uid=tags.text("StudyInstanceUID"),
        number=tags.number("SeriesNumber") or 0,
        date=tags.text("StudyDate") or tags.text("SeriesDate"),
        dates_are=tags.text("LongitudinalTemporalInformationModified").upper(),
        description=replace(said, modality=modality, agent=agent),
        bit_depth=int(tags.number("BitsStored") or 0) or None,
        lossy=tags.number("LossyImageCompression") == 1,
    )


def _agent_in_sequence(dataset: Dataset) -> bool:
    """Whether enhanced MR lists an agent, and doesn't say that it was yet to be given."""
    agents = dataset.get("ContrastBolusAgentSequence") or ()
    given = [
        usage.get("ContrastBolusAgentAdministered")
        for keyword in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")
        for groups in dataset.get(keyword) or ()
        for usage in groups.get("ContrastBolusUsageSequence") or ()
    ]
    if any(given):
        return "YES" in given
    return any(is_agent(str(agent.get("CodeMeaning") or "unnamed")) for agent in agents)


def _enhanced_frames(dataset: Dataset) -> tuple[Frame, ...]:
    """Read each frame: its own values first, then those shared by all, then the file's."""
    shared = _group_values(next(iter(dataset.get("SharedFunctionalGroupsSequence", ())), Dataset()))
    return tuple(
        _frame(Tags(dataset, shared | _group_values(groups)))
        for groups in dataset.get("PerFrameFunctionalGroupsSequence", ())
    )


def _group_values(groups: Dataset) -> dict[str, tuple[Any, ...]]:
    found: dict[str, tuple[Any, ...]] = {}
    for group, keywords in _FRAME_GROUPS.items():
        for item in groups.get(group) or ():
            tags = Tags(item)
            found |= {keyword: values for keyword in keywords if (values := tags.values(keyword))}
    return found


def _frame(tags: Tags) -> Frame:
    between = abs(tags.number("SpacingBetweenSlices") or 0)
    return Frame(
        position=tags.numbers("ImagePositionPatient"),
        orientation=tags.numbers("ImageOrientationPatient"),
        pixel_spacing=tags.numbers("PixelSpacing"),
        # Some scanners store the gap between slices here, in place of the step.
        stated_step=max(between, tags.number("SliceThickness") or 0) if between else None,
        size=(int(tags.number("Rows") or 0), int(tags.number("Columns") or 0)),
        image_type=(tags.codes("FrameType") or tags.codes("ImageType"))
        + tags.codes("ComplexImageComponent"),
        echo=tags.number("EffectiveEchoTime", "EchoTime") or None,
        repetition=tags.number("RepetitionTime") or None,
        inversion=tags.number("InversionTimes", "InversionTime") or None,
        flip_degrees=tags.number("FlipAngle") or None,
        slope=tags.number("RescaleSlope") or 1.0,
        intercept=tags.number("RescaleIntercept") or 0.0,
    )


@functools.lru_cache(maxsize=4096)
def _decode(
    tag: int,
    vr: str | None,
    stored: bytes | None,
    implicit: bool,
    little_endian: bool,
    encoding: tuple[str, ...],
) -> tuple[Any, ...]:
    """Decode a value once, since that costs more than reading and most repeat in a series."""
    if not stored:
        return ()
    raw = RawDataElement(pydicom.tag.Tag(tag), vr, len(stored), stored, 0, implicit, little_endian)
    try:
        return _as_tuple(convert_raw_data_element(raw, encoding=list(encoding)).value)
    except (ValueError, TypeError, pydicom.errors.BytesLengthException):
        return ()


def _as_tuple(value: Any) -> tuple[Any, ...]:
    values = value if isinstance(value, MultiValue | list) else [value]
    return tuple(v if isinstance(v, float | int) else str(v) for v in values if v is not None)
