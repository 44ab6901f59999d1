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
from monai.networks.nets import DynUNet
from torch import Tensor

from adpu.anatomy.structures import Structure

FILTERS = {"head": (16, 32, 64, 96, 128), "lobe": (32, 48, 64, 96)}
POSITION_UNIT_MM = 40.0
_BATCH = 8  # small enough for a processor's cache
_LOADING = threading.Lock()


class Plane(enum.IntEnum):
    """The head network tells the first from the rest, but not the other two apart."""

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


def predict(name: str, slices: np.ndarray, device: str) -> Prediction:
    """Run the "head" or "lobe" network on (slice, 3, row, column), neighbours at the ends."""
    network, outputs = _trained(name, device), []
    with torch.inference_mode():
        for batch in torch.from_numpy(slices).split(_BATCH if device == "cpu" else len(slices)):
            structures, positions, planes = network(standardise(batch.to(device))).split(OUTPUTS, 1)
            found = structures.softmax(1), positions * POSITION_UNIT_MM, planes.softmax(1)
            outputs.append(torch.cat(found, 1).cpu())
        parts = torch.cat(outputs).transpose(0, 1).contiguous().split(OUTPUTS)
    return Prediction(*(part.numpy() for part in parts))


def _trained(name: str, device: str) -> DynUNet:
    with _LOADING:
        return _load(name, device)


@functools.cache
def _load(name: str, device: str) -> DynUNet:
    with torch.random.fork_rng(devices=()):  # building draws random weights
        network = build_network(name).eval()
    stored = resources.files("adpu.anatomy") / "weights" / f"{name}.safetensors"
    # DynUNet lists each layer a second time, under skip_layers.
    wanted = {key for key in network.state_dict() if not key.startswith("skip_layers")}
    weights = safetensors.torch.load(stored.read_bytes())
    network.load_state_dict({key: weights[key] for key in wanted}, strict=False)
    return network.to(device)
