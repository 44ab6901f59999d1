"""What the network is shown of a visit's slices, and how its maps go back onto them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy import ndimage
from torch.nn.functional import interpolate

from adpu.preprocess.atlas import SHAPE, load_atlas
from adpu.preprocess.coronal import LEVEL
from adpu.preprocess.settings import PreprocessSettings

# The left medial temporal lobe in a standard coronal slice; the right is its mirror image.
_LOBE = np.s_[..., 85:125, 28:76]
_ZOOM = 2  # ImageNet's networks begin by shrinking a picture fourfold
_DARKEST = 0.2  # below fluid, so that what stripping removed looks like the fluid around it
_BLUR_MM = 1.3  # an SD. Without it the network reads noise and sharpness, which are the scanner's
_SLICES_BLENDED = 1.5  # slices 1 mm apart show the same anatomy, so their maps should agree
_MARGIN_MM = 4  # takes in the temporal horn, the choroid fissure and the subiculum


class WholeSlices:
    """One item a slice."""

    in_place = False  # whether a place in an item is the same anatomy in everyone

    def __init__(self, settings: PreprocessSettings) -> None:
        self.size = (settings.height, settings.width)

    def of(self, slices: np.ndarray) -> Any:
        """A sequence of (height, width) items."""
        return slices

    def onto_slices(self, maps: np.ndarray) -> np.ndarray:
        return maps

    def medial_temporal(self) -> tuple[np.ndarray, np.ndarray] | None:
        """That region in a slice, and all of the slice that the network sees; None if unknown."""
        return None


class TemporalLobes(WholeSlices):
    """Two items a slice: the left medial temporal lobe, and the right one mirrored."""

    in_place = True

    def __init__(self, settings: PreprocessSettings) -> None:
        self.size = (80, 96)

    def of(self, slices: np.ndarray) -> Any:
        return _Lobes(slices)

    def onto_slices(self, maps: np.ndarray) -> np.ndarray:
        small = maps.reshape(-1, 2, 40, _ZOOM, 48, _ZOOM).mean(axis=(3, 5))
        whole = np.zeros((len(small), *SHAPE[1:]), np.float32)
        whole[_LOBE], whole[..., ::-1][_LOBE] = small[:, 0], small[:, 1]
        return ndimage.gaussian_filter1d(whole, _SLICES_BLENDED, axis=0, mode="nearest")

    def medial_temporal(self) -> tuple[np.ndarray, np.ndarray]:
        hippocampus = load_atlas().medial_temporal[int(LEVEL)] > 0.5
        seen = self.onto_slices(np.ones((2, *self.size))) > 0
        return ndimage.distance_transform_edt(~hippocampus) <= _MARGIN_MM, seen[0]


def network_items(settings: PreprocessSettings) -> WholeSlices:
    return TemporalLobes(settings) if settings.view == "coronal" else WholeSlices(settings)


class _Lobes(Sequence[np.ndarray]):
    """Cut on demand, so that a large cohort stays on disk."""

    def __init__(self, slices: np.ndarray) -> None:
        self._slices = slices

    def __len__(self) -> int:
        return 2 * len(self._slices)

    def __getitem__(self, number: Any) -> Any:
        lobe = self._slices[number // 2, :, :: -1 if number % 2 else 1][_LOBE].astype(np.float32)
        smooth = ndimage.gaussian_filter(lobe.clip(_DARKEST, 1.2), _BLUR_MM)
        image = torch.from_numpy(smooth)[None, None]
        return interpolate(image, scale_factor=_ZOOM, mode="bilinear")[0, 0].numpy()
