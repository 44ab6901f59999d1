"""How scans are chosen and read."""

from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, field_validator

_ANATOMICAL_AXES = ("LR", "AP", "IS")
Contrast = Literal["agent", "T2", "FLAIR"]  # "agent" is a T1 after gadolinium
OTHER_CONTRASTS: tuple[Contrast, ...] = get_args(Contrast)


class ScanSettings(BaseModel):
    """Which series count as the T1 scan, and the facts that a file can't give about itself."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    series: tuple[str, ...] = ()  # patterns; only what matches one is used
    exclude_series: tuple[str, ...] = ()
    admit: tuple[Contrast, ...] = ()  # what may stand in at a visit that has no plain T1
    analyze_orientation: str = ""  # where each voxel axis points, such as ASL; empty if unknown
    max_voxels: int = Field(default=2**27, ge=1, le=2**31)  # 512³, or 512 MiB as float32

    @field_validator("series", "exclude_series")
    @classmethod
    def _no_blank_pattern(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        if not all(pattern.strip() for pattern in patterns):
            raise ValueError("a blank pattern would match every series")
        return patterns

    @field_validator("analyze_orientation")
    @classmethod
    def _one_letter_per_axis(cls, letters: str) -> str:
        letters = letters.strip().upper()
        each_once = all(sum(map(letters.count, axis)) == 1 for axis in _ANATOMICAL_AXES)
        if letters and not (len(letters) == 3 and each_once):
            raise ValueError(
                "--analyze-orientation takes three letters, one each of L/R, A/P and I/S, that "
                "say where the first, second and third voxel axes point, such as LAS"
            )
        return letters
