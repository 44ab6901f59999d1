"""Class activation maps of what sets a scan apart from a typical low-scoring one.

The classifier's head subtracts the average brain's features, so a plain Grad-CAM mostly shows
anatomy that everyone shares, and the `grad-cam` package then stretches each slice to 0–1. Here
the package weighs the difference from typical activations instead, and nothing is stretched.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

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
_BLUR_SHARE = 0.03  # of the image's width; gradients alternate in sign from one cell to the next
_HEAD_ABOVE = 0.05
_UNIT_PERCENTILE = 99
_SLICES_FOR_UNIT = 3  # from each reference person


def matching_slices(count: int, among: int) -> np.ndarray:
    """For each of `count` slices, the one at the same relative height in a stack of `among`."""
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
        """If so, its activations are the same in every fold's model."""
        return self._module in set(self.classifier.frozen.modules())

    def typical_activations(self, stacks: Sequence[np.ndarray]) -> np.ndarray:
        """The mean over people, (slices, channels, rows, columns), at each height of the stack."""
        count = int(np.median([len(stack) for stack in stacks]))
        total = np.zeros(1, np.float32)
        with torch.no_grad(), self._hooked("gradcam") as cam:
            for stack in stacks:
                parts = []
                for images in _batches(stack[matching_slices(count, len(stack))]):
                    cam.activations_and_grads(images)
                    parts.append(cam.activations_and_grads.activations[0].numpy())
                total = total + np.concatenate(parts)
        return total / len(stacks)

    def signed_maps(self, slices: np.ndarray, typical: np.ndarray, method: str) -> np.ndarray:
        """(slices, height, width): positive where a difference from `typical` raises the score."""
        beside = typical[matching_slices(len(slices), len(typical))]
        return self._to_pixels(self.cell_maps(slices, beside, method), slices.shape[1:])

    def unit(self, stacks: Sequence[np.ndarray], typical: np.ndarray, method: str) -> float:
        """The map value that is passed in only 1% of the area of these people's heads."""
        values = []
        for number, stack in enumerate(stacks):
            heights = (np.arange(_SLICES_FOR_UNIT) + number / len(stacks)) / _SLICES_FOR_UNIT
            chosen = np.unique((heights * len(stack)).astype(int))
            beside = typical[matching_slices(len(stack), len(typical))[chosen]]
            maps = self._to_pixels(self.cell_maps(stack[chosen], beside, method), stack.shape[1:])
            values.append(maps[stack[chosen] > _HEAD_ABOVE])
        unit = float(np.percentile(np.concatenate(values), _UNIT_PERCENTILE))
        if not unit > 0:
            raise UserError(
                f"At layer {self.layer}, this model's maps are blank for the people that set "
                "their scale. Choose another layer."
            )
        return unit

    def cell_maps(self, slices: np.ndarray, typical: np.ndarray, method: str) -> np.ndarray:
        """On the layer's own grid. `typical` has an entry for each of `slices`."""
        maps, done = [], 0
        with torch.enable_grad(), self._hooked(method) as cam:
            record = cam.activations_and_grads
            for images in _batches(slices):
                record(images).sum().backward()
                activations, gradients = record.activations[0].numpy(), record.gradients[0].numpy()
                change = activations - typical[done : done + len(images)]
                if method == "hirescam":
                    maps.append(cam.get_cam_image(images, None, None, change, gradients, False))
                else:  # Grad-CAM++ derives its weights from the activations themselves
                    weights = cam.get_cam_weights(images, None, None, activations, gradients)
                    maps.append(np.einsum("nc,nchw->nhw", weights, change))
                done += len(images)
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
            stages = [
                {"module": n} for n, one in body.named_modules() if isinstance(one, nn.Conv2d)
            ]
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

    def _to_pixels(self, cells: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
        """A ResNet's padding centres cell i on pixel i × stride. Plain resizing would put it half
        a cell lower and further right, which at layer 3 is 14 mm."""
        for axis, pixels in enumerate(size, start=1):
            count, position = cells.shape[axis], np.arange(pixels)
            if self._is_resnet:
                place = position / 2 ** (self.layer + 1)
            else:
                place = (position + 0.5) * count / pixels - 0.5
            blend = np.array([np.interp(place, np.arange(count), one) for one in np.eye(count)])
            cells = np.moveaxis(np.moveaxis(cells, axis, -1) @ blend, -1, axis)
        blur = _BLUR_SHARE * size[1]
        return ndimage.gaussian_filter(cells.astype(np.float32), (0, blur, blur))


def _batches(slices: np.ndarray) -> tuple[Tensor, ...]:
    return torch.from_numpy(slices.astype(np.float32))[:, None].split(_SLICES_AT_ONCE)
