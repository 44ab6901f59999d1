import dataclasses
import errno
import os
import shutil
import subprocess
import sys
import threading
import time
import tracemalloc
from pathlib import Path
from unittest.mock import Mock

import monai
import nibabel as nib
import numpy as np
import pytest

import adpu
from adpu.errors import UnusableScan, UserError
from adpu.preprocess import cache, loading, pipeline, views
from adpu.preprocess.intensity import above_background
from adpu.preprocess.items import network_items
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.stack import Stack
from adpu.scans.discovery import find_scans
from adpu.scans.scan import Volume
from adpu.scans.settings import ScanSettings
from tests.preprocess.heads import brain, disc, motion, moved, picture_scan, prepare, volume_scan


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ADPU_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def pictures(tmp_path):
    return [
        picture_scan(tmp_path / f"Smith{size}.png", disc(radius=size)) for size in (20, 30, 35, 40)
    ]


@pytest.fixture
def volume(tmp_path):
    return [volume_scan(tmp_path / "Jones.nii", brain())]


def keys(*groups, **settings):
    return [stack.cache_key for stack in prepare(*groups, **settings)]


def test_a_second_run_decodes_nothing_even_for_a_refusal(tmp_path, pictures, volume, monkeypatch):
    thin = [volume_scan(tmp_path / "thin.nii", Volume(brain().voxels[..., 40:44], brain().affine))]
    first = prepare(pictures, volume, thin)
    monkeypatch.delattr(loading, "read_volume")
    monkeypatch.delattr(loading, "read_picture")
    second = prepare(pictures, volume, thin)
    assert second[2] == first[2] and "field of view" in first[2]["thin.nii"]
    for before, after in zip(first[:2], second[:2], strict=True):
        np.testing.assert_equal(dataclasses.asdict(after), dataclasses.asdict(before))
        np.testing.assert_array_equal(pipeline.load_stack(before.cache_key).slices, before.slices)


def test_a_change_invalidates_exactly_its_part(pictures, volume, monkeypatch):
    usual = keys(pictures, volume)

    def changed(**settings):
        return [
            new != old for new, old in zip(keys(pictures, volume, **settings), usual, strict=True)
        ]

    assert changed(slices=4) == changed(correct_bias=False) == [False, True]
    assert changed(crop=False) == [True, False]
    assert changed(height=64) == [True, True]
    assert keys(pictures[::-1]) != usual[:1]
    picture_scan(pictures[0].files[0], disc(radius=21))
    assert changed() == [True, False]
    assert changed(version=1) == [True, True]


@pytest.mark.parametrize(("stored", "entries"), [(False, 2), (True, 1)])
def test_the_stated_orientation_matters_where_the_file_stores_none(tmp_path, stored, entries):
    nib.save(
        nib.Nifti1Image(np.ones((40, 40, 40)), np.eye(4) if stored else None), tmp_path / "a.nii"
    )
    stated = [ScanSettings(analyze_orientation=letters) for letters in ("LAS", "RAS")]
    scans = [find_scans(tmp_path, one).scans[0] for one in stated]
    assert len({pipeline._cache_key(scan, "", PreprocessSettings()) for scan in scans}) == entries


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda old: old[:-2], lambda old: old[:-1] + b"\x01", lambda old: old[9:]],
)
def test_a_damaged_entry_is_rebuilt(folder, pictures, damage):
    (key,) = keys(pictures)
    (entry,) = folder.rglob("*.stack")
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert pipeline.load_stack(key) is None
    prepare(pictures)
    assert entry.read_bytes() == whole


def test_the_cache_is_private_and_holds_no_name(folder, pictures, volume):
    prepare(pictures, volume)
    found = [folder, *folder.rglob("*")]
    assert len(found) >= 4 and not any(path.stat().st_mode & 0o077 for path in found)
    everything = b"".join(path.read_bytes() for path in found if path.is_file())
    assert not any(word in everything for word in (b"Smith", b"Jones", bytes(folder.parent)))


@pytest.mark.parametrize("key", ["", "../stacks/x", "0" * 64])
def test_an_unknown_key_gives_nothing(key):
    assert pipeline.load_stack(key) is None


def test_a_cache_that_cannot_be_made_is_a_user_error(folder, pictures):
    folder.write_text("a file is in the way")
    with pytest.raises(UserError, match="ADPU_CACHE_DIR"):
        prepare(pictures)


