"""Estimates the class prior anew from the teacher's scores, between epochs."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from adpu.learn.age_matching import weighted_draw
from adpu.learn.bags import TrainingSet
from adpu.learn.priors.scores import (
    Mixture,
    MixtureCollapsed,
    best_bin_share,
    fit_mixture,
    overlap_widely,
    rank_mixture_share,
)
from adpu.learn.sampler import Purpose, Randomness
from adpu.learn.settings import LearnerSettings

_EDGE = 0.01
_ANCHORED = ("anchored_mixture", "rank_mixture", "bbe")


@dataclass(frozen=True)
class PriorUpdate:
    prior: float | None  # None if the estimate failed
    mixture: Mixture | None = None
    failure: str = ""


def choose_anchors(
    labelled: np.ndarray, settings: LearnerSettings, randomness: Randomness
) -> np.ndarray:
    """Labelled bags that train as unlabelled, and so show how a hidden positive scores."""
    anchors = np.zeros_like(labelled)
    if settings.has_anchors:
        order = randomness.generator(Purpose.ANCHORS).permutation(np.flatnonzero(labelled))
        count = min(max(1, round(settings.anchor_share * len(order))), len(order) - 1)
        anchors[order[:count]] = True
    return anchors


def unweighted_rows(data: TrainingSet) -> np.ndarray:
    """Bags, some repeated, that stand for the weighted population in estimators without weights."""
    if data.weights is None:
        return np.arange(len(data.labelled))
    labelled, share = np.flatnonzero(data.labelled), data.share(data.labelled)
    count = max(1, round(len(labelled) * (1 - share) / share))
    return np.concatenate([labelled, weighted_draw(data.weights * ~data.labelled, count, 0.5)])


def estimate_prior(
    logits: np.ndarray,
    data: TrainingSet,
    anchors: np.ndarray,
    estimator: str,
    least_rank_slope: float = 4.0,
) -> PriorUpdate:
    scores, unknown = expit(logits), data.unknown
    mixture = None
    if (
        estimator == "rank_mixture"
        and anchors.any()
        and overlap_widely(logits[anchors], logits[unknown])
    ):
        estimator = "anchored_mixture"  # even the highest ranks are mixed
    if estimator in ("mixture", "anchored_mixture"):
        try:
            mixture = fit_mixture(scores)
        except MixtureCollapsed as collapse:
            return PriorUpdate(None, failure=f"the mixture collapsed ({collapse})")

    if estimator in _ANCHORED:
        if not anchors.any():
            return PriorUpdate(None, mixture, "no labelled positive could be spared as an anchor")
        if estimator != "rank_mixture":
            share = best_bin_share(logits[anchors], logits[unknown])
        else:
            share = rank_mixture_share(logits[anchors], logits[unknown], least_rank_slope)
        if mixture is not None:
            upper = mixture.responsibility(scores)
            # The upper component holds only some of the positives; the anchors say how many.
            # One imagined anchor inside it keeps a handful of real ones from dividing by zero.
            caught = (upper[anchors].sum() + 1) / (anchors.sum() + 1)
            share = min(share, upper[unknown].mean() / caught)
        prior = float(data.labelled.mean() + unknown.mean() * share)
    else:
        prior = share = mixture.upper_weight if mixture else float((logits > 0).mean())

    if share > 1 - _EDGE:
        return PriorUpdate(None, mixture, "the prior ran to 1")
    if prior < max(_EDGE, data.labelled.mean()):
        return PriorUpdate(None, mixture, "the prior ran to 0 (below the labelled share)")
    return PriorUpdate(prior, mixture)
