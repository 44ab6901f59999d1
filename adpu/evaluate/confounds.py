"""Check whether age, sex or the scanner could explain the score."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import scale

from adpu.evaluate.auc import auc, comparable_pairs
from adpu.evaluate.estimates import Confounds, MetadataOnly, Subgroup
from adpu.evaluate.rates import Flags
from adpu.score.people import People, judged, sites_of, tested
from adpu.score.scale import to_standard

NOT_RECORDED = "not recorded"
_CATEGORIES = ("sex", "site", "scanner", "protocol", "year")
_MOST_LEVELS = 20
_FOLDS = 5


def check_confounds(people: People, flags: Flags) -> Confounds | None:
    """Judge subgroups and a model of the metadata, which learns from all of `people`."""
    levels = _levels(people)
    compared, positive, basis = judged(tested(people))
    if levels.empty or positive.all() or not positive.any():
        return None
    # A gap is a level of its own, because who lacks a record is rarely random.
    design = pd.get_dummies(levels, dtype=float).assign(years=people.age.fillna(people.age.mean()))
    design, scores = design.dropna(axis=1), compared.score.to_numpy()
    cases = pd.Series(positive, compared.index)
    subgroups = {
        str(variable): {
            level: Subgroup(
                n=len(members),
                positives=members.sum(),
                auc=auc(members.to_numpy(), compared.score[members.index]),
                flagged_positives=flags.rate(members),
                flagged_others=flags.rate(~members),
            )
            for level, members in cases.groupby(values)
        }
        for variable, values in levels.items()
    }
    # What is left of the score once the covariates have explained all that they can. No label is
    # used, so real disease that goes with age is removed too: this errs on the low side.
    covariates, standard = design.loc[compared.index].to_numpy(), to_standard(scores)
    residual = standard - LinearRegression().fit(covariates, standard).predict(covariates)

    alone = None
    if (metadata := _metadata_scores(people, design)) is not None:
        metadata = metadata[compared.index]
        pooled = comparable_pairs(compared, positive, []).compare(scores, metadata)
        assert pooled
        alone = MetadataOnly(
            auc=pooled.rival,
            auc_advantage=pooled.advantage,
            matches_network=pooled.advantage.low <= 0,
            at_equal_age=comparable_pairs(compared, positive, ["age"]).compare(scores, metadata),
        )
    sites, within = len(set(sites_of(compared))), comparable_pairs(compared, positive, ["site"])
    return Confounds(
        basis=basis,
        variables=list(levels),
        subgroups=subgroups,
        metadata_only=alone,
        adjusted_auc=auc(positive, residual),
        sites=sites,
        auc_within_sites=within.auc(scores) if sites > 1 else None,
    )


def _levels(people: People) -> pd.DataFrame:
    levels = people[list(_CATEGORIES)].replace("", NOT_RECORDED)
    for name, values in levels.items():
        common = values.isin(values.value_counts().index[:_MOST_LEVELS])
        levels[name] = values.where(common, "all others")
    if people.age.notna().any():
        middle = round(people.age.median())
        halves = np.where(people.age < middle, f"under {middle}", f"{middle} and over")
        levels.insert(0, "age", np.where(people.age.isna(), NOT_RECORDED, halves))
    return levels.loc[:, levels.nunique() > 1]


def _metadata_scores(people: People, design: pd.DataFrame) -> pd.Series | None:
    """Cross-validate a logistic regression of diagnosed on the covariates.

    Every site is in every fold, or it could never learn that a site goes with the diagnosis.
    """
    diagnosed, sites = people.diagnosed.to_numpy(), pd.factorize(sites_of(people))[0]
    if min(diagnosed.sum(), (~diagnosed).sum()) < 2:
        return None
    shuffled = np.random.default_rng(0).permutation(len(sites))
    folds = PredefinedSplit(np.argsort(np.lexsort((shuffled, sites, diagnosed))) % _FOLDS)
    model = LogisticRegression(C=0.1, class_weight="balanced", solver="newton-cholesky")
    found = cross_val_predict(model, scale(design), diagnosed, cv=folds, method="decision_function")
    return pd.Series(found, people.index)
