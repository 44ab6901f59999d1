"""A user's own MONAI transform, as the last step before the network."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import Compose, MapTransform

from adpu.errors import UserError
from adpu.preprocess.loading import IMAGE


class OwnTransform:
    """Applies the transform to a visit's images, as (1, image, row, column)."""

    def __init__(self, transform: Callable[[Any], Any]) -> None:
        self._steps = Compose([transform]).flatten()
        self._by_key = any(isinstance(step, MapTransform) for step in self._steps.transforms)

    def __call__(self, items: Any) -> np.ndarray:
        image = MetaTensor(np.asarray(items, np.float32)[None].copy())
        self._steps.set_random_state(0)  # a scan must get the same score every time
        try:
            result = self._steps({IMAGE: image})[IMAGE] if self._by_key else self._steps(image)
            changed = torch.as_tensor(result).detach().half().numpy()
        except Exception as error:  # the user's code may raise anything
            raise UserError(
                f"transform= failed on a tensor of shape {tuple(image.shape)}: "
                f"{error.__cause__ or error}. It follows adpu's own loading and preprocessing, and "
                f"a dictionary transform finds that tensor under '{IMAGE}'."
            ) from error
        if (
            changed.ndim != 4
            or changed.shape[:2] != image.shape[:2]
            or not np.isfinite(changed).all()
        ):
            raise UserError(
                f"transform= turned {tuple(image.shape)} into {changed.shape}. It must keep the "
                "first two axes, and give finite values under 65,000."
            )
        return changed[0]

    def probe(self, size: tuple[int, int]) -> tuple[tuple[int, int], float]:
        """Find the size that it gives, and a number by which to know the same transform again."""
        changed = self(np.random.default_rng(0).random((2, *size)))
        weights = np.random.default_rng(1).normal(size=changed.shape)
        return (changed.shape[1], changed.shape[2]), float((weights * changed).sum())
