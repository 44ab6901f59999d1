"""Groups DICOM files into series, and says what each series is."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydicom.uid import JPEGBaseline8Bit, JPEGLSNearLossless

from adpu.errors import UnusableScan
from adpu.scans import sequences, suitability
from adpu.scans.choice import Candidate
from adpu.scans.contrast import MAYBE_AGENT, may_have_agent, named_without_agent
from adpu.scans.dicom.header import Header, Patient, Series
from adpu.scans.dicom.patients import Identity, age_at_scan, birth_date, identify, scan_date
from adpu.scans.dicom.stack import build_stack, is_derived, is_localiser
from adpu.scans.layouts import participant_in_path
from adpu.scans.limits import spacing_notes
from adpu.scans.names import NOT_KNOWN, NOT_T1, WITH_AGENT, kind_of, named_t1, objections_to_folder
from adpu.scans.scan import SEXES, Acquisition, Scan, opaque_digest, opaque_name
from adpu.scans.settings import ScanSettings
from adpu.scans.suitability import Description

_OTHER_MODALITIES = {"CT", "PT", "NM", "US", "CR", "DX", "XA", "MG", "SEG", "OT"}


@dataclass(frozen=True)
class Assessment:
    """What it takes every file of a series to know. It is cached, so nothing here identifies."""

    image_type: tuple[str, ...]
    sequence: sequences.Sequence
    agent: bool
    spacing_mm: tuple[float, float, float] | None
    shape: tuple[int, ...] | None
    lossy: bool
    objections: tuple[str, ...]
    fault: str | None
    notes: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Summary:
    """All that the files of one series say, before it is compared with any other."""

    patient: Patient
    series: Series
    assessment: Assessment

    @property
    def description(self) -> Description:
        known = self.assessment
        return _description(self.series, known.image_type, known.sequence, known.agent)

    @property
    def acquisition(self) -> Acquisition:
        patient, series, known = self.patient, self.series, self.assessment
        modified = series.dates_are in ("MODIFIED", "REMOVED")
        return Acquisition(
            age=age_at_scan(patient, series),
            sex=SEXES.get(patient.sex),
            scanner=sequences.scanner_label(series.maker, series.model, series.tesla),
            protocol=known.sequence.label(),
            date=scan_date(series),
            spacing_mm=known.spacing_mm,
            shape=known.shape,
            file_format="lossy DICOM" if known.lossy else "DICOM",
            bit_depth=series.bit_depth,
            field_strength=series.tesla,
            birth_date=None if modified else birth_date(patient),
            date_is_modified=modified,
        )


def series_key(patient: Patient, series: Series) -> tuple[str, ...]:
    # Careless anonymisers give several patients the same series UID.
    return series.uid, series.study_uid, patient.id, patient.birth_date


def summarise(files: Mapping[Path, Header], settings: ScanSettings) -> Summary:
    first = next(iter(files.values()))
    patient, series = first.patient, first.series
    description, objections = _describe(list(files.values()))
    faults, notes = [], list(suitability.notes_on(description))
    if series.modality != "MR":
        named = series.modality in _OTHER_MODALITIES
        faults, objections = (
            [f"not MR: the modality is {series.modality}" if named else "not MR"],
            [],
        )
    spacing = shape = None
    try:
        stack = build_stack(files, settings)
    except UnusableScan as error:
        faults.append(str(error))
    else:
        x, y, z = np.linalg.norm(stack.affine[:3, :3], axis=0).round(4).tolist()
        spacing, shape = (x, y, z), stack.shape
        notes += [*stack.notes, *spacing_notes(spacing)]
    lossy = series.lossy or first.transfer_syntax in (JPEGBaseline8Bit, JPEGLSNearLossless)
    assessment = Assessment(
        image_type=description.image_type,
        sequence=description.sequence,
        agent=description.agent,
        spacing_mm=spacing,
        shape=shape,
        lossy=lossy,
        objections=tuple(objections),
        fault="; ".join(faults) or None,
        notes=tuple(notes),
    )
    return Summary(patient, series, assessment)


def _description(
    series: Series, image_type: tuple[str, ...], sequence: sequences.Sequence, agent: bool
) -> Description:
    return Description(
        name=series.names[0],
        protocol=series.names[1],
        body_part=series.body_part,
        image_type=image_type,
        sequence=sequence,
        modality=series.modality,
        stated_contrast=series.stated_contrast,
        agent=agent,
        angiogram=series.angiogram,
    )


def _describe(headers: Sequence[Header]) -> tuple[Description, list[str]]:
    """Of the images that would be read, with the objections to them."""
    series = headers[0].series
    frames = [frame for header in headers for frame in header.frames]
    frames = [frame for frame in frames if not is_localiser(frame)] or frames
    frames = [frame for frame in frames if not is_derived(frame)] or frames
    magnitudes = [frame for frame in frames if suitability.is_magnitude(frame.image_type)]
    first = (magnitudes or frames)[0]
    sequence = sequences.Sequence(
        techniques=series.techniques,
        dimensions=series.dimensions,
        repetition=first.repetition,
        echoes=tuple(sorted({round(frame.echo, 1) for frame in frames if frame.echo})),
        inversion=first.inversion,
        flip_degrees=first.flip_degrees,
    )
    agent = any(header.series.agent for header in headers)
    description = _description(series, first.image_type, sequence, agent)
    objections = list(suitability.objections_to(description))
    if len(magnitudes) < len(frames) and len(sequence.echoes) > 1 and not sequence.prepared:
        objections.append(f"{NOT_T1}: phase at several echoes, as in a field map")
    named = named_t1(description.title) or description.uniform
    if not (sequence.echoes or series.stated_contrast == "T1" or named):
        objections.append(f"{NOT_KNOWN}: the header has no echo time and no telling name")
    return description, objections


def place_series(
    root: Path, found: Sequence[tuple[Summary, Sequence[Path]]]
) -> tuple[list[Candidate], list[str]]:
    """A candidate per series, and warnings about PatientIDs. Paths are relative to `root`."""
    identities = identify((summary.patient, summary.series) for summary, _ in found)
    candidates = [_candidate(root, one, files, identities[one.patient.id]) for one, files in found]
    with_agent: dict[Hashable, list[float]] = defaultdict(list)
    for candidate, (one, _) in zip(candidates, found, strict=True):
        if candidate.visit and WITH_AGENT in map(kind_of, candidate.objections):
            with_agent[candidate.visit, one.series.study_uid].append(one.series.number)
    for place, (one, _) in enumerate(found):
        candidate, described = candidates[place], one.description
        # An agent stays in the blood for the rest of the visit, whatever later series are called.
        given = with_agent[candidate.visit, one.series.study_uid]
        later = any(number < one.series.number for number in given)
        doubted = not candidate.objections and (
            (later and not named_without_agent(described.title))
            or suitability.protocol_names_agent(described)
            or may_have_agent(described.title, one.series.study_name)
        )
        scan = replace(candidate.scan, notes=candidate.scan.notes + (MAYBE_AGENT,) * doubted)
        # A repeat is usually better, but where an agent was given, it is the scan after it.
        turn = one.series.number if doubted else -one.series.number
        rank = (*suitability.rank_of(described, one.acquisition, doubted), turn)
        candidates[place] = replace(candidate, scan=scan, rank=rank)
    caveats = sorted({identity.caveat for identity in identities.values() if identity.caveat})
    counts = {text: sum(text in c.scan.notes for c in candidates) for text in caveats}
    return candidates, [f"In {n} DICOM series, {text}." for text, n in counts.items() if n]


def _candidate(root: Path, one: Summary, files: Sequence[Path], identity: Identity) -> Candidate:
    if identity.participant is None and (from_path := participant_in_path(files[0])):
        identity = Identity(from_path)
    study, date = one.series.study_uid, scan_date(one.series)
    scan = Scan(
        name=opaque_name(*series_key(one.patient, one.series)),
        kind="dicom",
        files=tuple(root / path for path in files),
        relative_path=files[0],
        participant=identity.participant,
        same_as=identity.same_as,
        session=f"study-{opaque_digest(study)}" if study else None,
        acquisition=one.acquisition,
        exclusion=one.assessment.fault,
        notes=(*filter(None, [identity.caveat]), *one.assessment.notes),
    )
    # One day's visit may be two studies, and an anonymiser may give many visits one study UID.
    by_day = date and identity.participant and (date.month, date.day) != (1, 1)
    visit = (None if by_day else study, date, identity.participant or one.patient)
    known = study or (date and identity.participant)
    objections = one.assessment.objections
    if not one.description.title:  # exports keep in a folder's name what anonymisers blank
        objections += (*objections_to_folder(files[0].parent.name),)
    return Candidate(
        scan, one.series.names, objections, visit if known else None, rule=suitability.RULE
    )
