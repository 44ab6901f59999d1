"""`predict --report` on synthetic heads whose faults and changes were planted."""

import base64
import html
import io
import re

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import adpu
from adpu.present.person import MEASURES
from adpu.scans.scan import Volume
from tests.preprocess.heads import brain, motion, moved, volume_scan


@pytest.fixture(scope="module")
def out(head_run, tmp_path_factory):
    """Person 1 loses part of the left hippocampus, 2's scan lacks the top, and 3's is noise."""
    folder, sound = tmp_path_factory.mktemp("pages"), brain()
    x, y, z = nib.affines.apply_affine(sound.affine, np.indices(sound.voxels.shape).T).T
    lost = (np.hypot(x + 29, z + 12 + 0.6 * (y + 25)) < 4.5) & (np.abs(y + 22) < 12)
    scans = {
        "sub-1_ses-1": moved(sound, motion((4, 0, 3), (5, 8, -6))),
        "sub-1_ses-2": Volume(sound.voxels * np.where(lost, 0.3, 1).astype("f4"), sound.affine),
        "sub-2_ses-1": Volume(sound.voxels * (z < 52), sound.affine),
        "sub-3_ses-1": Volume(np.random.default_rng(0).random(x.shape, "f4"), sound.affine),
    }
    (folder / "scans").mkdir()
    for name, scan in scans.items():
        volume_scan(folder / f"scans/{name}_T1w.nii.gz", scan)
    run = adpu.load_run(head_run)
    ages = pd.DataFrame({"participant": ["sub-1", "sub-2"], "age": run.participants.age.median()})
    run.predict(folder / "scans", folder / "out", labels=ages, report=True)
    return folder / "out"


def words(out, name):
    body = (out / f"people/{name}.html").read_text().partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[a-z/][^>]*>", " ", body)).split())


def test_each_side_is_given_in_millilitres_against_a_counted_reference_group(out, head_run):
    page, row = words(out, "sub-1"), pd.read_csv(out / "measures.csv").iloc[1]
    assert "Quality Pass" in page and "Scan T1, whole head, voxels up to 2.0 mm" in page
    for side in ("left", "right"):
        for structure in ("hippocampus", "temporal horn"):
            ml = row[f"{structure.replace(' ', '_')}_{side}_ml"]
            share = ml / row.intracranial_ml
            assert f"{side.title()} {structure} {ml:.2f} ml {share:.3%}" in page
    people = pd.read_csv(head_run / "participants.csv")
    assert f"reference group is the {(~people.diagnosed).sum()} undiagnosed people" in page


def test_a_planted_loss_is_beyond_the_rescan_error_on_its_own_side_alone(out):
    changes = words(out, "sub-1").partition("Change between visits")[2]
    assert "Right hippocampus Left hippocampus" in changes and "ses-1, earlier" in changes
    right, left = re.findall(r"ml \(([-+]\d+)%\) (\w+)", changes)[:2]
    assert right[1] == "within" and left[1] == "beyond" and int(left[0]) < -10


def test_outlines_are_in_three_planes_with_the_lost_side_on_the_right(out):
    page = (out / "people/sub-1.html").read_text()
    areas = {}
    for content, title in re.findall(r'jpeg;base64,([^"]+)" alt="([^"]+)"', page):
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(content))), int)
        red, _, blue = pixels.transpose(2, 0, 1)
        areas[title] = [half.sum() for half in np.array_split(blue - red > 90, 2, axis=1)]
        assert (red - blue > 70).sum() > 30, title  # the hippocampus is yellow, the horn cyan
    assert {title.split(",")[0] for title in areas} == {"Coronal", "Axial", "Sagittal"}
    assert areas["Coronal, body"][1] > 1.2 * areas["Coronal, body"][0]


def test_a_scan_that_fails_has_no_percentile(out):
    partial, noise = words(out, "sub-2"), words(out, "sub-3")
    assert "Fail : part of the brain is blank" in partial and "Right hippocampus" in partial
    assert "Fail : it does not look like a whole brain" in noise and " ml" not in noise
    assert "ercentile" not in partial + noise and "ercentile" in words(out, "sub-1")
    assert "image/svg" not in (out / "people/sub-2.html").read_text()


def test_real_rescans_stay_within_the_stated_errors(real_data):
    first, second = (
        adpu.preprocessing()({"image": path})["measures"]
        for path in sorted(real_data.glob("miccai2012/brains/OAS1_0379_MR?.nii.gz"))
    )
    errors = {name: one.rescan_error for name, one in MEASURES.items() if one.rescan_error > 0}
    assert len(errors) > 4
    assert all(abs(second[name] / first[name] - 1) < error for name, error in errors.items())
