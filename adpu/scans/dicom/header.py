"""Reads the few facts that adpu needs from one DICOM file, without its pixels."""

import math
import os
import struct
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

import pydicom
from pydicom.dataset import Dataset, FileDataset
from pydicom.filereader import read_partial
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from adpu.errors import UnusableScan
from adpu.scans.contrast import agent_recorded, is_agent
from adpu.scans.dicom.tags import Tags
from adpu.scans.failures import reading
from adpu.scans.sequences import nominal_tesla
from adpu.scans.suitability import angiogram_recorded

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
_TECHNIQUES = {"SPIN": "SE", "GRADIENT": "GR"} | {code: code for code in ("SE", "GR", "IR", "EP")}


@dataclass(frozen=True, slots=True, repr=False)
class Patient:
    """Identifying, so it has no repr and goes no further than telling people apart."""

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
    modality: str
    names: tuple[str, ...]  # free text
    study_name: str  # free text too
    body_part: str
    agent: bool
    angiogram: bool
    stated_contrast: str
    maker: str
    model: str
    tesla: float | None
    techniques: frozenset[str]
    dimensions: str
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
    """None for a file that is no DICOM image: a report, DICOMDIR, raw data or not DICOM at all."""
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
    """Of a file known to be an image. It skips the frames, which are slow to read."""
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
    """Nearly every whole file ends with its pixels, which two small reads confirm."""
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
    kind = _kind(dataset, tags)
    stated = tags.codes("ScanningSequence") + tags.codes("EchoPulseSequence")
    techniques = {_TECHNIQUES[code] for code in stated if code in _TECHNIQUES}
    if "MP" in tags.codes("SequenceVariant"):
        techniques.add("MP")
    if tags.codes("EchoPlanarPulseSequence") == ("YES",):
        techniques.add("EP")
    dimensions = tags.text("MRAcquisitionType").upper()
    return Series(
        uid=tags.text("SeriesInstanceUID"),
        study_uid=tags.text("StudyInstanceUID"),
        number=tags.number("SeriesNumber") or 0,
        date=tags.text("StudyDate") or tags.text("SeriesDate"),
        dates_are=tags.text("LongitudinalTemporalInformationModified").upper(),
        modality=tags.text("Modality").upper() or ("MR" if "MR Image" in kind.name else ""),
        names=(tags.text("SeriesDescription"), tags.text("ProtocolName")),
        study_name=tags.text("StudyDescription"),
        body_part=tags.text("BodyPartExamined"),
        agent=agent_recorded(tags.text) or _agent_in_sequence(dataset),
        angiogram=angiogram_recorded(tags.text),
        stated_contrast=tags.text("AcquisitionContrast").upper(),
        maker=tags.text("Manufacturer"),
        model=tags.text("ManufacturerModelName"),
        tesla=nominal_tesla(tags.number("MagneticFieldStrength")),
        techniques=frozenset(techniques),
        dimensions=dimensions if dimensions in ("2D", "3D") else "",
        bit_depth=int(tags.number("BitsStored") or 0) or None,
        lossy=tags.number("LossyImageCompression") == 1,
    )


def _agent_in_sequence(dataset: Dataset) -> bool:
    """Enhanced MR lists the agents, and may say of each frame whether they had been given yet."""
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
    """A frame's own values come first, then those shared by all frames, then the file's."""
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
