"""The segmenter on whole heads, against hand labels and planted changes."""

import functools
import tarfile

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import torch
from nibabel import affines

from adpu.anatomy import quality
from adpu.anatomy.label_map import label_map
from adpu.anatomy.measures import measure
from adpu.anatomy.networks import Networks
from adpu.anatomy.segmentation import segment_head
from adpu.errors import UnusableScan
from adpu.preprocess import notes
from adpu.scans.scan import Volume
from tests.preprocess.heads import brain, motion, moved, stacked


@functools.cache
def load(path):
    image = nib.load(path)
    return Volume(np.squeeze(image.get_fdata(dtype=np.float32)), image.affine)


@pytest.fixture(scope="module")
def head(real_data):
    return load(real_data / "ixi/heads/IXI072.nii.gz")


@pytest.fixture(scope="module")
def found(head):
    return segment_head(head)


def template_mm(volume, found):
    indices = np.indices(volume.voxels.shape).T
    return affines.apply_affine(np.linalg.inv(found.pose) @ volume.affine, indices).T


def test_each_hippocampus_matches_its_hand_label(real_data):
    scan, hand = (
        load(real_data / f"miccai2012/{p}/OAS1_0220_MR1.nii.gz") for p in ("brains", "labels")
    )
    found = segment_head(scan)
    ours, measures = label_map(found, scan.affine, scan.voxels.shape), measure(found)
    for side, own, theirs in (("left", 17, 48), ("right", 53, 47)):
        first, second = ours == own, hand.voxels == theirs
        assert 2 * (first & second).sum() / (first.sum() + second.sum()) > 0.78
        counted = first.sum() * abs(np.linalg.det(scan.affine)) / 1000
        assert measures[f"hippocampus_{side}_ml"] == pytest.approx(counted, rel=0.06)


@pytest.mark.skipif(not torch.cpu._is_avx512_bf16_supported(), reason="this processor lacks bf16")
def test_bf16_moves_no_volume_by_as_much_as_a_rescan_does(head, found):
    exact, halved = measure(found), measure(segment_head(head, Networks(bf16=True)))
    for name in ("hippocampus_left_ml", "hippocampus_right_ml", "brain_ml", "intracranial_ml"):
        assert 0 < abs(halved[name] / exact[name] - 1) < 0.007


def test_volumes_agree_with_another_tool_on_a_head_kept_out_of_training(real_data):
    theirs = pd.read_csv(real_data / "ixi/volumes.csv", index_col="ID").loc["IXI163"] / 1000
    ours = measure(segment_head(load(real_data / "ixi/heads/IXI163.nii.gz")))
    assert ours["intracranial_ml"] == pytest.approx(theirs.icv, rel=0.05)
    assert ours["brain_ml"] == pytest.approx(theirs.brain, rel=0.1)  # DLMUSE closes sulci
    assert ours["hippocampus_ml"] == pytest.approx(theirs.filter(like="hippo").sum(), rel=0.17)


def test_a_larger_head_has_larger_volumes_and_the_same_ratios(head, found):
    before, after = measure(found), measure(segment_head(moved(head, motion(size=1.1))))
    assert after["hippocampus_ml"] / before["hippocampus_ml"] == pytest.approx(1.331, rel=0.03)
    assert after["medial_temporal"] == pytest.approx(before["medial_temporal"], rel=0.03)


@pytest.mark.parametrize("degrees", [(25, -15, 20), (0, 0, 180), (-90, 0, 0), (0, 90, 10)])
def test_a_turned_head_is_found_with_its_sides(head, found, degrees):
    turn = motion(degrees, (30, -40, 50))
    again = segment_head(moved(head, turn))
    hippocampi = [(-26, -22, -14), (26, -22, -14)]
    expected = affines.apply_affine(turn @ found.pose, hippocampi)
    assert np.linalg.norm(affines.apply_affine(again.pose, hippocampi) - expected, axis=1).max() < 3


@pytest.mark.parametrize("name", ["T1W", "T2W", "FLAIR"])
def test_the_weighting_is_told_from_the_pixels(real_data, name):
    stack = stacked(load(real_data / f"clinical-contrasts/{name}.nii.gz"), "coronal")
    assert stack.weighting == name.removesuffix("W")
    assert 5 < stack.measures["hippocampus_ml"] < 9


def test_an_old_head_with_large_ventricles_is_measured(real_data):
    measures = stacked(load(real_data / "oasis1-heads/OAS1_0260_MR1.nii.gz"), "coronal").measures
    assert measures["ventricles"] > 3 and measures["occupancy"] < 0.8


def test_the_severest_planted_atrophy_is_no_failure():
    healthy, ill = (stacked(brain(severity=one), "coronal").measures for one in (0.0, 8.0))
    assert ill["hippocampus_ml"] < 0.75 * healthy["hippocampus_ml"]
    assert ill["temporal_horn_ml"] > 2 * healthy["temporal_horn_ml"]


@pytest.mark.parametrize("damage", ["erased", "noise", "tumour", "cut off"])
def test_damage_fails_and_is_never_measured_as_atrophy(head, found, damage):
    x, y, z = template_mm(head, found)
    lobe, white = np.hypot(x + 30, z + 16) < 24, np.percentile(head.voxels, 95)
    noise = np.random.default_rng(0).uniform(0, white, x.shape)
    region, values = {
        "erased": (lobe & (np.abs(y + 20) < 30), 0),
        "noise": (lobe & (np.abs(y + 20) < 30), noise),
        "tumour": (np.sqrt((x - 30) ** 2 + (y + 30) ** 2 + (z - 30) ** 2) < 25, 1.5 * white),
        "cut off": (z < -12, 0),
    }[damage]
    with pytest.raises(UnusableScan):
        stacked(Volume(np.where(region, values, head.voxels).astype("f4"), head.affine), "coronal")


def test_a_head_without_its_crown_has_hippocampi_but_no_brain_volume(head, found):
    short = Volume(head.voxels * (template_mm(head, found)[2] < 48), head.affine)
    stack = stacked(short, "coronal")
    assert notes.BRAIN_CUT_OFF in stack.notes and np.isnan(stack.measures["brain_ml"])
    whole = measure(found)["hippocampus_ml"]
    assert stack.measures["hippocampus_ml"] == pytest.approx(whole, rel=0.04)


def test_ventricles_are_marked_only_if_the_temporal_horns_do_not_account_for_them():
    assert quality.ventricles_out_of_proportion({"ventricles": 8, "occupancy": 0.85})
    assert not quality.ventricles_out_of_proportion({"ventricles": 8, "occupancy": 0.45})


def test_an_echo_planar_image_without_its_header_is_refused(real_data, tmp_path):
    name = "siemens-epi-mosaic-9-encodings"
    with tarfile.open(real_data / "scans" / f"{name}.tar.xz") as archive:
        archive.extract(f"{name}/reference-1.nii", tmp_path, filter="data")
    image = nib.load(tmp_path / name / "reference-1.nii")
    voxels = image.get_fdata(dtype=np.float32).reshape(*image.shape[:3], -1)[..., 0]
    with pytest.raises(UnusableScan, match="too coarse"):
        segment_head(Volume(voxels, image.affine))
