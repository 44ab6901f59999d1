"""A pretrained backbone for one-channel images: frozen early layers, then the part that learns."""

import copy
from collections import OrderedDict
from collections.abc import Mapping
from statistics import fmean
from typing import Any, cast

import timm
import torch
from timm.models import ResNet, group_parameters
from torch import Tensor, nn

from adpu.errors import UserError
from adpu.learn.novelty import Novelty
from adpu.learn.settings import NetworkSettings


class StandardisedHead(nn.Module):
    """A linear layer that starts at zero, on features standardised over the training people.

    Brains differ from one another far less than ImageNet's pictures do. Without standardising,
    the few steps that a small cohort allows are spent on what all brains share.
    """

    centre: Tensor
    scale: Tensor

    def __init__(self, features: int, gain: float) -> None:
        super().__init__()
        self.gain = gain  # in effect, the head's learning rate over the backbone's
        self.weight = nn.Parameter(torch.zeros(features))
        self.bias = nn.Parameter(torch.zeros(()))
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))

    def standardise_on(self, features: Tensor) -> None:
        spread = features.std(dim=0)
        self.centre.copy_(features.mean(dim=0))
        self.scale.copy_(spread + 0.1 * spread.mean() + 1e-6)  # near-constant features stay quiet

    def forward(self, features: Tensor) -> Tensor:
        weight = self.weight / self.scale
        with torch.autocast(features.device.type, enabled=False):  # bf16 would hide differences
            return self.gain * (features.float() @ weight - self.centre @ weight + self.bias)


class ImageClassifier(nn.Module):
    """Images (n, 1, height, width) in [0, 1] to n logits, as `learned(frozen(images))`.

    `frozen` never changes and sees no label, so its outputs can be computed once for all folds.
    """

    def __init__(self, frozen: nn.Sequential, body: nn.Module, head: StandardisedHead) -> None:
        super().__init__()
        self.frozen = frozen.requires_grad_(False)
        self.learned = nn.Sequential(OrderedDict(body=body, head=head))
        self.novelty = Novelty(len(head.weight))

    @property
    def body(self) -> nn.Module:
        return self.learned[0]

    @property
    def head(self) -> StandardisedHead:
        return cast(StandardisedHead, self.learned[1])

    def forward(self, images: Tensor) -> Tensor:
        return self.learned(self.frozen(images))


