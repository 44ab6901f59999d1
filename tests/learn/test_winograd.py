import copy

import pytest
import torch
from torch import nn

from adpu.learn.winograd import WinogradConv2d, use_winograd


@pytest.fixture(autouse=True)
def older_processor(monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")


@pytest.mark.parametrize("shape", [(300, 1, 1), (30, 4, 3), (8, 7, 7), (2, 14, 13), (8, 5, 9)])
def test_outputs_and_gradients_are_those_of_a_direct_convolution(shape, monkeypatch):
    torch.manual_seed(0)
    quick = nn.Conv2d(256, 5, 3, padding=1, bias=False)
    direct = copy.deepcopy(quick).double()
    use_winograd(quick)
    images = torch.randn(shape[0], 256, *shape[1:], requires_grad=True)

    def results(layer):
        output = layer(images.to(layer.weight.dtype))
        return output, *torch.autograd.grad(output.square().sum(), (images, layer.weight))

    expected = results(direct)
    monkeypatch.delattr(nn.Conv2d, "_conv_forward")  # so that the direct way can't stand in
    for found, truth in zip(results(quick), expected, strict=True):
        assert (found - truth).abs().max() < 1e-4 * truth.abs().max()


@pytest.mark.parametrize(
    "change", [{"stride": 2}, {"padding": 0}, {"dilation": 2}, {"groups": 2}, {"bias": True}]
)
def test_other_convolutions_are_left_alone(change):
    layer = nn.Conv2d(256, 4, 3, **{"padding": 1, "bias": False} | change)
    use_winograd(layer)
    assert not isinstance(layer, WinogradConv2d)
