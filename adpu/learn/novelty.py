"""How far an example's features lie from those of the training examples."""

import torch
from torch import Tensor, nn

_AXES = 16


class Novelty(nn.Module):
    """The Mahalanobis distance per feature, under probabilistic PCA. Typical examples are near 1.

    Along the few axes on which the training examples vary most, disease among them, much is
    ordinary. Off those axes little is. Only the axes are kept, and no example's own features.
    """

    centre: Tensor
    scale: Tensor
    axes: Tensor
    shrink: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.register_buffer("axes", torch.zeros(_AXES, features))
        self.register_buffer("shrink", torch.zeros(_AXES))

    def fit(self, features: Tensor) -> None:
        centre, spread = features.mean(dim=0), features.std(dim=0)
        scale = spread + 0.1 * spread.mean() + 1e-6
        from sklearn.decomposition import PCA  # slow to import

        standard, kept = (features - centre) / scale, min(_AXES, min(features.shape) // 4)
        found = PCA(max(kept, 1), random_state=0).fit(standard.numpy())
        axes, lengths = map(torch.from_numpy, (found.components_.copy(), found.singular_values_))
        variances = lengths[:kept] ** 2 / len(features)
        rest = standard.square().sum() / len(features) - variances.sum()
        rest = rest.clamp(min=0) / (features.shape[1] - kept) + 1e-12
        self.centre.copy_(centre)
        self.scale.copy_(scale * rest.sqrt())
        self.axes[:kept] = axes[:kept]
        self.shrink[:kept] = 1 - rest / variances.clamp(min=rest)

    def forward(self, features: Tensor) -> Tensor:
        standard = (features - self.centre) / self.scale
        explained = (standard @ self.axes.to(standard).T).square() @ self.shrink.to(standard)
        return ((standard.square().sum(dim=1) - explained).clamp(min=0) / len(self.centre)).sqrt()
