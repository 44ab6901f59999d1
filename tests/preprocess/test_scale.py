import numpy as np
import pytest

from adpu.learn.data import slice_bags
from adpu.preprocess import cache
from adpu.preprocess.items import network_items
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.stack import Stack


@pytest.mark.slow
def test_the_learner_can_be_fed_from_200_000_visits(tmp_path, monkeypatch):
    """Three times the mappings that Linux allows. Each stack is loaded apart, from 100 entries."""
    monkeypatch.setenv("ADPU_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "_SMALLEST_MAPPED_BYTES", 0)  # as stacks of real size are
    keys = [f"{number:064x}" for number in range(100)]
    for number, key in enumerate(keys):
        cache.store_stack(key, Stack(np.full((2, 4, 4), number), 0.0))
    items = network_items(PreprocessSettings(view="axial"))
    bags = slice_bags([items.of(cache.load_stack(keys[visit % 100])) for visit in range(200_000)])
    wanted = np.random.default_rng(0).integers(400_000, size=1000)
    assert bags.fetch(wanted, None)[:, 0, 0, 0].tolist() == (wanted // 2 % 100).tolist()
