"""How many are diseased, from held-out scores; or, where the data can't say, a range.

This is not the prior used in training, which rests on a handful of anchors and only has to be
good enough to train with.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from adpu.evaluate.estimates import Record
from adpu.evaluate.intervals import wilson_limits
from adpu.learn.priors.bbe import best_bin_share, share_at_least
from adpu.learn.priors.mixture import Mixture
from adpu.score.people import in_age_range, tested, without_unblinded
from adpu.score.scale import cut_for_count, to_standard

SEPARATION_NEEDED = 2.75  # between the components' means, in pooled standard deviations
AGREEMENT_NEEDED = 0.1  # between the mixture's prevalence and BBE's
DIAGNOSED_NEEDED = 10
_RESAMPLES = 100
_BINS = 50
_EM_STEPS = 60
_DIAGNOSED_SHARES_ABOVE_CUT = (0.5, 0.8, 0.95)

_ASSUMPTIONS = {
    "identified": "The diagnosed are a random draw from the diseased, as declared.",
    "random": (
        "The low end counts the diagnosed alone. The high end assumes that the diagnosed are a "
        "random draw from the diseased, as declared."
    ),
    "none": (
        "The low end counts the diagnosed alone. Nothing in the scans bounds the high end, since "
        "undiagnosed cases may look unlike the diagnosed."
    ),
}


class Span(Record):
    estimate: float | None  # None unless identified
    low: float
    high: float


class Prevalence(Span):
    """Shares of the whole cohort, the diagnosed included."""

    identified: bool
    assumption: str
    why_not: list[str]
    high_if_random: float
    cross_check: float | None  # BBE, which overlap inflates
    separation: float | None
    mixture: Mixture | None  # of the undiagnosed people's standardised scores


class AssumedPrevalence(Record):
    prevalence: float
    threshold: float
    undiagnosed_flagged: int


class Prior(Prevalence):
    n: int
    undiagnosed_cases: Span
    flagged_across_range: list[AssumedPrevalence]
    used_in_training: float | None  # the first release's predictions didn't record it
    used_by_fold: list[float]
    given: float | None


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
    possible = flags | ~held_out.confirmed_healthy.to_numpy()
    healthy = float((people.confirmed_healthy & ~people.diagnosed).mean())
    if outside := int((possible & ~flags & ~in_age_range(held_out)).sum()):
        doubts += (f"{outside:,} undiagnosed people are far from the ages of the diagnosed",)
    standard, share = to_standard(scores[possible]), diagnosed / len(people)
    found = estimate_prevalence(standard, flags[possible], at_random, share, doubts, healthy)
    across, listed = [], scores[possible & ~flags & in_age_range(held_out)]
    for prevalence in np.linspace(found.low, found.high, 5).tolist() if len(listed) else []:
        threshold = cut_for_count(round((prevalence - share) * len(scores)), listed)
        flagged = int((listed >= threshold).sum())
        across.append(
            AssumedPrevalence(
                prevalence=prevalence, threshold=threshold, undiagnosed_flagged=flagged
            )
        )
    cases = {
        name: None if end is None else max(0.0, round(end * len(people) - diagnosed, 9))
        for name, end in (("estimate", found.estimate), ("low", found.low), ("high", found.high))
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


def estimate_prevalence(
    standard: np.ndarray,
    diagnosed: np.ndarray,
    at_random: bool,
    diagnosed_share: float | None = None,
    doubts: tuple[str, ...] = (),
    healthy_share: float = 0.0,
) -> Prevalence:
    """`standard` holds held-out standardised scores, without the confirmed healthy, who are
    `healthy_share` of the cohort. `diagnosed_share` is the whole cohort's, where only a part of it
    was held out. Any of `doubts` rules identification out."""
    known = float(diagnosed.mean()) if diagnosed_share is None else diagnosed_share
    labelled, unlabelled = standard[diagnosed], standard[~diagnosed]

    def overall(share_of_undiagnosed: float) -> float:
        return known + (1 - known - healthy_share) * min(1.0, share_of_undiagnosed)

    why_not = list(doubts)
    if not at_random:
        why_not.append("the diagnosed were not declared a random draw (--diagnosed-at-random)")
    mixture = separation = cross_check = None
    if min(len(labelled), len(unlabelled)) < DIAGNOSED_NEEDED or np.ptp(standard) == 0:
        why_not.append(f"fewer than {DIAGNOSED_NEEDED} diagnosed or undiagnosed were held out")
    else:
        fitted = _fit_tied_mixture(*_binned(standard, diagnosed))
        mixture = Mixture(*fitted[:, 0].tolist())
        upper = mixture.upper_weight
        pooled_sd = np.sqrt((1 - upper) * mixture.lower_sd**2 + upper * mixture.upper_sd**2)
        separation = float((mixture.upper_mean - mixture.lower_mean) / pooled_sd)
        cross_check = overall(best_bin_share(labelled, unlabelled))
        if separation < SEPARATION_NEEDED:
            why_not.append(
                f"the groups' scores overlap (separation {separation:.2f}, "
                f"and {SEPARATION_NEEDED:g} is needed)"
            )
        if abs(overall(mixture.upper_weight) - cross_check) > AGREEMENT_NEEDED:
            why_not.append("the mixture and its cross-check (BBE) disagree")

    high_if_random = overall(1.0 if doubts else _upper_limit(labelled, unlabelled))
    estimate, low, high = None, known, high_if_random if at_random else overall(1.0)
    assumption = _ASSUMPTIONS["random" if at_random and not doubts else "none"]
    if mixture and not why_not:
        estimate, assumption = overall(mixture.upper_weight), _ASSUMPTIONS["identified"]
        low, high = map(overall, _interval(standard, diagnosed, mixture))
    return Prevalence(
        estimate=estimate,
        low=low,
        high=high,
        identified=estimate is not None,
        assumption=assumption,
        why_not=why_not,
        high_if_random=high_if_random,
        cross_check=cross_check,
        separation=separation,
        mixture=mixture,
    )


def _fit_tied_mixture(scores: np.ndarray, diagnosed: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """EM with the diagnosed tied to the upper component: `Mixture`'s fields, per resample.

    Left free, two Gaussians cut any single hump in half and call that the prevalence.
    """
    counts = drawn.sum(axis=0)
    floor = 1e-3 * np.cov(scores, aweights=counts)
    middle = np.quantile(scores, 0.5, weights=counts * diagnosed, method="inverted_cdf")
    upper = np.broadcast_to(diagnosed | (scores > middle), drawn.shape) * 1.0

    def component(share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weight = drawn * share + 1e-12
        weight /= weight.sum(axis=1, keepdims=True)
        mean = (weight * scores).sum(axis=1, keepdims=True)
        return mean, np.sqrt((weight * (scores - mean) ** 2).sum(axis=1, keepdims=True) + floor)

    undiagnosed = drawn * ~diagnosed
    undiagnosed = undiagnosed / undiagnosed.sum(axis=1, keepdims=True)
    for _ in range(_EM_STEPS):
        share = (undiagnosed * upper).sum(axis=1, keepdims=True).clip(1e-4, 1 - 1e-4)
        (low_mean, low_sd), (high_mean, high_sd) = component(1 - upper), component(upper)
        # Outside the means the wider component would win on both sides, so the odds stop there.
        inside = np.clip(scores, low_mean - low_sd, high_mean + high_sd)
        odds = np.log(share / (1 - share) * low_sd / high_sd)
        odds = (
            odds + (((inside - low_mean) / low_sd) ** 2 - ((inside - high_mean) / high_sd) ** 2) / 2
        )
        upper = np.where(diagnosed, 1.0, expit(odds))
    return np.hstack([share, low_mean, high_mean, low_sd, high_sd]).T


def _binned(scores: np.ndarray, diagnosed: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean score, label and count of narrow bins, so that any cohort is as quick to fit."""
    inner = np.linspace(np.quantile(scores, 0.001), np.quantile(scores, 0.999), _BINS)
    bins = 2 * inner.searchsorted(scores) + diagnosed
    kept, place, counts = np.unique(bins, return_inverse=True, return_counts=True)
    return np.bincount(place, scores) / counts, kept % 2 == 1, counts[None]


