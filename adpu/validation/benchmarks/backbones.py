"""The paper's networks for small pictures. Each gives one logit per image."""

import itertools
import math

from torch import nn

BACKBONES = ("mlp6", "cnn13", "resnet18")

# Output channels, kernel size and stride.
_CONVOLUTIONS = (
    *((96, 3, 1), (96, 3, 1), (96, 3, 2), (192, 3, 1), (192, 3, 1), (192, 3, 2), (192, 3, 1)),
    *((192, 1, 1), (10, 1, 1)),
)


def build_backbone(name: str, shape: tuple[int, ...]) -> nn.Module:
    """`shape` is one image's channels, rows and columns."""
    return {"mlp6": _mlp6, "cnn13": _cnn13, "resnet18": _resnet18}[name](shape)


def _mlp6(shape: tuple[int, ...]) -> nn.Module:
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs, outputs in itertools.pairwise([math.prod(shape), 300, 300, 300, 300]):
        layers += [nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(True)]
    return nn.Sequential(*layers, nn.Linear(300, 1))


def _cnn13(shape: tuple[int, ...]) -> nn.Module:
    channels, rows, columns = shape
    layers: list[nn.Module] = []
    for outputs, kernel, stride in _CONVOLUTIONS:
        convolution = nn.Conv2d(channels, outputs, kernel, stride, kernel // 2, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(True)]
        channels = outputs
    flat = channels * math.ceil(rows / 4) * math.ceil(columns / 4)
    dense = [nn.Linear(flat, 1000), nn.ReLU(True), nn.Linear(1000, 1000), nn.ReLU(True)]
    return nn.Sequential(*layers, nn.Flatten(), *dense, nn.Linear(1000, 1))


def _resnet18(shape: tuple[int, ...]) -> nn.Module:
    """From scratch, with a stem that doesn't shrink a 32-pixel picture to 8."""
    from torchvision.models import resnet18

    network = resnet18(num_classes=1)
    network.conv1 = nn.Conv2d(shape[0], 64, 3, padding=1, bias=False)
    network.maxpool = nn.Identity()
    return network
