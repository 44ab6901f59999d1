"""Could age, sex or the scanner explain the score?"""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from adpu.evaluate.estimates import Confounds, MetadataOnly, Subgroup
from adpu.evaluate.intervals import rate
from adpu.evaluate.metrics import auc
from adpu.evaluate.pairs import Pairs, comparable_pairs, contest
from adpu.score.people import flags_of, judged, sites_of, tested
from adpu.score.scale import to_standard

NOT_RECORDED = "not recorded"
_CATEGORIES = ("sex", "site", "scanner", "protocol", "year")
_MOST_LEVELS = 20
_OWN_FOLDS = 5
# Few levels mean many ties, which each fold's fit breaks its own way. That adds to the variance.
_FITTING_NOISE = 1.6


def check_confounds(people: pd.DataFrame) -> Confounds | None:
    """`people` is the whole cohort, since the metadata model trains as the network did."""
    levels = _levels(people)
    if not levels:
        return None
    compared, positive, basis = judged(tested(people))
    if positive.all() or not positive.any():
        return None
    design, scores, flags = _design(people, levels), compared.score.to_numpy(), flags_of(compared)
    rows = people.index.get_indexer(compared.index)
    subgroups = {
        variable: {
            str(level): _subgroup(positive[members], scores[members], flags[:, members])
            for level in sorted(set(values[rows]))
            for members in [values[rows] == level]
        }
        for variable, values in levels.items()
    }

    # What is left of the score once the covariates have explained all that they can. No label is
    # used, so real disease that goes with age is removed too: this errs on the low side.
    covariates, standard = design[rows] - design[rows].mean(axis=0), to_standard(scores)
    residual = standard - covariates @ np.linalg.lstsq(covariates, standard, rcond=1e-9)[0]

    metadata, pairs, alone = _metadata_scores(people, design)[rows], Pairs(positive), None
    if not np.isnan(metadata).any() and (
        pooled := contest(pairs.rank(scores), pairs.rank(metadata, _FITTING_NOISE))
    ):
        peers = comparable_pairs(compared, positive, ["age"])
        alone = MetadataOnly(
            auc=pooled.rival,
            auc_advantage=pooled.advantage,
            matches_network=pooled.advantage.low <= 0,
            at_equal_age=contest(peers.rank(scores), peers.rank(metadata, _FITTING_NOISE)),
        )
    sites, within = len(set(sites_of(compared))), comparable_pairs(compared, positive, ["site"])
    return Confounds(
        basis=basis,
        variables=list(levels),
        subgroups=subgroups,
        metadata_only=alone,
        adjusted_auc=pairs.auc(residual),
        sites=sites,
        auc_within_sites=within.auc(scores) if sites > 1 else None,
    )


def _levels(people: pd.DataFrame) -> dict[str, np.ndarray]:
    levels, ages = {}, people.age.to_numpy()
    if not np.isnan(ages).all():
        middle = round(np.nanmedian(ages))
        halves = np.where(ages < middle, f"under {middle}", f"{middle} and over")
        levels["age"] = np.where(np.isnan(ages), NOT_RECORDED, halves).astype(object)
    for name in _CATEGORIES:
        codes, names = pd.factorize(people[name])
        titles = np.array([one or NOT_RECORDED for one in names], dtype=object)
        titles[np.argsort(-np.bincount(codes), kind="stable")[_MOST_LEVELS:]] = "all others"
        levels[name] = titles[codes]
    return {name: values for name, values in levels.items() if len(set(values)) > 1}


def _design(people: pd.DataFrame, levels: dict[str, np.ndarray]) -> np.ndarray:
    """A gap is a level of its own, because who lacks a record is rarely random."""
    codes = [pd.factorize(values)[0] for values in levels.values()]
    columns = [np.eye(one.max() + 1)[one] for one in codes]
    if "age" in levels:
        columns.append(people.age.fillna(people.age.mean()).to_numpy())
    return np.column_stack(columns)


def _metadata_scores(people: pd.DataFrame, design: np.ndarray) -> np.ndarray:
    """Logistic regression of diagnosed on the covariates, on the network's own folds.

    If those hold out whole sites, it could never learn that a site goes with the diagnosis, so
    it gets folds of its own.
    """
    folds, diagnosed = people.fold.to_numpy(float, na_value=np.nan), people.diagnosed.to_numpy()
    sites = pd.factorize(sites_of(people))[0]
    if len(np.unique(sites + (sites.max() + 1) * np.nan_to_num(folds))) == sites.max() + 1 > 1:
        shuffled = np.random.default_rng(0).permutation(len(sites))
        folds = np.argsort(np.lexsort((shuffled, sites, diagnosed))) % _OWN_FOLDS
    scores = np.full(len(people), np.nan)
    for test in folds == np.unique(folds[~np.isnan(folds)])[:, None]:
        if len(np.unique(diagnosed[~test])) == 2:
            spread = design[~test].std(axis=0)
            scaled = (design - design[~test].mean(axis=0)) / np.where(spread > 1e-9, spread, 1)
            model = LogisticRegression(C=0.1, class_weight="balanced", solver="newton-cholesky")
            model.fit(scaled[~test], diagnosed[~test])
            scores[test] = model.decision_function(scaled[test])
    return scores


def _subgroup(positive: np.ndarray, scores: np.ndarray, flags: np.ndarray) -> Subgroup:
    return Subgroup(
        n=len(scores),
        positives=int(positive.sum()),
        auc=auc(positive, scores),
        flagged_positives=rate(flags, positive),
        flagged_others=rate(flags, ~positive),
    )
