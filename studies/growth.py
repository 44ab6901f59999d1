"""How do time, memory and disk grow from 200 synthetic heads to 2,000? Linux only.

python studies/growth.py SCRATCH
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from adpu.synthetic.cohort import make_cohort


def memory_gib(process: int) -> np.ndarray:
    """Its own memory, and that plus the mapped files' pages, which the system can take back."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    fields = dict(line.split(":", 1) for line in lines)
    return np.array([int(fields.get(n, "0").split()[0]) for n in ("RssAnon", "VmRSS")]) / 2**20


def watched(cache: Path, *words: object) -> tuple[float, np.ndarray]:
    """A command's seconds and peak memory."""
    began, peak = time.monotonic(), np.zeros(2)
    environment = os.environ | {"ADPU_CACHE_DIR": str(cache)}
    command = subprocess.Popen([sys.executable, "-m", "adpu", *map(str, words)], env=environment)
    while command.poll() is None:
        peak = np.maximum(peak, memory_gib(command.pid))
        time.sleep(0.2)
    if command.returncode:
        sys.exit(f"adpu {words[0]} failed.")
    return time.monotonic() - began, peak


def measure(scratch: Path, people: int) -> dict[str, float]:
    cohort, cache, run = (scratch / f"{name}-{people}" for name in ("cohort", "cache", "run"))
    if not cohort.exists():
        make_cohort(cohort, people=people)
    config = scratch / "config.toml"
    config.write_text("folds = 1\ntrain_rival = false\n")
    options = ["--mri-dir", cohort / "scans", "--config", config]
    preprocessing, _ = watched(cache, "preprocess", *options)
    training, peak = watched(cache, "train", *options, "--out", run)
    return {
        "Preprocessing, s": preprocessing,
        "Training and report, s": training,
        "  of which one model's epochs, s": pd.read_csv(run / "history.csv").seconds.sum(),
        "Both, s": preprocessing + training,
        "Peak memory, GiB": peak[0],
        "  counting mapped files, GiB": peak[1],
        "Cache, GiB": sum(one.stat().st_size for one in cache.rglob("*")) / 2**30,
    }


if __name__ == "__main__":
    table = pd.DataFrame({size: measure(Path(sys.argv[1]), size) for size in (200, 2000)})
    print(table.assign(ratio=table[2000] / table[200]).round(2).to_string())
