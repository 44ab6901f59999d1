"""Judges a scan by its DICOM header or BIDS sidecar: is it a plain T1, and how good a one?"""

import functools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from adpu.scans import names
from adpu.scans.contrast import agent_recorded, named_with_agent, named_without_agent
from adpu.scans.faults import THICK_SLICE_MM
from adpu.scans.names import DERIVED, NOT_T1, REFORMAT, T2_OR_FLAIR, WITH_AGENT, words
from adpu.scans.scan import Acquisition

_LONGEST_T1_SPIN_ECHO_MS = 30
_LONGEST_T1_GRADIENT_ECHO_MS = 12
_SHORTEST_T2_ECHO_MS = 60
_LONGEST_T1_SPIN_ECHO_REPETITION_MS = 1000
_T1_INVERSION_MS = (300, 1500)  # shorter nulls fat, longer nulls fluid
_SHORTEST_MP2RAGE_REPETITION_MS = 4000  # an MPRAGE's is 3,000 at most

_TECHNIQUES = {"SPIN": "SE", "GRADIENT": "GR"} | {c: c for c in ("SE", "GR", "IR", "EP", "MP")}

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
    _PHASE: f"{names.NOT_MAGNITUDE}: a phase, real or imaginary image",
    "post contrast": f"{WITH_AGENT}: its ImageType says so",
}


@dataclass(frozen=True)
class PulseSequence:
    """A pulse sequence's parameters, with times in milliseconds. None means not recorded."""

    techniques: frozenset[str] = frozenset()  # DICOM's codes: SE, GR, IR, EP and MP
    dimensions: str = ""  # 2D or 3D
    repetition: float | None = None
    echoes: tuple[float, ...] = ()  # ascending
    inversion: float | None = None
    flip_degrees: float | None = None

    @property
    def prepared(self) -> bool:
        return bool(self.inversion or self.techniques & {"IR", "MP"})

    @property
    def is_t2(self) -> bool:
        """Whether it is a spin echo whose every echo is long enough for a T2 or a FLAIR."""
        spin_echo = self.techniques & {"SE", "EP", "GR"} == {"SE"}
        return spin_echo and min(self.echoes, default=0) >= _SHORTEST_T2_ECHO_MS

    def echo_only(self) -> "PulseSequence":
        """Keep only what can disprove a scan that is known to be T1 on other grounds."""
        return PulseSequence(self.techniques & {"EP"}, echoes=self.echoes[:1])

    def label(self) -> str | None:
        """Name the protocol, rounding the timings that scanners adjust for each patient."""
        numbers = {
            "TR": self.repetition,
            "TE": self.echoes[0] if self.echoes else None,
            "TI": self.inversion,
            "FA": self.flip_degrees,
        }
        parts = [self.dimensions, "/".join(sorted(self.techniques))]
        parts += [f"{name} {float(f'{value:.2g}'):g}" for name, value in numbers.items() if value]
        return " ".join(filter(None, parts)) or None


def objection_to_timings(sequence: PulseSequence) -> str | None:
    """Why these parameters can't give T1 weighting. Those not recorded raise no objection."""
    if "EP" in sequence.techniques:
        return "an echo-planar sequence"
    echo = max(sequence.echoes, default=0)
    repetition, flip = sequence.repetition or 0, sequence.flip_degrees
    gradient_echo = "GR" in sequence.techniques or (
        "SE" not in sequence.techniques and flip is not None and flip < 70
    )
    if echo > (_LONGEST_T1_GRADIENT_ECHO_MS if gradient_echo else _LONGEST_T1_SPIN_ECHO_MS):
        return f"an echo time of {echo:.0f} ms"
    shortest = 0 if gradient_echo else _T1_INVERSION_MS[0]
    if sequence.inversion and not shortest <= sequence.inversion <= _T1_INVERSION_MS[1]:
        return f"an inversion time of {sequence.inversion:.0f} ms"
    if not gradient_echo:
        plain = "SE" in sequence.techniques and not sequence.inversion
        slow = plain and repetition > _LONGEST_T1_SPIN_ECHO_REPETITION_MS
        return f"a spin echo with a repetition time of {repetition:.0f} ms" if slow else None
    if sequence.inversion and repetition >= _SHORTEST_MP2RAGE_REPETITION_MS:
        return "the timings of one inversion of an MP2RAGE, whose UNI image is the T1 scan"
    if sequence.prepared:
        return None  # the preparation pulse gives the contrast, whatever the flip angle
    if sequence.dimensions == "2D" and len(sequence.echoes) > 1:
        return "a 2D gradient echo with several echoes, as in a field map"
    if flip and 0 < repetition < 15 and flip >= 45:
        return "a steady-state sequence with a large flip angle"
    if flip and flip < 6:
        return f"a flip angle of {flip:g}° with no preparation pulse"
    return None


