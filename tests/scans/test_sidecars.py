import datetime
import json

import pytest

from tests.scans.builders import only_scan, save_volume, scans_in

SCAN = "sub-01/ses-a/anat/sub-01_ses-a_acq-fast_T1w.nii.gz"


def write(root, files):
    for name, facts in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(json.dumps(facts), encoding="utf-8-sig")


@pytest.mark.parametrize("given", ["study", "study/sub-01"])
def test_nearer_sidecars_overrule_inherited_ones_and_others_do_not_apply(tmp_path, given):
    save_volume(tmp_path / "study" / SCAN)
    agent = {"ContrastBolusIngredient": "GADOLINIUM"}
    files = {
        "../T1w.json": agent,
        "T1w.json": {"Manufacturer": "GE", "MagneticFieldStrength": 1.5, "FlipAngle": 8},
        "acq-fast_T1w.json": {"FlipAngle": 9, "EchoTime": 0.002},
        "acq-slow_T1w.json": agent,
        "ce-gad_T1w.json": agent,
        "T2w.json": agent,
        "sub-01/sub-01_T1w.json": {"MagneticFieldStrength": 3},
        SCAN.replace(".nii.gz", ".json"): {"EchoTime": 0.004, "RepetitionTime": "n/a"},
    }
    write(tmp_path / "study", files)
    scan = only_scan(tmp_path / given)
    found = (scan.exclusion, scan.acquisition.scanner, scan.acquisition.protocol)
    assert found == (None, "GE 3 T", "TE 4 FA 9")
    write(tmp_path / "study", {"T1w.json": agent})
    assert "contrast agent" in only_scan(tmp_path / given).exclusion


@pytest.mark.parametrize(
    ("facts", "reason"),
    [
        ({"EchoTime": 0.1}, "echo time of 100"),
        ({"SeriesDescription": "mp2rage_INV1"}, "MP2RAGE"),
        ({"ImageType": ["DERIVED", "PRIMARY", "T1", "T1", "MAP"]}, "a map"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "P", "PHASE"]}, "phase"),
        ({"Modality": "PT"}, "another modality"),
        ({"EchoTime": 2.98, "RepetitionTime": 2300}, None),  # in milliseconds, by mistake
        ({"ScanningSequence": "GR_IR", "RepetitionTime": 5, "InversionTime": 0.7}, None),
        ({"ImageType": ["DERIVED", "SECONDARY", "MPR", "IN", "PHASE"]}, None),
    ],
)
def test_only_a_plain_contradiction_overrules_a_bids_name(tmp_path, facts, reason):
    save_volume(tmp_path / SCAN)
    write(tmp_path, {"T1w.json": facts})
    exclusion = only_scan(tmp_path).exclusion
    assert reason in exclusion if reason else exclusion is None


@pytest.mark.parametrize("text", ["", "[", "[1]", '"a"'])
def test_a_broken_sidecar_is_noted(tmp_path, text):
    save_volume(tmp_path / "a.nii")
    (tmp_path / "a.json").write_text(text)
    assert "sidecar can't be read" in only_scan(tmp_path).notes[0]


def test_dates_come_from_the_scans_table_and_then_the_sessions_table(tmp_path):
    for session in "abcde":
        save_volume(tmp_path / SCAN.replace("ses-a", f"ses-{session}"))
    (tmp_path / "sub-01/ses-a/sub-01_ses-a_scans.tsv").write_text(
        "\ufefffilename\tacq_time\r\n\r\nfunc/sub-01_ses-a_bold.nii\t2001-01-01T00:00:00\r\n"
        "anat/sub-01_ses-a_acq-fast_T1w.nii.gz\t2021-03-04T10:11:12.5Z\r\n"
    )
    (tmp_path / "sub-01/sub-01_sessions.tsv").write_text(
        "session_id\tacq_time\nses-a\t2002-02-02\nses-b\t1877-06-15T13:45:30\n"
        "ses-c\tn/a\nses-d\t01/02/2020\n"
    )
    scans = scans_in(tmp_path)
    dates = [datetime.date(2021, 3, 4), datetime.date(1877, 6, 15), None, None, None]
    assert [scan.acquisition.date for scan in scans] == dates
    assert [scan.acquisition.date_is_shifted for scan in scans] == [0, 1, 0, 0, 0]
    assert [len(scan.notes) for scan in scans] == [0, 1, 0, 1, 0]
    (tmp_path / "sub-01/sub-01_sessions.tsv").write_text("session_id,acq_time\nses-b,2002-02-02")
    assert scans_in(tmp_path)[1].notes[0].startswith("no date")
