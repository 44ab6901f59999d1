import datetime

import numpy as np
import pytest

from adpu.synthetic.people import draw_people
from adpu.synthetic.records import AS_OF, RECORDS_END, draw_history


@pytest.fixture(scope="module")
def histories():
    return {one: draw_history(one) for one in draw_people(3000, other_disease_share=0.2)}


def test_the_codes_known_on_the_date_give_the_planted_diagnoses(histories):
    for person, history in histories.items():
        first = min((day for day, code in history.codes if code.startswith("G30")), default=None)
        assert first == history.diagnosed_on
        assert person.diagnosed == bool(first and first <= AS_OF)
        others = {code for day, code in history.codes if day <= AS_OF} & {"G31.09", "G91.2"}
        assert bool(others) == (person.other_disease != "none")


def test_nothing_is_recorded_after_the_end(histories):
    for history in histories.values():
        assert min(history.visits) <= AS_OF
        assert (
            max(*history.visits, *dict(history.codes), history.born) <= history.end <= RECORDS_END
        )


def test_people_age_between_visits_and_the_disease_advances(histories):
    pairs = [list(one.visits.items())[:2] for one in histories.values() if len(one.visits) > 1]
    assert 0.2 < len(pairs) / len(histories) < 0.35
    for (first_day, first), (second_day, second) in pairs:
        years = (second_day - first_day) / datetime.timedelta(365.25)
        assert second.age - first.age == pytest.approx(years, abs=0.01)
        assert (second.seed, second.visit) == (first.seed, 2)
        if first.severity:
            assert (second.severity - first.severity) / years == pytest.approx(0.25, abs=0.01)


def test_the_missed_are_diagnosed_sooner_if_more_severe_and_some_never(histories):
    def later(stage):
        own = [h for one, h in histories.items() if one.stage == stage and not one.diagnosed]
        days = [(one.diagnosed_on - AS_OF).days for one in own if one.diagnosed_on]
        return len(days) / len(own), np.median(days)

    stages = ("NonDemented", "VeryMildDemented", "ModerateDemented")
    shares, delays = zip(*map(later, stages), strict=True)
    assert 0 < shares[0] < 0.1 < 0.3 < shares[1] < shares[2] < 0.8
    assert delays[0] > delays[1] > delays[2]


def test_the_old_die_and_the_young_only_move_away(histories):
    young = [h for one, h in histories.items() if one.age < 40]
    old = [h for one, h in histories.items() if one.age > 80]
    assert np.mean([h.died for h in young]) < 0.02 < 0.3 < np.mean([h.died for h in old])
    assert 0.1 < np.mean([h.end < RECORDS_END for h in young]) < 0.35
