"""What decides the pixels that the network sees."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

_AXIAL_SETTINGS = {"height", "width", "slices", "slab_bottom_mm", "slab_top_mm"}
_Level = Annotated[float, Field(ge=-42, le=-4)]


class PreprocessSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    # 2 segments. 1 fits a template and thresholds brightness, for the models that were made so.
    version: Literal[1, 2] = 2
    bf16: bool = True  # segment in it, on processors that have it
    view: Literal["auto", "coronal", "axial"] = "auto"
    # Coronal volumes only: the y of the backmost and the frontmost slice, in place of the whole
    # hippocampus. Training on pictures sets it to theirs.
    slab_mm: tuple[_Level, _Level] | None = None

    # The coronal view only: the medial temporal lobes, or with them the sulci of whole heads.
    sees: Literal["lobes", "brain"] = "lobes"

    # The axial view only: the coronal one has a fixed geometry.
    height: int = Field(default=112, ge=16, le=512)
    width: int = Field(default=96, ge=16, le=512)

    # Axial pictures only: crop to the head before resizing. Volumes always use the template's box.
    crop: bool = True

    # Axial volumes only. The slab is in MNI152 millimetres; by default it runs from below the
    # hippocampus to the roof of the lateral ventricles.
    slices: int = Field(default=16, ge=1, le=130)
    slab_bottom_mm: float = Field(default=-30.0, ge=-60, le=70)
    slab_top_mm: float = Field(default=34.0, ge=-60, le=70)
    align: bool = True
    correct_bias: bool = True

    mask_brain: bool = True

    @property
    def shows_tissue(self) -> bool:
        """Whether the network is shown a segmentation, and not the pixels."""
        return self.view == "coronal" and self.version > 1

    def view_of(self, volumes: bool) -> str:
        """Axial settings declare the axial view. It is "auto" where only the pixels can say."""
        if self.view != "auto":
            return self.view
        if self.model_dump(include=_AXIAL_SETTINGS, exclude_defaults=True):
            return "axial"
        return "coronal" if volumes else "auto"

    @model_validator(mode="after")
    def _slab_runs_upwards(self) -> Self:
        if self.slab_top_mm <= self.slab_bottom_mm:
            raise ValueError("slab_top_mm must be above slab_bottom_mm")
        if self.slab_mm and self.slab_mm[0] > self.slab_mm[1]:
            raise ValueError("slab_mm must run from back to front")
        return self
