import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss

from adpu.evaluate.audit_design import draw_round, stratify
from adpu.evaluate.probability import calibrate_on_audit, check_probabilities

GENERATOR = np.random.default_rng(0)
STANDARD = GENERATOR.normal(size=5000)
CHANCE = expit(1.5 * STANDARD - 2.5)
DISEASED = GENERATOR.random(5000) < CHANCE


def test_predictions_that_are_twice_too_sure_have_a_calibration_slope_of_a_half():
    predicted = expit(2 * logit(CHANCE))
    found = check_probabilities(predicted, DISEASED, np.ones(5000))
    slope, theirs = found["calibration_slope"], LogisticRegression(C=1e9, tol=1e-9)
    theirs.fit(logit(predicted)[:, None], DISEASED)
    assert slope.value == pytest.approx(theirs.coef_[0, 0], abs=1e-3)
    assert 0.4 < slope.low < slope.high < 0.6
    assert found["brier_score"].value == pytest.approx(brier_score_loss(DISEASED, predicted))


def test_predictions_that_sort_everyone_have_no_slope():
    predicted = np.linspace(0.1, 0.9, 40)
    assert check_probabilities(predicted, predicted > 0.5, np.ones(40))["calibration_slope"] is None


def test_an_audit_rich_in_high_scores_gives_the_whole_cohorts_curve_and_brier_score():
    people = pd.DataFrame({"participant": np.arange(5000).astype(str), "score": expit(STANDARD)})
    people = people.assign(fold=1, flagged=STANDARD > 1, diagnosed=False, confirmed_healthy=False)
    others = GENERATOR.choice(["healthy", "mci", "other_dementia"], 5000)
    answers = dict(zip(people.participant, np.where(DISEASED, "diseased", others), strict=True))
    design = draw_round(stratify(people), 1000, 0)
    curve, drawn = calibrate_on_audit(people, design, answers), list(map(int, design.order))
    assert (curve.n, curve.intercept, curve.slope) == pytest.approx((1000, -2.5, 1.5), abs=0.3)
    assert curve.brier_score.low < brier_score_loss(DISEASED, CHANCE) < curve.brier_score.high
    assert curve.brier_score.high < brier_score_loss(DISEASED[drawn], CHANCE[drawn])
