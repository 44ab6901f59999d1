"""Tiny synthetic cohorts of pictures, and a backbone small enough to train in a second."""

import numpy as np
import pandas as pd
import safetensors.torch
import timm
import tomli_w
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter

BACKBONE = "test_resnet"
SIZE = 64


def draw_head(generator, ventricle, slices=4):
    """An ellipse with a texture of its own, and a dark centre that grows with disease."""
    rows, columns = np.indices((SIZE, SIZE)) - (SIZE - 1) / 2
    texture = gaussian_filter(generator.normal(size=(slices, SIZE, SIZE)), (4, 1, 1))
    pictures = 170 + 22 * texture / texture.std()
    pictures[:, np.hypot(rows, 1.4 * columns) < ventricle] = 30
    pictures[:, np.hypot(rows / 29, columns / 25) > 1] = 0
    return pictures.clip(0, 255).astype(np.uint8)


def write_pictures(folder, people=40, seed=0, prefix="sub"):
    """Half are diseased; the Mild half of those count as diagnosed. Returns the label table."""
    generator = np.random.default_rng(seed)
    folder.mkdir(parents=True)
    rows = []
    for number in range(people):
        stage = ("NonDemented", "VeryMildDemented", "NonDemented", "MildDemented")[number % 4]
        ventricle = generator.normal(6 if stage == "NonDemented" else 13, 1)
        age, sex = int(generator.integers(60, 90)), "FM"[generator.integers(2)]
        for level, picture in enumerate(draw_head(generator, ventricle)):
            name = f"picture-{number:03d}-{level}.png"
            Image.fromarray(picture).save(folder / name)
            site = "north" if number < people / 2 else "south"
            rows.append((name, f"{prefix}-{number:03d}", level, stage, age, sex, site))
    table = pd.DataFrame(rows, columns=["path", "subject", "slice", "stage", "age", "sex", "site"])
    table.to_csv(folder / "labels.csv", index=False)
    return table


def write_quick_config(folder):
    """Settings and seeded random weights for a run that needs no download."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        backbone = timm.create_model(BACKBONE, zero_init_last=False)
    safetensors.torch.save_file(backbone.state_dict(), folder / "backbone.safetensors")
    settings = {
        "folds": 2,
        "precision": "fp32",
        "preprocess": {"height": SIZE, "width": SIZE, "slices": 4},
        "network": {"backbone": BACKBONE, "weights": str(folder / "backbone.safetensors")},
        "learner": {"epochs": 5, "warmup_epochs": 2, "unlabelled_per_batch": 4},
    }
    (folder / "quick.toml").write_text(tomli_w.dumps(settings))
    return folder / "quick.toml"
