"""A person or a scan met twice, by any route, is one."""

from dataclasses import replace

import numpy as np
import pytest

from adpu.cohort.identity.copies import COPY, find_originals
from adpu.preprocess.stack import Stack
from tests.cohort.builders import diagnosed, head, people, scan, write

TWICE = [*people(*"1234"), scan("copy-of-2.nii", "9")]


@pytest.mark.parametrize("table", ["9\n", "ID,diagnosed\n2,no\n9,yes\n", "ID,code\n2,I10\n9,G30\n"])
def test_one_image_under_two_ids_is_one_person_with_the_labels_of_both(join, table):
    cohort = join(TWICE, table, purpose="train")
    assert ([one.id for one in cohort.participants], diagnosed(cohort)) == ([*"1234"], ["2"])
    assert (cohort.merged_ids, cohort.shared_participants) == ((("2", "9"),), 1)
    assert cohort.table.query("reason != ''")[["participant", "reason"]].values.tolist() == [
        ["2", COPY]
    ]


def test_the_case_definition_sees_the_codes_under_both_ids(join):
    cohort = join(TWICE, "ID,code,date\n2,G30,2020-01-01\n9,G30,2021-01-01\n", min_codes=2)
    assert (diagnosed(cohort), "too_few_codes" in cohort.mismatches) == (["2"], False)


def test_one_image_filed_under_a_woman_and_a_man_is_left_out(join):
    cohort = join(TWICE, "1\n", "ID,sex\n2,F\n9,M\n", purpose="train")
    assert [one.id for one in cohort.participants] == [*"134"]
    assert cohort.mismatches["sex_disagrees"] == ("2",)


def test_a_scan_in_both_label_folders_is_diagnosed(join):
    paths = ["unlabelled/Roe.nii", "diagnosed/copy-of-Roe.nii", "unlabelled/Doe.nii"]
    cohort = join(list(map(scan, paths)), purpose="train")
    assert sorted(cohort.diagnosed) == [False, True]


@pytest.mark.parametrize("purpose", ["inspect", "predict"])
def test_a_copied_visit_is_no_later_visit_and_nor_are_its_other_scans(join, purpose):
    dates = {"a": "2019-01-01", "copy-of-a": "2021-01-01", "z": "2021-01-01", "b": "2022-01-01"}
    cohort = join([scan(f"{n}.nii", "1", date=date) for n, date in dates.items()], purpose=purpose)
    assert [visit.days for visit in cohort.visits] == [0, 1096]
    assert cohort.mismatches["copied_scan"] == ("1",)


def test_a_later_visit_under_another_id_brings_its_visits_along(join):
    scans = [scan(f"{n}.nii", n[0], date=f"{n[1:]}-01-01") for n in ("A2018", "A2019", "B2021")]
    (one,) = join([*scans, scan("copy-of-A2019.nii", "B", date="2019-01-01")]).participants
    assert (one.id, [visit.covariates.year for visit in one.visits]) == ("A", [2018, 2019, 2021])


def test_predict_answers_for_every_id(join):
    assert len(join(TWICE, purpose="predict").participants) == 5


def test_a_merged_id_is_hidden_like_any_other(join, tmp_path):
    scans = [scan("a.nii", "HX1"), scan("copy-of-a.nii", "HX2")]
    cohort = join(scans, key=write(tmp_path / "key", "k" * 32))
    assert len(cohort.merged_ids[0]) == 2 and "HX" not in f"{cohort.merged_ids}{cohort.mismatches}"


def test_a_second_hospital_number_that_says_no_does_not_undo_a_yes(join):
    scans = [*people("1"), replace(scan("b.nii", "2"), same_as="1")]
    assert diagnosed(join(scans, "ID,diagnosed\n1,no\n2,yes\n")) == ["1"]


def test_rounding_makes_a_copy_and_the_noise_of_a_rescan_does_not():
    draw = np.random.default_rng(0)
    heads = [head(seed) for seed in range(20)]
    rounded = [one.astype(np.float16) for one in heads]
    rescans = [one + draw.normal(0, 0.015, one.shape) for one in heads]
    blank = [np.zeros((6, 72, 72))] * 2
    originals = find_originals([Stack(one, 0) for one in heads + rounded + rescans + blank])
    assert originals == [*range(20), *range(20), *range(40, 62)]
