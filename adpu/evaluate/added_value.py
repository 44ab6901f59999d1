"""The score against a user's own measurements, and what it adds to them."""

import numpy as np
import pandas as pd
from scipy.stats import chi2
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from adpu.evaluate.estimates import ColumnComparison, Contest
from adpu.evaluate.pairs import INFLATION_AT_CHANCE, Pairs, comparable_pairs, contest, what_to_match
from adpu.score.people import SMALLEST_GROUP, in_age_range, judged, sites_of, tested
from adpu.score.scale import to_standard

TOGETHER = "all of these together"
_FOLDS = 10
_REFITTING = 1.5  # how much the regression's own cross-validation adds to an AUC's variance
_PEOPLE_PER_TERM = 5  # in the smaller group; with fewer, the test finds a gain too often


def compare_with_columns(
    people: pd.DataFrame, columns: pd.DataFrame
) -> dict[str, ColumnComparison]:
    """`columns` has a row per participant, by ID. One with too few cases or others is left out."""
    compared, positive, basis = judged(tested(people))
    values = columns.reindex(compared.participant)
    choices = {str(name): [name] for name in values} | (
        {TOGETHER: list(values)} if values.shape[1] > 1 else {}
    )
    found = {}
    for title, names in choices.items():
        known = values[names].notna().all(axis=1).to_numpy()
        own, cases, terms = compared[known], positive[known], values[names].to_numpy()[known]
        if min(cases.sum(), (~cases).sum()) < SMALLEST_GROUP:
            continue
        matched_on, alone = what_to_match(own, cases), ~own.diagnosed.to_numpy()
        lower = None
        contests: list[Contest | None] = [None, None]
        if len(names) == 1:
            # The column counts in whichever direction suits it, which can only favour it.
            upwards = comparable_pairs(own, cases, matched_on).auc(terms[:, 0])
            lower = bool(upwards and upwards.value < 0.5)
            theirs, ours = terms[:, 0] * (-1 if lower else 1), own.score.to_numpy()
            for place, who in enumerate((np.ones_like(alone), alone)):
                pairs = comparable_pairs(own[who], cases[who], matched_on)
                contests[place] = contest(pairs.rank(ours[who]), pairs.rank(theirs[who]))
        inside = in_age_range(own)
        added, p_value = _added(own[inside], cases[inside], terms[inside])
        found[title] = ColumnComparison(
            basis=basis,
            matched_on=matched_on,
            n=len(own),
            lower_is_diseased=lower,
            alone=contests[0],
            among_undiagnosed=contests[1],
            added=added,
            p_value=p_value,
        )
    return found


def _added(
    people: pd.DataFrame, cases: np.ndarray, terms: np.ndarray
) -> tuple[Contest | None, float | None]:
    """Logistic regressions on the columns, age, sex and site, with the score and without: their
    AUCs on people whom they were not fitted to, and the likelihood ratio test between them.

    Cross-fitted scores depend on each other's labels, so the plain test would find a gain thrice
    as often as it should. A score that helps only when read backwards adds nothing.
    """
    age, sites = people.age.fillna(people.age.mean()).fillna(0), sites_of(people)
    facts = [age, (age - age.mean()) ** 2, people.age.isna(), people.sex == "M"]
    others = np.column_stack([terms, *facts, *(np.unique(sites)[1:, None] == sites)]).astype(float)
    if not len(others):
        return None, None
    others = others[:, np.ptp(others, axis=0) > 0]
    fewest = min(cases.sum(), (~cases).sum())
    if not others.size or fewest < max(_FOLDS, _PEOPLE_PER_TERM * others.shape[1]):
        return None, None
    both = np.column_stack([others, to_standard(people.score.to_numpy())])
    both = (both - both.mean(axis=0)) / (both.std(axis=0) + 1e-12)
    model, folds = (
        LogisticRegression(C=100, max_iter=1000),
        StratifiedKFold(_FOLDS, shuffle=True, random_state=0),
    )
    rankings, deviances = [], []
    for design in (both[:, :-1], both):
        held_out = cross_val_predict(model, design, cases, cv=folds, method="decision_function")
        rankings.append(Pairs(cases).rank(held_out, _REFITTING))
        fitted = model.fit(design, cases).predict_proba(design)
        deviances.append(2 * log_loss(cases, fitted, normalize=False))
    gain = (deviances[0] - deviances[1]) * (model.coef_[0, -1] > 0)
    return contest(rankings[1], rankings[0]), float(chi2.sf(gain / INFLATION_AT_CHANCE, 1))
