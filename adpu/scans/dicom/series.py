"""Groups DICOM files into series, and says what each series is."""

import math
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np
from pydicom.uid import JPEGBaseline8Bit, JPEGLSNearLossless

from adpu.errors import UnusableScan
from adpu.scans import sequences
from adpu.scans.choice import Candidate
from adpu.scans.dicom.header import Frame, Header, Series
from adpu.scans.dicom.patients import Identity, age_at_scan, identify, scan_date
from adpu.scans.dicom.stack import build_stack, is_derived, is_localiser, is_magnitude
from adpu.scans.layouts import participant_in_path
from adpu.scans.limits import spacing_notes
from adpu.scans.scan import Acquisition, Scan, opaque_digest, opaque_name
from adpu.scans.settings import ScanSettings

_RULE = "3D before 2D, then the smallest voxels, then the last repeat"
_SEXES: dict[str, Literal["F", "M"]] = {"F": "F", "M": "M"}
_NO_AGENT = {"", "no", "none", "n", "n/a", "0", "-", "nein", "non", "native", "nativ"}
_OTHER_MODALITIES = {"CT", "PT", "NM", "US", "CR", "DX", "XA", "MG", "SEG", "OT"}
_OTHER_CONTRASTS = {
    "T2",
    "T2_STAR",
    "PROTON_DENSITY",
    "DIFFUSION",
    "FLUID_ATTENUATED",
    "PERFUSION",
    "STIR",
    "TOF",
    "FLOW_ENCODED",
}


def find_series(
    root: Path, headers: Mapping[Path, Header], settings: ScanSettings
) -> tuple[list[Candidate], list[str]]:
    """A candidate per series, and warnings about PatientIDs. Paths are relative to `root`."""
    grouped: dict[tuple[str, ...], dict[Path, Header]] = defaultdict(dict)
    for path, header in headers.items():
        # Careless anonymisers give several patients the same series UID.
        patient = header.patient
        key = (header.series.uid, header.series.study_uid, patient.id, patient.birth_date)
        grouped[key][path] = header
    firsts = [next(iter(files.values())) for files in grouped.values()]
    identities = identify((first.patient, first.series) for first in firsts)
    candidates = [
        _candidate(root, opaque_name(*key), files, identities[first.patient.id], settings)
        for (key, files), first in zip(grouped.items(), firsts, strict=True)
    ]
    caveats = sorted({identity.caveat for identity in identities.values() if identity.caveat})
    counts = {text: sum(text in c.scan.notes for c in candidates) for text in caveats}
    return candidates, [f"In {n} DICOM series, {text}." for text, n in counts.items() if n]


def _candidate(
    root: Path, name: str, files: dict[Path, Header], identity: Identity, settings: ScanSettings
) -> Candidate:
    first_path, first = next(iter(files.items()))
    patient, series = first.patient, first.series
    frames = [frame for header in files.values() for frame in header.frames]
    acquired = [f for f in frames if not is_localiser(f) and not is_derived(f)] or frames
    sequence = sequences.Sequence(
        techniques=series.techniques,
        dimensions=series.dimensions,
        repetition=acquired[0].repetition,
        echoes=tuple(sorted({round(frame.echo, 1) for frame in acquired if frame.echo})),
        inversion=acquired[0].inversion,
        flip_degrees=acquired[0].flip_degrees,
    )
    if identity.participant is None and (from_path := participant_in_path(first_path)):
        identity = Identity(from_path)
    notes = [identity.caveat] if identity.caveat else []
    faults = [] if series.modality == "MR" else [_not_mr(series.modality)]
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
    scan = Scan(
        name=name,
        kind="dicom",
        files=tuple(root / path for path in files),
        relative_path=first_path,
        participant=identity.participant,
        session=f"study-{opaque_digest(series.study_uid)}" if series.study_uid else None,
        acquisition=Acquisition(
            age=age_at_scan(patient, series),
            sex=_SEXES.get(patient.sex),
            scanner=sequences.scanner_label(series.maker, series.model, series.tesla),
            protocol=sequence.label(),
            date=scan_date(series),
            spacing_mm=spacing,
            shape=shape,
            file_format="lossy DICOM" if lossy else "DICOM",
            bit_depth=series.bit_depth,
            field_strength=series.tesla,
        ),
        exclusion="; ".join(faults) or None,
        notes=tuple(notes),
    )
    return Candidate(
        scan,
        names=series.names,
        objection=_objection(series, sequence, acquired) if series.modality == "MR" else None,
        visit=(series.study_uid, patient, identity.participant) if series.study_uid else None,
        rank=(series.dimensions == "2D", round(math.prod(spacing or ()), 2), -series.number),
        rule=_RULE,
    )


def _not_mr(modality: str) -> str:
    return f"not MR: the modality is {modality}" if modality in _OTHER_MODALITIES else "not MR"


def _objection(series: Series, sequence: sequences.Sequence, frames: list[Frame]) -> str | None:
    # Some scanners put the whole examination's name in ProtocolName, so it comes second.
    name = next(filter(None, series.names), "")
    if is_localiser(frames[0]):
        return "a localiser"
    if sequences.is_other_body_part(f"{series.body_part} {name}"):
        return "not a brain scan: the header names another body part"
    if is_derived(frames[0]):
        return "a derived image, such as a reformat or projection"
    if objection := sequences.objection_to_name(name) or sequences.objection_to_timings(sequence):
        return objection
    if series.stated_contrast in _OTHER_CONTRASTS:
        return "not T1-weighted: the header states another contrast"
    magnitudes = sum(map(is_magnitude, frames))
    if not magnitudes:
        return "not T1-weighted: a phase, real or imaginary image"
    if magnitudes < len(frames) and len(sequence.echoes) > 1:
        return "not T1-weighted: phase at several echoes, as in a field map"
    if series.contrast_agent.casefold() not in _NO_AGENT:
        return "taken with a contrast agent"
    if not (sequence.echoes or series.stated_contrast == "T1" or sequences.named_t1(name)):
        return "not known to be T1-weighted: the header has no echo time and no telling name"
    return None