@dataclass(frozen=True, repr=False)
class ScanDescription:
    """What a header or a sidecar says of a scan. The first four can hold a patient's name."""

    name: str
    protocol: str
    study: str
    body_part: str
    image_type: tuple[str, ...]
    sequence: PulseSequence
    modality: str
    stated_contrast: str  # DICOM's AcquisitionContrast
    agent: bool
    angiogram: bool
    scanner: str | None
    tesla: float | None

    @property
    def title(self) -> str:
        # Some scanners put the whole examination's name in ProtocolName, so it comes second.
        return self.name or self.protocol

    @property
    def uniform(self) -> bool:
        return has_type(self.image_type, "uni") or names.named_uniform(self.title)


def describe(field: Callable[[str], str], stated_tesla: float | None) -> ScanDescription:
    """All but the timings and the image type, from the text under each of DICOM's keywords."""

    def text(*keywords: str) -> str:
        return " ".join(filter(None, map(field, keywords)))

    codes = re.findall("[A-Z]+", text("ScanningSequence", "SequenceVariant", "EchoPulseSequence"))
    codes += ["EP"] * (field("EchoPlanarPulseSequence") == "YES")
    techniques = frozenset(filter(None, map(_TECHNIQUES.get, codes)))
    dimensions = field("MRAcquisitionType").upper()
    flags = map(field, ("AngioFlag", "TimeOfFlightContrast", "PhaseContrast"))
    marks = re.search("ANGIO|TOF|VASC", text("ImageType", "SequenceVariant", "ScanOptions"))
    tesla = _nominal_tesla(stated_tesla) if stated_tesla and stated_tesla > 0 else None
    # One maker has several spellings: SIEMENS and Siemens Healthineers, say.
    maker = field("Manufacturer").upper().split()[:1]
    model = text("ManufacturerModelName", "ManufacturersModelName")
    scanner = *maker, model, tesla and f"{tesla:g} T"
    return ScanDescription(
        name=field("SeriesDescription"),
        protocol=field("ProtocolName"),
        study=field("StudyDescription"),
        body_part=text("BodyPartExamined", "BodyPart"),
        image_type=(),
        sequence=PulseSequence(techniques, dimensions if dimensions in ("2D", "3D") else ""),
        modality=field("Modality").upper(),
        stated_contrast=field("AcquisitionContrast").upper(),
        agent=agent_recorded(field),
        angiogram=bool(marks or {"Y", "YES"} & set(flags)),
        scanner=" ".join(part for part in scanner if part) or None,
        tesla=tesla,
    )


def _nominal_tesla(stated: float) -> float:
    """3 for a magnet of 2.89 T, and 1.5 for the 15,000 gauss that older GE scanners give."""
    tesla = stated / 10_000 if stated > 100 else stated
    return round(tesla * 2) / 2 or tesla


@functools.lru_cache(maxsize=4096)
def has_type(image_type: tuple[str, ...], pattern: str) -> bool:
    """Search ImageType word by word: T1 MAP is also T1_MAP and, in dcm2niix, two values."""
    text = " ".join(image_type).replace("_", " ").lower()
    return bool(re.search(rf"\b(?:{pattern})\b", text))


def is_magnitude(image_type: tuple[str, ...]) -> bool:
    return not has_type(image_type, _PHASE)


@functools.lru_cache(maxsize=4096)  # an archive repeats a few protocols
def objections_to(scan: ScanDescription) -> tuple[str, ...]:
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
        found.append(f"{T2_OR_FLAIR if scan.sequence.is_t2 else NOT_T1}: {objection}")
    if _OTHER_CONTRASTS.fullmatch(scan.stated_contrast):
        kind = T2_OR_FLAIR if scan.stated_contrast in ("T2", "FLUID_ATTENUATED") else NOT_T1
        found.append(f"{kind}: the header states another contrast")
    if scan.agent or (names.named_t1(scan.protocol) and protocol_names_agent(scan)):
        found.append(f"{WITH_AGENT}: the header records one")
    return tuple(found)


def protocol_names_agent(scan: ScanDescription) -> bool:
    given = named_with_agent(scan.protocol, names_t1=names.named_t1(scan.protocol))
    return given and not named_without_agent(scan.name)


def notes_on(scan: ScanDescription) -> tuple[str, ...]:
    if scan.uniform:
        return ("MP2RAGE's uniform image: its contrast and background differ from an MPRAGE's",)
    if has_type(scan.image_type, "derived"):
        return ("marked as derived: it may have been compressed, filtered or resampled",)
    return ()


def rank_of(scan: ScanDescription, grid: Acquisition, doubted: bool = False) -> tuple[float, ...]:
    """Rank a scan by RULE, lowest first. A `doubted` one may have had a contrast agent."""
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
