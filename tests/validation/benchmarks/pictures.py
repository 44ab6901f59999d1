"""Tiny synthetic sets in the formats that the suites read."""

import gzip

import numpy as np
from PIL import Image

from adpu.validation.benchmarks.datasets import CIFAR_CLASSES


def striped(count, side=28, seed=0):
    """Noise, with a bright band whose height gives the class."""
    classes = np.arange(count) % 10
    pixels = np.random.default_rng(seed).integers(0, 60, (count, side, side), dtype=np.uint8)
    for picture, kind in zip(pixels, classes, strict=True):
        picture[4 + 2 * kind : 6 + 2 * kind] = 255
    return pixels, classes.astype(np.uint8)


def idx_bytes(values):
    return np.array([0x800 + values.ndim, *values.shape], ">u4").tobytes() + values.tobytes()


def write_idx(folder, train=200, seed=0, zipped=True):
    folder.mkdir(exist_ok=True)
    for part, count in (("train", train), ("t10k", 50)):
        pixels, classes = striped(count, seed=seed + count)
        for name, values in ((f"{part}-images-idx3", pixels), (f"{part}-labels-idx1", classes)):
            content = gzip.compress(idx_bytes(values)) if zipped else idx_bytes(values)
            (folder / f"{name}-ubyte{'.gz' * zipped}").write_bytes(content)
    return folder


def write_cifar(folder, train=60):
    for part, count in (("train", train), ("test", 10)):
        for number, (picture, kind) in enumerate(zip(*striped(count, 32), strict=True)):
            path = folder / part / CIFAR_CLASSES[kind] / f"{number}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.dstack([picture, picture // 2, 0 * picture])).save(path)
    return folder
