from types import SimpleNamespace

import pytest
import torch
from torch import nn

from adpu.validation.speed import clock


def test_only_forward_and_backward_passes_count_as_network_time(monkeypatch):
    now = [0]
    monkeypatch.setattr(clock, "time", SimpleNamespace(perf_counter=lambda: now[0]))

    def spend(seconds):
        now[0] += seconds

    class Slow(nn.Linear):
        def forward(self, inputs):
            spend(1)
            hidden = super().forward(inputs)
            if hidden.requires_grad:
                hidden.register_hook(lambda _: spend(10))
            return 2 * hidden

    network = Slow(2, 1)
    optimiser = torch.optim.SGD(network.parameters())
    optimiser.register_step_post_hook(lambda *_: spend(1000))
    with clock.timed(torch.device("cpu"), [network]) as timing:
        output = network(torch.ones(1, 2))
        spend(100)
        output.sum().backward()
        optimiser.step()
        with torch.no_grad():
            network(torch.ones(1, 2))
    assert timing == clock.Timing(seconds=1112, network_seconds=12)
    assert not network._forward_hooks


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_on_a_gpu_the_network_time_is_a_part_of_the_whole():
    network, inputs = nn.Linear(2048, 2048).cuda(), torch.ones(2048, 2048, device="cuda")
    with clock.timed(torch.device("cuda"), [network]) as timing, torch.no_grad():
        network(inputs)
    assert 0 < timing.network_seconds <= timing.seconds
