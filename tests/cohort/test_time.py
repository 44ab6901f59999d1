"""When a diagnosis holds and was known, who is a case, and who is only a later one."""

import datetime
import random

import pytest

from adpu.errors import UserError
from adpu.records import dates
from tests.cohort.builders import dated, diagnosed

THREE = dated(P1="2019-01-01", P2="2019-01-01", P3="2019-01-01")
AS_OF = {"as_of": "2019-12-31", "purpose": "train"}


@pytest.mark.parametrize(
    ("header", "label"),
    [
        ("diagnosed,visit_date,diagnosis_date", "yes"),
        ("diagnosis,visit_date,diagnosis_date", "AD"),
        ("code,visit_date,diagnosis_date", "G30"),
        ("code,onset_date,recorded_date", "G30"),
        ("diagnosed,onset_date,date entered", "yes"),
    ],
)
def test_as_of_trains_only_on_what_was_recorded_by_then(join, header, label):
    table = f"ID,{header}\nP1,{label},2019-01-01,2019-02-01\nP2,{label},2019-01-01,2020-01-30\n"
    cohort = join(THREE, table, **AS_OF)
    assert diagnosed(cohort) == ["P1"]
    later = cohort.participants[1].follow_up
    assert (later.diagnosed, later.days) == (True, 30)


def test_a_diagnosis_made_by_then_but_recorded_later_neither_trains_nor_tests(join):
    table = "ID,code,diagnosis_date,recorded_date\nP1,G30,2019-01-01,\nP2,G30,2019-01-01,2021-01-01"
    cohort = join(THREE, table, **AS_OF)
    assert (diagnosed(cohort), cohort.participants[1].follow_up) == (["P1"], None)


def test_an_onset_alone_does_not_say_what_was_known(join):
    table = "ID,code,onset_date\nP1,G30,2018-01-01\n"
    assert diagnosed(join(THREE, table)) == ["P1"]
    with pytest.raises(UserError, match="only that of onset"):
        join(THREE, table, **AS_OF)


def test_a_later_diagnosis_does_not_take_away_an_age_that_everyone_else_has(join):
    table = "ID,age,diagnosed,diagnosis_date\nP1,70,yes,2019-01-01\nP2,71,yes,2021-01-01\nP3,72,no,"
    assert [one.covariates.age for one in join(THREE, table, **AS_OF).samples] == [70, 71, 72]


@pytest.mark.parametrize("stray", ["2097-06-01", "01-JUN-72", "2024-06-01", "9999-12-31"])
def test_a_stray_date_does_not_set_everyones_follow_up(join, stray):
    others = "".join(f"P{n},I10,2020-01-{n:02}\n" for n in range(10, 31))
    table = f"ID,code,date\nP1,G30,2019-01-01\n{others}P99,I10,{stray}\n"
    assert [one.follow_up.days for one in join(THREE, table, **AS_OF).participants[1:]] == [30, 30]


@pytest.mark.parametrize(
    "none", ["01/01/1900", "19000101", "1899-12-30", "00000000", "31/12/9999", "1970-01-01", "0"]
)
def test_a_placeholder_is_no_death(join, none):
    codes = "ID,code,date\nP1,G30,2019-01-01\nP9,I10,2020-01-30\n"
    cohort = join(THREE, codes, f"ID,death_date\nP2,{none}\nP3,2020-01-10\n", **AS_OF)
    courses = [(one.follow_up.days, one.follow_up.died) for one in cohort.participants[1:]]
    assert courses == [(30, False), (10, True)]


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%Y%m%d", "%B %d, %Y"]
)
def test_any_days_come_back_in_any_one_spelling(spelling):
    draw = random.Random(spelling)
    days = [
        datetime.date(1955, 1, 1) + datetime.timedelta(draw.randrange(25_000)) for _ in range(99)
    ]
    texts = [day.strftime(spelling) for day in days]
    form, _ = dates.propose_format(texts, None)
    assert [dates.date(text, form) for text in texts] == days


CODES = (
    "ID,code,date\nP1,G30,2019-01-01\nP1,F00,2019-03-01\nP1,F03,2019-09-01\nP1,F02.80,2019-09-01\n"
    "P2,G30,2019-01-01\nP2,F00,2019-01-01\nP2,G30,2020-03-01\n"
    "P3,G30,2019-01-01\nP3,G30,2019-02-01\nP3,F01.5,2020-03-01\n"
)


@pytest.mark.parametrize(
    ("rules", "cases", "listed"),
    [
        ({}, "P1 P2 P3", {"another_dementia_later": ("P3",)}),
        ({"other_dementia_overrules": True}, "P1 P2", {"overruled": ("P3",)}),
        ({"other_dementia_overrules": True, "as_of": "2019-12-31"}, "P1 P2 P3", {}),
        ({"min_codes": 2, "as_of": "2019-12-31"}, "P1 P3", {"too_few_codes": ("P2",)}),
        ({"min_codes": 3}, "", {"too_few_codes": ("P1", "P2", "P3")}),
    ],
)
def test_case_definitions_count_days_and_see_only_what_was_known(join, rules, cases, listed):
    cohort = join(THREE, CODES, CODES, **rules)
    assert (diagnosed(cohort), cohort.mismatches) == (cases.split(), listed)


@pytest.mark.parametrize(
    ("header", "label"), [("code", "G30"), ("diagnosed", "yes"), ("diagnosis", "AD")]
)
def test_someone_diagnosed_long_after_the_scan_is_set_aside_as_a_test(join, header, label):
    table = f"ID,{header},date\nP1,{label},2019-06-30\nP2,{label},2019-07-01\n"
    for rules in ({}, {"as_of": "2019-07-01"}):
        cohort = join(THREE, table, purpose="train", **rules)
        assert [(one.id, one.is_diagnosed) for one in cohort.participants] == [("P1", 1), ("P3", 0)]
        assert [one.id for one in cohort.diagnosed_later] == ["P2"]
        assert cohort.left_out == {"diagnosed long after the scan": 1}
    hidden = join(THREE, table, purpose="train", as_of="2019-06-30")
    assert (len(hidden.participants), hidden.diagnosed_later) == (3, ())
    assert diagnosed(join(THREE, table, purpose="predict")) == ["P1", "P2"]
