import torch
from torch import nn

from adpu.learn.bags import batch_outputs


def test_a_batch_too_large_for_the_caches_goes_in_parts_and_keeps_its_order():
    network, sizes = nn.AdaptiveMaxPool1d(1), []
    network.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    values = 100_000 * torch.get_num_threads()
    inputs = torch.arange(8.0)[:, None, None].expand(8, 1, values)
    assert batch_outputs(network, inputs).flatten().tolist() == list(range(8))
    assert len(sizes) > 1
