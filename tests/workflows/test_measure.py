import io
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import adpu
from adpu.cli import main
from adpu.explain.maps import Explainer
from adpu.present.maps import MapChoice, groups_sheet
from adpu.runs.folder import settings_of
from adpu.runs.run_scans import RunScans
from adpu.workflows.measure import SegmentationCache
from tests.preprocess.heads import brain, motion, moved, volume_scan


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """A sound head, one stored in another order with a shrunken left hippocampus, and noise."""
    folder = tmp_path_factory.mktemp("measure")
    (scans := folder / "scans").mkdir()
    sound = brain()
    volume_scan(scans / "sub-1_T1w.nii.gz", moved(sound, motion((10, 0, 5), (5, 20, -30))))
    x, y, z = nib.affines.apply_affine(sound.affine, np.indices(sound.voxels.shape).T).T
    lost = (np.hypot(x + 29, z + 12 + 0.6 * (y + 25)) < 4.5) & (np.abs(y + 22) < 12)
    image = nib.Nifti1Image(sound.voxels * np.where(lost, 0.3, 1).astype("f4"), sound.affine)
    image.as_reoriented([[2, -1], [0, -1], [1, 1]]).to_filename(scans / "sub-2_T1w.nii.gz")
    noise = np.random.default_rng(0).random(sound.voxels.shape, np.float32)
    nib.Nifti1Image(noise, sound.affine).to_filename(scans / "sub-3_T1w.nii.gz")
    return scans, folder / "out", adpu.measure(scans, folder / "out").set_index("participant")


def test_the_label_map_lies_on_the_scans_own_grid_with_freesurfers_sides(measured):
    scans, out, table = measured
    for person, row in table.iterrows():
        scan, labels = nib.load(scans / f"{person}_T1w.nii.gz"), nib.load(out / row.segmentation)
        assert labels.shape == scan.shape and np.allclose(labels.affine, scan.affine, atol=1e-4)
        left, right = (np.argwhere(np.asarray(labels.dataobj) == n) for n in (17, 53))
        apart = scan.affine[:3, :3] @ (right.mean(axis=0) - left.mean(axis=0))
        assert 40 < apart[0] < 60
        assert 8 * len(left) / 1000 == pytest.approx(row.hippocampus_left_ml, rel=0.15)


def test_a_planted_loss_is_measured_on_its_own_side(measured):
    sound, damaged = (measured[2].loc[name] for name in ("sub-1", "sub-2"))
    assert damaged.hippocampus_left_ml < 0.88 * sound.hippocampus_left_ml
    assert damaged.hippocampus_right_ml == pytest.approx(sound.hippocampus_right_ml, rel=0.06)
    assert damaged.occupancy < sound.occupancy


def test_what_fails_is_listed_and_has_no_measure(measured):
    _, out, table = measured
    [row] = pd.read_csv(out / "scans-to-check.csv").itertuples()
    assert (row.participant, row.measured) == ("sub-3", False) and "brain" in row.reason
    assert list(table.index) == ["sub-1", "sub-2"] and len(list(out.glob("segmentations/*"))) == 2
    page = (out / "outlines.html").read_text()
    assert page.index("sub-3") < page.index("sub-1") and page.count("<img") == 2


def test_an_interrupted_command_goes_on_from_where_it_was(measured, tmp_path, monkeypatch):
    scans, whole, _ = measured
    command = ["measure", "--mri-dir", str(scans), "--out", str(tmp_path / "out")]
    monkeypatch.setenv("ADPU_CACHE_DIR", str(tmp_path / "cache"))
    add, added = SegmentationCache.add, []

    def interrupted_once(self, key, scan, found):
        added.append(key)
        if key != added[0] and added.count(key) == 1:
            raise KeyboardInterrupt
        add(self, key, scan, found)

    monkeypatch.setattr(SegmentationCache, "add", interrupted_once)
    assert main(command) != 0 and not (tmp_path / "out").exists()
    assert main(command) == 0
    assert len(added) == 3 and added.count(added[0]) == 1
    for name in ("measures.csv", "outlines.html", "segmentations/sub-2_visit-1.nii.gz"):
        assert (tmp_path / "out" / name).read_bytes() == (whole / name).read_bytes()
    assert {one.name for one in (tmp_path / "out").iterdir()} == {
        one.name for one in whole.iterdir()
    }


def test_inspect_gives_the_same_measures(measured, tmp_path):
    scans, _, table = measured
    assert main(["inspect", "--mri-dir", str(scans), "--out", str(tmp_path / "check")]) == 0
    theirs = pd.read_csv(tmp_path / "check/measures.csv", index_col="participant")
    pd.testing.assert_frame_equal(theirs, table[theirs.columns], check_dtype=False)
    assert pd.read_csv(tmp_path / "check/scans-to-check.csv").participant.tolist() == ["sub-3"]


def test_a_scan_that_is_no_brain_is_an_error_that_leaves_nothing(measured, tmp_path, capsys):
    noise = measured[0] / "sub-3_T1w.nii.gz"
    assert main(["measure", "--mri-dir", str(noise), "--out", str(tmp_path / "out")]) == 2
    assert "does not look like a whole brain" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_plain_t1_is_preferred_and_another_contrast_is_recorded(real_data, tmp_path):
    for name, source in (("1_T1w", "T1W"), ("1_FLAIR", "FLAIR"), ("2_T2w", "T2W")):
        (folder := tmp_path / f"scans/sub-{name[0]}/anat").mkdir(parents=True, exist_ok=True)
        shutil.copy(
            real_data / f"clinical-contrasts/{source}.nii.gz", folder / f"sub-{name}.nii.gz"
        )
    table = adpu.measure(tmp_path / "scans", tmp_path / "out")
    assert [one.startswith("T2") for one in table.protocol.fillna("")] == [False, True]
    assert "FLAIR" not in table.protocol[0]


