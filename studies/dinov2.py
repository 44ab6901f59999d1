"""DINOv2 in place of ResNet-18, for docs/validation/results.md.

    python studies/dinov2.py DATA SCRATCH

DINOv2 is frozen, and given as a transform, so that each picture passes through it once.
"""

import sys
from functools import cache
from pathlib import Path

import pandas as pd
import timm
import torch
from coronal import TABLE, figures, published
from torch.nn.functional import adaptive_avg_pool2d, interpolate

import adpu

SIZE = (84, 98)  # the nearest to the coronal view's that patches of 14 pixels fill
DINOV2 = timm.create_model(
    "vit_small_patch14_dinov2.lvd142m", pretrained=True, img_size=SIZE, in_chans=1
).eval()


@cache
@torch.no_grad()
def _features(pixels: bytes) -> torch.Tensor:
    images = torch.frombuffer(bytearray(pixels), dtype=torch.float32).view(-1, 1, 80, 96)
    images = (interpolate(images, SIZE, mode="bilinear") - 0.449) / 0.226
    [grid] = DINOV2.forward_intermediates(images, 1, norm=True, intermediates_only=True)
    return adaptive_avg_pool2d(grid, 3).flatten(2)[None].half()  # 3 × 3 places, as the ResNet has


def study(data: Path, scratch: Path) -> pd.DataFrame:
    config = {"augmentation": {"views": 1}, "network": {"head_gain": 5.0}, "train_rival": False}
    results = {}
    for seed in range(3):
        run = adpu.train(
            data / "oasis1-coronal",
            labels=data / TABLE,
            out=scratch / f"seed-{seed}",
            view="coronal",
            seed=seed,
            config=config,
            resume=True,
            network=torch.nn.Flatten(),
            transform=lambda image: _features(image.numpy().tobytes()),
        )
        results[f"seed {seed}"] = figures(run.path, published(data))
    table = pd.DataFrame(results)
    return table.assign(mean=table.mean(axis=1))


if __name__ == "__main__":
    print(study(Path(sys.argv[1]), Path(sys.argv[2])).round(3).to_string())
