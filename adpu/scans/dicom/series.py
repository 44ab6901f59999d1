"""Groups DICOM files into series, and says what each series is."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pydicom.uid import JPEGBaseline8Bit, JPEGLSNearLossless

from adpu.errors import UnusableScan
from adpu.scans import suitability
from adpu.scans.choice import ScanOption
from adpu.scans.contrast import MAYBE_AGENT, may_have_agent, named_without_agent
from adpu.scans.dicom.header import Header, Patient, Series
from adpu.scans.dicom.patients import Identity, age_at_scan, birth_date, identify, scan_date
from adpu.scans.dicom.volume import build_grid, is_derived, is_localiser
from adpu.scans.faults import spacing_notes
from adpu.scans.layouts import participant_in_path
from adpu.scans.names import NOT_KNOWN, NOT_T1, WITH_AGENT, kind_of, named_t1, objections_to_folder
from adpu.scans.scan import SEXES, Acquisition, Scan, opaque_digest, opaque_name, spacing_of
from adpu.scans.settings import ScanSettings
from adpu.scans.suitability import PulseSequence, ScanDescription

_MOVED = ("MODIFIED", "REMOVED")
_OTHER_MODALITIES = {"CT", "PT", "NM", "US", "CR", "DX", "XA", "MG", "SEG", "OT"}


@dataclass(frozen=True)
class Assessment:
    """What it takes every file of a series to know. It is cached, so nothing here identifies."""

    image_type: tuple[str, ...]
    sequence: PulseSequence
    agent: bool
    has_phase: bool
    lossy: bool
    spacing_mm: tuple[float, float, float] | None = None
    shape: tuple[int, ...] | None = None
    fault: str | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class SeriesFacts:
    """All that the files of one series say, before it is compared with any other."""

    patient: Patient
    series: Series
    assessment: Assessment
    files: Sequence[Path]  # below the folder that was searched

    @cached_property
    def description(self) -> ScanDescription:
        known, said = self.assessment, self.series.description
        return replace(
            said, image_type=known.image_type, sequence=known.sequence, agent=known.agent
        )


def series_key(patient: Patient, series: Series) -> tuple[str, ...]:
    # Careless anonymisers give several patients the same series UID.
    return series.uid, series.study_uid, patient.id, patient.birth_date


def assess(files: Mapping[Path, Header], settings: ScanSettings) -> Assessment:
    """Describe the images of a series that would be read, and find its grid or its fault."""
    header, *_ = headers = list(files.values())
    frames = [frame for one in headers for frame in one.frames]
    frames = [frame for frame in frames if not is_localiser(frame)] or frames
    frames = [frame for frame in frames if not is_derived(frame)] or frames
    magnitudes = [frame for frame in frames if suitability.is_magnitude(frame.image_type)]
    first = (magnitudes or frames)[0]
    sequence = replace(
        header.series.description.sequence,
        repetition=first.repetition,
        echoes=tuple(sorted({round(frame.echo, 1) for frame in frames if frame.echo})),
        inversion=first.inversion,
        flip_degrees=first.flip_degrees,
    )
    agent = any(one.series.description.agent for one in headers)
    lossy = header.series.lossy or header.transfer_syntax in (JPEGBaseline8Bit, JPEGLSNearLossless)
    known = Assessment(first.image_type, sequence, agent, len(magnitudes) < len(frames), lossy)
    try:
        grid = build_grid(files, settings)
    except UnusableScan as error:
        return replace(known, fault=str(error))
    spacing = spacing_of(grid.affine)
    notes = (*grid.notes, *spacing_notes(spacing))
    return replace(known, spacing_mm=spacing, shape=grid.shape, notes=notes)


def place_series(root: Path, found: Sequence[SeriesFacts]) -> tuple[list[ScanOption], list[str]]:
    """An option for each series, and warnings about PatientIDs."""
    identities = identify((one.patient, one.series) for one in found)
    options = [_option(root, one, identities[one.patient.id]) for one in found]
    with_agent: dict[Hashable, list[float]] = defaultdict(list)
    for option, one in zip(options, found, strict=True):
        if option.visit and WITH_AGENT in map(kind_of, option.objections):
            with_agent[option.visit, one.series.study_uid].append(one.series.number)

    def ranked(option: ScanOption, one: SeriesFacts) -> ScanOption:
        described, number = one.description, one.series.number
        # An agent stays in the blood for the rest of the visit, whatever later series are called.
        later = any(given < number for given in with_agent[option.visit, one.series.study_uid])
        doubted = not option.objections and (
            (later and not named_without_agent(described.title))
            or suitability.protocol_names_agent(described)
            or may_have_agent(described.title, described.study)
        )
        scan = replace(option.scan, notes=option.scan.notes + (MAYBE_AGENT,) * doubted)
        # A repeat is usually better, but where an agent was given, it is the scan after it.
        quality = suitability.rank_of(described, scan.acquisition, doubted)
        return replace(option, scan=scan, rank=(*quality, number if doubted else -number))

    caveats = sorted({identity.caveat for identity in identities.values() if identity.caveat})
    counts = {text: sum(text in option.scan.notes for option in options) for text in caveats}
    warnings = [f"In {count} DICOM series, {text}." for text, count in counts.items() if count]
    return list(map(ranked, options, found)), warnings


def _option(root: Path, one: SeriesFacts, identity: Identity) -> ScanOption:
    patient, series, known, described = one.patient, one.series, one.assessment, one.description
    if identity.participant is None and (from_path := participant_in_path(one.files[0])):
        identity = Identity(from_path)
    study, date, modified = series.study_uid, scan_date(series), series.dates_are in _MOVED
    acquisition = Acquisition(
        age=age_at_scan(patient, series),
        sex=SEXES.get(patient.sex),
        scanner=described.scanner,
        protocol=known.sequence.label(),
        date=date,
        spacing_mm=known.spacing_mm,
        shape=known.shape,
        file_format="lossy DICOM" if known.lossy else "DICOM",
        bit_depth=series.bit_depth,
        field_strength=described.tesla,
        birth_date=None if modified else birth_date(patient),
        date_is_modified=modified,
    )
    is_mr, is_named = described.modality == "MR", described.modality in _OTHER_MODALITIES
    other = (
        "" if is_mr else f"not MR: the modality is {described.modality}" if is_named else "not MR"
    )
    scan = Scan(
        name=opaque_name(*series_key(patient, series)),
        kind="dicom",
        files=tuple(root / path for path in one.files),
        relative_path=one.files[0],
        participant=identity.participant,
        same_as=identity.same_as,
        session=f"study-{opaque_digest(study)}" if study else None,
        acquisition=acquisition,
        exclusion="; ".join(filter(None, (other, known.fault))) or None,
        notes=(*filter(None, [identity.caveat]), *suitability.notes_on(described), *known.notes),
    )
    # One day's visit may be two studies, and an anonymiser may give many visits one study UID.
    by_day = date and identity.participant and (date.month, date.day) != (1, 1)
    visit = (None if by_day else study, date, identity.participant or patient)
    is_placed = study or (date and identity.participant)
    names, objections = (described.name, described.protocol), _objections(one) if is_mr else ()
    return ScanOption(scan, names, objections, visit if is_placed else None, rule=suitability.RULE)


def _objections(one: SeriesFacts) -> tuple[str, ...]:
    described, sequence = one.description, one.description.sequence
    found = list(suitability.objections_to(described))
    if one.assessment.has_phase and len(sequence.echoes) > 1 and not sequence.prepared:
        found.append(f"{NOT_T1}: phase at several echoes, as in a field map")
    named = named_t1(described.title) or described.uniform
    if not (sequence.echoes or described.stated_contrast == "T1" or named):
        found.append(f"{NOT_KNOWN}: the header has no echo time and no telling name")
    if not described.title:  # exports keep in a folder's name what anonymisers blank
        found += objections_to_folder(one.files[0].parent.name)
    return tuple(found)
