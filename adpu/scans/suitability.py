"""Judges a scan by its DICOM header or BIDS sidecar: is it a plain T1, and how good a one?"""

import functools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from adpu.scans import names
from adpu.scans.contrast import named_with_agent, named_without_agent
from adpu.scans.limits import THICK_SLICE_MM
from adpu.scans.names import (
    DERIVED,
    NOT_MAGNITUDE,
    NOT_T1,
    REFORMAT,
    T2_OR_FLAIR,
    WITH_AGENT,
    words,
)
from adpu.scans.scan import Acquisition
from adpu.scans.sequences import Sequence, is_t2_or_flair, objection_to_timings

RULE = "the whole head, thin 3D slices, an original, the smallest voxels, then the last repeat"
_NARROWEST_HEAD_MM = 100
_OTHER_CONTRASTS = re.compile(
    "T2|T2_STAR|PROTON_DENSITY|DIFFUSION|FLUID_ATTENUATED|PERFUSION|STIR|TOF|FLOW_ENCODED"
)
_PHASE = "(?<!in )(?:p|phase|r|real|i|imaginary)"
_IMAGE_TYPES = {
    "localizer": f"{names.LOCALISER}: its ImageType says so",
    "mpr|reformatted|resampled": f"{REFORMAT}: its ImageType says so",
    "mi?n?ip|projection|pjn|collapse|maximum|minimum|sub|subtraction|synthetic|screen save": (
        f"{DERIVED}: a projection, subtraction or synthetic contrast"
    ),
    "map|quantity|adc|diffusion|perfusion|swi": f"{NOT_T1}: a map, by its ImageType",
    "fat(?! s)|f|op|opp phase|out (?:of )?phase": f"{NOT_T1}: the fat or opposed-phase image",
    _PHASE: f"{NOT_MAGNITUDE}: a phase, real or imaginary image",
    "post contrast": f"{WITH_AGENT}: its ImageType says so",
}


@dataclass(frozen=True, repr=False)
class Description:
    """What a header or a sidecar says of a scan. The three texts can hold a patient's name."""

    name: str
    protocol: str
    body_part: str
    image_type: tuple[str, ...]
    sequence: Sequence
    modality: str
    stated_contrast: str  # DICOM's AcquisitionContrast
    agent: bool
    angiogram: bool

    @property
    def title(self) -> str:
        # Some scanners put the whole examination's name in ProtocolName, so it comes second.
        return self.name or self.protocol

    @property
    def uniform(self) -> bool:
        return has_type(self.image_type, "uni") or names.named_uniform(self.title)


@functools.lru_cache(maxsize=4096)
def has_type(image_type: tuple[str, ...], pattern: str) -> bool:
    """Word by word, since T1 MAP is also written T1_MAP and, by dcm2niix, as two values."""
    text = " ".join(image_type).replace("_", " ").lower()
    return bool(re.search(rf"\b(?:{pattern})\b", text))


def is_magnitude(image_type: tuple[str, ...]) -> bool:
    return not has_type(image_type, _PHASE)


def angiogram_recorded(field: Callable[[str], str]) -> bool:
    """`field` gives a header's text by DICOM's keyword."""
    flags = map(field, ("AngioFlag", "TimeOfFlightContrast", "PhaseContrast"))
    codes = " ".join(map(field, ("ImageType", "SequenceVariant", "ScanOptions")))
    return any(flag in ("Y", "YES") for flag in flags) or bool(re.search("ANGIO|TOF|VASC", codes))


@functools.lru_cache(maxsize=4096)  # an archive repeats a few protocols
def objections_to(scan: Description) -> tuple[str, ...]:
    """Every reason why this is not a plain T1 scan of the brain."""
    found = [text for pattern, text in _IMAGE_TYPES.items() if has_type(scan.image_type, pattern)]
    if names.is_other_body_part(scan.title, scan.body_part):
        found.append(f"{names.NOT_BRAIN}: the header names another body part")
    found += names.objections_to_name(scan.title)
    if has_type(scan.image_type, "derived") and "synth" in scan.title.casefold():
        found.append(f"{DERIVED}: a synthetic contrast")
    if scan.modality in ("CT", "PT", "PET", "NM"):
        found.append(f"{NOT_T1}: the header states another modality")
    if scan.angiogram:
        found.append(f"{NOT_T1}: the header marks an angiogram")
    # A uniform image inherits the timings of one of its two inversions, or none.
    sequence = scan.sequence.echo_only() if scan.uniform else scan.sequence
    if objection := objection_to_timings(sequence):
        found.append(f"{T2_OR_FLAIR if is_t2_or_flair(scan.sequence) else NOT_T1}: {objection}")
    if _OTHER_CONTRASTS.fullmatch(scan.stated_contrast):
        kind = T2_OR_FLAIR if scan.stated_contrast in ("T2", "FLUID_ATTENUATED") else NOT_T1
        found.append(f"{kind}: the header states another contrast")
    if scan.agent or (names.named_t1(scan.protocol) and protocol_names_agent(scan)):
        found.append(f"{WITH_AGENT}: the header records one")
    return tuple(found)


def protocol_names_agent(scan: Description) -> bool:
    given = named_with_agent(scan.protocol, names_t1=names.named_t1(scan.protocol))
    return given and not named_without_agent(scan.name)


def notes_on(scan: Description) -> tuple[str, ...]:
    if scan.uniform:
        return ("MP2RAGE's uniform image: its contrast and background differ from an MPRAGE's",)
    if has_type(scan.image_type, "derived"):
        return ("marked as derived: it may have been compressed, filtered or resampled",)
    return ()


def rank_of(scan: Description, grid: Acquisition, doubted: bool = False) -> tuple[float, ...]:
    """Lower is better, and earlier places count for more. `doubted` may have had an agent."""
    spacing, name = grid.spacing_mm or (0, 0, 0), scan.title.casefold()
    extent = min(mm * count for mm, count in zip(spacing, grid.shape or (0, 0, 0), strict=True))

    def marked(code: str, word: str) -> bool:
        return has_type(scan.image_type, code) or bool(re.search(words(word), name))

    combined = marked("mean", "[a-z]*rms")  # of a multi-echo MPRAGE's echoes
    return (
        extent < _NARROWEST_HEAD_MM,
        scan.sequence.dimensions == "2D" or max(spacing) > THICK_SLICE_MM,
        doubted,
        # An angiogram that nothing marks has a T1 scan's timings, and smaller voxels.
        not (scan.sequence.prepared or scan.uniform or names.named_t1(name)),
        scan.uniform or (has_type(scan.image_type, "derived") and not combined),
        round(math.prod(spacing), 2),
        # The rest tell apart the copies that a scanner makes of one acquisition.
        not (combined or re.search("uni.?den", name)),
        bool(re.search(words("nd", "orig"), name)) + has_type(scan.image_type, "nd"),
        not marked("norm", "norm|pure"),
        round(min(scan.sequence.echoes, default=0)),
    )
