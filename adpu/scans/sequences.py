"""A pulse sequence's parameters, and whether they can give T1 weighting."""

import math
from dataclasses import dataclass

_LONGEST_T1_SPIN_ECHO_MS = 30
_LONGEST_T1_GRADIENT_ECHO_MS = 12
_SHORTEST_T2_ECHO_MS = 60
_LONGEST_T1_SPIN_ECHO_REPETITION_MS = 1000
_T1_INVERSION_MS = (300, 1500)  # shorter nulls fat, longer nulls fluid
_SHORTEST_MP2RAGE_REPETITION_MS = 4000  # an MPRAGE's is 3,000 at most


@dataclass(frozen=True)
class Sequence:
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

    def echo_only(self) -> "Sequence":
        """For a scan known to be T1 on other grounds, which only a long echo can disprove."""
        return Sequence(self.techniques & {"EP"}, echoes=self.echoes[:1])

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


def is_t2_or_flair(sequence: Sequence) -> bool:
    """Whether it is a spin echo with one echo, long enough for T2 weighting."""
    spin_echo = "SE" in sequence.techniques and not sequence.techniques & {"EP", "GR"}
    return spin_echo and min(sequence.echoes, default=0) >= _SHORTEST_T2_ECHO_MS


def objection_to_timings(sequence: Sequence) -> str | None:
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
    if sequence.inversion and not gradient_echo:
        if _T1_INVERSION_MS[0] <= sequence.inversion <= _T1_INVERSION_MS[1]:
            return None
        return f"an inversion time of {sequence.inversion:.0f} ms"
    if gradient_echo:
        return _objection_to_gradient_echo(sequence)
    if repetition > _LONGEST_T1_SPIN_ECHO_REPETITION_MS and "SE" in sequence.techniques:
        return f"a spin echo with a repetition time of {repetition:.0f} ms"
    return None


def _objection_to_gradient_echo(sequence: Sequence) -> str | None:
    if sequence.inversion and sequence.inversion > _T1_INVERSION_MS[1]:
        return f"an inversion time of {sequence.inversion:.0f} ms"
    if sequence.inversion and (sequence.repetition or 0) >= _SHORTEST_MP2RAGE_REPETITION_MS:
        return "the timings of one inversion of an MP2RAGE, whose UNI image is the T1 scan"
    if sequence.prepared:
        return None  # the preparation pulse gives the contrast, whatever the flip angle
    if sequence.dimensions == "2D" and len(sequence.echoes) > 1:
        return "a 2D gradient echo with several echoes, as in a field map"
    flip, repetition = sequence.flip_degrees, sequence.repetition
    if flip and repetition and repetition < 15 and flip >= 45:
        return "a steady-state sequence with a large flip angle"
    if flip and flip < 6:
        return f"a flip angle of {flip:g}° with no preparation pulse"
    return None
