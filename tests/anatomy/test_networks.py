from importlib import resources

import numpy as np
import pytest
import safetensors.torch
import torch

from adpu.anatomy import networks


@pytest.mark.parametrize("name", ["head", "lobe"])
@pytest.mark.parametrize("batch", [networks._CPU_BATCH, networks._GPU_BATCH])
def test_batches_give_what_the_stored_network_gives_slice_by_slice(name, batch, monkeypatch):
    monkeypatch.setattr(networks, "_CPU_BATCH", batch)
    slices = np.random.default_rng(0).random((11, 3, 32, 32), np.float32)
    plain = networks.build_network(name).eval()
    stored = resources.files("adpu.anatomy") / "weights" / f"{name}.safetensors"
    plain.load_state_dict(safetensors.torch.load(stored.read_bytes()), strict=False)
    with torch.no_grad():
        raw = torch.cat([plain(networks.standardise(one)) for one in torch.tensor(slices).split(1)])
    structures, positions, _ = raw.transpose(0, 1).split(networks.OUTPUTS)
    found = networks.ON_CPU.predict(name, slices)
    np.testing.assert_allclose(found.structures, structures.softmax(0), atol=1e-4)
    np.testing.assert_allclose(found.positions, positions * networks.POSITION_UNIT_MM, atol=1e-2)
