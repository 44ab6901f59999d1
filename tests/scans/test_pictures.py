import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from adpu.errors import UnusableScan
from adpu.scans.pictures import read_picture
from adpu.scans.settings import ScanSettings
from tests.scans.builders import noise, only_scan

GREY = (noise((30, 40)) % 256).astype(np.uint8)


def only_picture(folder):
    return read_picture(only_scan(folder), ScanSettings())


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_every_colour_mode_gives_the_same_grey(tmp_path, mode):
    Image.fromarray(GREY).convert(mode).save(tmp_path / "a.PnG")
    assert only_picture(tmp_path).dtype == np.float32
    assert np.array_equal(only_picture(tmp_path), GREY)
    assert only_scan(tmp_path).acquisition.shape == (30, 40)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_sixteen_bits_are_kept(tmp_path, name):
    Image.fromarray(noise((30, 40))).save(tmp_path / name)
    assert np.array_equal(only_picture(tmp_path), noise((30, 40)))


def test_transparent_white_is_background(tmp_path):
    Image.fromarray(np.array([[[255, 255, 255, 0], [9, 9, 9, 255]]], np.uint8)).save(
        tmp_path / "a.png"
    )
    assert only_picture(tmp_path).tolist() == [[0, 9]]


def test_a_rotation_tag_is_obeyed(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be shown turned clockwise
    Image.fromarray(GREY).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(only_picture(tmp_path), np.rot90(GREY, -1))
    assert only_scan(tmp_path).acquisition.shape == (40, 30)


@pytest.mark.parametrize("name", ["a.png", "a.JPEG"])
@pytest.mark.parametrize("share", [0, 0.05, 0.8])
def test_truncated_pictures_are_excluded(tmp_path, name, share):
    path = tmp_path / name
    Image.fromarray(GREY).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert ("truncated" if share else "empty") in only_scan(tmp_path).exclusion
    with pytest.raises(UnusableScan):
        only_picture(tmp_path)


def test_padding_is_not_truncation_but_size_and_animation_are_refused(tmp_path):
    path = tmp_path / "a.png"
    Image.fromarray(GREY).save(path)
    path.write_bytes(path.read_bytes() + bytes(20))
    assert only_scan(tmp_path).exclusion is None
    assert only_scan(tmp_path, max_voxels=1199).exclusion.startswith("too large")
    Image.fromarray(GREY).save(path, save_all=True, append_images=[Image.fromarray(~GREY)])
    assert only_scan(tmp_path).exclusion.startswith("several pictures")


@pytest.mark.parametrize("size", [(2049, 8), (8, 2049), (11_000, 11_000), (20_000, 20_000)])
def test_a_huge_picture_is_refused_from_its_header(tmp_path, size):
    path = tmp_path / "a.png"
    Image.new("L", (2048, 8)).save(path)
    assert only_scan(tmp_path).exclusion is None
    data, header = path.read_bytes(), b"IHDR" + struct.pack(">IIBBBBB", *size, 8, 0, 0, 0, 0)
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    assert only_scan(tmp_path).exclusion.endswith("side may be at most 2,048 pixels")
    with pytest.raises(UnusableScan, match="too large"):
        only_picture(tmp_path)


@pytest.mark.parametrize(
    ("name", "pixels", "stored"),
    [
        ("a.png", GREY, ("PNG", 8)),
        ("a.png", noise((30, 40)), ("PNG", 16)),
        ("a.jpg", np.dstack([GREY] * 3), ("JPEG", 8)),
        ("a.tif", GREY.astype(np.float32), ("TIFF", 32)),
    ],
)
def test_format_and_depth_come_from_the_content_not_the_name(tmp_path, name, pixels, stored):
    Image.fromarray(pixels).save(tmp_path / name)
    (tmp_path / name).rename(tmp_path / "a.bmp")
    acquisition = only_scan(tmp_path).acquisition
    assert (acquisition.file_format, acquisition.bit_depth) == stored
