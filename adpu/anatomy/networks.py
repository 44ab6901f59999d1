"""The segmenter's two U-Nets, which both read a coronal slice with its two neighbours.

The head network sees whole slices at 2 mm, and the lobe network one medial temporal lobe at 1 mm.
For each pixel they give its structure, its place in the template, and the plane of the slice.
"""

import enum
import functools
import threading
from dataclasses import dataclass
from importlib import resources

import numpy as np
import safetensors.torch
import torch
from monai.networks.blocks import UnetBasicBlock
from monai.networks.nets import DynUNet
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from adpu.anatomy.structures import Structure

FILTERS = {"head": (16, 32, 64, 96, 128), "lobe": (32, 48, 64, 96)}
POSITION_UNIT_MM = 40.0
_CPU_BATCH, _GPU_BATCH = 8, 128  # the first fits in a processor's cache
_LOADING = threading.Lock()


class Plane(enum.IntEnum):
    """A slice's plane. The head network tells the first from the rest, and no more."""

    CORONAL = 0  # and upright
    AXIAL = 1
    OTHER = 2


OUTPUTS = (len(Structure), 3, len(Plane))


@dataclass(frozen=True)
class Prediction:
    """Each array is (channel, slice, row, column)."""

    structures: np.ndarray  # probabilities
    positions: np.ndarray  # MNI x, y and z in millimetres
    planes: np.ndarray  # probabilities


def build_network(name: str) -> DynUNet:
    filters = FILTERS[name]
    return DynUNet(
        spatial_dims=2,
        in_channels=3,
        out_channels=sum(OUTPUTS),
        kernel_size=[3] * len(filters),
        strides=[1] + [2] * (len(filters) - 1),
        upsample_kernel_size=[2] * (len(filters) - 1),
        filters=filters,
        norm_name="batch",
        act_name=("relu", {"inplace": True}),
    ).to(memory_format=torch.channels_last)


def standardise(slices: Tensor) -> Tensor:
    """Centre and scale each (3, row, column) input, whose tissue has a brightness near 1."""
    spread, mean = torch.std_mean(slices, (1, 2, 3), keepdim=True)
    # The constant keeps the noise in a slice of air from being stretched into a picture.
    return ((slices - mean) / (spread + 0.03)).contiguous(memory_format=torch.channels_last)


@dataclass(frozen=True)
class Networks:
    """Both networks, on one device. bf16 halves a CPU's time, and moves a hippocampus by 0.2%."""

    device: str = "cpu"
    bf16: bool = False

    def predict(self, name: str, slices: np.ndarray) -> Prediction:
        """Run the "head" or "lobe" network on (slice, 3, row, column), neighbours at the ends."""
        with _LOADING:
            body, last = _load(name, self)
        size = _CPU_BATCH if self.device == "cpu" else _GPU_BATCH
        outputs = np.empty((sum(OUTPUTS), len(slices), *slices.shape[2:]), np.float32)
        with torch.inference_mode():
            results = torch.from_numpy(outputs).split(size, dim=1)
            for batch, result in zip(torch.from_numpy(slices).split(size), results, strict=True):
                inputs = standardise(batch.to(self.device)).to(next(body.parameters()).dtype)
                structures, positions, planes = last(body(inputs).float()).split(OUTPUTS, 1)
                found = structures.softmax(1), positions * POSITION_UNIT_MM, planes.softmax(1)
                result.copy_(torch.cat(found, 1).transpose(0, 1))
        return Prediction(*np.split(outputs, np.cumsum(OUTPUTS[:-1])))


ON_CPU = Networks()


@functools.cache
def _load(name: str, place: Networks) -> tuple[nn.Module, nn.Module]:
    """Give a network's last layer apart: in bf16, its positions would be a quarter pixel coarse."""
    with torch.random.fork_rng(devices=()):  # building draws random weights
        network = build_network(name).eval()
    stored = resources.files("adpu.anatomy") / "weights" / f"{name}.safetensors"
    # DynUNet lists each layer a second time, under skip_layers.
    wanted = {key for key in network.state_dict() if not key.startswith("skip_layers")}
    weights = safetensors.torch.load(stored.read_bytes())
    network.load_state_dict({key: weights[key] for key in wanted}, strict=False)
    # Folding the batch norms changes the rounding, and version 1 starts from the fp32 head network.
    for block in list(network.modules()) if name == "lobe" or place.bf16 else ():
        if isinstance(block, UnetBasicBlock):
            block.conv1.conv = fuse_conv_bn_eval(block.conv1.conv, block.norm1)
            block.conv2.conv = fuse_conv_bn_eval(block.conv2.conv, block.norm2)
            block.norm1 = block.norm2 = nn.Identity()
    network.to(place.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    body = network.skip_layers
    return body.bfloat16() if place.bf16 else body, network.output_block
