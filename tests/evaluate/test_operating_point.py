import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import norm

from adpu.evaluate.operating_point import choose_operating_point, run_operating_point
from adpu.score.people import with_flags
from adpu.settings import read_settings


def cohort(shift=2.0, seed=0, size=200, diagnosed=30):
    known = np.arange(size) < diagnosed
    return pd.DataFrame(
        {
            "score": expit(np.random.default_rng(seed).normal(shift * known)),
            "diagnosed": known,
            "confirmed_healthy": False,
            "fold": np.arange(size) % 2 + 1.0,
            "age": np.nan,
            "site": "",
            "scanner": "",
        }
    )


def flagged(people, **rule):
    point = choose_operating_point(people, **rule)
    return with_flags(people, point.fold_thresholds).flagged


def test_everyone_is_flagged_by_one_cut_halfway_between_the_groups():
    people = cohort()
    standard = logit(people.score)
    halfway = (standard[:30].mean() + np.median(standard[30:])) / 2
    point = choose_operating_point(people)
    assert logit(point.fold_thresholds).tolist() == pytest.approx([halfway] * 2, abs=0.01)
    assert point.threshold_range[0] < point.threshold < point.threshold_range[1]
    flags = flagged(people)
    assert people.score[flags].min() > people.score[~flags].max()


@pytest.mark.parametrize("rule", [{}, {"flag_top": 10}, {"recall": 0.8}])
def test_a_score_that_learnt_nothing_flags_nobody(rule):
    assert np.mean([flagged(cohort(0, seed), **rule).any() for seed in range(60)]) <= 0.05


def test_the_capacity_is_spent_on_people_who_may_be_unknown_cases():
    people = cohort()
    top = people[~people.diagnosed].score.nlargest(12).index
    people["confirmed_healthy"] = people.index == top[0]
    people["outside_age_range"] = people.index == top[1]
    flags = flagged(people, flag_top=10)
    assert set(flags.index[flags & ~people.diagnosed & ~people.confirmed_healthy]) == set(top[2:])
    assert flagged(cohort(), flag_top=10_000)[30:].all()


@pytest.mark.parametrize(("recall", "missed"), [(0.5, 15), (0.8, 6), (0.9, 3), (0.95, 1)])
def test_recall_holds_for_new_cases_and_no_known_case_sets_its_own_cut(recall, missed):
    people = cohort()
    known = people.score[:30].to_numpy()
    without_own = [known[i] > np.sort(np.delete(known, i))[missed - 1] for i in range(30)]
    assert flagged(people, recall=recall)[:30].tolist() == without_own
    cuts = [choose_operating_point(cohort(2, s), None, recall) for s in range(60)]
    caught = np.mean([norm.sf(logit(point.threshold) - 2) for point in cuts])
    assert caught == pytest.approx(1 - missed / 31, abs=0.025)


def test_a_given_prior_flags_as_many_as_it_says_are_hidden():
    assert flagged(cohort(), given_prior=0.4)[30:].sum() == 0.4 * 200 - 30


def test_an_estimated_prevalence_moves_the_cut_only_as_far_as_it_is_known():
    def pull(size, shift):
        """How far the cut goes from the default towards the true prevalence's."""
        people = cohort(0, size=size, diagnosed=size // 20)
        people["score"] = expit(logit(people.score) + shift * (people.index < size // 10))
        rules = {}, {"at_random": True}, {"given_prior": 0.1}
        default, moved, known = (
            logit(choose_operating_point(people, **r).threshold) for r in rules
        )
        return (moved - default) / (known - default)

    assert pull(200, 1.5) < 0.4 and pull(4000, 3) == pytest.approx(1, abs=0.35)


@pytest.mark.parametrize(
    ("held_out", "config"), [(False, {}), (True, {"labels": {"verdicts_as_diagnosed": True}})]
)
def test_a_prevalence_that_the_report_withholds_does_not_move_the_cut(held_out, config):
    people = cohort(0, size=1000, diagnosed=50)
    people["score"] = expit(logit(people.score) + 3 * (people.index < 100))

    def cut(held_out, **config):
        rows = people.assign(held_out=held_out)
        return run_operating_point(rows, [0.5, 0.5], read_settings(config)).threshold

    assert cut(held_out, diagnosed_at_random=True, **config) == cut(True)
    assert cut(True, diagnosed_at_random=True) > cut(True) + 0.01
