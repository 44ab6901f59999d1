"""Could age, sex or the scanner explain the score?"""

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import StandardScaler

from adpu.evaluate.intervals import rate
from adpu.evaluate.metrics import auc, auc_difference
from adpu.evaluate.participants import judged, tested
from adpu.evaluate.scale import to_standard
from adpu.evaluate.summary import Confounds, MetadataOnly, Subgroup

NOT_RECORDED = "not recorded"
_CATEGORIES = ("sex", "site", "scanner", "protocol", "year")
_MOST_LEVELS = 20


def check_confounds(people: pd.DataFrame) -> Confounds | None:
    """`people` is the whole cohort, since the metadata model trains as the network did."""
    levels = _levels(people)
    if levels.empty:
        return None
    compared, positive, basis = judged(tested(people))
    if positive.all() or not positive.any():
        return None
    design, scores = _design(people, levels), compared.score.to_numpy()
    subgroups = {
        str(variable): {
            str(level): _subgroup(compared[members], positive[members])
            for level in sorted(set(values))
            for members in [(values == level).to_numpy()]
        }
        for variable, values in levels.loc[compared.index].items()
    }

    # What is left of the score once the covariates have explained all that they can. No label is
    # used, so real disease that goes with age is removed too: this errs on the low side.
    covariates, standard = design.loc[compared.index].to_numpy(), to_standard(scores)
    residual = standard - LinearRegression().fit(covariates, standard).predict(covariates)

    metadata, alone = _metadata_scores(people, design)[compared.index].to_numpy(), None
    if not np.isnan(metadata).any() and (lead := auc_difference(positive, scores, metadata)):
        theirs = auc(positive, metadata)
        alone = MetadataOnly(auc=theirs, auc_advantage=lead, matches_network=lead.low <= 0)
    return Confounds(
        basis=basis,
        variables=list(levels),
        subgroups=subgroups,
        metadata_only=alone,
        adjusted_auc=auc(positive, residual),
    )


def _levels(people: pd.DataFrame) -> pd.DataFrame:
    levels = {}
    if people.age.notna().any():
        middle = round(people.age.median())
        halves = np.where(people.age < middle, f"under {middle}", f"{middle} and over")
        levels["age"] = pd.Series(np.where(people.age.isna(), NOT_RECORDED, halves), people.index)
    for name in _CATEGORIES:
        values = people[name].replace("", NOT_RECORDED)
        common = values.value_counts().index[:_MOST_LEVELS]
        levels[name] = values.where(values.isin(common), "all others")
    return pd.DataFrame({name: values for name, values in levels.items() if values.nunique() > 1})


def _design(people: pd.DataFrame, levels: pd.DataFrame) -> pd.DataFrame:
    """A gap is a level of its own, because who lacks a record is rarely random."""
    design = pd.get_dummies(levels, dtype=float)
    if "age" in levels:
        design["age"] = people.age.fillna(people.age.mean())
    return design


def _metadata_scores(people: pd.DataFrame, design: pd.DataFrame) -> pd.Series:
    """Logistic regression of diagnosed on the covariates, on the network's own folds."""
    scores = pd.Series(np.nan, people.index)
    for fold in people.fold.dropna().unique():
        test = (people.fold == fold).to_numpy(dtype=bool, na_value=False)
        if people.diagnosed[~test].nunique() == 2:
            scaler = StandardScaler().fit(design[~test])
            model = LogisticRegression(C=0.1, class_weight="balanced", max_iter=1000)
            model.fit(scaler.transform(design[~test]), people.diagnosed[~test])
            scores[test] = model.decision_function(scaler.transform(design[test]))
    return scores


def _subgroup(people: pd.DataFrame, positive: np.ndarray) -> Subgroup:
    flagged = people.flagged.to_numpy()
    return Subgroup(
        n=len(people),
        positives=int(positive.sum()),
        auc=auc(positive, people.score.to_numpy()),
        flagged_positives=rate(flagged[positive]),
        flagged_others=rate(flagged[~positive]),
    )