def _interval(scores: np.ndarray, diagnosed: np.ndarray, mixture: Mixture) -> tuple[float, float]:
    """For the diseased share of the undiagnosed: the bootstrap's error, and the model's.

    Scores are never quite Gaussian, and no cohort is large enough to make up for that. So each
    end is moved by the share of people whom the mixture expects to be on its wrong side.
    """
    centres, labelled, counts = _binned(scores, diagnosed)
    drawn = np.random.default_rng(0).multinomial(len(scores), counts[0] / len(scores), _RESAMPLES)
    drawn = drawn[drawn[:, labelled].any(axis=1) & drawn[:, ~labelled].any(axis=1)]
    share, spread = mixture.upper_weight, _fit_tied_mixture(centres, labelled, drawn)[0].std()
    size = min((~diagnosed).sum(), share * (1 - share) / max(spread**2, 1e-12))
    low, high = wilson_limits(share, size)
    upper = mixture.responsibility(scores[~diagnosed])
    unclear = float(np.minimum(upper, 1 - upper).mean())
    return max(0.0, low - unclear), high + unclear


def _upper_limit(labelled: np.ndarray, unlabelled: np.ndarray) -> float:
    """A 95% upper limit on the diseased share κ of the undiagnosed, if diagnosis is at random.

    Above any cut, q_U ≥ κ·q_L whatever the healthy do. Three cuts share the 5% between them.
    """
    if not len(labelled) or not len(unlabelled):
        return 1.0
    above = np.ceil(np.array(_DIAGNOSED_SHARES_ABOVE_CUT) * len(labelled))
    cuts = np.sort(labelled)[::-1][above.astype(int) - 1]
    hits = share_at_least(unlabelled, cuts) * len(unlabelled)
    generator, size = np.random.default_rng(0), (8000, len(cuts))
    top_labelled = generator.beta(above, len(labelled) - above + 1, size)
    top_unlabelled = generator.beta(hits + 1, np.maximum(len(unlabelled) - hits, 1e-9), size)
    limits = np.quantile(top_unlabelled / top_labelled, 1 - 0.05 / len(cuts), axis=0)
    return float(min(1.0, limits.min()))
