import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from adpu.errors import UserError
from adpu.synthetic.brain import make_brain
from adpu.synthetic.cohort import make_cohort
from adpu.synthetic.people import draw_people


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_folder_holds_each_person_and_says_that_they_are_synthetic(tmp_path):
    make_cohort(tmp_path, people=4, prevalence=0.5, seed=2)
    labels, truth = pd.read_csv(tmp_path / "scans/labels.csv"), pd.read_csv(tmp_path / "truth.csv")
    assert list(labels) == ["participant_id", "diagnosed", "stage", "age", "sex", "site"]
    assert labels.equals(truth[list(labels)])
    assert (truth.diseased.sum(), truth.diagnosed.sum()) == (2, 1)
    assert "SYNTHETIC" in (tmp_path / "README.txt").read_text()
    for person, row in zip(draw_people(4, prevalence=0.5, seed=2), truth.itertuples(), strict=True):
        image = nib.load(tmp_path / "scans" / f"{row.participant_id}_T1w.nii.gz")
        assert row.stage == person.stage and image.get_data_dtype() == np.int16
        assert b"synthetic" in image.header["descrip"].item()
        np.testing.assert_array_equal(image.get_fdata(), make_brain(person).voxels)


def test_the_seed_fixes_every_byte(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        make_cohort(tmp_path / name, people=2, seed=seed)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "truth.csv").write_text("mine")
    with pytest.raises(UserError, match="already exists"):
        make_cohort(tmp_path, people=2)
    assert contents(tmp_path) == {"truth.csv": b"mine"}


def test_the_records_list_every_scan_and_each_persons_age_follows_from_them(tmp_path):
    make_cohort(tmp_path, people=5, seed=1, records=True)
    labels = pd.read_csv(tmp_path / "scans/labels.csv")
    scans, people = (pd.read_csv(tmp_path / f"records/{name}.csv") for name in ("scans", "people"))
    names = {path.name for path in (tmp_path / "scans").glob("*.gz")}
    assert names == set(scans.participant_id + "_" + scans.session + "_T1w.nii.gz")
    assert len(names) > len(people) == 5
    both = scans.merge(people)
    years = (pd.to_datetime(both.scan_date) - pd.to_datetime(both.birth_date)).dt.days / 365.25
    assert (years - labels.age).between(-0.05, 1.05).all()
