"""Everything that a table of scored people shows: the figures in `summary.json`."""

from typing import Any

import numpy as np
import pandas as pd

from adpu.evaluate.intervals import Estimate, rate
from adpu.evaluate.metrics import (
    auc,
    auc_statistic,
    classification_metrics,
    roc_points,
    stage_rates,
)
from adpu.evaluate.participants import judged, rated, tested, without_unblinded
from adpu.evaluate.prevalence import estimate_prevalence
from adpu.evaluate.scale import threshold_for, to_standard

SCORE_MEANING = (
    "A score says how much a scan resembles this cohort's diagnosed cases. It is not a "
    "probability of Alzheimer's disease, and unflagged does not mean healthy. "
    "For research, not diagnosis."
)
_HISTOGRAM_BINS = 24


def rates_at(people: pd.DataFrame, threshold: float) -> dict[str, Any]:
    """The figures that depend on the threshold alone, and are quick enough for a slider."""
    flagged = people.score >= threshold
    return {
        "stages": stage_rates(people, flagged),
        "recall_on_diagnosed": rate(flagged[people.diagnosed].to_numpy()),
        "share_flagged": rate(flagged.to_numpy()),
        "share_of_undiagnosed_flagged": rate(flagged[~people.diagnosed].to_numpy()),
        "recall_on_hidden": rate(flagged[people.hidden].to_numpy()),
    }


def performance(
    people: pd.DataFrame, threshold: float, known_prevalence: float | None = None
) -> dict[str, Any]:
    """`people` are the tested ones. Give `known_prevalence` only if diagnosis is at random."""
    rates = rates_at(people, threshold)
    diagnosed = people.diagnosed.to_numpy()
    against_unlabelled = auc(diagnosed, people.score.to_numpy())
    compared, positive, basis = judged(people)
    has_both = positive.any() and not positive.all()
    return {
        "metrics": reference_metrics(people),
        "metrics_among_undiagnosed": reference_metrics(people[~diagnosed]),
        "stages": rates.pop("stages"),
        "without_reference": rates
        | {
            "auc_against_unlabelled": against_unlabelled,
            "corrected_auc": _corrected(against_unlabelled, known_prevalence, diagnosed.mean()),
        },
        "roc": {"basis": basis} | roc_points(positive, compared.score.to_numpy())
        if has_both
        else None,
        "histogram": _histogram(people),
    }


def reference_metrics(people: pd.DataFrame) -> dict[str, Estimate]:
    """Nothing here is reported without reference negatives: see `without_reference`."""
    known = rated(people)
    diseased = (known.reference == "diseased").to_numpy()
    if diseased.all():
        return {}
    return classification_metrics(diseased, known.score.to_numpy(), known.flagged.to_numpy())


def prior_summary(
    people: pd.DataFrame, at_random: bool, doubts: tuple[str, ...] = ()
) -> dict[str, Any]:
    """`people` is the whole cohort."""
    held_out, diagnosed = tested(people), int(without_unblinded(people).diagnosed.sum())
    scores, flags = held_out.score.to_numpy(), held_out.diagnosed.to_numpy()
    found = estimate_prevalence(
        to_standard(scores), flags, at_random, diagnosed / len(people), doubts
    )
    across = []
    for prevalence in np.linspace(found.low, found.high, 5).tolist() if not flags.all() else []:
        threshold = threshold_for(prevalence, scores, flags)
        flagged = int((scores[~flags] >= threshold).sum())
        across.append(
            {"prevalence": prevalence, "threshold": threshold, "undiagnosed_flagged": flagged}
        )
    cases = {
        name: None if share is None else max(0.0, share * len(people) - diagnosed)
        for name, share in (("estimate", found.estimate), ("low", found.low), ("high", found.high))
    }
    return found.as_dict() | {
        "n": len(held_out),
        "undiagnosed_cases": cases,
        "flagged_across_range": across,
    }


def _corrected(
    against_unlabelled: Estimate | None, prevalence: float | None, diagnosed_share: float
) -> Estimate | None:
    """A share κ of the unlabelled are diseased, and tie with the diagnosed on average, so
    AUC against the unlabelled = κ/2 + (1 − κ)·AUC. The interval takes κ as exact."""
    if against_unlabelled is None or prevalence is None or prevalence >= 1:
        return None
    hidden = max(0.0, (prevalence - diagnosed_share) / (1 - diagnosed_share))
    raw = np.array([against_unlabelled[end] for end in ("value", "low", "high")])
    value, low, high = np.clip((raw - hidden / 2) / (1 - hidden), 0, 1).tolist()
    return Estimate(value=value, low=low, high=high, n=against_unlabelled["n"])


def _histogram(people: pd.DataFrame) -> dict[str, list[float]]:
    standard, diagnosed = to_standard(people.score.to_numpy()), people.diagnosed.to_numpy()
    span = (np.floor(standard.min()), np.floor(standard.max()) + 1)
    edges = np.linspace(*span, _HISTOGRAM_BINS + 1)
    return {
        "standard_score_edges": edges.tolist(),
        "diagnosed": np.histogram(standard[diagnosed], edges)[0].tolist(),
        "undiagnosed": np.histogram(standard[~diagnosed], edges)[0].tolist(),
    }


def image_level(scans: pd.DataFrame, people: int) -> dict[str, Any] | None:
    """For comparison with papers that count pictures. One person's are not independent, so
    there is no interval."""
    known = rated(scans)
    if len(scans) == people or known.reference.nunique() < 2:
        return None
    diseased, flagged = (known.reference == "diseased").to_numpy(), known.flagged.to_numpy()
    return {
        "note": "Secondary: counts pictures, not people.",
        "n": len(known),
        "auc": float(auc_statistic(diseased, known.score.to_numpy())(np.ones((1, len(known))))[0]),
        "accuracy": float((flagged == diseased).mean()),
        "f1": float(2 * (flagged & diseased).sum() / (flagged.sum() + diseased.sum())),
    }
