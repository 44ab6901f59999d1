"""Changes that could happen to a scan without changing the diagnosis, applied to a whole batch.

Left and right are mirrored, but front and back never. Zoom is small and the same along both axes,
and there is no elastic warping, which would imitate atrophy.
"""

from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, Field

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor


class AugmentationSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # How many versions of each slice go through the frozen layers once and are kept. The first is
    # unchanged and every second one mirrored. 0 augments afresh at every step.
    views: int = Field(2, ge=0, le=64)
    mirror: bool = True
    rotation_degrees: float = Field(5.0, ge=0, le=45)
    shift_share: float = Field(0.03, ge=0, le=0.5)
    zoom_share: float = Field(0.03, ge=0, le=0.5)
    gamma_share: float = Field(0.1, ge=0, le=0.9)

    def apply(self, images: "Tensor", keys: "np.ndarray", mirrored: bool | None = None) -> "Tensor":
        """Change each of `images`, (n, 1, height, width), as its uint64 key decides."""
        import numpy as np  # here, so that settings are read without these
        import torch
        from monai.networks.layers import AffineTransform

        draws = np.ascontiguousarray(keys).view(np.uint8).reshape(-1, 8).T / 127.5 - 1  # in [−1, 1]
        angle = np.radians(self.rotation_degrees * draws[0])
        zoom = 1 + self.zoom_share * draws[1]
        flipped = draws[2] > 0 if mirrored is None else np.full(len(keys), mirrored)
        side = np.where(flipped & self.mirror, -1.0, 1.0)
        cos, sin = np.cos(angle) / zoom, np.sin(angle) / zoom
        shift = 2 * self.shift_share * draws[3:5]
        # Coordinates run from −1 to 1 along both axes, so a true rotation needs the aspect ratio.
        aspect = images.shape[-2] / images.shape[-1]
        matrix = np.array(
            [[cos * side, -sin * aspect * side, shift[0]], [sin / aspect, cos, shift[1]]]
        ).transpose(2, 0, 1)
        resample = AffineTransform(normalized=True, reverse_indexing=False, align_corners=False)
        moved = resample(images, torch.from_numpy(matrix).to(images))
        gamma = torch.from_numpy(1 + self.gamma_share * draws[5]).to(images)
        return moved.clamp(min=0) ** gamma[:, None, None, None]