def test_one_picture_has_ratios_and_a_map_but_no_volume(real_data, tmp_path):
    picture = next((real_data / "oasis1-coronal/OAS1_0003_MR1").glob("*.95.png"))
    [row] = adpu.measure(picture, tmp_path / "out").itertuples()
    assert np.isnan(row.hippocampus_ml) and 0.5 < row.occupancy < 1
    labels = np.asarray(nib.load(tmp_path / "out" / row.segmentation).dataobj)
    assert labels.shape == (*Image.open(picture).size, 1)
    assert np.argwhere(labels == 53)[:, 0].max() < 88 < np.argwhere(labels == 17)[:, 0].min()


@pytest.fixture(scope="module")
def oasis(real_data, tmp_path_factory):
    """Three pictures each of those with dementia and of 40 without, all over 65."""
    table = pd.read_csv(real_data / "cohort-tables/oasis_cross-sectional.csv").query("Age > 65")
    table = pd.concat([table[table.CDR >= 1], table[table.CDR == 0][:40]])
    folder = tmp_path_factory.mktemp("oasis") / "scans"
    for visit in table.ID:
        (folder / visit).mkdir(parents=True)
        for path in sorted((real_data / "oasis1-coronal" / visit).glob("*.png"))[4:7]:
            shutil.copy(path, folder / visit)
    return folder, table


@pytest.fixture(scope="module")
def run(oasis):
    scans, table = oasis
    return adpu.train(scans, labels=table, out=scans.with_name("run"), folds=2)


def test_the_stages_of_a_real_run_show_colour_on_the_medial_temporal_lobes(run):
    explainer = Explainer(run, RunScans(run))
    means = explainer.group_means(MapChoice.for_run(run), lambda *_: None)
    assert list(means.maps) == ["CDR 0", "CDR 1"] and "CDR 2 (2)" in " ".join(means.notes)
    picture = Image.open(io.BytesIO(groups_sheet(means, "Means", means.strongest_slice)))
    above_the_key = np.asarray(picture.convert("RGB"), int)[:-70]
    well, ill = (half.sum() for half in np.array_split(np.ptp(above_the_key, axis=2) > 40, 2, 1))
    assert ill > 400 and ill > 2 * well  # pixels, of about 0.4 mm
    share, chance = explainer.medial_temporal_share(means.maps["CDR 1"])
    assert share > 2 * chance


def test_the_default_recipe_learns_from_pictures_and_reads_their_slab_of_a_head(
    run, real_data, tmp_path
):
    people, settings = run.participants, settings_of(run).preprocess
    for column in ("score", "network_score"):
        ill, well = (people[column][people.diagnosed == one].to_numpy() for one in (True, False))
        assert np.mean(ill[:, None] > well) > 0.68, column
    assert settings.view == "coronal" and -28 < settings.slab_mm[0] < settings.slab_mm[1] < -18

    head = real_data / "oasis1-heads/OAS1_0260_MR1.nii.gz"
    ages = pd.DataFrame({"participant": ["OAS1_0260"], "age": [87]})
    assert not run.predict(head, tmp_path / "head", labels=ages).unusual.any()
    assert adpu.preprocessing(run)({"image": head})["image"].shape[1] <= 4
    [unknown] = run.predict(head, tmp_path / "no-age").itertuples()
    assert not unknown.flagged and np.isnan(unknown.threshold)
    assert "no age" in (tmp_path / "no-age/scans-to-check.csv").read_text()
    measures = pd.read_csv(tmp_path / "no-age/measures.csv")
    assert measures.hippocampus_ml.notna().all() and measures.brain_percentile.isna().all()


def test_a_view_that_the_pixels_contradict_or_leave_open_stops(oasis, tmp_path):
    scans, table = oasis
    with pytest.raises(adpu.UserError, match="look coronal, but axial"):
        adpu.train(scans, labels=table, out=tmp_path / "run", view="axial")
    noisy = shutil.copytree(scans, tmp_path / "noise")
    for seed, path in enumerate(noisy.glob("*/*.png")):
        noise = np.random.default_rng(seed).integers(60, 255, (120, 130), np.uint8)
        Image.fromarray(np.pad(noise, 20)).save(path)
    with pytest.raises(adpu.UserError, match="neither coronal nor axial"):
        adpu.train(noisy, labels=table, out=tmp_path / "run")


def test_axial_pictures_are_told_from_their_pixels(real_data):
    picture = sorted((real_data / "alzheimer-slices/test/MildDemented").glob("*.jpg"))[0]
    assert adpu.preprocessing()({"image": picture})["view"] == "axial"


def test_an_unmarked_t2_is_scored_only_if_it_is_admitted(real_data, tmp_path):
    (scans := tmp_path / "scans").mkdir()
    shutil.copy(real_data / "clinical-contrasts/T2W.nii.gz", scans / "sub-1.nii.gz")
    [reason] = adpu.inspect(scans, out=tmp_path / "plain")["exclusions"]
    assert "looks like T2" in reason
    admitted = adpu.inspect(scans, out=tmp_path / "any", config={"scans": {"admit": ["T2"]}})
    assert admitted["participants"]["included"] == 1


def test_one_picture_of_severe_atrophy_is_measured(real_data):
    picture = next((real_data / "oasis1-coronal/OAS1_0158_MR1").glob("*.95.png"))
    assert adpu.preprocessing()({"image": picture})["measures"]["medial_temporal"] < 0.5
