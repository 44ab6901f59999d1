import datetime
import logging
import warnings

import pytest

from adpu.errors import UnusableScan
from adpu.scans.discovery import find_scans
from adpu.scans.settings import ScanSettings
from adpu.scans.volume_files import read_volume
from tests.scans.builders import only_scan, save, scans_in, series


@pytest.mark.parametrize("patient_id", ["", None, "***", "ANONYMOUS", "Anonymized", "0000"])
def test_a_placeholder_is_no_participant(tmp_path, patient_id):
    save(tmp_path, series(PatientID=patient_id))
    inventory = find_scans(tmp_path, ScanSettings())
    assert (inventory.scans[0].participant, inventory.scans[0].exclusion) == (None, None)
    assert "placeholder" in inventory.warnings[0]


def test_a_layout_stands_in_for_a_blank_id(tmp_path):
    save(tmp_path / "sub-07/anat", series(PatientID=""))
    assert only_scan(tmp_path).participant == "sub-07"


@pytest.mark.parametrize(
    ("one", "other", "participant"),
    [
        ({"PatientBirthDate": "19400101"}, {"PatientBirthDate": "19510203"}, None),
        ({"PatientSex": "F"}, {"PatientSex": "M"}, None),
        ({"PatientAge": "070Y"}, {"PatientAge": "081Y"}, None),
        ({"PatientName": "Roe^Ann"}, {"PatientName": "Roe^Bea"}, None),
        (
            {"PatientName": "Anon^001", "PatientBirthDate": "19700101"},
            {"PatientName": "Anon^002", "PatientBirthDate": "19700101"},
            None,
        ),
        ({"PatientAge": "070Y"}, {"PatientAge": "075Y", "StudyDate": "20250101"}, "00123"),
        ({"PatientAge": "090Y"}, {"PatientAge": "090Y", "StudyDate": "20250102"}, "00123"),
        ({"PatientName": "ROE^ANN"}, {"PatientName": "Roe^Ann^B"}, "00123"),
        ({"PatientName": "00123_v1"}, {"PatientName": "00123_v2"}, "00123"),
        ({"PatientName": "Roe^Ann", "PatientSex": "F"}, {"PatientName": "Anonymous"}, "00123"),
        (
            {"PatientName": "Roe^Ann", "PatientBirthDate": "19400101"},
            {"PatientName": "Poe^Ann", "PatientBirthDate": "19400101"},
            "00123",
        ),
    ],
)
def test_an_id_counts_only_if_it_is_one_person(tmp_path, one, other, participant):
    save(tmp_path, series(**one) + series(**{"StudyDate": "20200415"} | other))
    scans = scans_in(tmp_path)
    assert [(scan.participant, scan.exclusion) for scan in scans] == [(participant, None)] * 2


@pytest.mark.parametrize(
    ("patient_id", "name"),
    [
        ("Quillfeather^Ann", "Quillfeather^Ann"),
        ("ann quillfeather", "QUILLFEATHER^ANN"),
        ("QUILLFEATHER1940", "Quillfeather^Ann"),
        ("MULLER_7", "Müller^Ann"),
        ("LiBo", "Li^Bo"),
    ],
)
def test_a_name_used_as_id_is_replaced_but_still_groups_visits(tmp_path, patient_id, name):
    tags = {"PatientID": patient_id, "PatientName": name, "SpecificCharacterSet": "ISO_IR 100"}
    save(tmp_path, series(**tags) + series(**tags))
    one, other = scans_in(tmp_path)
    assert one.participant == other.participant
    assert one.participant.startswith("patient-")
    assert one.session != other.session


@pytest.mark.parametrize(
    "people",
    [
        {"002_S_0295": "002_S_0295"},
        {"ANON0012": "Anon"},
        {"MEMO1": "MEMO", "MEMO2": "MEMO", "MEMO3": "MEMO"},
    ],
)
def test_study_codes_are_kept(tmp_path, people):
    for patient_id, name in people.items():
        save(tmp_path, series(PatientID=patient_id, PatientName=name))
    assert {scan.participant for scan in scans_in(tmp_path)} == set(people)


def test_an_id_that_holds_the_birth_date_is_warned_of(tmp_path):
    save(tmp_path, series(PatientID="030240-1234", PatientBirthDate="19400203"))
    assert "pseudonym" in find_scans(tmp_path, ScanSettings()).warnings[0]


@pytest.mark.parametrize(
    ("tags", "age"),
    [
        ({"PatientAge": "071Y"}, 71),
        ({"PatientAge": "840M"}, 70),
        ({"PatientBirthDate": "19400316"}, 79),
        ({"PatientBirthDate": "19400315", "PatientAge": "000Y"}, 80),
        ({"PatientBirthDate": "19000101"}, None),
    ],
)
def test_age(tmp_path, tags, age):
    save(tmp_path, series(**tags))
    assert only_scan(tmp_path).acquisition.age == age


def test_facts_for_the_confound_checks(tmp_path):
    maker = {"Manufacturer": "Siemens Healthineers", "ManufacturerModelName": "Prisma"}
    save(tmp_path, series(PatientSex="F", MagneticFieldStrength=2.8936, **maker))
    facts = only_scan(tmp_path).acquisition
    assert (facts.sex, facts.date) == ("F", datetime.date(2020, 3, 15))
    assert facts.scanner == "SIEMENS Prisma 3 T"
    assert facts.protocol == "3D GR/IR TR 2300 TE 3 TI 900 FA 9"
    assert (facts.shape, facts.spacing_mm) == ((6, 8, 7), (1, 1.5, 2))


@pytest.mark.filterwarnings("ignore")
def test_nothing_identifying_reaches_a_scan_a_warning_or_a_log(tmp_path, caplog, capfd):
    name = "Quillfeather"
    private = {
        "PatientName": f"{name}^Ann",
        "PatientBirthDate": "19400203",
        "AccessionNumber": "ACC5550199",
        "SeriesDescription": f"{name} T1",
        "ProtocolName": name,
        "SequenceName": name,
    }
    malformed = ["BodyPartExamined", "Modality", "MRAcquisitionType", "SpecificCharacterSet"]
    malformed += ["StudyInstanceUID", "PatientAge", "ScanningSequence", "PatientID"]
    for keyword in malformed:
        save(tmp_path / name, series(**private | {keyword: name}))
    save(tmp_path / name, series(**private, BitsStored=99))
    for suffix in (".nii", ".nii.gz", ".mgz", ".hdr"):
        (tmp_path / f"{name}{suffix}").write_bytes(name.encode() * 99)
    caplog.clear()
    caplog.set_level(logging.DEBUG)
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        inventory = find_scans(tmp_path, ScanSettings())
        errors = []
        for scan in inventory.scans:
            try:
                read_volume(scan, ScanSettings())
            except UnusableScan as error:
                errors.append(str(error))
    assert (len(inventory.scans), len(errors)) == (13, 5)
    said = f"{inventory} {errors} {caplog.text} {capfd.readouterr()} {list(map(str, warned))}"
    for secret in (name, "19400203", "ACC5550199"):
        assert secret.lower() not in said.lower()
