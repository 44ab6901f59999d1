"""Tells a T1-weighted scan of the head from everything else that a scanner exports.

Names are free text and can hold a patient's name, so no verdict quotes them.
"""

import math
import re
from dataclasses import dataclass

_LONGEST_T1_SPIN_ECHO_MS = 30
_LONGEST_T1_GRADIENT_ECHO_MS = 12
_LONGEST_T1_SPIN_ECHO_REPETITION_MS = 1000
_T1_INVERSION_MS = (300, 1500)  # shorter nulls fat, longer nulls fluid


def _words(*words: str) -> str:
    return rf"(?<![a-z])(?:{'|'.join(words)})(?![a-z])"


def _weighting(digit: int) -> str:
    """Matches T2, 3DT2 and sT2W, but not the end of "visit2"."""
    return rf"(?:^|[^a-z]|[23]d|ax|sag|cor|tra)t{digit}(?![a-z0-9])|t{digit}(?:w|star|flair|tse)"


_T1 = re.compile(rf"{_weighting(1)}|mp.?rage|spgr|{_words('bravo', 'mpr')}")
_T2_OR_FLAIR = re.compile(rf"{_weighting(2)}|flair|{_words('pdw', 'stir', 'ciss', 'fiesta')}")
_NEVER_T1 = {
    "a localiser or calibration scan": re.compile(
        r"locali[sz]er|scout|smartbrain|calibration|3.?plane|" + _words("survey", "loc")
    ),
    "a field map or parameter map": re.compile(r"field.?map|(?<![a-z])[bt][012].?map"),
    "a diffusion scan": re.compile("diffusion|" + _words("dwi", "dti", "adc")),
    "a functional or perfusion scan": re.compile(_words("bold", "[a-z]*fmri", "p?c?asl", "pet")),
    "an angiogram or susceptibility scan": re.compile(
        "angio|" + _words("tof", "mra", "mrv", "swi", "swan", "qsm")
    ),
    "a mask or segmentation": re.compile(
        _words("(?:brain)?mask", "[ad]?seg", "probseg", "segmentation", "aparc")
    ),
}
_AFTER_CONTRAST = re.compile(
    r"\+ ?c(?![a-z])|post.?(?:con|gad|gd)|t1.?ce(?![a-z])|"
    + rf"(?<!pre.)(?<!no.)(?<!ohne.)(?<!sans.){_words('gd', 'gado?', 'km')}"
)
_HEAD = re.compile("head|brain|skull")
_OTHER_BODY_PART = re.compile(
    "spine|lumbar|thora[xc]|abdom|pelvi|prostat|cardiac|shoulder|extremity|breast|"
    + _words("neck|cervical|chest|heart|liver|kidney|knee|hip|ankle|foot|wrist|elbow|hand")
)


@dataclass(frozen=True)
class Sequence:
    """A pulse sequence's parameters, with times in milliseconds. None means not recorded."""

    techniques: frozenset[str] = frozenset()  # DICOM's codes: SE, GR, IR, EP and MP
    dimensions: str = ""  # 2D or 3D
    repetition: float | None = None
    echoes: tuple[float, ...] = ()  # ascending
    inversion: float | None = None
    flip_degrees: float | None = None

    def label(self) -> str | None:
        """Rounded, since scanners adjust the timings a little for each patient."""
        numbers = {
            "TR": self.repetition,
            "TE": self.echoes[0] if self.echoes else None,
            "TI": self.inversion,
            "FA": self.flip_degrees,
        }
        parts = [self.dimensions, "/".join(sorted(self.techniques))]
        parts += [f"{name} {float(f'{value:.2g}'):g}" for name, value in numbers.items() if value]
        return " ".join(filter(None, parts)) or None


def nominal_tesla(stated: float | None) -> float | None:
    """3 for a magnet of 2.89 T, and 1.5 for the 15,000 gauss that older GE scanners give."""
    if not stated or not 0 < stated < math.inf:
        return None
    tesla = stated / 10_000 if stated > 100 else stated
    return round(tesla * 2) / 2 or tesla


def scanner_label(maker: str, model: str, tesla: float | None) -> str | None:
    # One maker has several spellings: SIEMENS and Siemens Healthineers, say.
    parts = [*maker.upper().split()[:1], model, f"{tesla:g} T" if tesla else ""]
    return " ".join(filter(None, parts)) or None


def named_t1(name: str) -> bool:
    return bool(_T1.search(name.casefold()))


def objection_to_name(name: str) -> str | None:
    """Why a series or file of this name is not a plain T1 scan."""
    name = name.casefold()
    for kind, pattern in _NEVER_T1.items():
        if pattern.search(name):
            return f"not T1-weighted: named as {kind}"
    if _T2_OR_FLAIR.search(name) and not named_t1(name):
        return "not T1-weighted: named as T2, FLAIR or proton density"
    if _AFTER_CONTRAST.search(name):
        return "named as taken with a contrast agent"
    return None


def is_other_body_part(text: str) -> bool:
    text = text.casefold()
    return bool(_OTHER_BODY_PART.search(text)) and not _HEAD.search(text)


def objection_to_timings(sequence: Sequence) -> str | None:
    """Why these parameters can't give T1 weighting. Those not recorded raise no objection."""
    if "EP" in sequence.techniques:
        return "not T1-weighted: an echo-planar sequence"
    echo = max(sequence.echoes, default=0)
    repetition, flip = sequence.repetition or 0, sequence.flip_degrees
    gradient_echo = "GR" in sequence.techniques or (
        "SE" not in sequence.techniques and flip is not None and flip < 70
    )
    if echo > (_LONGEST_T1_GRADIENT_ECHO_MS if gradient_echo else _LONGEST_T1_SPIN_ECHO_MS):
        return f"not T1-weighted: an echo time of {echo:.0f} ms"
    if sequence.inversion and not gradient_echo:
        if _T1_INVERSION_MS[0] <= sequence.inversion <= _T1_INVERSION_MS[1]:
            return None
        return f"not T1-weighted: an inversion time of {sequence.inversion:.0f} ms"
    if gradient_echo:
        return _objection_to_gradient_echo(sequence)
    if repetition > _LONGEST_T1_SPIN_ECHO_REPETITION_MS and "SE" in sequence.techniques:
        return f"not T1-weighted: a spin echo with a repetition time of {repetition:.0f} ms"
    return None


def _objection_to_gradient_echo(sequence: Sequence) -> str | None:
    if sequence.inversion and sequence.inversion > _T1_INVERSION_MS[1]:
        return f"not T1-weighted: an inversion time of {sequence.inversion:.0f} ms"
    if sequence.inversion or sequence.techniques & {"IR", "MP"}:
        return None  # the preparation pulse gives the contrast, whatever the flip angle
    if sequence.dimensions == "2D" and len(sequence.echoes) > 1:
        return "not T1-weighted: a 2D gradient echo with several echoes, as in a field map"
    flip, repetition = sequence.flip_degrees, sequence.repetition
    if flip and repetition and repetition < 15 and flip >= 45:
        return "not T1-weighted: a steady-state sequence with a large flip angle"
    if flip and flip < 6:
        return f"not T1-weighted: a flip angle of {flip:g}° with no preparation pulse"
    return None
