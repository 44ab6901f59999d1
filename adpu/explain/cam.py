"""Class activation maps of what sets a scan apart from a typical low-scoring one.

The classifier's head subtracts the average brain's features, so a plain Grad-CAM mostly shows
anatomy that everyone shares, and the `grad-cam` package then stretches each slice to 0–1. Here
the package weighs the difference from typical activations instead, and nothing is stretched.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from pytorch_grad_cam import GradCAM, GradCAMPlusPlus, HiResCAM
from scipy import ndimage
from torch import Tensor, nn

from adpu.errors import UserError
from adpu.learn.networks import ImageClassifier, OwnBody

_METHODS = {"gradcam": GradCAM, "gradcam++": GradCAMPlusPlus, "hirescam": HiResCAM}
_DEPTHS = 4
_SLICES_AT_ONCE = 16
_BLUR_SHARE = 0.03  # of the image's height
_FAINT = 1e-3  # a difference in brightness, where white matter is near 1
HEAD_ABOVE = 0.05
_UNIT_PERCENTILE = 99
_SLICES_FOR_UNIT = 3  # from each reference person


class Typical(NamedTuple):
    images: np.ndarray  # (slices, height, width)
    activations: np.ndarray  # (slices, channels, rows, columns)


def matching_slices(count: int, among: int) -> np.ndarray:
    """Match each of `count` slices to the one at its relative height in a stack of `among`."""
    return ((np.arange(count) + 0.5) * among / count).astype(int)


@dataclass(frozen=True)
class CamExtractor:
    """One layer of one classifier. It hooks the network, so only one thread may use it at a time.

    `layer` runs from 1, the finest, to 4, the last: in a ResNet, `layer1` to `layer4`.
    """

    classifier: ImageClassifier
    layer: int

    @property
    def is_frozen(self) -> bool:
        """Whether the layer's activations are the same in every fold's model."""
        return self._module in set(self.classifier.frozen.modules())

    def typical(self, stacks: Sequence[np.ndarray]) -> Typical:
        """Average these people's images and activations, at each height of the stack."""
        count = int(np.median([len(stack) for stack in stacks]))
        stacks = [stack[matching_slices(count, len(stack))] for stack in stacks]
        with torch.no_grad(), self._hooked("gradcam") as cam:

            def activations(images: Tensor) -> np.ndarray:
                cam.activations_and_grads(images)
                return cam.activations_and_grads.activations[0].numpy()

            total = sum(np.concatenate([*map(activations, _batches(one))]) for one in stacks)
        return Typical(np.array(stacks, np.float32).mean(axis=0), np.divide(total, len(stacks)))

    def signed_maps(
        self, stack: np.ndarray, typical: Typical, method: str, only: Any = np.s_[:]
    ) -> np.ndarray:
        """Map a stack, or `only` some slices: positive where a difference raises the score."""
        slices, beside = stack[only], matching_slices(len(stack), len(typical.images))[only]
        cells = self.cell_maps(slices, typical.activations[beside], method)
        blur = partial(ndimage.gaussian_filter, axes=(1, 2))
        # A cell responds to its neighbours' pixels too, so it often lights where nothing differs.
        # Its value goes to the pixels in its reach, by how much each differs; the total is kept.
        reach = np.divide(slices.shape[1:], cells.shape[1:])
        differs = blur(np.abs(slices - typical.images[beside]), _BLUR_SHARE * slices.shape[1])
        per_difference = self._to_pixels(cells, slices.shape) / blur(differs + _FAINT, reach)
        return blur(per_difference, reach) * (differs + _FAINT)

    def unit(self, stacks: Sequence[np.ndarray], typical: Typical, method: str) -> float:
        """Find the map value that is passed in only 1% of the area of these people's heads."""
        values = []
        for number, stack in enumerate(stacks):
            heights = (np.arange(_SLICES_FOR_UNIT) + number / len(stacks)) / _SLICES_FOR_UNIT
            chosen = np.unique((heights * len(stack)).astype(int))
            maps = self.signed_maps(stack, typical, method, chosen)
            values.append(maps[stack[chosen] > HEAD_ABOVE])
        unit = float(np.percentile(np.concatenate(values), _UNIT_PERCENTILE))
        if not unit > 0:
            raise UserError(f"This model's maps are blank at layer {self.layer}. Choose another.")
        return unit

    def cell_maps(self, slices: np.ndarray, typical: np.ndarray, method: str) -> np.ndarray:
        """Map on the layer's own grid. `typical` has activations for each of `slices`."""
        maps, starts = [], range(_SLICES_AT_ONCE, len(slices), _SLICES_AT_ONCE)
        with torch.enable_grad(), self._hooked(method) as cam:
            record = cam.activations_and_grads
            for images, usual in zip(_batches(slices), np.split(typical, starts), strict=True):
                record(images).sum().backward()
                activations, gradients = record.activations[0].numpy(), record.gradients[0].numpy()
                if method != "hirescam":  # which alone weighs each cell by its own gradient
                    gradients = cam.get_cam_weights(images, None, None, activations, gradients)
                weights = np.expand_dims(gradients, tuple(range(gradients.ndim, 4)))
                maps.append((weights * (activations - usual)).sum(axis=1))
        return np.concatenate(maps)

    @property
    def _is_resnet(self) -> bool:
        return isinstance(self.classifier.body, nn.Sequential)  # it was cut into blocks

    @property
    def _module(self) -> nn.Module:
        frozen, body = self.classifier.frozen, self.classifier.body
        if self._is_resnet:
            blocks = [*frozen.named_children(), *body.named_children()]
            return [one for name, one in blocks if name.startswith(f"layer{self.layer}_")][-1]
        stages: Any = getattr(body, "feature_info", ())
        if isinstance(body, OwnBody):
            stages = [{"module": n} for n, m in body.named_modules() if isinstance(m, nn.Conv2d)]
        if len(stages) == 0:
            raise UserError("This backbone has no known feature maps, so it has no Grad-CAM.")
        # A transformer lists each of its many blocks, and a convolutional network a few stages.
        place = round(self.layer * len(stages) / _DEPTHS) - 1
        return body.get_submodule(stages[max(0, place)]["module"])

    @contextmanager
    def _hooked(self, method: str) -> Iterator[Any]:
        self.classifier.requires_grad_(False)
        # Gradients start at this layer, which spares the backward pass through those before it.
        start = self._module.register_forward_hook(
            lambda _module, _inputs, output: output.detach().requires_grad_().clone()
        )
        cam = _METHODS[method](self.classifier, [self._module], self._as_grid)
        try:
            yield cam
        finally:
            cam.activations_and_grads.release()
            start.remove()

    def _as_grid(self, output: Tensor) -> Tensor:
        body: Any = self.classifier.body
        if output.ndim == 3:
            if not hasattr(getattr(body, "patch_embed", None), "grid_size"):
                raise UserError("This backbone's tokens have no known grid, so it has no Grad-CAM.")
            rows, columns = body.patch_embed.grid_size
            return output[:, -rows * columns :].unflatten(1, (rows, columns)).permute(0, 3, 1, 2)
        return output.permute(0, 3, 1, 2) if getattr(body, "output_fmt", "") == "NHWC" else output

    def _to_pixels(self, cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Enlarge cells. A ResNet's padding centres cell i on pixel i × stride, where plain
        resizing would put it half a cell lower and further right."""
        step = np.divide(cells.shape, shape)
        offset = (step - 1) / 2
        if self._is_resnet:
            step[1:], offset[1:] = 0.5 ** (self.layer + 1), 0
        return ndimage.affine_transform(cells, step, offset, shape, order=1, mode="nearest")


def _batches(slices: np.ndarray) -> tuple[Tensor, ...]:
    return torch.from_numpy(slices.astype(np.float32))[:, None].split(_SLICES_AT_ONCE)
