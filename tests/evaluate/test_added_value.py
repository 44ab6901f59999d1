import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from scipy.stats import chi2
from sklearn.metrics import roc_auc_score

from adpu.evaluate.added_value import compare_with_columns


def cohort(seed, own_signal, n=240):
    """The score is the volume and noise, and `own_signal` of the disease besides."""
    random = np.random.default_rng(seed)
    ill = random.random(n) < 0.5
    volume = 3000 - 400 * (ill + random.normal(size=n))
    standard = (3000 - volume) / 400 + own_signal * ill + random.normal(size=n)
    people = pd.DataFrame(
        {
            "participant": [f"p{number}" for number in range(n)],
            "score": expit(standard),
            "diagnosed": ill & (random.random(n) < 0.3),
            "reference": np.where(ill, "diseased", "healthy"),
        }
    ).assign(fold=1, age=np.nan, sex="", site="", scanner="")
    return people, pd.DataFrame({"volume": volume}, people.participant)


def test_the_aucs_and_the_test_agree_with_other_libraries():
    people, columns = cohort(0, 0.6)
    found = compare_with_columns(people, columns[40:][::-1])["volume"]
    people, volume = people[40:], columns.volume[40:].to_numpy()
    ill = (people.reference == "diseased").to_numpy()
    assert found.lower_is_diseased and found.n == 200
    assert found.alone.network.value == pytest.approx(roc_auc_score(ill, people.score))
    assert found.alone.rival.value == pytest.approx(roc_auc_score(ill, -volume))
    terms = np.column_stack([np.ones(200), volume, np.log(people.score / (1 - people.score))])
    full, less = (sm.Logit(ill, one).fit(disp=0).llf for one in (terms, terms[:, :2]))
    assert found.p_value == pytest.approx(chi2.sf(2 * (full - less), 1), rel=0.02)


def test_a_gain_is_found_where_one_is_planted_and_seldom_elsewhere():
    assert compare_with_columns(*cohort(0, 2))["volume"].added.advantage.low > 0
    nulls = [compare_with_columns(*cohort(seed, 0))["volume"] for seed in range(20)]
    assert sum(one.added.advantage.low > 0 for one in nulls) <= 1
    assert sum(one.p_value < 0.05 for one in nulls) <= 3


def test_a_score_that_points_the_wrong_way_adds_nothing():
    assert compare_with_columns(*cohort(0, -2))["volume"].p_value == 1


def test_a_volume_is_corrected_for_head_size_and_age_and_a_test_score_is_not():
    random, ill = np.random.default_rng(0), np.arange(3000) < 900
    head, age = random.normal(1500, 150, 3000), random.uniform(60, 90, 3000)
    atrophy = ill + random.normal(size=3000)
    volume = 2.5 * head - 30 * age - 300 * atrophy + 3000
    people = cohort(0, 0, 3000)[0].assign(
        score=expit(atrophy),
        age=age,
        diagnosed=np.arange(3000) < 300,
        reference=np.where(ill, "diseased", "healthy"),
    )
    columns = pd.DataFrame({"hippocampus": volume, "recall": volume, "head_size": head})
    found = compare_with_columns(people, columns.set_index(people.participant))
    assert "head_size" not in found
    assert found["hippocampus"].corrected_for == ["head size", "age"]
    assert found["hippocampus"].alone.advantage.value == pytest.approx(0, abs=0.005)
    assert found["recall"].corrected_for == []
    assert found["recall"].alone.advantage.low > 0.05
