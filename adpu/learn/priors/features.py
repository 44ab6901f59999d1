"""The class prior from fixed features, before any training. All five estimators assume SCAR."""

import numpy as np
from sklearn.decomposition import PCA

from adpu.errors import UserError
from adpu.learn.priors.kernels import kernel_mean_share, pearson_prior
from adpu.learn.priors.label_frequency import logistic_label_frequency, tree_label_frequency

FEATURE_ESTIMATORS = ("pe", "km1", "km2", "tice", "cdmm")

_FEWEST_ROWS = 5  # a side: one for each fold of PE and TIcE
_MAX_COMPONENTS = 50
_LABELS_PER_COMPONENT = 5  # with more components, any few rows can be told from the rest
_KERNEL_ROWS = 500  # a side: the kernel methods take cubic time
_PE_ROWS_OF_X = 3000


def prior_from_features(name: str, features: np.ndarray, labelled: np.ndarray, seed: int) -> float:
    """The share of positives in all rows, the labelled included: from the labelled share to 1.

    `features` has a row per example, and `labelled` a boolean. The result can be exactly 1.
    """
    if name not in FEATURE_ESTIMATORS:
        raise UserError(f"No prior estimator '{name}'. Choose {', '.join(FEATURE_ESTIMATORS)}.")
    labelled = np.asarray(labelled, dtype=bool)
    if min(labelled.sum(), (~labelled).sum()) < _FEWEST_ROWS:
        raise UserError(
            f"The estimator '{name}' needs {_FEWEST_ROWS} labelled and {_FEWEST_ROWS} unlabelled "
            f"examples, and has {labelled.sum()} and {(~labelled).sum()}. Give the prior instead."
        )
    rows = _principal_components(features, int(labelled.sum()), seed)
    generator, share = np.random.default_rng(seed), float(labelled.mean())

    def sample(among: np.ndarray, limit: int = _KERNEL_ROWS) -> np.ndarray:
        return among[generator.permutation(len(among))[:limit]]

    if name == "pe":
        prior = pearson_prior(sample(rows[labelled]), sample(rows, _PE_ROWS_OF_X))
    elif name == "tice":
        prior = share / tree_label_frequency(rows, labelled, generator)
    elif name == "cdmm":
        prior = share / logistic_label_frequency(rows, labelled)
    else:
        sides = sample(rows[labelled]), sample(rows[~labelled])
        prior = share + (1 - share) * kernel_mean_share(*sides, "km1" if name == "km1" else "km2")
    return float(np.clip(prior, share, 1))


def _principal_components(features: np.ndarray, labels: int, seed: int) -> np.ndarray:
    rows = features.reshape(len(features), -1)
    if not np.isfinite(rows).all() or (rows == rows[0]).all():
        raise UserError(
            "No prior can be estimated from features that are all alike or not finite. "
            "Give the prior instead."
        )
    count = min(_MAX_COMPONENTS, labels // _LABELS_PER_COMPONENT)
    if rows.shape[1] > count:
        rows = PCA(count, random_state=seed % 2**32).fit_transform(rows)
    return rows.astype(np.float64)
