"""Compare the score with a user's own measurements, and test what it adds to them."""

import numpy as np
import pandas as pd
from scipy.stats import chi2
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import scale

from adpu.cohort.brain_structures import region_of
from adpu.cohort.measurements import HEAD_SIZE
from adpu.evaluate.auc import MatchedPairs, comparable_pairs, what_to_match
from adpu.evaluate.demographics import standardised_for_age
from adpu.evaluate.estimates import AucComparison, ColumnComparison
from adpu.score.people import SMALLEST_GROUP, People, in_age_range, judged, sites_of, tested
from adpu.score.scale import to_standard

TOGETHER = "all of these together"
_FOLDS = 5
_PEOPLE_PER_TERM = 5  # in the smaller group; with fewer, the test finds a gain too often


def compare_with_columns(people: People, columns: pd.DataFrame) -> dict[str, ColumnComparison]:
    """Compare with each of `columns`, which are indexed by ID, that has enough cases and others."""
    people = people.set_index("participant")
    values, corrected_for = _corrected(people, columns.reindex(people.index))
    compared, positive, basis = judged(tested(people))
    values, choices = values.loc[compared.index], {str(name): [name] for name in values}
    if len(choices) > 1:
        choices[TOGETHER] = list(values)
    found = {}
    for title, names in choices.items():
        known = values[names].notna().all(axis=1).to_numpy()
        own, cases, terms = compared[known], positive[known], values[names].to_numpy()[known]
        if min(cases.sum(), (~cases).sum()) < SMALLEST_GROUP:
            continue
        matched_on, undiagnosed = what_to_match(own, cases), ~own.diagnosed.to_numpy()
        lower, aucs = None, list[AucComparison | None]([None, None])
        if len(names) == 1:
            # The column counts in whichever direction suits it, which can only favour it.
            upwards = comparable_pairs(own, cases, matched_on).auc(terms[:, 0])
            lower = bool(upwards and upwards.value < 0.5)
            theirs, ours = terms[:, 0] * (-1 if lower else 1), own.score.to_numpy()
            for place, who in enumerate((np.ones_like(cases), undiagnosed)):
                pairs = comparable_pairs(own[who], cases[who], matched_on)
                aucs[place] = pairs.compare(ours[who], theirs[who])
        inside = in_age_range(own)
        added, p_value = _added(own[inside], cases[inside], terms[inside])
        found[title] = ColumnComparison(
            basis=basis,
            matched_on=matched_on,
            n=len(own),
            lower_is_diseased=lower,
            alone=aucs[0],
            among_undiagnosed=aucs[1],
            added=added,
            p_value=p_value,
            corrected_for=corrected_for.get(title, []),
        )
    return found


def _corrected(people: People, columns: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """Correct each brain measure for head size, by regression, and then for age as adpu does.

    Both are fitted to the undiagnosed. adpu's score allows for both, so a raw volume would lose
    to it unfairly.
    """
    facts = pd.DataFrame({"head size": columns.get(HEAD_SIZE), "age": people.age}, dtype=float)
    values, used = columns.drop(columns=HEAD_SIZE, errors="ignore"), {}
    for name in filter(region_of, values):
        own = facts[values[name].notna()]
        own = own.loc[:, (own.notna().mean() > 0.5) & (own.nunique() > 1)].dropna()
        peers = own[(~people.diagnosed & in_age_range(people))[own.index]]
        if own.size and len(peers) >= _PEOPLE_PER_TERM * own.shape[1]:
            model = LinearRegression().fit(peers, values[name][peers.index])
            residuals = values[name][own.index] - model.predict(own)
            values[name] = standardised_for_age(people.loc[own.index], residuals)
            used[name] = list(own)
    return values, used


def _added(
    people: People, cases: np.ndarray, terms: np.ndarray
) -> tuple[AucComparison | None, float | None]:
    """Regress on the columns, age, sex and site, with the score and without.

    Return their cross-validated AUCs, and the likelihood ratio test's p-value. A score that helps
    only when read backwards adds nothing.
    """
    if (fewest := min(cases.sum(), (~cases).sum())) < 2 * _FOLDS:
        return None, None
    age, sites = people.age.fillna(people.age.mean()).fillna(0), sites_of(people)
    facts = [age, (age - age.mean()) ** 2, people.age.isna(), people.sex == "M"]
    others = np.column_stack([terms, *facts, *(np.unique(sites)[1:, None] == sites)]).astype(float)
    others = others[:, np.ptp(others, axis=0) > 0]
    if not 0 < _PEOPLE_PER_TERM * others.shape[1] <= fewest:
        return None, None
    both = scale(np.column_stack([others, to_standard(people.score.to_numpy())]))
    model = LogisticRegression(C=100, max_iter=1000)
    folds, held_out, deviances = StratifiedKFold(_FOLDS, shuffle=True, random_state=0), [], []
    for design in (both[:, :-1], both):
        held_out += [cross_val_predict(model, design, cases, cv=folds, method="decision_function")]
        fitted = model.fit(design, cases).predict_proba(design)
        deviances.append(2 * log_loss(cases, fitted, normalize=False))
    gain = (deviances[0] - deviances[1]) * (model.coef_[0, -1] > 0)
    return MatchedPairs(cases).compare(held_out[1], held_out[0]), float(chi2.sf(gain, 1))
