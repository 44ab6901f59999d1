from tests.cohort.builders import scan


def test_those_with_no_usable_scan_are_counted_by_diagnosis_and_age(join):
    ages = {"a": 80, "b": 84, "c": 91, "d": 70, "e": 72, "f": 75, "g": 60, "h": 66}
    scans = [scan(f"{one}{'-truncated' * (one in 'abcg')}.nii", one) for one in ages]
    rows = [f"{one},{'yes' if one < 'g' else ''},{age}" for one, age in ages.items()]
    cohort = join(scans, "\n".join(["participant,diagnosed,age", *rows]))
    assert (
        "People with no usable scan: 3 of 6 diagnosed (median age 84, against 72 in the rest) "
        "and 1 of 2 undiagnosed."
    ) in cohort.notes
