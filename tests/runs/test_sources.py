import json
import shutil

import nibabel
import numpy as np
import pytest

from adpu.anatomy.template import load_template
from adpu.errors import UserError
from adpu.preprocess.pipeline import prepare_stacks
from adpu.runs.folder import SOURCE_INDEX, RunFolder, settings_of
from adpu.runs.run_scans import MissingScan, RunScans
from adpu.scans.discovery import find_scans


@pytest.fixture
def orphan(small_run, small_cohort, tmp_path):
    """A run with no checksums, whose folder of scans, which has a name in it, is gone."""
    path = shutil.copytree(small_run, tmp_path / "run")
    summary = json.loads((path / "summary.json").read_text())
    (path / "summary.json").write_text(json.dumps(summary | {"checksums": {}}))
    index = (path / SOURCE_INDEX).read_text()
    (path / SOURCE_INDEX).write_text(index.replace(str(small_cohort), str(tmp_path / "Surname")))
    return path


def test_the_cache_comes_first_then_the_files_wherever_they_now_are(
    orphan, small_cohort, tmp_path, monkeypatch
):
    cached = RunScans(RunFolder(orphan)).stack("sub-003").slices
    monkeypatch.setenv("ADPU_CACHE_DIR", str(tmp_path / "empty"))
    with pytest.raises(MissingScan, match=r"sub-003 is no longer.*--mri-dir") as error:
        RunScans(RunFolder(orphan)).stack("sub-003")
    assert "Surname" not in str(error.value)
    assert np.array_equal(RunScans(RunFolder(orphan), small_cohort).stack("sub-003").slices, cached)


def test_other_pixels_are_never_shown_as_the_scored_ones(
    orphan, small_cohort, tmp_path, monkeypatch
):
    monkeypatch.setenv("ADPU_CACHE_DIR", str(tmp_path / "empty"))
    moved = shutil.copytree(small_cohort, tmp_path / "moved")
    shutil.copy(moved / "picture-004-0.png", moved / "picture-003-0.png")
    with pytest.raises(MissingScan, match="has changed since training"):
        RunScans(RunFolder(orphan), moved).stack("sub-003")
    config = orphan / "config.toml"
    config.write_text(config.read_text().replace("crop = true", "crop = false"))
    with pytest.raises(MissingScan, match="preprocessed differently"):
        RunScans(RunFolder(orphan), moved).stack("sub-004")


def test_a_volume_with_a_stated_orientation_is_read_again(orphan, tmp_path, monkeypatch):
    template, folder = load_template(), tmp_path / "Surname"
    folder.mkdir()
    nibabel.AnalyzeImage(template.t1 * template.brain, template.affine).to_filename(
        folder / "a.hdr"
    )
    settings = settings_of(RunFolder(orphan)).changed({"scans": {"analyze_orientation": "RAS"}})
    (orphan / "config.toml").write_text(settings.to_toml())
    [scan] = find_scans(folder, settings.scans).scans
    [stack] = prepare_stacks([[scan]], settings.scans, settings.preprocess)
    index = json.loads((orphan / SOURCE_INDEX).read_text())
    index["participants"][0].update(
        kind="volume", scans=["a"], fingerprint=stack.fingerprint, cache_key=stack.cache_key
    )
    index["files"]["a"] = list(map(str, scan.files))
    (orphan / SOURCE_INDEX).write_text(json.dumps(index))
    monkeypatch.setenv("ADPU_CACHE_DIR", str(tmp_path / "empty"))
    assert np.array_equal(RunScans(RunFolder(orphan)).stack("sub-000").slices, stack.slices)


def test_someone_on_both_sides_of_a_given_split_is_shown_by_their_test_scans(orphan):
    expected = RunScans(RunFolder(orphan)).stack("sub-001").fingerprint
    index = json.loads((orphan / SOURCE_INDEX).read_text())
    index["participants"][1]["side"] = "test"
    index["participants"].append(index["participants"][0] | {"id": "sub-001", "side": "train"})
    (orphan / SOURCE_INDEX).write_text(json.dumps(index))
    assert RunScans(RunFolder(orphan)).stack("sub-001").fingerprint == expected


@pytest.mark.parametrize("content", ["{", "{}", '{"participants": [], "files": {}, "mri_dir": ""}'])
def test_a_damaged_index_gives_a_message(orphan, content):
    (orphan / SOURCE_INDEX).write_text(content)
    with pytest.raises(UserError, match="damaged"):
        RunScans(RunFolder(orphan))
