import json
import re
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from adpu.anatomy.template import load_template
from adpu.cli import main
from adpu.errors import UserError
from adpu.preprocess.pipeline import prepare_stacks
from adpu.present.maps import MapChoice, ScanMap
from adpu.runs.folder import SOURCE_INDEX, RunFolder, settings_of
from adpu.runs.models import load_card, weights_path
from adpu.runs.run_scans import RunScans
from adpu.scans.discovery import find_scans
from adpu.workflows.explain import Explainer, explain, file_stems


@pytest.fixture
def run(small_run, tmp_path):
    return RunFolder(shutil.copytree(small_run, tmp_path / "run"))


def test_means_are_of_equally_many_people_and_never_of_a_few(run):
    stages = run.participants.stage  # 20, 10 and 10 people
    run.participants.loc[stages.index[stages == "MildDemented"][2:], "stage"] = ""
    means = Explainer(run, RunScans(run)).group_means(MapChoice(), lambda *_: None)
    assert list(means.maps) == ["NonDemented", "VeryMildDemented"]
    assert "of 10 people" in means.notes[0] and "MildDemented (2)" in means.notes[2]
    median = run.participants.score[stages == "NonDemented"].median()
    assert re.fullmatch(
        rf"20 people, age \d\d, score {median:.2f}", means.measures["NonDemented"][0]
    )


def test_means_share_a_scale_that_the_strongest_fills_and_that_noise_does_not(run, monkeypatch):
    def means_of(strengths):
        explainer, generator = Explainer(run, RunScans(run)), np.random.default_rng(0)
        stages = run.participants.set_index("participant").stage

        def signed(name, *_):  # noise whose top 1% passes 1, as a low-scoring person's does
            heat = gaussian_filter(generator.normal(size=(4, 64, 64)), 2)
            heat /= 2.33 * heat.std()
            heat[:, 20:30, 20:30] += strengths.get(stages[name], 0)
            return np.ones_like(heat), heat

        monkeypatch.setattr(explainer, "_signed", signed)
        return [
            one.heat for one in explainer.group_means(MapChoice(), lambda *_: None).maps.values()
        ]

    healthy, milder, worse = means_of({"VeryMildDemented": 4, "MildDemented": 8})
    assert worse.max() == pytest.approx(3) and healthy.max() < 0.5
    assert milder[:, 20:30, 20:30].mean() / worse[:, 20:30, 20:30].mean() == pytest.approx(
        0.5, 0.05
    )
    assert all((heat > 1).mean() < 0.03 for heat in means_of({}))


def test_maps_gather_on_the_planted_change_and_the_healthy_stay_dark(run):
    explainer, people = Explainer(run, RunScans(run)), run.participants
    ill, well = (
        np.array([explainer.map_of(name, MapChoice()).heat for name in group.participant])
        for _, group in people.groupby("reference")
    )
    rows, columns = np.indices(ill.shape[2:]) - 31.5
    planted = np.hypot(rows, 1.4 * columns) < 16  # the larger ventricles, after cropping
    assert planted.mean() < 0.15
    assert ill[..., planted].sum() / ill.sum() > 0.45
    assert (well > 1).mean() < 0.02 < 0.05 < (ill > 1).mean()


def test_a_map_comes_from_the_model_that_never_saw_the_person(run):
    weights_path(run.path, 2).unlink()
    explainer = Explainer(run, RunScans(run))
    unseen_by_first = set(run.participants.participant) - set(
        load_card(run.path, 1).training_participants
    )
    assert explainer.map_of(min(unseen_by_first), MapChoice()).heat.any()
    with pytest.raises(UserError, match="fold-2"):
        explainer.map_of(load_card(run.path, 1).training_participants[0], MapChoice())


