from dataclasses import replace

from adpu.scans.dicom.patients import BIRTH_DATE_IN_ID
from tests.cohort.builders import people


def shown(cohort):
    return {cohort.replaced_ids.get(one.id, one.id): one.id for one in cohort.participants}


def replaced(cohort):
    return {stated for stated, name in shown(cohort).items() if name != stated}


def test_a_national_number_is_replaced_even_where_no_header_gives_the_birth_date(join):
    known, *others = people("030240-1234", "170551-9876", "P01", "P02")
    scans = [replace(known, notes=(BIRTH_DATE_IN_ID,)), *others]
    cohort = join(scans, "ID,diagnosed\n170551-9876,yes\n241262-5555,no\nP07,no\n")
    assert replaced(cohort) == {"030240-1234", "170551-9876"}
    assert [one.id for one in cohort.participants if one.is_diagnosed] == [
        shown(cohort)["170551-9876"]
    ]
    assert "241262" not in str(cohort.mismatches) and "P07" in str(cohort.mismatches)
    assert shown(join(scans)) == shown(cohort)  # or one seed would give other folds each time
    assert shown(join(scans[:3]))["030240-1234"] != shown(cohort)["030240-1234"]


def test_a_birth_date_from_a_table_is_found_in_the_id(join):
    table = "ID,diagnosed,birth_date\n4002031234,yes,1940-02-03\nK03feb41,no,1941-02-03\n"
    cohort = join(people("4002031234", "K03feb41", "17"), table)
    assert replaced(cohort) == {"4002031234", "K03feb41"}


def test_a_name_in_a_row_without_a_scan_is_not_listed(join):
    cohort = join(people("P01", "P02"), "ID,diagnosed\nP01,yes\nAnn Quillfeather,no\n")
    assert not replaced(cohort)
    assert "Quill" not in str(cohort.mismatches) and "line 3" in str(cohort.mismatches)


def test_one_match_by_chance_does_not_rename_an_archive(join):
    first, *others = people(*(str(81_000_000 + n) for n in range(300)))
    assert replaced(join([replace(first, notes=(BIRTH_DATE_IN_ID,)), *others])) == {"81000000"}
