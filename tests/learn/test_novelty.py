import pytest
import torch
from sklearn.decomposition import PCA

from adpu.learn.novelty import Novelty


def test_the_distance_is_that_of_probabilistic_pca():
    generator = torch.Generator().manual_seed(0)
    mixing = torch.randn(3, 64, generator=generator)
    features = torch.randn(3000, 3, generator=generator) @ mixing
    features = (features + 0.3 * torch.randn(3000, 64, generator=generator)).double()
    novelty = Novelty(64)
    novelty.fit(features)

    spread = features.std(dim=0)
    standard = ((features - features.mean(dim=0)) / (spread + 0.1 * spread.mean())).numpy()
    squares = (standard @ PCA(16).fit(standard).get_precision() * standard).mean(axis=1)
    assert novelty(features).numpy() == pytest.approx(squares**0.5, rel=2e-3)

    along, off = 2 * mixing[0], 2 * torch.randn(64, generator=generator)
    assert novelty(along[None]) < 1 < 4 < novelty(off[None])