def test_the_command_writes_private_pictures_and_an_index(run, tmp_path, capsys):
    assert main(["explain", str(run.path)]) == 0
    [out] = (run.path / "maps").iterdir()
    index = pd.read_csv(out / "maps.csv")
    assert len(index) == 40 and index.nifti.isna().all()
    assert {path.name for path in out.iterdir()} == {*index.png, "maps.csv", "_stages.png"}
    assert all(path.stat().st_mode & 0o077 == 0 for path in (out, out.parent, *out.iterdir()))

    one = ["explain", str(run.path), "--method", "GradCAM++", "--out", str(tmp_path / "one")]
    assert main([*one, "--participant", "nobody"]) == 2
    assert "no participant 'nobody'" in capsys.readouterr().err
    assert main([*one, "--participant", "sub-003"]) == 0
    assert pd.read_csv(tmp_path / "one" / "maps.csv").png.tolist() == ["sub-003.png"]
    assert main([*one, "--participant", "sub-003"]) == 2


def test_nifti_is_on_the_grid_of_the_users_scan(run, tmp_path, monkeypatch):
    """One person's scan is swapped for a volume that is stored with its axes turned and flipped."""
    template = load_template()
    image = nibabel.Nifti1Image(template.t1 * template.brain, template.affine)
    image = image.as_reoriented([[2, -1], [0, -1], [1, 1]])
    image.header["descrip"] = b"Surname"
    folder = tmp_path / "volumes"
    folder.mkdir()
    nibabel.save(image, folder / "head.nii")
    chosen = settings_of(run)
    [scan] = find_scans(folder, chosen.scans).scans
    [stack] = prepare_stacks([[scan]], chosen.scans, chosen.preprocess)
    index = json.loads((run.path / SOURCE_INDEX).read_text())
    facts = {"fingerprint": stack.fingerprint, "cache_key": stack.cache_key}
    index["participants"][0] |= facts | {"kind": "volume", "scans": ["head"]}
    index["files"]["head"] = [f"{index['mri_dir']}/head.nii"]
    (run.path / SOURCE_INDEX).write_text(json.dumps(index))
    heat = np.zeros(stack.slices.shape, np.float32)
    heat[2, 10:14, 18:22] = 2  # in the picture, the upper left
    monkeypatch.setattr(Explainer, "map_of", lambda *_: ScanMap(stack.slices, heat, "known"))

    with pytest.raises(UserError, match=r"NIfTI.*--mri-dir"):
        explain(run, tmp_path / "without", MapChoice(), ["sub-000"])
    assert (tmp_path / "without" / "sub-000.png").exists()

    # While the scored slices are in the cache, an upgrade's new preprocessing is no obstacle.
    monkeypatch.setattr("adpu.preprocess.pipeline._cache_key", lambda *_: "0" * 64)
    out = explain(run, tmp_path / "maps", MapChoice(), ["sub-000"], folder)
    written = nibabel.load(out / "sub-000.nii.gz")
    assert written.shape == image.shape and np.allclose(written.affine, image.affine)
    assert written.header["descrip"] == b""
    where = np.argwhere(written.get_fdata() > 1).mean(axis=0)
    # Pixels are 196/64 mm about (0, -17), and slices 16 mm apart from -22: left, and in front.
    # The segmenter places a head to within 4 mm.
    expected = (-12 * 196 / 64, -17 + 20 * 196 / 64, 10)
    assert nibabel.affines.apply_affine(written.affine, where) == pytest.approx(expected, abs=4)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.sets(st.text(min_size=1, max_size=8)))
def test_any_ids_give_distinct_plain_file_names(ids):
    ids |= {"../up", "a/b", "a_b", "A_B", "_stages", "NUL", "-rf", "x" * 300}
    stems = file_stems(list(ids)).values()
    assert len({stem.lower() for stem in stems}) == len(ids)
    for stem in stems:
        assert stem[0].isalnum() and stem.isascii() and len(stem) < 80
        assert not set(stem) & set("/\\ :") and stem != "NUL"


def test_the_default_layer_follows_the_view(small_run):
    coronal = RunFolder(Path(__file__).parents[1] / "runs/released/config-2")
    assert MapChoice.for_run(RunFolder(small_run)) == MapChoice("hirescam", 1)
    assert MapChoice.for_run(coronal) == MapChoice("hirescam", 3)
    assert MapChoice.for_run(coronal, "gradcam", 2) == MapChoice("gradcam", 2)
