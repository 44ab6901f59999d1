"""What decides the pixels that the network sees."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class PreprocessSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    height: int = Field(default=112, ge=16, le=512)
    width: int = Field(default=96, ge=16, le=512)

    # Pictures only: crop to the head before resizing. Volumes always use the template's box.
    crop: bool = True

    # Volumes only. The slab is in MNI152 millimetres; by default it runs from below the
    # hippocampus to the roof of the lateral ventricles.
    slices: int = Field(default=16, ge=1, le=130)
    slab_bottom_mm: float = Field(default=-30.0, ge=-60, le=70)
    slab_top_mm: float = Field(default=34.0, ge=-60, le=70)
    align: bool = True
    correct_bias: bool = True
    mask_brain: bool = True

    @model_validator(mode="after")
    def _slab_runs_upwards(self) -> Self:
        if self.slab_top_mm <= self.slab_bottom_mm:
            raise ValueError("slab_top_mm must be above slab_bottom_mm")
        return self