class OwnBody(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        return self.network(images).reshape(len(images), -1)


class _Normalise(nn.Module):
    """Scales images as the backbone's were in pretraining. The scale is saved with the weights."""

    mean: Tensor
    sd: Tensor

    def __init__(self, card: Mapping[str, Any]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(fmean(card["mean"])))
        self.register_buffer("sd", torch.tensor(fmean(card["std"])))

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.sd

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        # Release 0.1 saved no scale, and trained every backbone with ImageNet's.
        state_dict.setdefault(f"{prefix}mean", torch.tensor(0.449))
        state_dict.setdefault(f"{prefix}sd", torch.tensor(0.226))
        super()._load_from_state_dict(state_dict, prefix, *args)


def build_classifier(
    settings: NetworkSettings,
    size: tuple[int, int],
    pretrained: Mapping[str, Tensor] | None,
    keep_position: bool = False,
) -> ImageClassifier:
    """`pretrained` is the backbone's three-channel weights; None if saved ones will be loaded.

    With `keep_position`, a ResNet's head weighs each place in the image apart.
    """
    backbone = _backbone(settings.backbone, size)
    if pretrained is not None:
        _load_pretrained(backbone, pretrained, settings)
    frozen = nn.Sequential(OrderedDict(scale=_Normalise(cast(Any, backbone).pretrained_cfg)))
    if isinstance(backbone, ResNet):
        stem = nn.Sequential(backbone.conv1, backbone.bn1, backbone.act1, backbone.maxpool)
        blocks: list[tuple[str, nn.Module]] = [("stem", stem)]
        for stage in ("layer1", "layer2", "layer3", "layer4"):
            blocks += [(f"{stage}_{n}", block) for n, block in enumerate(getattr(backbone, stage))]
        blocks = blocks[: settings.used_blocks]
        with torch.no_grad():
            last = nn.Sequential(*dict(blocks).values()).eval()(torch.zeros(1, 1, *size))
        places = last[0, 0].numel() if keep_position else 1
        cut = max(0, len(blocks) - settings.trained_blocks) + (settings.trained_blocks == 0)
        blocks.append(("pool", nn.Flatten() if keep_position else backbone.global_pool))
        for name, block in blocks[:cut]:
            frozen.add_module(name, block)
        body: nn.Module = nn.Sequential(OrderedDict(blocks[cut:]))
    else:
        # Other backbones aren't cut in two, so their frozen blocks still run at every step.
        ordered = _blocks(backbone)
        for group in ordered[: max(0, len(ordered) - settings.trained_blocks)]:
            for weight in group:
                weight.requires_grad_(False)
        body, places = backbone, 1
    with torch.no_grad():
        features = body.eval()(frozen.eval()(torch.zeros(1, 1, *size))).shape[1]
    # A head with a weight for each place moves its output further at each step, and learns noise.
    head = StandardisedHead(features, settings.head_gain / places**0.5)
    return ImageClassifier(frozen, body, head).eval()


def _blocks(backbone: nn.Module) -> list[list[Any]]:
    """Its weights, block by block. A norm layer, which timm may list apart, is no block."""
    groups = group_parameters(backbone, cast(Any, backbone).group_matcher(), return_values=True)
    blocks: list[list[Any]] = []
    for number in sorted(groups):
        if not blocks or any(weight.squeeze().ndim > 1 for weight in groups[number]):
            blocks.append([])
        blocks[-1] += groups[number]
    return blocks


def own_classifier(network: nn.Module, size: tuple[int, int], head_gain: float) -> ImageClassifier:
    """A copy of the user's network under adpu's head. Whatever needs gradients in it is trained."""
    try:
        body = OwnBody(copy.deepcopy(network).cpu().float()).eval()
        with torch.no_grad():
            features = body(torch.zeros(2, 1, *size)).shape[1]
    except Exception as error:  # the user's code may raise anything
        raise UserError(
            f"network= must be a torch.nn.Module that takes images of (n, 1, {size[0]}, {size[1]}) "
            f"and gives a tensor of n logits or n rows of features. It failed with: {error}"
        ) from error
    return ImageClassifier(nn.Sequential(), body, StandardisedHead(features, head_gain)).eval()


def check_backbone(name: str) -> None:
    known = timm.list_models(name.split(".")[0], include_tags="." in name)
    if name not in known:
        raise UserError(
            f"timm has no backbone called '{name}'. Give --backbone a name from "
            "timm.list_pretrained(), such as resnet18.a1_in1k or resnet50.a1_in1k."
        )


def _backbone(name: str, size: tuple[int, int]) -> nn.Module:
    check_backbone(name)
    try:
        if timm.models.get_pretrained_cfg_value(name, "fixed_input_size"):
            return timm.create_model(name, in_chans=1, num_classes=0, img_size=size)
        return timm.create_model(name, in_chans=1, num_classes=0)
    except (RuntimeError, AssertionError, ValueError) as error:
        raise UserError(
            f"timm can't build '{name}' for {size[0]}×{size[1]} images: {error} "
            "Check --backbone, and height and width in the config."
        ) from error


def _load_pretrained(
    backbone: nn.Module, pretrained: Mapping[str, Tensor], settings: NetworkSettings
) -> None:
    """Every tensor must match: timm's own loader may only warn, and leave random ones behind."""
    card = backbone.pretrained_cfg
    assert isinstance(card, dict)
    weights, wanted = dict(pretrained), backbone.state_dict()
    for name in _names(card["first_conv"]):
        if f"{name}.weight" in weights:
            # Summing over red, green and blue gives the same output as a grey image fed thrice.
            weights[f"{name}.weight"] = weights[f"{name}.weight"].float().sum(1, keepdim=True)
    head = tuple(f"{name}." for name in _names(card["classifier"]))
    weights = {name: value for name, value in weights.items() if not name.startswith(head)}
    wrong = sorted(
        name
        for name in wanted.keys() | weights.keys()
        if not name.endswith("num_batches_tracked")
        and (name not in weights or name not in wanted or weights[name].shape != wanted[name].shape)
    )
    if wrong:
        raise UserError(
            f"The weights in {settings.weights or 'the download'} don't fit {settings.backbone}: "
            f"{len(wrong)} tensors are missing, extra or of another shape, such as '{wrong[0]}'. "
            "Give --weights that backbone's model.safetensors. A backbone with a fixed input "
            f"size also needs height and width set to it ({card['input_size'][-1]})."
        )
    backbone.load_state_dict(weights, strict=False)


def _names(value: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())
