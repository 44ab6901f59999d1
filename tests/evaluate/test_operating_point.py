import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import norm

from adpu.evaluate.operating_point import choose_operating_point, fold_cut
from adpu.score.people import with_flags
from adpu.score.scale import threshold_for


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
    point = choose_operating_point(people, [0.6, 0.8], **rule)
    return with_flags(people, point.fold_thresholds).flagged


def test_each_person_is_flagged_by_their_own_folds_cut():
    people = cohort()
    assert flagged(people).equals(people.score >= people.fold.map({1: 0.6, 2: 0.8}))
    assert choose_operating_point(people, [0.6, 0.8]).threshold == pytest.approx(0.7)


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
    cuts = [choose_operating_point(cohort(2, s), [0.5] * 2, None, recall) for s in range(60)]
    caught = np.mean([norm.sf(logit(point.threshold) - 2) for point in cuts])
    assert caught == pytest.approx(1 - missed / 31, abs=0.025)


def test_a_weight_counts_as_that_many_people():
    people, weights = cohort(), np.random.default_rng(1).integers(0, 4, 200)
    scores, diagnosed = people.score.to_numpy(), people.diagnosed.to_numpy()
    repeated = np.repeat(scores, weights), np.repeat(diagnosed, weights)
    cut = threshold_for(0.4, scores, diagnosed, weights)
    cases = repeated[1] | (repeated[0] >= cut)
    assert cases.sum() == pytest.approx(0.4 * weights.sum(), abs=1.5)


def test_only_an_estimated_priors_cut_is_steadied():
    people = cohort(diagnosed=25)
    arguments = people.score.to_numpy(), people.diagnosed.to_numpy(), np.ones(200)
    given, steadied = (
        logit([fold_cut(prior, *arguments, estimated) for prior in (0.2, 0.7)])
        for estimated in (False, True)
    )
    assert given == pytest.approx(logit([threshold_for(p, *arguments) for p in (0.2, 0.7)]))
    assert np.ptp(steadied) == pytest.approx(np.ptp(given) / 2)
