from collections import Counter

import numpy as np
import pytest

from adpu.errors import UserError
from adpu.synthetic.people import draw_people


@pytest.mark.parametrize("seed", range(20))
def test_planted_counts_are_exact(seed):
    random = np.random.default_rng(seed)
    count, (prevalence, share, other) = int(random.integers(1, 150)), random.random(3)
    people = draw_people(
        count, prevalence=prevalence, diagnosed_share=share, other_disease_share=other, seed=seed
    )
    diseased = [one for one in people if one.diseased]
    assert len({one.participant_id for one in people}) == count
    assert len(diseased) == round(count * prevalence) == sum(one.severity > 0 for one in people)
    assert sum(one.diagnosed for one in people) == round(len(diseased) * share)
    assert not any(one.diagnosed and not one.diseased for one in people)
    assert sum(one.other_disease != "none" for one in people) == round(
        (count - len(diseased)) * other
    )
    assert all(one.other_disease == "none" for one in diseased)


def test_stages_have_their_shares():
    assert Counter(one.stage for one in draw_people(200, prevalence=0.4)) == {
        "NonDemented": 120,
        "VeryMildDemented": 40,
        "MildDemented": 28,
        "ModerateDemented": 12,
    }


def test_diagnosis_ignores_severity_unless_asked():
    def severities(**options):
        diseased = [one for one in draw_people(4000, **options) if one.diseased]
        return [
            [one.severity for one in diseased if one.diagnosed == known] for known in (True, False)
        ]

    diagnosed, missed = severities()
    assert np.mean(diagnosed) == pytest.approx(np.mean(missed), abs=0.15)
    diagnosed, missed = severities(severe_only=True)
    assert min(diagnosed) > max(missed)


def test_order_sex_and_site_do_not_give_the_disease_away():
    rows = [
        (one.diseased, place, one.sex == "F", one.site.endswith("A"))
        for place, one in enumerate(draw_people(4000))
    ]
    assert np.abs(np.corrcoef(np.array(rows).T)[0, 1:]).max() < 0.05


def test_the_undiagnosed_are_younger_but_age_does_not_decide_who_of_the_diseased_is_diagnosed():
    people = draw_people(4000)
    diagnosed = [one.age for one in people if one.diagnosed]
    missed = [one.age for one in people if one.diseased and not one.diagnosed]
    healthy = [one.age for one in people if not one.diseased]
    assert np.mean(missed) == pytest.approx(np.mean(diagnosed), abs=1)
    assert np.mean(healthy) < np.mean(diagnosed) - 10
    assert min(healthy) == 20 and max(healthy) == max(diagnosed)


@pytest.mark.parametrize("bad", [{"prevalence": 40}, {"diagnosed_share": np.nan}, {"people": 0}])
def test_impossible_cohorts_are_refused(bad):
    with pytest.raises(UserError):
        draw_people(**bad)
