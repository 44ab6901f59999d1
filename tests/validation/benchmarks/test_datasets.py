import shutil
import types

import numpy as np
import pytest
import torchvision

from adpu.errors import UserError
from adpu.validation.benchmarks.datasets import load_images
from tests.validation.benchmarks.pictures import idx_bytes, striped, write_cifar, write_idx


@pytest.mark.parametrize("zipped", [True, False])
def test_idx_files_give_back_what_was_written(tmp_path, zipped):
    train, test = load_images("mnist", write_idx(tmp_path, zipped=zipped), download=False)
    pixels, classes = striped(200, seed=200)
    assert np.array_equal(train.pixels[:, 0], pixels)
    assert np.array_equal(train.classes, classes)
    assert len(test.classes) == 50


def test_image_folders_are_numbered_as_cifar_is_whatever_their_case(tmp_path):
    write_cifar(tmp_path)
    (tmp_path / "train/cat").rename(tmp_path / "train/Cat")
    (tmp_path / "train/dog/._5.png").write_text("a resource fork")
    train, _ = load_images("cifar-10", tmp_path, download=False)
    assert train.pixels.shape == (60, 3, 32, 32)
    assert np.array_equal(train.pixels[:, 0, :, 0].argmax(axis=1), 4 + 2 * train.classes)
    assert train.pixels[:, 2].max() == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "has no train-labels-idx1-ubyte"),
        (b"", "not a whole idx file"),
        (idx_bytes(np.zeros(200, np.uint8))[:-1], "not a whole idx file"),
        (idx_bytes(np.zeros(199, np.uint8)), "200 train images but 199 labels"),
        (idx_bytes(np.resize(np.uint8([9, 0, 0, 3, 0, 2, 7, 2]), 200)), "holds fashion-mnist"),
    ],
)
def test_wrong_idx_files_are_refused(tmp_path, content, message):
    path = write_idx(tmp_path, zipped=False) / "train-labels-idx1-ubyte"
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(UserError, match=message):
        load_images("mnist", tmp_path, download=False)


def test_wrong_image_folders_are_refused(tmp_path):
    write_cifar(tmp_path)
    shutil.rmtree(tmp_path / "test/frog")
    with pytest.raises(UserError, match="no pictures of class 'frog'"):
        load_images("cifar-10", tmp_path, download=False)
    (tmp_path / "train/cat/3.png").write_text("not a picture")
    with pytest.raises(UserError, match="can't be read as a picture"):
        load_images("cifar-10", tmp_path, download=False)


def test_a_download_is_put_channels_first_and_its_failure_names_the_remedy(tmp_path, monkeypatch):
    def offline(*arguments, **options):
        raise RuntimeError("no network")

    found = types.SimpleNamespace(data=np.zeros((2, 32, 32, 3), np.uint8), targets=[3, 5])
    monkeypatch.setattr(torchvision.datasets, "CIFAR10", lambda *arguments, **options: found)
    monkeypatch.setattr(torchvision.datasets, "MNIST", offline)
    assert load_images("cifar-10", tmp_path, download=True)[0].pixels.shape == (2, 3, 32, 32)
    with pytest.raises(UserError, match="give --data-dir"):
        load_images("mnist", tmp_path, download=True)
