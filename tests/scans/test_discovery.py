import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from adpu.errors import UserError
from adpu.scans import discovery
from adpu.scans.discovery import find_scans
from adpu.scans.settings import ScanSettings
from adpu.scans.volume_files import read_volume
from tests.scans.builders import only_scan, save, save_volume, scans_in, series


@pytest.fixture
def root(tmp_path):
    save(tmp_path / "root/export", series(PatientID="1") + series(PatientID="2"))
    save_volume(tmp_path / "root/loose/a.nii.gz")
    return tmp_path / "root"


def test_missing_and_empty_folders_are_the_users_mistake(tmp_path):
    with pytest.raises(UserError, match=r"nowhere does not exist.*--mri-dir"):
        scans_in(tmp_path / "nowhere")
    (tmp_path / "scans.zip").write_bytes(b"PK")
    with pytest.raises(UserError, match=r"holds no scans.*unpack"):
        scans_in(tmp_path)
    with pytest.raises(UserError, match="is a file"):
        scans_in(tmp_path / "scans.zip")


def test_clutter_changes_no_scan(root):
    before = scans_in(root)
    for name in ("._a.nii.gz", ".DS_Store", "notes.txt", "AUTORUN"):
        (root / name).write_bytes(b"\x08\x00 is how a DICOM file may start")
    for name in (".git/a.nii", "__MACOSX/a.nii", "run/maps/a.nii", "../neighbour/a.nii"):
        save_volume(root / name)
    for name in ("cohort.csv", "summary.json"):
        (root / "run" / name).touch()
    (root / "loose/loop").symlink_to(root)
    (root / "loose/up").symlink_to(root.parent)
    os.mkfifo(root / "pipe")
    inventory = find_scans(root, ScanSettings())
    assert (inventory.scans, inventory.stray_files) == (before, 2)


def test_links_are_followed_and_dead_ones_reported(root, tmp_path):
    links = tmp_path / "links"
    links.mkdir()
    (links / "a").symlink_to(root / "loose")
    (links / "b.nii.gz").symlink_to(root / "loose/a.nii.gz")
    (links / "c.nii.gz").symlink_to(root / "not-fetched")
    (links / "d.nii.gz").symlink_to(links / "d.nii.gz")
    a, b, c, d = scans_in(links)
    assert (a.exclusion, b.exclusion) == (None, None)
    assert "link to nothing" in c.exclusion
    assert d.exclusion.startswith("unreadable")


def test_a_closed_folder_is_reported(root, monkeypatch):
    scandir = os.scandir

    def guarded(path):  # permissions would not stop the superuser
        if Path(path).name == "export":
            raise PermissionError
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    inventory = find_scans(root, ScanSettings())
    assert len(inventory.scans) == 1
    assert "could not be opened" in inventory.warnings[0]


def test_an_empty_dicom_file_is_a_scan_with_a_reason(tmp_path):
    (tmp_path / "a.dcm").touch()
    assert only_scan(tmp_path).exclusion.startswith("empty file")


def test_names_are_opaque_unique_and_survive_a_move(root):
    names = [scan.name for scan in scans_in(root)]
    assert len(set(names)) == 3
    assert all(re.fullmatch("scan-[0-9a-f]{16}", name) for name in names)
    assert [scan.name for scan in scans_in(root.rename(root.with_name("moved")))] == names


def test_sources_are_left_as_they_were(root):
    def state():
        return {path: path.stat().st_mtime_ns for path in [root, *root.rglob("*")]}

    before = state()
    for scan in scans_in(root):
        read_volume(scan, ScanSettings()).voxels[:] = 0
    assert state() == before


def test_progress_counts_up_to_the_total(root, monkeypatch):
    monkeypatch.setattr(discovery, "_FILES_PER_BATCH", 6)
    calls = []
    find_scans(root, ScanSettings(), lambda done, total: calls.append((done, total)))
    assert calls == [(6, 15), (12, 15), (15, 15)]


def test_workers_give_the_same_inventory_from_a_script_with_no_main_guard(root, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import pathlib, sys\n"
        "from adpu.scans import discovery, settings\n"
        "discovery._FEWEST_FILES_FOR_WORKERS = discovery._FILES_PER_BATCH = 4\n"
        "discovery._MOST_WORKERS = 2\n"
        "print(discovery.find_scans(pathlib.Path('root'), settings.ScanSettings()))\n"
        "assert not {'torch', 'monai'} & set(sys.modules)\n"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(discovery.__file__).parents[2])}
    environment["ADPU_CACHE_DIR"] = str(tmp_path / "another cache")
    printed = subprocess.check_output(
        [sys.executable, script], cwd=tmp_path, env=environment, text=True
    )
    assert printed == f"{find_scans(root, ScanSettings())}\n"
