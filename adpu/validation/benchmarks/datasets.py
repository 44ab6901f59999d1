"""MNIST, Fashion-MNIST and CIFAR-10, from a folder or through torchvision's downloads."""

import gzip
import math
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from adpu.errors import UserError

CIFAR_CLASSES = (
    *("airplane", "automobile", "bird", "cat", "deer"),
    *("dog", "frog", "horse", "ship", "truck"),
)
_TORCHVISION = {"mnist": "MNIST", "fashion-mnist": "FashionMNIST", "cifar-10": "CIFAR10"}
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
# The two sets have the same file names. Their first training labels tell them apart.
_FIRST_LABELS = {"mnist": [5, 0, 4, 1, 9, 2, 1, 3], "fashion-mnist": [9, 0, 0, 3, 0, 2, 7, 2]}


@dataclass(frozen=True)
class Images:
    pixels: np.ndarray  # uint8: image, channel, row, column
    classes: np.ndarray

    def subset(self, chosen: np.ndarray) -> "Images":
        return Images(self.pixels[chosen], self.classes[chosen])


def load_images(dataset: str, folder: Path, download: bool) -> tuple[Images, Images]:
    """The training and the test images. Nothing is fetched unless `download` is set."""
    if download:
        return _download(dataset, folder, train=True), _download(dataset, folder, train=False)
    if dataset == "cifar-10" or (folder / "train").is_dir():
        return _read_folders(dataset, folder / "train"), _read_folders(dataset, folder / "test")
    train, test = _read_idx_pair(folder, "train"), _read_idx_pair(folder, "t10k")
    for other, labels in _FIRST_LABELS.items():
        if other != dataset and train.classes[: len(labels)].tolist() == labels:
            raise UserError(
                f"{folder} holds {other}, but this suite needs {dataset}. Give another --data-dir."
            )
    return train, test


def _download(dataset: str, folder: Path, train: bool) -> Images:
    import torchvision

    try:
        found = getattr(torchvision.datasets, _TORCHVISION[dataset])(folder, train, download=True)
    except (OSError, RuntimeError) as error:
        raise UserError(
            f"Can't download {dataset} into {folder}. Fetch it elsewhere and give --data-dir."
        ) from error
    return Images(_channels_first(np.asarray(found.data)), np.asarray(found.targets))


def _read_idx_pair(folder: Path, part: str) -> Images:
    pixels = _read_idx(folder, f"{part}-images", item_shape=(28, 28))
    classes = _read_idx(folder, f"{part}-labels", item_shape=())
    if len(pixels) != len(classes):
        raise UserError(
            f"{folder} has {len(pixels)} {part} images but {len(classes)} labels. "
            "Download the four files again."
        )
    return Images(_channels_first(pixels), classes.astype(np.int64))


def _read_idx(folder: Path, stem: str, item_shape: tuple[int, ...]) -> np.ndarray:
    axes = 1 + len(item_shape)
    paths = sorted(path for path in folder.glob(f"{stem}[-.]idx{axes}-ubyte*") if path.is_file())
    if not paths:
        raise UserError(
            f"{folder} has no {stem}-idx{axes}-ubyte or {stem}-idx{axes}-ubyte.gz. "
            "Give the folder that holds the four idx files, or leave out --data-dir to download."
        )
    try:
        content = paths[0].read_bytes()
        content = gzip.decompress(content) if paths[0].suffix == ".gz" else content
        magic, count, *shape = np.frombuffer(content, ">u4", count=1 + axes).tolist()
        values = np.frombuffer(content, np.uint8, offset=4 + 4 * axes)
        expected = (0x800 + axes, item_shape, count * math.prod(item_shape))
        if (magic, tuple(shape), len(values)) != expected:
            raise ValueError("the header does not describe the content")
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise UserError(f"{paths[0]} is not a whole idx file. Download it again.") from error
    return values.reshape(count, *item_shape)


def _read_folders(dataset: str, folder: Path) -> Images:
    """A subfolder per class, named by its number or, for CIFAR-10, by its name."""
    colour = dataset == "cifar-10"
    numbers = {str(number): number for number in range(10)}
    if colour:
        numbers |= {name: number for number, name in enumerate(CIFAR_CLASSES)}
    paths = sorted(
        path
        for path in folder.glob("*/[!.]*")
        if path.suffix.lower() in _PICTURE_SUFFIXES and path.parent.name.lower() in numbers
    )
    classes = np.array([numbers[path.parent.name.lower()] for path in paths])
    missing = sorted(set(range(10)) - set(classes.tolist()))
    if missing:
        name = CIFAR_CLASSES[missing[0]] if colour else str(missing[0])
        raise UserError(
            f"{folder} has no pictures of class '{name}'. "
            "--data-dir needs train/CLASS/ and test/CLASS/ for all ten classes."
        )
    mode, side = ("RGB", 32) if colour else ("L", 28)
    return Images(_channels_first(np.stack([_read_picture(p, mode, side) for p in paths])), classes)


def _read_picture(path: Path, mode: str, side: int) -> np.ndarray:
    try:
        with Image.open(path) as picture:
            if picture.size != (side, side):
                raise UserError(f"{path} is not {side}×{side} pixels. Give another --data-dir.")
            return np.asarray(picture.convert(mode))
    except OSError as error:
        raise UserError(f"{path} can't be read as a picture. Download it again.") from error


def _channels_first(pixels: np.ndarray) -> np.ndarray:
    return (pixels[:, None] if pixels.ndim == 3 else pixels.transpose(0, 3, 1, 2)).copy()
