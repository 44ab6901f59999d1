import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from adpu.evaluate.intervals import wilson
from adpu.evaluate.operating_point import choose_operating_point, threshold_of
from adpu.evaluate.rates import Flags
from adpu.evaluate.results import performance
from adpu.score.threshold import threshold_for
from adpu.validation.coverage.cohorts import Regime, draw_cohort

PEOPLE = draw_cohort(Regime(300, 0.4, "random", "none", 1.5), 300, np.random.default_rng(0))
DISEASED = PEOPLE.reference == "diseased"


@pytest.mark.parametrize("hits", [0, 1, 11, 30])
def test_a_rate_has_wilsons_limits(hits):
    found, expected = wilson(hits, 30), stats.binomtest(hits, 30).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(expected)


def test_the_rates_at_a_fixed_threshold_are_scikit_learns_with_wilsons_limits():
    flagged = PEOPLE.score > 0.65
    found = performance(PEOPLE.assign(flagged=flagged))
    assert {name: one.value for name, one in found.metrics.items()} == pytest.approx(
        {
            "auc": metrics.roc_auc_score(DISEASED, PEOPLE.score),
            "accuracy": metrics.accuracy_score(DISEASED, flagged),
            "sensitivity": metrics.recall_score(DISEASED, flagged),
            "specificity": metrics.recall_score(~DISEASED, ~flagged),
            "precision": metrics.precision_score(DISEASED, flagged),
            "f1": metrics.f1_score(DISEASED, flagged),
        }
    )
    assert found.metrics["sensitivity"] == wilson(flagged[DISEASED].sum(), DISEASED.sum())
    alarms, detected, _ = metrics.roc_curve(DISEASED, PEOPLE.score, drop_intermediate=False)
    at_90 = found.sensitivity_at_90_specificity["all"]
    assert at_90.value == pytest.approx(detected[alarms <= 0.1].max())


def test_a_threshold_set_by_these_people_adds_its_own_error_and_takes_none_away():
    point = choose_operating_point(PEOPLE, recall=0.8)
    people = PEOPLE.assign(flagged=PEOPLE.score >= point.threshold)
    flags, fixed = Flags.bootstrap(people, point), Flags.bootstrap(people)

    def false_alarms(rows):
        drawn = people.take(rows)
        return (drawn.score[drawn.stage_rank == 0] >= threshold_of(drawn, point)).mean()

    theirs = stats.bootstrap([np.arange(300)], false_alarms, n_resamples=300, rng=1, method="basic")
    found, narrow = flags.rate(~DISEASED), fixed.rate(~DISEASED)
    assert found.high - found.low == pytest.approx(2 * 1.96 * theirs.standard_error, rel=0.2)
    assert found.high - found.low > 1.3 * (narrow.high - narrow.low)
    assert flags.rate(people.diagnosed) == fixed.rate(people.diagnosed)


def test_detection_at_an_equal_number_of_false_alarms():
    scores, cases = pd.Series([9, 8, 7, 6, 5, 5.0]), pd.Series([True, False] * 3)
    flags = Flags.bootstrap(pd.DataFrame({"score": scores, "flagged": False}))
    found = [flags.at_cost(scores, ~cases, np.array(cost)).rate(cases).value for cost in range(4)]
    assert found == pytest.approx([1 / 3, 2 / 3, 2 / 3, 1])


@pytest.mark.parametrize(("prevalence", "flagged"), [(0.1, 0), (0.2, 0), (0.5, 3), (1.0, 8)])
def test_the_threshold_flags_the_implied_number_of_undiagnosed(prevalence, flagged):
    scores, diagnosed = np.linspace(0.05, 0.95, 10), np.isin(np.arange(10), [2, 9])
    assert (scores[~diagnosed] >= threshold_for(prevalence, scores, diagnosed)).sum() == flagged


def test_one_quantity_has_one_value():
    people = PEOPLE.assign(tissue_score=PEOPLE.medial_temporal_score.fillna(0))
    people.loc[::3, ["stage", "reference"]] = ""
    point = choose_operating_point(people)
    found = performance(people.assign(flagged=people.score >= point.threshold), point)
    in_chart = found.rivals["tissue_volume"].undiagnosed_at_equal_false_alarms
    assert in_chart.network == found.metrics_among_undiagnosed["sensitivity"]
    in_table = found.stages_among_undiagnosed["very mild"]
    assert in_chart.stages["very mild"].network.low == in_table.low
    worklist, curve = people[~people.diagnosed].sort_values("score")[::-1], found.cases_found
    for rank, charts, cases in zip(curve.ranks, curve.charts, curve.cases, strict=True):
        top = worklist.reference.iloc[:rank]
        assert ((top != "").sum(), (top == "diseased").sum()) == (charts, cases)
