"""How do time and memory grow from 200 synthetic people to 2,000, of 32 slices each? Linux only.

python studies/growth.py SCRATCH
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.ndimage import gaussian_filter

SLICES, HEIGHT, WIDTH = 32, 112, 96


def write_cohort(folder: Path, people: int) -> None:
    """Textured ellipses with a dark centre, which is larger in the diseased half."""
    folder.mkdir(parents=True)
    generator, table = np.random.default_rng(0), []
    rows, columns = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
    for person in range(people):
        texture = gaussian_filter(generator.normal(size=(SLICES, HEIGHT, WIDTH)), (3, 2, 2))
        pictures = 170 + 22 * texture / texture.std()
        ventricle = generator.normal(0.3 if person % 2 else 0.2, 0.04)
        pictures[:, np.hypot(rows, columns) < ventricle] = 30
        pictures[:, np.hypot(rows, columns) > 0.9] = 0
        for level, picture in enumerate(pictures.clip(0, 255).astype(np.uint8)):
            Image.fromarray(picture).save(folder / f"{person}-{level}.png", compress_level=1)
            table.append((f"{person}-{level}.png", f"p{person}", level, person % 20 in (1, 3, 5)))
    header = ["path", "subject", "slice", "diagnosed"]
    pd.DataFrame(table, columns=header).to_csv(folder / "labels.csv", index=False)


def memory_gib(process: int) -> np.ndarray:
    """Its own memory, and that plus the mapped files' pages, which the system can take back."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    fields = dict(line.split(":", 1) for line in lines)
    return np.array([int(fields.get(n, "0").split()[0]) for n in ("RssAnon", "VmRSS")]) / 2**20


def measure(scratch: Path, people: int) -> None:
    scans, run = scratch / f"scans-{people}", scratch / f"run-{people}"
    write_cohort(scans, people)
    config = scratch / "config.toml"
    config.write_text("folds = 1\ntrain_rival = false\n[learner]\nepochs = 4\n")
    words = ["-m", "adpu", "train", "--mri-dir", scans, "--out", run, "--config", config]
    environment = os.environ | {"ADPU_CACHE_DIR": str(scratch / f"cache-{people}")}
    training, peak = subprocess.Popen([sys.executable, *words], env=environment), np.zeros(2)
    while training.poll() is None:
        peak = np.maximum(peak, memory_gib(training.pid))
        time.sleep(0.1)
    if training.returncode:
        sys.exit("Training failed.")
    epoch = pd.read_csv(run / "history.csv")["seconds"].mean()
    print(
        f"| {people} | {people * SLICES} | {epoch:.1f} s | {peak[0]:.1f} GiB | {peak[1]:.1f} GiB |"
    )


if __name__ == "__main__":
    for size in (200, 2000):
        measure(Path(sys.argv[1]), size)
