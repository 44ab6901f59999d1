"""How do a run's time, memory and cache grow with the people, from an empty cache? Linux only."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage

from adpu.synthetic.cohort import make_cohort


def make_pictures(folder: Path, people: int, visits: int) -> None:
    """Write one tiny picture for each visit: a disc with a texture of its own."""
    generator, rows = np.random.default_rng(0), []
    radius = np.hypot(*np.mgrid[-16:16, -16:16])
    folder.mkdir(parents=True)
    for number, visit in np.ndindex(people, visits):
        texture = ndimage.gaussian_filter(generator.normal(170, 80, radius.shape), 0.7)
        picture = texture.clip(60, 255) * (radius < 14) * (radius > 2 + 2 * (number % 2))
        Image.fromarray(picture.astype(np.uint8)).save(folder / (name := f"{len(rows)}.png"))
        rows.append((name, f"P{number}", f"V{visit}", "yes" if number % 4 == 1 else "no"))
    table = pd.DataFrame(rows, columns=["path", "participant", "session", "diagnosed"])
    table.to_csv(folder / "labels.csv", index=False)


def measure(scratch: Path, people: int, tiny: int, options: list[str]) -> dict[str, float]:
    cohort, cache, run = (scratch / f"{name}-{people}" for name in ("cohort", "cache", "run"))
    if not cohort.exists() and tiny:
        make_pictures(cohort / "scans", people, tiny)
    elif not cohort.exists():
        make_cohort(cohort, people=people)
    words = ["--mri-dir", cohort / "scans", "--out", run, *options]
    words += ["--view", "axial"] if tiny else []
    environment = os.environ | {"ADPU_CACHE_DIR": str(cache)}
    before, peak = os.times(), np.zeros(2)
    command = subprocess.Popen([sys.executable, "-m", "adpu", "train", *words], env=environment)
    while command.poll() is None:
        status, maps = (Path(f"/proc/{command.pid}/{n}").read_text() for n in ("status", "maps"))
        own_kib = (status.partition("RssAnon:")[2] or "0").split()[0]
        peak = np.maximum(peak, [int(own_kib) * 1024 / 1e6, maps.count("\n")])
        time.sleep(0.5)
    if command.returncode:
        sys.exit("adpu train failed.")
    spent = np.subtract(os.times(), before)
    return {
        "Seconds": spent[4],
        "Seconds of CPU": spent[2] + spent[3],
        "Own memory, MB": peak[0],
        "Mappings": peak[1],
        "Cache, MB": sum(one.stat().st_size for one in cache.rglob("*")) / 1e6,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to adpu train.")
    parser.add_argument("scratch", type=Path, help="a new folder")
    parser.add_argument("--people", type=int, nargs=2, default=(300, 3000))
    parser.add_argument("--tiny", type=int, metavar="VISITS", help="of tiny pictures, for heads")
    given, others = parser.parse_known_args()
    few, many = given.people
    table = pd.DataFrame({n: measure(given.scratch, n, given.tiny, others) for n in (few, many)})
    print(table.assign(ratio=table[many] / table[few]).round(1).to_string())
    print(f"{(table[many] - table[few])['Own memory, MB'] / (many - few):.3f} MB a person")
