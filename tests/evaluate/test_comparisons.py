import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from adpu.evaluate.results import performance
from adpu.evaluate.rivals import compare_runs

SIZE = 600
DISEASED = np.arange(SIZE) % 2 == 0


def cohort(signal, staged=True, **columns):
    generator = np.random.default_rng(0)
    score = expit(generator.normal(signal))
    blank = dict.fromkeys(("sex", "site", "scanner", "protocol", "year"), "")
    return pd.DataFrame(
        {
            "participant": np.arange(SIZE).astype(str),
            "score": score,
            "flagged": score >= 0.7,
            "diagnosed": DISEASED & (generator.random(SIZE) < 0.5),
            "stage": np.where(DISEASED, "AD", "CN") if staged else "",
            "reference": np.where(DISEASED, "diseased", "healthy") if staged else "",
            "stage_rank": DISEASED * 1.0,
            "fold": np.arange(SIZE) % 5 + 1.0,
            "hidden": False,
            "confirmed_healthy": False,
            "age": np.nan,
        }
        | blank
        | columns
    )


def check_confounds(people):
    return performance(people).confounds


def noise(seed):
    return np.random.default_rng(seed).normal(size=SIZE)


def test_a_score_that_only_reads_the_scanner_is_exposed():
    at_clinic = noise(1) + 2 * DISEASED > 1
    found = check_confounds(cohort(3.0 * at_clinic, scanner=np.where(at_clinic, "A", "B")))
    assert found.metadata_only.matches_network
    assert found.metadata_only.auc.value > 0.75
    assert found.adjusted_auc.value == pytest.approx(0.5, abs=0.06)
    for scanner in found.subgroups["scanner"].values():
        assert scanner.auc.value == pytest.approx(0.5, abs=0.15)  # 3 standard errors


def test_a_true_score_survives_unrelated_metadata():
    found = check_confounds(cohort(2.0 * DISEASED, age=70 + 5 * noise(1)))
    assert not found.metadata_only.matches_network
    assert found.adjusted_auc.value > 0.88


def test_gaps_that_leak_the_label_count_as_metadata():
    age = np.where(~DISEASED & (noise(1) > 0), np.nan, 70 + noise(2))
    found = check_confounds(cohort(0.0 * DISEASED, age=age))
    assert found.metadata_only.auc.value == pytest.approx(0.75, abs=0.05)
    assert found.subgroups["age"]["not recorded"].positives == 0


def test_flagging_more_is_no_advantage_at_equal_false_alarms():
    people = cohort(1.5 * DISEASED, tissue_score=noise(1))
    people = people.assign(naive_score=people.score / 2, naive_flagged=people.score > 0.95)
    rivals = performance(people).rivals
    naive = rivals["unlabelled_as_healthy"]
    assert naive.stages["AD"].rate < people.flagged[DISEASED].mean() - 0.3
    assert -0.01 < naive.at_equal_false_alarms.advantage.value <= 0
    assert 0 < naive.at_equal_false_alarms.advantage.high < 0.05
    assert not naive.beaten
    assert rivals["tissue_volume"].beaten
    assert rivals["tissue_volume"].share_flagged == people.flagged.mean()


def test_with_no_stages_only_what_pu_data_permits_is_reported():
    people = cohort(1.5 * DISEASED, staged=False)
    found = performance(people)
    assert (found.metrics, found.stages) == ({}, {})
    assert found.without_reference.corrected_auc is None
    corrected = performance(people, known_prevalence=0.5).without_reference.corrected_auc
    assert corrected.value == pytest.approx(roc_auc_score(DISEASED, people.score), abs=0.04)


def test_runs_are_compared_on_the_people_they_share():
    better, worse = cohort(2.0 * DISEASED), cohort(0.5 * DISEASED)[:200]
    found = compare_runs(better, worse)
    expected = [roc_auc_score(DISEASED[:200], run.score[:200]) for run in (better, worse)]
    assert found.aucs.network.n == 200
    assert found.aucs.advantage.value == pytest.approx(expected[0] - expected[1])
    assert compare_runs(better[300:], worse) is None


def test_a_comparison_is_the_same_from_either_side_and_one_runs_stages_serve_both():
    staged, plain = cohort(1.5 * DISEASED), cohort(1.0 * DISEASED, staged=False)
    expected = [roc_auc_score(DISEASED, run.score) for run in (staged, plain)]
    found = compare_runs(plain.assign(age=np.nan), staged.assign(age=np.nan))
    assert (found.basis, found.aucs.rival.value) == ("stage", pytest.approx(expected[0]))
    assert found.aucs.network.value == pytest.approx(expected[1])

    staged["age"] = np.random.default_rng(0).integers(60, 90, len(staged)).astype(float)
    plain = plain.assign(age=np.nan).sample(frac=1, random_state=0)
    one, other = compare_runs(staged, plain), compare_runs(plain, staged)
    assert "age" in one.matched_on and one.matched_on == other.matched_on
    one, other = one.aucs.advantage, other.aucs.advantage
    assert (one.value, one.low, one.high) == pytest.approx((-other.value, -other.high, -other.low))


def test_unblinded_verdicts_do_not_raise_recall():
    before = cohort(1.0 * DISEASED, staged=False)
    rubber_stamped = before.flagged & ~before.diagnosed
    after = before.assign(diagnosed=before.diagnosed | rubber_stamped, unblinded=rubber_stamped)
    assert performance(after) == performance(before)