def test_a_full_disk_is_a_user_error_and_leaves_nothing(folder, pictures, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "replace", full)
    with pytest.raises(UserError, match="No space left"):
        prepare(pictures)
    assert not list((folder / "stacks").iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("view", ["axial", "coronal"])
def test_a_cohort_holds_no_pixels_and_no_file_open_or_mapped(folder, view):
    def stack(number):
        slices, tissue = np.full((10, 144, 160), number), np.full((10, 2, 40, 48), number)
        return cache.store_stack(f"{number:064x}", Stack(slices, 0.0, tissue=tissue))

    items = network_items(PreprocessSettings(view=view))
    before = len(list(Path("/proc/self/fd").iterdir()))
    tracemalloc.start()
    held = [items.of(stack(number)) for number in range(40)]
    own_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert [one[len(one) - 1].mean(dtype=float) for one in held] == list(range(40))
    assert own_bytes < 40 * 20_000  # an entry has 540,000
    assert len(list(Path("/proc/self/fd").iterdir())) <= before
    assert str(folder) not in Path("/proc/self/maps").read_text()


def test_a_cache_that_is_emptied_during_a_run_is_a_user_error(folder, pictures):
    [stack] = prepare(pictures)
    shutil.rmtree(folder)
    with pytest.raises(UserError, match="emptied"):
        stack.slices.mean()


def test_adding_scans_reads_only_those(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "_QUICKLY_HASHED_BYTES", 0)
    monkeypatch.setattr(pipeline, "_COARSEST_CLOCK_SECONDS", -1)
    visits = [
        [picture_scan(tmp_path / f"{n}.png", disc(radius=15 + n % 30, level=100 + n // 30))]
        for n in range(130)
    ]
    first = keys(*visits[:30])
    opened, open_path = set(), Path.open

    def noting(path, *arguments, **options):
        opened.add(path)
        return open_path(path, *arguments, **options)

    decoded = Mock(wraps=loading.read_picture)
    monkeypatch.setattr(Path, "open", noting)
    monkeypatch.setattr(loading, "read_picture", decoded)
    assert keys(*visits)[:30] == first
    assert {path.name for path in opened if path.suffix == ".png"} == {
        f"{n}.png" for n in range(30, 130)
    }
    assert decoded.call_count == 100


def test_an_edit_that_keeps_the_size_and_the_date_is_noticed(volume, monkeypatch):
    monkeypatch.setattr(pipeline, "_COARSEST_CLOCK_SECONDS", 0.02)
    [path] = volume[0].files
    time.sleep(0.05)
    before, stamp = pipeline._fingerprint(volume), path.stat()
    path.write_bytes(path.read_bytes()[:-1] + b"\x01")
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    time.sleep(0.05)
    assert pipeline._fingerprint(volume) != before


def test_a_scan_is_read_while_another_is_segmented(tmp_path, monkeypatch):
    """The second is read only once the first is in the segmenter, which waits for that."""
    segmenting, read = threading.Event(), threading.Event()
    overlapped, read_volume = [], loading.read_volume

    def reading(scan, settings):
        if scan.name == "1.nii":
            overlapped.append(segmenting.wait(10))
            read.set()
        return read_volume(scan, settings)

    def segment(volume, networks):
        segmenting.set()
        overlapped.append(read.wait(10))
        raise UnusableScan(networks.device)

    monkeypatch.setattr(loading, "read_volume", reading)
    monkeypatch.setattr(views, "segment_head", segment)
    monkeypatch.setattr(pipeline.joblib, "cpu_count", lambda: 1)
    visits = [
        [volume_scan(tmp_path / f"{n}.nii", moved(brain(), motion((n, 0, 0))))] for n in (0, 1)
    ]
    results = pipeline.prepare_stacks(visits, ScanSettings(), PreprocessSettings(), device="cuda:1")
    assert results == [{"0.nii": "cuda:1"}, {"1.nii": "cuda:1"}] and overlapped == [True] * 3


def test_a_segmentation_is_made_again_only_if_it_was_not_kept(volume):
    kept = {}
    keep = Mock(has=lambda _, key: key in kept)
    keep.add.side_effect = lambda key, scan, found: kept.update({key: scan.voxels.shape})
    [stack] = prepare(volume, view="coronal")
    for _ in range(2):
        pipeline.prepare_stacks([volume], ScanSettings(), PreprocessSettings(), keep=keep)
    assert kept == {stack.cache_key: brain().voxels.shape} and keep.add.call_count == 1


def test_each_unusable_scan_is_named_and_the_rest_go_on(tmp_path, pictures, volume):
    blank = picture_scan(tmp_path / "blank.png", disc(level=0))
    pictures[0].files[0].write_bytes(b"not a picture")
    volume[0].files[0].unlink()
    seen = []
    groups = [[*pictures, blank], pictures[1:], volume]
    bad, good, gone = pipeline.prepare_stacks(
        groups,
        ScanSettings(),
        PreprocessSettings(view="axial"),
        lambda *counts: seen.append(counts),
    )
    assert set(bad) == {"Smith20.png", "blank.png"} and "Smith" not in "".join(bad.values())
    assert gone == {"Jones.nii": "it can't be read: No such file or directory"}
    assert len(good.slices) == 3 and seen == [(1, 3), (2, 3), (3, 3)]


def test_a_file_that_changes_while_it_is_read_is_not_cached(folder, pictures, monkeypatch):
    def overwrite(scan, _):
        picture_scan(scan.files[0], disc(radius=9))
        return disc(radius=9)

    monkeypatch.setattr(loading, "read_picture", overwrite)
    assert "changed" in prepare(pictures[:1])[0]["Smith20.png"]
    assert not folder.exists()


def test_a_plain_script_in_another_process_makes_the_same_bytes(tmp_path, folder):
    scans = [
        volume_scan(tmp_path / f"{turn}.nii", moved(brain(), motion((turn, 0, 0), (9, 0, 30))))
        for turn in (10, 20)
    ]
    script = tmp_path / "script.py"
    script.write_text(
        "from pathlib import Path\n"
        "from adpu.preprocess.pipeline import PreprocessSettings, ScanSettings, prepare_stacks\n"
        "from adpu.scans.discovery import find_scans\n"
        "scans = find_scans(Path(__file__).parent, ScanSettings()).scans\n"
        "prepare_stacks([[scan] for scan in scans], ScanSettings(), PreprocessSettings())\n"
    )
    other = {"ADPU_CACHE_DIR": str(tmp_path / "other"), "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, script], env=os.environ | other, check=True)
    for scan in scans:
        entry = f"stacks/{keys([scan], view='auto')[0]}.stack"
        assert (folder / entry).read_bytes() == (tmp_path / "other" / entry).read_bytes()


def test_a_monai_loader_gives_the_slices_that_training_sees(tmp_path, volume):
    tilted = volume_scan(tmp_path / "tilted.nii.gz", moved(brain(), motion((15, 0, 0))))
    steps = adpu.preprocessing()
    assert isinstance(steps.transforms[0], monai.transforms.LoadImaged)
    files = [{"image": scan.files[0]} for scan in (*volume, tilted)]
    [batch] = monai.data.DataLoader(monai.data.Dataset(files, steps), batch_size=2)
    for image, stack in zip(batch["image"], prepare(volume, [tilted], view="coronal"), strict=True):
        np.testing.assert_allclose(image.numpy()[0], stack.slices, atol=1e-3)
        np.testing.assert_allclose(image.affine, stack.to_source)


def test_a_folder_of_pictures_is_one_visit_under_a_runs_settings(tmp_path, small_run):
    (tmp_path / "visit").mkdir()
    scans = [picture_scan(tmp_path / "visit" / f"{n}.png", disc(radius=3 * n)) for n in (9, 10, 11)]
    image = adpu.preprocessing(small_run)({"image": tmp_path / "visit"})["image"]
    [stack] = prepare(scans, height=64, width=64)
    np.testing.assert_allclose(image.numpy()[0], stack.slices, atol=1e-3)


@pytest.mark.parametrize(("name", "message"), [("gone.nii", "does not exist"), ("a.nii", "empty")])
def test_the_pipeline_says_why_it_refuses_a_file(tmp_path, name, message):
    (tmp_path / "a.nii").touch()
    with pytest.raises(UserError, match=message):
        adpu.preprocessing()({"image": tmp_path / name})


@pytest.mark.parametrize("count", [2, 20, 21, 22, 5000])
def test_the_background_is_the_fifth_percentile(count):
    values = np.random.default_rng(count).normal(size=count).astype(np.float32)
    wanted = (values - np.percentile(values, 5, method="lower")).clip(0)
    assert np.array_equal(
        above_background(np.append(values, np.float32("nan"))), np.append(wanted, 0)
    )
