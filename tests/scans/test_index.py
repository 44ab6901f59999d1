import gzip
import os
import random
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from adpu.scans import discovery
from adpu.scans.dicom import index
from adpu.scans.settings import ScanSettings
from tests.scans.builders import save, save_volume, series

PRIVATE = {"PatientName": "Quill^Ann", "PatientBirthDate": "19400203", "SeriesDescription": "Quill"}


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("ADPU_CACHE_DIR", str(tmp_path / "cache"))
    save(tmp_path / "Quill", series(PatientID="Quill", **PRIVATE) + series(PatientID="2"))
    (tmp_path / "Quill/AUTORUN").write_text("no image")
    return tmp_path / "Quill"


@pytest.fixture
def look(root, monkeypatch, tmp_path_factory):
    """Counts the headers read, and checks the inventory against one made with an empty cache."""
    read, read_header = [], discovery.read_header
    monkeypatch.setattr(discovery, "read_header", lambda p: read.append(p) or read_header(p))

    def headers_read(**settings):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("ADPU_CACHE_DIR", str(tmp_path_factory.mktemp("empty")))
            fresh = discovery.find_scans(root, ScanSettings(**settings))
        read.clear()
        assert discovery.find_scans(root, ScanSettings(**settings)) == fresh
        return len(read)

    return headers_read


def index_file(root):
    [path] = (root.parent / "cache/headers").iterdir()
    return path


def test_only_what_is_new_is_read(root, look):
    assert (look(), look(), look(series=["quill"])) == (15, 0, 0)
    late = series(PatientID="3")
    save(root, late[:5])
    save_volume(root / "a.nii")
    assert (look(), look()) == (5, 0)
    save(root / "elsewhere", late[5:])
    assert (look(), look()) == (7, 0)


def test_a_patient_who_arrives_later_can_still_discredit_an_id(root, look):
    look()
    save(root, series(PatientID="Quill", PatientBirthDate="19550101"))
    assert look() == 7
    assert "shared by different" in discovery.find_scans(root, ScanSettings()).warnings[0]


def test_a_changed_file_shows_even_with_its_size_and_time_put_back(root, look):
    victim = save(root, series(PatientID="00777"))[3]
    look()
    before = victim.stat()
    victim.write_bytes(victim.read_bytes().replace(b"00777", b"00778"))
    os.utime(victim, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert look() == 7
    victim.unlink()
    assert look() == 0


def test_a_lost_file_other_settings_and_another_reader_show(root, look, monkeypatch):
    look()
    max(root.glob("[0-9]*")).unlink()
    assert (look(), look(max_voxels=10)) == (6, 14)
    monkeypatch.setattr(index, "__version__", "the next version")
    assert look(max_voxels=10) == 14


def test_the_index_is_private_and_holds_nothing_that_identifies(root, look):
    look()
    path = index_file(root)
    assert [stat.S_IMODE(p.stat().st_mode) for p in (path, path.parent)] == [0o600, 0o700]
    content = gzip.decompress(path.read_bytes()).decode() + path.name
    assert content.count("spacing_mm") == 2
    for secret in ("Quill", "19400203", "2020-03-15", "20200315", "1.2.826"):
        assert secret not in content


def test_damage_to_the_index_changes_no_result(root, look):
    look()
    whole, rng = index_file(root).read_bytes(), random.Random(0)
    damaged = [b"", b"[]", gzip.compress(b"{}"), whole[:-9]]
    for at in rng.sample(range(10, len(whole) - 9), 10):
        damaged.append(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
    for content in damaged:
        index_file(root).write_bytes(content)
        assert look() > 0
    assert look() == 0


def test_a_cache_that_cannot_be_written_costs_only_time(root, look):
    (root.parent / "cache").touch()
    assert (look(), look()) == (15, 15)


def test_writers_at_the_same_time_leave_one_whole_index(root, look):
    look()
    shared = index.HeaderIndex(
        root, sorted(p.relative_to(root) for p in root.iterdir()), ScanSettings()
    )
    content = shared.recall()
    assert len(content[0]) == 2
    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda _: shared.store(*content) or shared.recall(), range(40)))
    assert seen == [content] * 40
    assert index_file(root).suffix == ".gz"
