"""How do a run's time, memory and cache grow with the people, from an empty cache? Linux only."""

import argparse
import gzip
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import torch
from PIL import Image
from scipy import ndimage

from adpu.learn.threads import one_core_each
from adpu.synthetic.cohort import make_cohort
from adpu.synthetic.painting import along_axes

HEAD = np.array([176, 256, 256])  # the usual MPRAGE, in voxels of 1 mm


def write_head(brain: Path, folder: Path) -> None:
    """Make a synthetic brain as costly to read as a real head: 1 mm, a scalp, and noise in air."""
    image = nib.as_closest_canonical(nib.load(brain))
    voxels = torch.from_numpy(image.get_fdata(dtype=np.float32).T.copy())  # as the file lies
    sizes, middle = image.header.get_zooms(), (np.array(image.shape) - 1) / 2
    apart = [  # in mm, from each new voxel to each old one
        (torch.arange(new)[:, None] - (new - 1) / 2 - (torch.arange(old) - centre) * size).abs()
        for new, old, centre, size in zip(HEAD, image.shape, middle, sizes, strict=True)
    ]
    linear = [(1 - mm / size).clamp(0) for mm, size in zip(apart, sizes, strict=True)]
    bells = [(-((mm / 6).clamp(max=6) ** 2) / 2).exp() for mm in apart]
    near = along_axes((voxels > 0).float(), [bell / bell.sum(1).max() for bell in bells[::-1]])
    tissue = voxels[voxels > 0].median()
    head = along_axes(voxels, linear[::-1]) + tissue * ((near > 0.02) & (near < 0.12))
    head += tissue / 25 * torch.rand(head.shape, generator=torch.Generator().manual_seed(0))
    corner = nib.affines.apply_affine(image.affine, middle) - (HEAD - 1) / 2
    written = nib.Nifti1Image(head.short().numpy().T, nib.affines.from_matvec(np.eye(3), corner))
    (folder / brain.name).write_bytes(gzip.compress(written.to_bytes(), 1))


def make_heads(folder: Path, people: int) -> None:
    make_cohort(brains := folder.with_name("brains"), people=people)
    folder.mkdir()
    shutil.copy(brains / "scans/labels.csv", folder)
    one_core_each(lambda brain: write_head(brain, folder), brains.glob("scans/*.nii.gz"))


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
        make_heads(cohort / "scans", people)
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
