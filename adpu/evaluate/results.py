"""Everything that a table of scored people shows: the figures in `summary.json`."""

import numpy as np
import pandas as pd

from adpu.evaluate.confounds import check_confounds
from adpu.evaluate.intervals import rate
from adpu.evaluate.metrics import (
    auc,
    auc_statistic,
    classification_metrics,
    roc_points,
    stage_rates,
)
from adpu.evaluate.participants import judged, rated, tested, without_unblinded
from adpu.evaluate.prevalence import estimate_prevalence
from adpu.evaluate.rivals import compare_with_rivals
from adpu.evaluate.scale import threshold_for, to_standard
from adpu.evaluate.summary import (
    AssumedPrevalence,
    Estimate,
    Histogram,
    ImageLevel,
    Performance,
    Prior,
    Span,
    WithoutReference,
)

SCORE_MEANING = (
    "A score says how much a scan resembles this cohort's diagnosed cases. It is not a "
    "probability of Alzheimer's disease, and unflagged does not mean healthy. "
    "For research, not diagnosis."
)
_HISTOGRAM_BINS = 24


def performance(everyone: pd.DataFrame, known_prevalence: float | None = None) -> Performance:
    """Of those who were tested. Give `known_prevalence` only if diagnosis is at random."""
    people = tested(everyone)
    diagnosed, flagged = people.diagnosed.to_numpy(), people.flagged.to_numpy()
    against_unlabelled = auc(diagnosed, people.score.to_numpy())
    compared, positive, basis = judged(people)
    has_both = positive.any() and not positive.all()
    return Performance(
        metrics=reference_metrics(people),
        metrics_among_undiagnosed=reference_metrics(people[~diagnosed]),
        stages=stage_rates(people, people.flagged),
        without_reference=WithoutReference(
            recall_on_diagnosed=rate(flagged[diagnosed]),
            share_flagged=rate(flagged),
            share_of_undiagnosed_flagged=rate(flagged[~diagnosed]),
            recall_on_hidden=rate(flagged[people.hidden]),
            auc_against_unlabelled=against_unlabelled,
            corrected_auc=_corrected(against_unlabelled, known_prevalence, diagnosed.mean()),
        ),
        roc=roc_points(positive, compared.score.to_numpy(), basis=basis) if has_both else None,
        histogram=_histogram(people),
        rivals=compare_with_rivals(people),
        confounds=check_confounds(everyone),
    )


def reference_metrics(people: pd.DataFrame) -> dict[str, Estimate]:
    """Nothing here is reported without reference negatives: see `without_reference`."""
    known = rated(people)
    diseased = (known.reference == "diseased").to_numpy()
    if diseased.all():
        return {}
    return classification_metrics(diseased, known.score.to_numpy(), known.flagged.to_numpy())


def prior_summary(
    people: pd.DataFrame,
    used: list[float],
    given: float | None,
    at_random: bool,
    doubts: tuple[str, ...],
) -> Prior:
    """`people` is the whole cohort, and `used` has each fold's prior."""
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
            AssumedPrevalence(
                prevalence=prevalence, threshold=threshold, undiagnosed_flagged=flagged
            )
        )
    cases = {
        name: None if share is None else max(0.0, share * len(people) - diagnosed)
        for name, share in (("estimate", found.estimate), ("low", found.low), ("high", found.high))
    }
    return Prior(
        **dict(found),
        n=len(held_out),
        undiagnosed_cases=Span(**cases),
        flagged_across_range=across,
        used_in_training=np.mean(used),
        used_by_fold=used,
        given=given,
    )


def _corrected(
    against_unlabelled: Estimate | None, prevalence: float | None, diagnosed_share: float
) -> Estimate | None:
    """A share κ of the unlabelled are diseased, and tie with the diagnosed on average, so
    AUC against the unlabelled = κ/2 + (1 − κ)·AUC. The interval takes κ as exact."""
    if against_unlabelled is None or prevalence is None or prevalence >= 1:
        return None
    hidden = max(0.0, (prevalence - diagnosed_share) / (1 - diagnosed_share))
    raw = np.array([against_unlabelled.value, against_unlabelled.low, against_unlabelled.high])
    value, low, high = np.clip((raw - hidden / 2) / (1 - hidden), 0, 1).tolist()
    return Estimate(value=value, low=low, high=high, n=against_unlabelled.n)


def _histogram(people: pd.DataFrame) -> Histogram:
    standard, diagnosed = to_standard(people.score.to_numpy()), people.diagnosed.to_numpy()
    span = (np.floor(standard.min()), np.floor(standard.max()) + 1)
    edges = np.linspace(*span, _HISTOGRAM_BINS + 1)
    return Histogram(
        standard_score_edges=edges.tolist(),
        diagnosed=np.histogram(standard[diagnosed], edges)[0].tolist(),
        undiagnosed=np.histogram(standard[~diagnosed], edges)[0].tolist(),
    )


def image_level(scans: pd.DataFrame, people: int) -> ImageLevel | None:
    """For comparison with papers that count pictures. One person's are not independent, so
    there is no interval."""
    known = rated(scans)
    if len(scans) == people or known.reference.nunique() < 2:
        return None
    diseased, flagged = (known.reference == "diseased").to_numpy(), known.flagged.to_numpy()
    return ImageLevel(
        note="Secondary: counts pictures, not people.",
        n=len(known),
        auc=float(auc_statistic(diseased, known.score.to_numpy())(np.ones((1, len(known))))[0]),
        accuracy=float((flagged == diseased).mean()),
        f1=float(2 * (flagged & diseased).sum() / (flagged.sum() + diseased.sum())),
    )
