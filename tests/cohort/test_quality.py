from adpu.cohort.quality import find_outliers


def cohort(**last):
    usual = [{"spacing_mm": 1.0, "alignment": 0.7 + 0.01 * i} for i in range(7)]
    return [*usual, {"spacing_mm": 1.0, "alignment": 0.73} | last]


def test_planted_outliers_come_worst_first():
    *others, last = find_outliers(cohort(spacing_mm=5.0, alignment=0.4))
    assert not any(others)
    assert [(one.measure, one.value) for one in last] == [("spacing_mm", 5), ("alignment", 0.4)]
    assert (last[0].median, last[0].excess) == (1, 16)


def test_a_small_difference_or_a_better_alignment_is_no_outlier():
    assert not any(find_outliers(cohort(spacing_mm=1.2, alignment=0.99)))


def test_a_few_scans_are_not_compared():
    assert not any(find_outliers(cohort(spacing_mm=5.0)[-4:]))
